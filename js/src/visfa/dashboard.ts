import { hcl } from "d3";
import { add, onResize } from "../shared/dom";
import type { CaptionLine } from "../shared/download";
import type { Link } from "../shared/link";
import { Region } from "../shared/region";
import { themedRoot } from "../shared/theme";
import { Tooltip } from "../shared/tooltip";
import type { Answer, State, Study } from "./types";

const CHANCE = "Model no better than chance";
const SLOW_MS = 400;
const SAMPLE = "From a sample";

/** What every view shares: the link, the study, the state, and when to draw again. */
export class Dashboard {
  readonly root: HTMLElement;
  readonly tooltip: Tooltip;
  study!: Study;
  state!: State;
  private readonly redraws: (() => void)[] = [];
  private readonly stateListeners: (() => void)[] = [];
  private readonly busy = new Map<string, Region>();
  private readonly slowTimers = new Map<Element, number>();

  constructor(
    parent: HTMLElement,
    readonly link: Link,
    readonly signal: AbortSignal,
  ) {
    const redrawAll = () => [...this.stateListeners, ...this.redraws].forEach((redraw) => redraw());
    this.root = themedRoot(parent, signal, () => this.state && redrawAll());
    this.tooltip = new Tooltip(this.root);
    link.on<Study>("study", (study) => (this.study = study));
    link.on<State>("state", (state) => {
      const isFirst = !this.state;
      this.state = state;
      if (isFirst) redrawAll();
      else this.stateListeners.forEach((listener) => listener());
      this.root.dataset.revision = String(state.revision);
    });
  }

  /** A class's colour, lifted where it would sink into a dark card. */
  colour = (label: number): string => {
    const colour = hcl(this.study.colours[label]);
    if (this.root.dataset.theme === "dark") colour.l = Math.max(colour.l, 60);
    return colour.formatHex();
  };

  onState(listener: () => void): void {
    this.stateListeners.push(listener);
  }

  /** A region of the main grid that saves as a picture. */
  chartRegion(parent: Element, name: string, hint: string): Region {
    const region = new Region(parent, name, hint);
    return region.savable(() => this.caption(region));
  }

  /** Draws a topic's answers in a region, and again on a new size or theme. Returns the way to redraw. */
  view<Data extends Answer>(region: Region, topic: string, draw: (data: Data) => void): () => void {
    let data: Data | undefined;
    let pressed = false;
    let postponed = false;
    const flag = add(region.element, "span", "vf-flag");
    let progress: number | null = null;
    const showFlag = () => {
      const sample = `${SAMPLE} · exact answer ${progress ? `${Math.round(100 * progress)}% done` : "follows"}`;
      flag.textContent = [data?.exact === false && sample, this.state?.chance && CHANCE].filter(Boolean).join(" · ");
    };
    const redraw = () => {
      if (!data || !this.state) return;
      // Replacing what is under a pressed pointer would lose the click or the drag.
      postponed = pressed;
      if (postponed) return;
      showFlag();
      if (region.element.dataset.notice !== "error") region.say(data.instead ?? data.note ?? "");
      region.body.hidden = data.instead !== undefined;
      if (region.body.offsetParent === null) return;
      const focused = region.body.querySelector("svg :focus")?.getAttribute("aria-label");
      draw(data);
      const marks = focused ? [...region.body.querySelectorAll<SVGElement>("svg [tabindex]")] : [];
      marks.find((mark) => mark.getAttribute("aria-label") === focused)?.focus({ preventScroll: true });
    };
    const release = () => setTimeout(() => ((pressed = false), postponed && redraw()));
    region.body.addEventListener("pointerdown", ({ target }) => (pressed = target instanceof SVGElement), true);
    for (const type of ["pointerup", "pointercancel"]) {
      addEventListener(type, release, { signal: this.signal, capture: true });
    }
    region.body.addEventListener("pointerleave", () => this.tooltip.hide());

    this.link.on<Data>(topic, (answer) => {
      data = answer;
      region.say("");
      redraw();
    });
    this.follow(region, topic);
    this.follow(region, `${topic}/exact`);
    this.link.onStatus(`${topic}/exact`, (status) => ((progress = status.progress), showFlag()));
    this.link.onStatus(topic, ({ state }) => region.element.classList.toggle("vf-waiting", state === "busy"));
    this.onState(showFlag);
    this.redraws.push(redraw);
    onResize(region.body, redraw, this.signal);
    return redraw;
  }

  /** Shows the progress and errors of the kernel's work under `key`. */
  follow(region: Region, key: string): void {
    this.link.onStatus(key, (status) => {
      if (status.state === "busy") this.busy.set(key, region);
      else this.busy.delete(key);
      region.showStatus(status);
      // Other work of this region may still be going on.
      this.showBusy(region, [...this.busy.values()].includes(region));
      this.root.dataset.busy = [...this.busy.keys()].join(" ");
    });
  }

  private showBusy({ element }: Region, busy: boolean): void {
    element.setAttribute("aria-busy", String(busy));
    if (!busy) {
      clearTimeout(this.slowTimers.get(element));
      this.slowTimers.delete(element);
      element.classList.remove("vf-slow");
    } else if (!this.slowTimers.has(element)) {
      this.slowTimers.set(element, setTimeout(() => element.classList.add("vf-slow"), SLOW_MS));
    }
  }

  private caption(region: Region): CaptionLine[] {
    const { study, state } = this;
    const lines = [
      `${region.name}: ${study.title}${study.simulated ? " (simulated data)" : ""}, run ${state.run}`,
      `${state.focusText}, by ${state.method}`,
      // Which values the patterns show.
      region.tools.querySelector<HTMLElement>('.vf-segmented [aria-pressed="true"]')?.title ?? "",
      ...state.chips.filter(({ name }) => name !== "ranges").map(({ text }) => text),
      region.element.querySelector(".vf-flag")?.textContent?.replace(/ · exact answer[^·]*/, " ") ?? "",
    ];
    return [
      ...study.classes.map((name, label): CaptionLine => [name, this.colour(label)]),
      ...lines.filter(Boolean).map((line): CaptionLine => [line]),
    ];
  }
}
