import { add, button } from "./dom";
import { type CaptionLine, saveChart } from "./download";
import type { Link, Status } from "./link";

/** A labelled card: a title, tools, a body, a progress line and a place for a sentence. */
export class Region {
  readonly element: HTMLElement;
  readonly header: HTMLElement;
  readonly tools: HTMLElement;
  readonly body: HTMLElement;
  private readonly notice: HTMLElement;
  private readonly progress: HTMLElement;

  constructor(
    parent: Element,
    readonly name: string,
    hint = "",
  ) {
    this.element = add(parent, "section", "vf-region");
    this.element.setAttribute("role", "region");
    this.element.setAttribute("aria-label", name);
    this.header = add(this.element, "header");
    const title = add(this.header, "h3", "", name);
    if (hint) title.title = hint;
    this.tools = add(this.header, "div", "vf-tools");
    this.progress = add(this.element, "div", "vf-progress");
    this.notice = add(this.element, "p", "vf-notice");
    this.body = add(this.element, "div", "vf-body");
    this.say("");
  }

  /** Adds the menu that saves the body's charts as SVG or PNG. */
  savable(caption: () => CaptionLine[] = () => []): this {
    const menu = add(this.header, "details", "vf-menu");
    const summary = add(menu, "summary", "", "↓");
    summary.title = "Save as a picture";
    summary.setAttribute("aria-label", `Save ${this.name}`);
    const choices = add(menu, "div");
    for (const format of ["svg", "png"] as const) {
      button(choices, `Save as ${format.toUpperCase()}`, () => {
        menu.open = false;
        void saveChart(this.body, this.name.toLowerCase().replaceAll(" ", "-"), format, caption());
      });
    }
    menu.addEventListener("mouseleave", () => (menu.open = false));
    return this;
  }

  /** Shows the progress and the errors of the kernel's work under `key`. */
  follow(link: Link, key: string): this {
    link.onStatus(key, (status) => this.showStatus(status));
    return this;
  }

  showStatus({ state, message, progress }: Status): void {
    this.element.setAttribute("aria-busy", String(state === "busy"));
    this.progress.style.width = `${100 * (progress ?? 1)}%`;
    if (state === "error") this.say(message, "error");
    else if (state === "done" && this.notice.dataset.kind === "error") this.say("");
  }

  /** Shows a sentence above the body, or with "" takes it away. */
  say(sentence: string, kind: "note" | "error" = "note"): void {
    this.notice.textContent = sentence;
    this.notice.hidden = !sentence;
    this.notice.dataset.kind = kind;
    this.element.dataset.notice = sentence ? kind : "";
    this.notice.setAttribute("role", kind === "error" ? "alert" : "status");
  }
}
