// The small multiples of the pattern view: a column for each class, a row for each of its clusters.
import { max, range, scaleLinear } from "d3";
import { type Band, drawBand, drawContributing, HANDFUL, QUANTILES } from "./bands";
import type { Dashboard } from "./dashboard";
import {
  amount, blank, box, capital, classTitle, count, extraLine, group, hoverable, label, type Node, percent, pressable, roundTicks, row,
  type Scale, shape, short, stepAt, textWidth, timeAxis, timeScale, valueAxis,
} from "./draw";
import type { Cluster, Patterns, Steps } from "./types";

const [HEADING, TITLE, BARS, AXIS, MARGIN] = [34, 22, 20, 20, 50];

interface Panel {
  plot: Node;
  row: number;
  /** For each feature: its band and the top of the space in which its values are read out. */
  halves: { band: Band; top: number }[];
}

function bandOf(data: Patterns, cluster: number, feature: number, steps: number): Band {
  const index = cluster * data.features.length + feature;
  return {
    quantiles: QUANTILES.map((_, k) => row(data.band, index * QUANTILES.length + k, steps)),
    contributing: row(data.contributing, index, steps),
  };
}

/** One range of values for all panels. A stray value under thin evidence does not flatten the rest. */
function sharedDomain(bands: Band[], [first, last]: Steps): [number, number] {
  for (const least of [HANDFUL, 1]) {
    let [low, high] = [Infinity, -Infinity];
    for (const { quantiles, contributing } of bands) {
      for (let step = first; step <= last; step++) {
        if (contributing[step] >= least) [low, high] = [Math.min(low, quantiles[0][step]), Math.max(high, quantiles[4][step])];
      }
    }
    const air = (high - low) / 16;
    if (high > low) return [low === 0 ? 0 : low - air, high + air];
    if (high === low && least === 1) return [low, low + (Math.abs(low) || 1)];
  }
  return [0, 1];
}

function classHeading(dash: Dashboard, chart: Node, data: Patterns, each: number, width: number, head: number): void {
  const { selected, withValues, noise } = data.classes[each];
  const { classes, noun } = dash.study;
  const without = data.stage === "raw" ? "never measured" : "with none in focus";
  classTitle(chart, classes[each], dash.colour(each), width, head > HEADING);
  const shown = `${count(withValues - noise)} of ${count(selected)}`;
  const aside = [noise && `${count(noise)} noise`, selected > withValues && `${count(selected - withValues)} ${without}`].filter(Boolean);
  const wordings = [[`${shown} ${noun}`, ...aside], [shown, ...aside], [`${shown} ${noun}`], [shown]].map((parts) => parts.join(" · "));
  label(chart, wordings.find((text) => textWidth(chart, text) <= width) ?? shown, 0, head - 11, { room: width });
  hoverable(dash, chart, (event) =>
    dash.tooltip.show(event, classes[each], [
      ["Selected", count(selected)],
      [capital(without), count(selected - withValues)],
      ["Set aside as noise", count(noise)],
    ]),
  );
  if (!data.clusters.some((cluster) => cluster.label === each)) {
    const lines = selected ? ["No value of this", "feature to show."] : [`No ${noun} of`, "this class are left."];
    lines.forEach((text, index) => label(chart, text, 0, head + 24 + 15 * index, { kind: "ink", room: width }));
  }
}

