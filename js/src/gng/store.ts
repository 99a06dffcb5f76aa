import { extent, format, interpolateLab, piecewise, quantize, range } from "d3";
import type { Link } from "../shared/link";
import type { Tooltip, TooltipRow } from "../shared/tooltip";
import type { Network, Table } from "./types";

export const FILLS = quantize(piecewise(interpolateLab, ["#ee5fb4", "#c3c5cc", "#f88c12"]), 33);
export const NO_GROUP = "#9097a5";
/** Other hues than the first classes have, so that a cluster is not taken for a class. */
const CLUSTER_COLOURS = [
  "#2f7fe0", "#dc3b35", "#12b2be", "#9a6a2f", "#86b31a", "#b043c9",
  "#d4b106", "#5c62a8", "#2e7d4f", "#ff8a80", "#7fb5ff", "#a01c55",
];

export const whole = format(",.0f");
export const plural = (count: number, noun: string) => `${whole(count)} ${noun}${Math.round(count) === 1 ? "" : "s"}`;
export function short(value: number): string {
  const size = Math.abs(value);
  return format(size >= 1e12 || (size < 1e-4 && size > 0) ? ".3~g" : size >= 1000 ? ",.0f" : ".3~r")(value);
}

type Change = "network" | "selection" | "filter" | "hover" | "theme";
export interface Group {
  name: string;
  colour: string;
  units: number[];
  rows: number;
}

/** What every view shares: the network, and what the user is pointing at, has selected and has filtered. */
export class Store {
  table!: Table;
  network!: Network;
  /** Units are followed by id, since their numbers shift as the network grows. */
  selectedIds = new Set<number>();
  hoveredId = -1;
  /** From a feature to the bounds on its axis. */
  readonly filters = new Map<number, [number, number]>();
  fillRange: [number, number] = [0, 1];
  units: number[] = [];
  greyed: boolean[] = [];
  private requests = 0;
  private readonly listeners: [Change[], () => void][] = [];

  constructor(
    readonly link: Link,
    private readonly tooltip: Tooltip,
  ) {
    link.on<Table>("table", (table) => {
      this.table = table;
      if (this.network && this.fits(this.network)) this.take(this.network);
    });
    link.on<Network>("network", (network) => this.take(network));
    link.on<{ ids: Float64Array; asked: string }>("selection", ({ ids, asked }) => {
      // The user has moved on since this was asked.
      if (asked.startsWith(link.view) && asked !== `${link.view}/${this.requests}`) return;
      this.selectedIds = new Set(ids);
      this.changed("selection");
    });
  }

  private fits({ axes, fill, classes }: Network): boolean {
    const { features, classes: names } = this.table;
    return Math.max(fill, ...axes) < features.length && !classes?.some((code) => code >= names.length);
  }

  private take(network: Network): void {
    if (network.epoch !== this.network?.epoch) this.filters.clear();
    this.network = network;
    this.units = range(network.ids.length);
    for (const feature of this.filters.keys()) if (!network.axes.includes(feature)) this.filters.delete(feature);
    this.fillRange = extent(network.fillValues) as [number, number];
    this.applyFilters();
    this.changed("network");
  }

  on(changes: Change[], listener: () => void): void {
    this.listeners.push([changes, listener]);
  }

  changed(change: Change): void {
    if (!this.table || !this.network) return;
    for (const [changes, listener] of this.listeners) if (changes.includes(change)) listener();
  }

  get selected(): number[] {
    return this.units.filter((unit) => this.selectedIds.has(this.network.ids[unit]));
  }

  get hovered(): number {
    return this.network.ids.indexOf(this.hoveredId);
  }

  value(unit: number, axis: number): number {
    return this.network.values[unit * this.network.axes.length + axis];
  }

  rows(units: number[]): string {
    const { counts, exact } = this.network;
    return (exact ? "" : "about ") + plural(units.reduce((sum, unit) => sum + counts[unit], 0), "row");
  }

