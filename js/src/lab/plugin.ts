import { GNG_ICON, VISFA_ICON } from "../start/icons";

// The little of JupyterLab's interface that is used here. The browser tests check it against the real one.
export interface Host {
  IDefaultFileBrowser: object;
  ILauncher: object;
  LabIcon: new (options: { name: string; svgstr: string }) => object;
  NotebookActions: { runAll(notebook: object, session: object): Promise<boolean> };
}
interface App {
  commands: { addCommand(id: string, options: object): void; execute(id: string, args: object): Promise<unknown> };
  contextMenu: { addItem(options: { command: string; selector: string; rank: number }): void };
}
interface Item {
  name: string;
  type: string;
}
interface FileBrowser {
  model: { path: string };
  selectedItems(): Iterable<Item>;
}
interface Launcher {
  add(options: { command: string; category: string; categoryRank: number; rank: number }): void;
}
interface NotebookPanel {
  content: { widgets: { model: { sharedModel: { setSource(source: string): void } } }[] };
  context: { ready: Promise<void>; save(): Promise<void> };
  sessionContext: { ready: Promise<void> };
}

const TABLE = /\.(csv|tsv|tab|txt|data?|xls[xmb]?|ods|parquet|pq)(\.(gz|bz2|xz|zip))?$/i;

const TOOLS = [
  {
    id: "visfa",
    label: "ViSFA",
    caption: "See what a sequence classifier learned",
    svgstr: VISFA_ICON,
    start: "page = vf.start()\npage",
    open: (path: string) => `explorer = vf.explore(${path})\nexplorer`,
    opens: ({ name, type }: Item) => type === "directory" && /\.zarr$/i.test(name),
  },
  {
    id: "gng",
    label: "Visual GNG",
    caption: "See the shape of a wide table",
    svgstr: GNG_ICON,
    start: 'page = vf.start("gng")\npage',
    // Through the start page, where a file that is ambiguous can be settled.
    open: (path: string) => `page = vf.start("gng", ${path})\npage`,
    opens: ({ name, type }: Item) => type !== "directory" && TABLE.test(name),
  },
];

export function plugin({ IDefaultFileBrowser, ILauncher, LabIcon, NotebookActions }: Host): object {
  function activate({ commands, contextMenu }: App, browser: FileBrowser, launcher: Launcher | null): void {
    async function runInNewNotebook(cwd: string, code: string): Promise<NotebookPanel> {
      const panel = (await commands.execute("notebook:create-new", { cwd, kernelName: "python3" })) as NotebookPanel;
      await panel.context.ready;
      panel.content.widgets[0].model.sharedModel.setSource(`import visfa_gpu as vf\n\n${code}`);
      await Promise.all([panel.context.save(), panel.sessionContext.ready]);
      void NotebookActions.runAll(panel.content, panel.sessionContext);
      // A launcher gives way to the widget that its command returns.
      return panel;
    }

    TOOLS.forEach(({ id, label, caption, svgstr, start, open, opens }, rank) => {
      const icon = new LabIcon({ name: `visfa-gpu:${id}`, svgstr });
      commands.addCommand(`visfa-gpu:start-${id}`, {
        label,
        caption,
        icon,
        execute: ({ cwd }: { cwd?: string }) => runInNewNotebook(cwd ?? browser.model.path, start),
      });
      launcher?.add({ command: `visfa-gpu:start-${id}`, category: "Analytics", categoryRank: 10, rank });

      const chosen = () => [...browser.selectedItems()].filter(opens);
      commands.addCommand(`visfa-gpu:open-${id}`, {
        label: `Open in ${label}`,
        icon,
        isVisible: () => chosen().length === 1,
        // A JSON string is a Python string too. "./" keeps a leading ~ from meaning the home folder.
        execute: () => runInNewNotebook(browser.model.path, open(JSON.stringify(`./${chosen()[0].name}`))),
      });
      contextMenu.addItem({ command: `visfa-gpu:open-${id}`, selector: ".jp-DirListing-item", rank: 1 });
    });
  }

  return {
    id: "visfa-gpu:plugin",
    description: "Opens ViSFA and Visual GNG from the launcher and the file browser.",
    autoStart: true,
    requires: [IDefaultFileBrowser],
    optional: [ILauncher],
    activate,
  };
}