function sizeBar(dash: Dashboard, panel: Node, data: Patterns, index: number, width: number): void {
  const cluster = data.clusters[index];
  const most = max(data.clusters, ({ members }) => members)!;
  const mark = group(panel, 0, 0, "size");
  const track = Math.round(0.26 * width);
  const wordings: ((each: Cluster) => string)[] = [
    ({ name, members, share }) => `${name} · ${count(members)} (${percent(share)})`,
    ({ members, share }) => `${count(members)} (${percent(share)})`,
  ];
  const wording = wordings.find((text) => data.clusters.every((each) => textWidth(mark, text(each)) < width - track - 4));
  box(mark, 0, 0, width, TITLE - 4, { rx: 3, class: "target" });
  label(mark, wording?.(cluster) ?? count(cluster.members), 2, 9, { kind: "ink" });
  box(mark, width - track, 5.5, track, 7, { rx: 1.5, class: "well" });
  box(mark, width - track, 5.5, (track * Math.log1p(cluster.members)) / Math.log1p(most), 7, { rx: 1.5, fill: dash.colour(cluster.label), class: "bar" });
  pressable(mark, `${dash.study.classes[cluster.label]}: ${cluster.name}`, () => dash.link.send("cluster", { cluster: index }));
  hoverable(dash, mark, (event) =>
    dash.tooltip.show(
      event,
      "Sizes (bars on a log scale). Click for members.",
      data.clusters.map(({ label: each, name, members, share }) => [
        `${dash.study.classes[each]}: ${name}`,
        `${count(members)} (${percent(share)} of its class)`,
        dash.colour(each),
      ]),
    ),
  );
}

/** Shows the panels' quantiles at one step. */
function readOut(dash: Dashboard, panels: Panel[], x: Scale, step: number, height: number): void {
  for (const { plot, halves } of panels) {
    const [at, width] = [x(dash.study.time.values[step]), x.range()[1]];
    const layer = group(plot, 0, 0, "readout");
    shape(layer, "line", { x1: at, x2: at, y1: TITLE, y2: height, class: "cursor" });
    for (const { band, top } of halves) {
      const members = band.contributing[step] || 0;
      const lines = members ? QUANTILES.map((name, k) => [name, amount(band.quantiles[k][step])]).reverse() : [];
      const [when, n] = [dash.study.time.texts[step], `n=${count(members)}`];
      // In a narrow panel the figures go without their names, which would hide the bands.
      const named = width > 170;
      if (named) lines.unshift([when, n]);
      else lines.unshift(["", n]);
      const across = (named ? 18 : 10) + max(lines, ([name, value]) => textWidth(layer, named ? name + value : value))!;
      const left = at + 6 + across <= width || at < width / 2 ? Math.min(at + 6, width - across) : Math.max(at - 6 - across, 0);
      const card = group(layer, left, top);
      box(card, 0, 0, across, 12 * lines.length + 6, { rx: 4, class: "card" });
      lines.forEach(([name, value], k) => {
        if (named) label(card, name, 5, 9 + 12 * k, { kind: k ? "" : "ink" });
        label(card, value, across - 5, 9 + 12 * k, { anchor: "end", kind: name === "median" ? "strong" : "ink" });
      });
      if (!named && top === halves[0].top) {
        box(layer, 0, 0, width, TITLE - 4, { rx: 4, class: "card" });
        label(layer, when, width / 2, 9, { anchor: "middle", kind: "ink", room: width });
      }
    }
  }
}

