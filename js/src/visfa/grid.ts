import { max, range, sum } from "d3";
import { add } from "../shared/dom";
import type { TooltipRow } from "../shared/tooltip";
import type { Dashboard } from "./dashboard";
import { blank, box, fullStrength, group, hoverable, label, type Node, newSvg, percent, pressable, shape, textWidth } from "./draw";
import type { Grid, Numbers, Patterns } from "./types";

const [SHADES, GAP, LEGEND] = [8, 3, 52];

/** The class that stands out most at one place of an array whose first dimension is the class. */
function leader(values: Numbers, place: number, classes: number): [label: number, lead: number] {
  let [label, lead] = [0, 0];
  for (let each = 0; each < classes; each++) {
    const value = values[(each * values.length) / classes + place];
    if (value > lead) [label, lead] = [each, value];
  }
  return [label, lead];
}

/** Calls `visit` for each pair of bins of each cell off the diagonal. Rows are `i`, columns `j`. */
function eachPatch(data: Grid, visit: (i: number, j: number, bin: number, other: number, place: number) => void): void {
  const [n, slots] = [data.features.length, data.binSlots];
  for (let i = 0; i < n; i++) for (let j = 0; j < n; j++) {
    if (i === j) continue;
    for (let bin = 0; bin < data.bins[i].length; bin++) for (let other = 0; other < data.bins[j].length; other++) {
      visit(i, j, bin, other, ((i * n + j) * slots + bin) * slots + other);
    }
  }
}

/** All patches of one class and shade are one path, so that thousands draw at once. Returns the lead of the darkest. */
function patches(dash: Dashboard, chart: Node, data: Grid, pitch: number): number {
  const classes = dash.study.classes.length;
  const source = (i: number, j: number) => (i > j ? data.pairDifference : data.variation);
  const leads: number[][] = [[], []];
  eachPatch(data, (i, j, _bin, _other, place) => leads[+(i > j)].push(leader(source(i, j), place, classes)[1]));
  const strongest = leads.map((half) => fullStrength(half, 0.98));
  const paths = range(classes * SHADES).map(() => "");
  const side = pitch - GAP;
  eachPatch(data, (i, j, bin, other, place) => {
    const [each, lead] = leader(source(i, j), place, classes);
    const shade = Math.round(SHADES * Math.min(lead / strongest[+(i > j)], 1));
    if (!(shade > 0)) return;
    const [across, down] = [side / data.bins[j].length, side / data.bins[i].length];
    const [x, y] = [j * pitch + other * across, i * pitch + side - (bin + 1) * down];
    paths[each * SHADES + shade - 1] += `M${x.toFixed(2)},${y.toFixed(2)}h${across.toFixed(2)}v${down.toFixed(2)}h${(-across).toFixed(2)}z`;
  });
  paths.forEach((d, index) => {
    const [each, shade] = [Math.floor(index / SHADES), (index % SHADES) + 1];
    if (d) shape(chart, "path", { d, fill: dash.colour(each), "fill-opacity": shade / SHADES, class: "patches", "data-class": each });
  });
  return strongest[1];
}

/** With two classes, bars point up for the second and down for the first; with more, up for whichever leads. */
function diagonal(dash: Dashboard, chart: Node, data: Grid, pitch: number): void {
  const classes = dash.study.classes.length;
  const [side, strongest] = [pitch - GAP, max(data.difference) || 1];
  const base = classes === 2 ? side / 2 : side;
  data.bins.forEach((bins, i) => {
    const cell = group(chart, i * pitch, i * pitch, "diagonal");
    const across = side / bins.length;
    shape(cell, "line", { x2: side, y1: base, y2: base, class: "base" });
    bins.forEach((_, bin) => {
      const [each, lead] = leader(data.difference, i * data.binSlots + bin, classes);
      const height = ((base - 2) * lead) / strongest;
      const top = classes === 2 && each === 0 ? base : base - height;
      box(cell, bin * across + 0.4, top, across - 0.8, height, { fill: dash.colour(each), class: "bar" });
    });
  });
}

function describe(dash: Dashboard, data: Grid, i: number, j: number, across: number, up: number): [string, TooltipRow[]] {
  const { classes, featureLabels } = dash.study;
  const [n, slots] = [data.features.length, data.binSlots];
  const binAt = (k: number, share: number) => Math.min(Math.max(Math.floor(share * data.bins[k].length), 0), data.bins[k].length - 1);
  const [bin, other] = [binAt(i, i === j ? across : up), binAt(j, across)];
  const named = (k: number, b: number) => `${featureLabels[data.features[k]]}: ${data.bins[k][b] ?? "never measured"}`;
  const share = (each: number) =>
    i === j ? data.share[(each * n + i) * slots + bin] : data.pairShare[(((each * n + i) * n + j) * slots + bin) * slots + other];
  return [
    i === j ? named(i, bin) : `${named(i, bin)}\n${named(j, other)}`,
    classes.map((name, each) => [name, `${percent(share(each))} of its events in focus`, dash.colour(each)]),
  ];
}

