import { create, pointer } from "d3";
import { add, button, onResize, sharpContext } from "../shared/dom";
import { Region } from "../shared/region";
import { themeColour } from "../shared/theme";
import { type Axis, drawAxes, drawBounds, placeAxes } from "./axes";
import { caption } from "./legend";
import { NO_GROUP, onceAFrame, type Store, whole } from "./store";

const HINT = "Each line is a unit: the typical values of its rows. Drag the ends of an axis to filter.";
const SUGGESTIONS = 30;
/** Of a large network, only this many lines follow each change. All are drawn after a moment without any. */
const MOST_IN_A_DRAFT = 100;
const QUIET_MILLISECONDS = 250;

/** Parallel coordinates of the prototypes. */
export class Prototypes {
  private readonly region: Region;
  /** Every line below, and the highlighted ones above, so that a hover redraws only a few. */
  private readonly below: HTMLCanvasElement;
  private readonly above: HTMLCanvasElement;
  private readonly svg = create("svg").node()!;
  private axes: Axis[] = [];
  private size: [number, number] = [0, 0];
  private grouped = false;
  private lit = false;
  private finishing = 0;

  constructor(
    parent: HTMLElement,
    private readonly store: Store,
    signal: AbortSignal,
  ) {
    this.region = new Region(parent, "Prototypes", HINT).savable(() => caption(store)).follow(store.link, "view");
    const { body } = this.region;
    body.classList.add("gng-layers");
    this.below = add(body, "canvas");
    this.above = add(body, "canvas");
    body.append(this.svg);
    this.addTools();

    const redraw = onceAFrame(() => this.draw(), signal);
    const refilter = () => {
      drawBounds(this.svg, store, ".gng-filtered");
      this.draft();
    };
    store.on(["network", "theme"], redraw);
    store.on(["filter"], onceAFrame(refilter, signal));
    store.on(["selection", "hover"], onceAFrame(() => this.highlight(), signal));
    onResize(body, redraw, signal);
    const lineAt = (event: MouseEvent) => (event.target === this.svg && !event.buttons ? this.unitAt(...pointer(event, this.svg)) : -1);
    this.svg.addEventListener("mousemove", (event) => store.hover(lineAt(event), event));
    this.svg.addEventListener("mouseleave", () => store.hover(-1));
    this.svg.addEventListener("click", (event) => lineAt(event) >= 0 && store.select([lineAt(event)], "toggle"));
  }

  private addTools(): void {
    const { store } = this;
    const { tools } = this.region;
    const summary = add(tools, "span", "gng-muted gng-lead");
    const kept = () => store.units.filter((unit) => !store.greyed[unit]);
    const filterTools = [
      button(tools, "Select these", () => store.select(kept()), "Select the units within the bounds"),
      button(tools, "Clear filters", () => store.filter()),
    ];
    const search = add(tools, "input");
    Object.assign(search, { type: "search", placeholder: "Add a feature…", ariaLabel: "Add a feature" });
    const list = add(tools, "datalist");
    search.setAttribute("list", (list.id = `gng-features-${store.link.view}`));
    const matches = () => {
      const wanted = search.value.trim().toLowerCase();
      return store.table.features.filter((name) => name.toLowerCase().includes(wanted)).slice(0, SUGGESTIONS);
    };
    const suggest = () => list.replaceChildren(...matches().map((name) => new Option(name)));
    search.addEventListener("input", suggest);
    search.addEventListener("focus", suggest);
    search.addEventListener("change", () => {
      if (!search.value) return;
      const { features } = store.table;
      const feature = features.indexOf(features.includes(search.value) ? search.value : matches()[0]);
      if (feature < 0) return this.region.say(`No feature is called “${search.value}”.`, "error");
      store.link.send("view", { axes: [...store.network.axes, feature] });
      search.value = "";
    });
    const best = button(tools, "Best features", () => store.link.send("view", { axes: [] }), "Those that best separate the units");

    store.on(["network", "filter"], () => {
      const { network, table, filters } = store;
      const [shown, all] = [network.axes.length, table.features.length];
      const which = network.axesPicked ? `${shown} of ${whole(all)} features` : `The ${shown} of ${whole(all)} features that best separate the units`;
      const parts = [shown < all ? which : "Typical values of each unit’s rows", table.scale === "log" && "counts per million"];
      summary.textContent = filters.size
        ? `${whole(kept().length)} of ${whole(network.ids.length)} units within the bounds, with ${store.rows(kept())}`
        : parts.filter(Boolean).join(", in ");
      for (const tool of filterTools) tool.hidden = !filters.size;
      search.hidden = shown === all;
      best.hidden = !network.axesPicked;
    });
  }

