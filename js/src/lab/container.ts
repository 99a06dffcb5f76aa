// JupyterLab loads a prebuilt extension as a Module Federation container: an object with `init` and `get`.
// This extension shares nothing and bundles no library, so it needs no webpack to make one.
import { type Host, plugin } from "./plugin";
import { awaitWidgets } from "./voila";

type Shared = { get(): Promise<() => unknown> };
type ShareScope = Record<string, Record<string, Shared> | undefined>;

const PACKAGES = ["filebrowser", "launcher", "notebook", "ui-components"];

let scope: ShareScope = {};

async function plugins(): Promise<object[]> {
  // Voilà loads JupyterLab's extensions too, but has no launcher.
  if (document.body.dataset.voila) return [awaitWidgets];
  const offered = PACKAGES.flatMap((name) => Object.values(scope[`@jupyterlab/${name}`] ?? {}).slice(0, 1));
  if (offered.length < PACKAGES.length) return [];
  const modules = await Promise.all(offered.map(async (shared) => (await shared.get())()));
  return [plugin(Object.assign({}, ...modules) as Host)];
}

((window as { _JUPYTERLAB?: Record<string, object> })._JUPYTERLAB ??= {})["visfa-gpu"] = {
  init(shared: ShareScope) {
    scope = shared;
  },
  async get() {
    const found = await plugins();
    return () => ({ __esModule: true, default: found });
  },
};
