import type { RenderProps } from "@anywidget/types";
import { add, button, segmented } from "../shared/dom";
import { Link } from "../shared/link";
import { Region } from "../shared/region";
import { themedRoot } from "../shared/theme";
import { chooseStage } from "./choose";
import { columnsStage } from "./columns";
import { GNG_ICON, VISFA_ICON } from "./icons";
import { trainingStage } from "./training";
import type { Stage, Tool } from "./types";

const TOOLS = {
  visfa: {
    name: "ViSFA",
    about: "Which features, at which values and times, tell your outcomes apart?",
    icon: VISFA_ICON,
    steps: { choose: "Choose data", columns: "Confirm columns", training: "Train", exploring: "Explore" },
  },
  gng: {
    name: "Visual GNG",
    about: "What shape does a wide table have? Watch a network grow over its rows.",
    icon: GNG_ICON,
    steps: { choose: "Choose data", columns: "Read the file", exploring: "Explore" },
  },
};

/** The wait for an example or a file that needs no confirming. */
function openingStage(parent: HTMLElement, link: Link): void {
  const region = new Region(parent, "Opening").follow(link, "open");
  add(region.body, "progress", "start-bar").setAttribute("aria-label", "Opening");
  button(add(region.body, "div", "start-actions"), "Back", () => link.send("back"));
}

function render({ model, el, signal }: RenderProps): void {
  const link = new Link(model, signal);
  const root = themedRoot(el, signal, () => {});

  const strip = add(root, "nav", "start-strip");
  button(strip, "← Other data", () => link.send("back"));
  const shown = add(strip, "span", "start-muted");

  const page = add(root, "div", "start-page");
  const header = add(page, "header", "start-header");
  const icon = add(header, "img");
  icon.alt = "";
  const words = add(header, "div");
  const [name, about] = [add(words, "h2"), add(words, "p")];
  const choices = Object.entries(TOOLS).map(([tool, { name }]): [Tool, string] => [tool as Tool, name]);
  const showTool = segmented(header, "Tool", choices, (tool) => link.send("tool", { tool }));
  const steps = add(page, "ol", "start-steps");
  const alert = add(page, "p", "vf-notice start-alert");
  alert.dataset.kind = "error";
  alert.setAttribute("role", "alert");

  const stages = { choose: chooseStage, opening: openingStage, columns: columnsStage, training: trainingStage };
  const panels = Object.entries(stages).map(([stage, fill]) => {
    const panel = add(page, "div", `start-stage start-${stage}`);
    fill(panel, link, signal);
    return { stage, panel };
  });
  strip.hidden = page.hidden = alert.hidden = true;

  link.on<Stage>("stage", (stage) => {
    const tool = TOOLS[stage.tool];
    root.dataset.stage = stage.name;
    strip.hidden = stage.name !== "exploring";
    page.hidden = !strip.hidden;
    shown.textContent = stage.title;
    icon.src = `data:image/svg+xml,${encodeURIComponent(tool.icon)}`;
    name.textContent = tool.name;
    about.textContent = stage.title || tool.about;
    showTool(stage.tool);
    header.lastElementChild!.toggleAttribute("hidden", stage.name !== "choose");
    steps.replaceChildren();
    for (const [step, text] of Object.entries(tool.steps)) {
      const item = add(steps, "li", "", text);
      if (step === (stage.name === "opening" ? "choose" : stage.name)) item.setAttribute("aria-current", "step");
    }
    for (const { stage: own, panel } of panels) panel.hidden = own !== stage.name;
  });
  link.onStatus("message", ({ state, message }) => {
    alert.hidden = state !== "error";
    alert.textContent = message;
  });
  link.start();
}

export default { render };