  fillOf(unit: number): string {
    const [low, high] = this.fillRange;
    const share = high > low ? (this.network.fillValues[unit] - low) / (high - low) : 0.5;
    return FILLS[Math.round(share * (FILLS.length - 1))];
  }

  private codes(kind: Network["stroke"]): Float64Array {
    return (kind === "class" && this.network.classes) || this.network.clusters;
  }

  private colour(kind: Network["stroke"], code: number): string {
    const colours = kind === "class" ? this.table.classColours : CLUSTER_COLOURS;
    return colours[code % colours.length] ?? NO_GROUP;
  }

  private name(kind: Network["stroke"], code: number): string {
    if (kind === "class") return this.table.classes[code] ?? "No label";
    return code < 0 ? "No cluster" : `Cluster ${code}`;
  }

  strokeOf(unit: number): string {
    return this.colour(this.network.stroke, this.codes(this.network.stroke)[unit]);
  }

  /** The classes or the clusters that have units, with "none" last. */
  groups(kind: Network["stroke"]): Group[] {
    const found = new Map<number, Group>();
    this.codes(kind).forEach((code, unit) => {
      const group = found.get(code) ?? { name: this.name(kind, code), colour: this.colour(kind, code), units: [], rows: 0 };
      group.units.push(unit);
      group.rows += this.network.counts[unit];
      found.set(code, group);
    });
    return [...found].sort(([a], [b]) => (a >>> 0) - (b >>> 0)).map(([, group]) => group);
  }

  private applyFilters(): void {
    const bounded = [...this.filters].map(([feature, bounds]) => [this.network.axes.indexOf(feature), ...bounds]);
    this.greyed = this.units.map((unit) =>
      bounded.some(([axis, low, high]) => this.value(unit, axis) < low || this.value(unit, axis) > high),
    );
  }

  /** Without a feature, clears every filter. */
  filter(feature?: number, low = -Infinity, high = Infinity): void {
    if (feature === undefined) this.filters.clear();
    else if (low === -Infinity && high === Infinity) this.filters.delete(feature);
    else this.filters.set(feature, [low, high]);
    this.applyFilters();
    this.changed("filter");
  }

  select(units: number[], how: "only" | "add" | "toggle" = "only"): void {
    const ids = units.map((unit) => this.network.ids[unit]);
    const removing = how === "toggle" && ids.every((id) => this.selectedIds.has(id));
    if (how === "only") this.selectedIds.clear();
    for (const id of ids) removing ? this.selectedIds.delete(id) : this.selectedIds.add(id);
    this.link.send("select", { ids: [...this.selectedIds], asked: `${this.link.view}/${++this.requests}` });
    this.changed("selection");
  }

  hover(unit: number, at?: { clientX: number; clientY: number }): void {
    if (unit < 0 || !at) this.tooltip.hide();
    else this.tooltip.show(at, `Unit ${unit} · ${this.rows([unit])}`, this.facts(unit));
    const id = unit < 0 ? -1 : this.network.ids[unit];
    if (id === this.hoveredId) return;
    this.hoveredId = id;
    this.changed("hover");
  }

  private facts(unit: number): TooltipRow[] {
    const { classes, purity, clusters, outlying, fill, fillValues } = this.network;
    const facts: TooltipRow[] = [[this.table.features[fill], short(fillValues[unit]), this.fillOf(unit)]];
    if (classes && purity && classes[unit] >= 0) {
      const share = `${format(".0%")(purity[unit])} ${this.name("class", classes[unit])}`;
      facts.push([this.table.label ?? "", share, this.colour("class", classes[unit])]);
    }
    facts.push([this.name("cluster", clusters[unit]), "", this.colour("cluster", clusters[unit])]);
    if (outlying[unit]) facts.push(["Far from the other units", ""]);
    return facts;
  }
}

/** Returns a function that asks for `draw` on the next frame, once however often it is called. */
export function onceAFrame(draw: () => void, signal: AbortSignal): () => void {
  let asked = false;
  return () => {
    if (asked) return;
    asked = true;
    requestAnimationFrame(() => {
      asked = false;
      if (!signal.aborted) draw();
    });
  };
}