/** A `preview` lasts one frame, so it leaves out the rows that are scrolled out of sight. */
export function drawPanels(dash: Dashboard, svg: Node<SVGSVGElement>, pane: HTMLElement, data: Patterns, steps: Steps, preview = false): void {
  const { study } = dash;
  const [columns, mirrored] = [study.classes.length, data.features.length === 2];
  const byClass = range(columns).map((each) => range(data.clusters.length).filter((index) => data.clusters[index].label === each));
  const rows = Math.max(1, ...byClass.map((clusters) => clusters.length));
  const { clientWidth: paneWidth, offsetHeight: paneHeight, scrollTop } = pane;
  const roomy = (paneWidth - MARGIN) / columns > 200;
  const gap = roomy ? 40 : 10;
  const width = Math.max(Math.floor((paneWidth - MARGIN - 6 + gap) / columns - gap), 96);
  const head = HEADING + extraLine(svg, study.classes, width);
  const leastRow = mirrored ? 220 : 126;
  pane.style.setProperty("--vf-needed", `${head + rows * (leastRow + 30)}px`);
  const rowHeight = Math.floor(Math.max((paneHeight - head) / rows, leastRow));
  const chart = blank(svg, MARGIN + columns * (width + gap) - gap + 6, head + rows * rowHeight);
  const inSight = (r: number, from: number) => head + (r + 1) * rowHeight > from && head + r * rowHeight < from + paneHeight;
  const isLeftOut = (r: number) => preview && !inSight(r, scrollTop);

  const bands = data.clusters.map((_, cluster) => data.features.map((_, f) => bandOf(data, cluster, f, study.time.values.length)));
  const top = TITLE + BARS + 6;
  const depth = mirrored ? (rowHeight - top - AXIS - BARS - 14) / 2 : rowHeight - top - AXIS - 4;
  const [axisAt, lowerTop] = [top + depth, top + depth + AXIS];
  const bottom = mirrored ? lowerTop + depth + 6 + BARS : axisAt;
  const x = timeScale(study, steps, width);
  const ys = data.features.map((_, f) =>
    scaleLinear(sharedDomain(bands.map((pair) => pair[f]), steps), f ? [lowerTop, lowerTop + depth] : [axisAt, top]),
  );
  const most = max(data.contributing) || 1;
  const panels: Panel[] = [];

  let hovered: number | null = null;
  const hover = (step: number | null) => {
    if (step === hovered) return;
    const from = pane.scrollTop;
    chart.selectAll(".readout").remove();
    if (step !== null) readOut(dash, panels.filter((panel) => inSight(panel.row, from)), x, step, bottom);
    hovered = step;
  };

  for (const r of range(rows).filter((r) => !isLeftOut(r))) {
    const first = Math.max(byClass.findIndex((clusters) => clusters.length > r), 0);
    data.features.forEach((feature, f) => {
      const middle = head + r * rowHeight + (f ? lowerTop + depth / 2 + 10 : top + depth / 2 - (mirrored ? 10 : 8));
      label(chart, study.featureLabels[feature], 7 + first * (width + gap), middle, { anchor: "middle", turn: -90, room: depth + (mirrored ? 32 : 52), kind: "ink" });
    });
  }
  byClass.forEach((clusters, each) => {
    const left = MARGIN + each * (width + gap);
    classHeading(dash, group(chart, left, 0, "heading"), data, each, width, head);
    clusters.forEach((index, r) => {
      if (isLeftOut(r)) return;
      const plot = group(chart, left, head + r * rowHeight, "panel").attr("data-cluster", index);
      const labelled = roomy || each === 0 || byClass[each - 1].length <= r;
      sizeBar(dash, plot, data, index, width);
      bands[index].forEach((band, f) => {
        const half = group(plot, 0, 0, "half");
        const [base, sign] = f ? [bottom - BARS, 1] : [TITLE + BARS, -1];
        valueAxis(half, ys[f], roundTicks(ys[f]), width, labelled);
        drawContributing(half, study, band, steps, x, base, (members) => (sign * BARS * Math.log1p(members)) / Math.log1p(most));
        if (labelled) label(half, short(most), -4, base + sign * (BARS - 4), { anchor: "end" }).classed("small", true);
        // A nested svg clips what runs off the shared axis.
        const from = (f ? lowerTop : top) - 2;
        const clip = shape(half, "svg", { y: from, width, height: depth + 4, viewBox: `0 ${from} ${width} ${depth + 4}` });
        drawBand(clip, study, band, steps, x, ys[f], dash.colour(each));
      });
      timeAxis(plot, study, x, axisAt);
      panels.push({ plot, row: r, halves: bands[index].map((band, f) => ({ band, top: f ? lowerTop : TITLE + 2 })) });
      const surface = box(plot, 0, TITLE, width, bottom - TITLE, { class: "surface" });
      hoverable(dash, surface, (_, [at]) => hover(stepAt(study, x, at)));
      surface.on("pointerleave", () => hover(null));
    });
  });
}