function legend(dash: Dashboard, chart: Node, width: number, strongest: number): void {
  const { classes } = dash.study;
  const lead = "More common in";
  let x = textWidth(chart, lead) + 8;
  const swatches = classes.length === 2 ? [2, 4, 6, 8] : [8];
  const room = (name: string) => 8 * swatches.length + textWidth(chart, name) + 12;
  if (x + sum(classes, room) > width) {
    label(chart, "Colour: the class in which these values are most common. Darker: by more.", 0, 8, { room: width });
  } else {
    label(chart, lead, 0, 8);
    classes.forEach((name, index) => {
      swatches.forEach((shade, k) => box(chart, x + 8 * k, 3.5, 8, 9, { fill: dash.colour(index), "fill-opacity": shade / SHADES }));
      label(chart, name, x + 8 * swatches.length + 4, 8, { kind: "ink" });
      x += room(name);
    });
    const scale = `darkest: by ${percent(strongest)} of events`;
    if (strongest && x + textWidth(chart, scale) < width) label(chart, scale, x, 8);
  }
  label(chart, "Diagonal: one feature's values, low to high. Below it: pairs, rising rightwards and up.", 0, 24, { room: width });
  label(chart, "Above it: the same pairs, strongest where they change over time.", 0, 39, { room: width });
}

export function gridView(dash: Dashboard, parent: Element): void {
  const region = dash.chartRegion(parent, "Matrix grid", "Which values go with which class, among the events in focus");
  add(region.tools, "span", "vf-muted", "Click a cell to open its patterns");
  const svg = newSvg(region.body);
  let open: number[] = [];
  let markOpen = () => {};

  dash.view<Grid>(region, "grid", (data) => {
    const { clientWidth: width, clientHeight: height } = region.body;
    const whole = blank(svg, width, height);
    const names = data.features.map((feature) => dash.study.features[feature]);
    // Long names would take the grid's room at the top, so the columns then go by the rows' numbers.
    const numbered = names.length > 10 || names.some((name) => textWidth(whole, name) > 72);
    const longest = Math.min(max(names, (name) => textWidth(whole, name)) ?? 0, 0.28 * width);
    const [left, top] = numbered ? [longest + 22, 16] : [longest + 8, 0.5 * longest + 16];
    const pitch = Math.floor(Math.min(width - left - (numbered ? 0 : 0.6 * longest), height - top - LEGEND) / names.length);
    if (pitch <= GAP) return;
    const side = pitch - GAP;
    const chart = group(whole, left + Math.max(0, (width - 2 * left - pitch * names.length) / 2), top);
    const cells = names.flatMap((_, i) => names.map((_, j) => [i, j]));
    shape(chart, "path", { d: cells.map(([i, j]) => `M${j * pitch},${i * pitch}h${side}v${side}h${-side}z`).join(""), class: "well" });
    names.forEach((name, i) => {
      const [middle, indent] = [i * pitch + side / 2, numbered ? 14 : 0];
      label(chart, name, -6 - indent, middle, { anchor: "end", room: left - 6 - indent, kind: "ink" });
      if (numbered) for (const [x, y] of [[-10, middle], [middle, -8]]) label(chart, String(i + 1), x, y, { anchor: "middle" });
      else label(chart, name, middle - side / 6, -8, { kind: "ink", turn: -30 });
    });
    const strongest = patches(dash, chart, data, pitch);
    diagonal(dash, chart, data, pitch);
    const marks = cells.map(([i, j]) => {
      const features = [...new Set([data.features[i], data.features[j]])];
      const mark = box(group(chart, j * pitch, i * pitch), 0, 0, side, side, { class: "cell" });
      pressable(mark, i === j ? names[i] : `${names[i]} and ${names[j]}`, () => dash.link.send("open", { features }));
      hoverable(dash, mark, (event, [x, y]) => dash.tooltip.show(event, ...describe(dash, data, i, j, x / side, 1 - y / side)));
      return { mark, key: features.join() };
    });
    markOpen = () => marks.forEach(({ mark, key }) => mark.attr("aria-pressed", key === open.join()));
    markOpen();
    legend(dash, group(whole, 0, height - LEGEND + 6, "legend"), width, strongest);
  });
  dash.link.on<Patterns>("patterns", ({ features = [] }) => {
    open = features;
    markOpen();
  });
}
