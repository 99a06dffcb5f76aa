import { add } from "./dom";

/** Makes an explorer's root element. It follows JupyterLab's theme, and under Voilà the system's too. */
export function themedRoot(parent: HTMLElement, signal: AbortSignal, onChange: () => void): HTMLElement {
  const root = add(parent, "div", "vf-root");
  const system = matchMedia("(prefers-color-scheme: dark)");
  const theme = () => {
    const { jpThemeLight, voila } = document.body.dataset;
    const followsSystem = voila !== undefined || jpThemeLight === undefined;
    return jpThemeLight === "false" || (followsSystem && system.matches) ? "dark" : "light";
  };
  const follow = () => {
    if (root.dataset.theme === theme()) return;
    root.dataset.theme = theme();
    // JupyterLab hides everything while it changes theme, and what is hidden has no size to be drawn at.
    new ResizeObserver((_, observer) => {
      if (root.clientWidth === 0) return;
      observer.disconnect();
      requestAnimationFrame(onChange);
    }).observe(root);
  };
  root.dataset.theme = theme();
  const observer = new MutationObserver(follow);
  observer.observe(document.body, { attributeFilter: ["data-jp-theme-light"] });
  system.addEventListener("change", follow, { signal });
  signal.addEventListener("abort", () => observer.disconnect());
  // Otherwise JupyterLab reads keys pressed on a button or a bar as notebook commands.
  root.addEventListener("keydown", (event) => event.ctrlKey || event.metaKey || event.stopPropagation());
  return root;
}

export type ThemeColour = "page" | "card" | "ink" | "muted" | "line" | "faint" | "accent";

/** A colour of base.css, for drawing on a canvas. */
export function themeColour(element: Element, name: ThemeColour): string {
  return getComputedStyle(element).getPropertyValue(`--vf-${name}`).trim();
}