  private unitAt(x: number, y: number): number {
    const { axes, store } = this;
    const right = axes.findIndex((axis) => axis.x >= x);
    if (right < 1) return -1;
    const [a, b] = [axes[right - 1], axes[right]];
    const share = (x - a.x) / (b.x - a.x);
    let [found, least] = [-1, 6];
    for (const unit of store.units) {
      const from = a.y(store.value(unit, right - 1));
      const rise = b.y(store.value(unit, right)) - from;
      const gap = Math.abs(from + share * rise - y) / Math.hypot(1, rise / (b.x - a.x));
      if (gap < least && !store.greyed[unit]) [found, least] = [unit, gap];
    }
    return found;
  }

  private line(context: CanvasRenderingContext2D, unit: number, colour: string): void {
    context.beginPath();
    this.axes.forEach(({ x, y }, axis) => {
      const level = y(this.store.value(unit, axis));
      if (this.axes.length === 1) context.moveTo(x - 40, level);
      context.lineTo(x, level);
    });
    context.strokeStyle = colour;
    context.stroke();
  }

  /** The outline of the unit in the graph or, where all outlines are the same, its fill. */
  private colourOf(unit: number): string {
    return this.grouped ? this.store.strokeOf(unit) : this.store.fillOf(unit);
  }

  private draw(): void {
    const { store } = this;
    const { clientWidth: width, clientHeight: height } = this.region.body;
    if (!store.network || !store.table || !width) return;
    this.size = [width, height];
    this.grouped = store.network.stroke === "class" || store.network.clusters.some((cluster) => cluster !== 0);
    this.axes = placeAxes(store, width, height);
    this.svg.setAttribute("width", `${width}`);
    this.svg.setAttribute("height", `${height}`);
    drawAxes(this.svg, this.axes, store);
    this.draft();
    this.highlight();
  }

  private draft(): void {
    const { units, network } = this.store;
    clearTimeout(this.finishing);
    this.drawLines(MOST_IN_A_DRAFT);
    // While it grows, the next change is on its way.
    if (units.length > MOST_IN_A_DRAFT && network.exact) this.finishing = setTimeout(() => this.drawLines(units.length), QUIET_MILLISECONDS);
  }

  private drawLines(most: number): void {
    const { store } = this;
    const context = sharpContext(this.below, ...this.size);
    const share = Math.min(1, most / store.units.length);
    const alpha = Math.min(0.75, 7 / Math.sqrt(share * store.units.length));
    context.lineWidth = store.units.length > MOST_IN_A_DRAFT ? 1 / devicePixelRatio : 1.2;
    for (const greyed of [true, false]) {
      const units = store.units.filter((unit) => store.greyed[unit] === greyed);
      // The few lines within narrow bounds are all drawn.
      const every = Math.ceil(greyed ? 1 / share : units.length / most);
      context.globalAlpha = greyed ? alpha / 4 : alpha;
      for (let place = 0; place < units.length; place += every) {
        this.line(context, units[place], greyed ? NO_GROUP : this.colourOf(units[place]));
      }
    }
  }

  private highlight(): void {
    const { store } = this;
    const { selected, hovered } = store;
    if (this.axes.length !== store.network.axes.length) return;
    const lit = selected.length > 0 || hovered >= 0;
    if (!lit && !this.lit) return;
    this.lit = lit;
    const context = sharpContext(this.above, ...this.size);
    this.below.style.opacity = lit ? "0.25" : "1";
    Object.assign(context, { lineJoin: "round", lineWidth: selected.length > 100 ? 1 : selected.length > 8 ? 1.6 : 3 });
    for (const unit of selected) this.line(context, unit, this.colourOf(unit));
    if (hovered < 0) return;
    context.lineWidth = 5;
    this.line(context, hovered, themeColour(this.above, "ink"));
    context.lineWidth = 3;
    this.line(context, hovered, this.colourOf(hovered));
  }
}
