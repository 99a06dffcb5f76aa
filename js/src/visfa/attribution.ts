import { max, range, scaleLinear, scaleSqrt, scaleSymlog, sum } from "d3";
import { segmented } from "../shared/dom";
import type { TooltipRow } from "../shared/tooltip";
import type { Dashboard } from "./dashboard";
import {
  allSteps, amount, blank, box, capital, count, draggable, group, hoverable, label, type Node, newSvg, pressable,
  roundTicks, row, series, stepAt, timeAxis, timeScale, valueAxis,
} from "./draw";
import type { Attribution, Mode } from "./types";

const [BARS, LEFT] = [10, 32];

/** The ranges in focus on the axis that is shown. Only whole tenths have a known weight. */
function rangesShown({ state }: Dashboard, { percentileEdges }: Attribution): [number, number][] {
  if (state.mode === state.by) return state.ranges;
  const isTenth = (share: number) => Math.abs(share * BARS - Math.round(share * BARS)) < 1e-9;
  if (state.by === "weight" || !state.ranges.flat().every(isTenth)) return [];
  return state.ranges.map(([low, high]) => [percentileEdges[Math.round(low * BARS)], percentileEdges[Math.round(high * BARS)]]);
}

function histogram(dash: Dashboard, chart: Node, data: Attribution, width: number, height: number): void {
  const { state, study } = dash;
  const byPercentile = state.mode === "percentile";
  const events = byPercentile ? data.percentileEvents : data.events;
  const [top, bottom, step] = [20, height - 28, width / BARS];
  label(chart, byPercentile ? "Weight · click or drag to focus" : "Events (log) · click or drag to focus", -LEFT, 6);
  label(chart, byPercentile ? "percentile of events" : "weight", width / 2, height - 5, { anchor: "middle" });
  for (const edge of range(0, BARS + 1, 2)) {
    label(chart, String(byPercentile ? 10 * edge : edge / BARS), edge * step, bottom + 9, { anchor: "middle" });
  }
  const shades = group(chart, 0, 0);
  const shade = (low: number, high: number) => box(shades, low * width, top - 4, (high - low) * width, bottom - top + 4, { class: "chosen" });
  const shadeFocus = () => rangesShown(dash, data).forEach(([low, high]) => shade(low, high));
  shadeFocus();

  const most = max(events) || 1;
  const y = byPercentile ? scaleSqrt([0, 1], [bottom - 14, top]) : scaleSymlog([0, most], [bottom, top]);
  const decades = range(1, Math.log10(most) + 1e-9, most > 1e5 ? 2 : 1).map((power) => 10 ** power);
  valueAxis(chart, y, byPercentile ? [0, 0.1, 0.5, 1] : [0, ...decades], width);

  if (byPercentile) label(chart, "class", -4, bottom - 3, { anchor: "end" }).classed("small", true);

  const bars = group(chart, 0, 0);
  for (const bar of range(BARS)) {
    const byClass = study.classes.map((_, each) => events[each * BARS + bar]);
    const [low, high] = byPercentile ? data.percentileEdges.subarray(bar, bar + 2) : [bar / BARS, (bar + 1) / BARS];
    const chosen = state.mode === state.by && state.ranges.some(([from, to]) => from <= bar / BARS + 1e-9 && to >= (bar + 1) / BARS - 1e-9);
    const mark = group(bars, bar * step, 0);
    box(mark, 0, top - 4, step, bottom - top + 4, { class: "target plain" });
    if (byPercentile) {
      box(mark, 2, y(high) - 1, step - 4, y(low) - y(high) + 2, { rx: 1.5, class: chosen ? "accent" : "neutral" });
    }
    let x = 2;
    byClass.forEach((number, each) => {
      const across = (step - 4) * (byPercentile ? number / sum(byClass) || 0 : 1 / byClass.length);
      const from = byPercentile ? bottom - 5 : y(number);
      box(mark, x, from, across, bottom - from, { fill: dash.colour(each), class: "bar" });
      x += across;
    });
    const name = byPercentile ? `Percentile ${10 * bar}–${10 * bar + 10}` : `Weight ${low}–${high}`;
    pressable(mark, name, () => dash.link.send("toggle_bar", { bar }), chosen);
    const rows = byClass.map((number, each): TooltipRow => [study.classes[each], `${count(number)} events`, dash.colour(each)]);
    if (byPercentile) rows.unshift(["Weight", `${amount(low)}–${amount(high)}`]);
    hoverable(dash, mark, (event) => dash.tooltip.show(event, name, rows));
  }
  draggable(bars, (...[from, to, done]) => {
    const [low, high] = [from, to].map((x) => Math.round(100 * Math.min(Math.max(x / width, 0), 1)) / 100).sort((a, b) => a - b);
    shades.selectChildren().remove();
    shade(low, high);
    if (done && high > low) dash.link.send("range", { low, high });
    else if (done) shadeFocus();
  });
}

function overTime(dash: Dashboard, chart: Node, { meanWeight }: Attribution, width: number, height: number): void {
  const { study, state } = dash;
  const steps = study.time.values.length;
  const [top, bottom] = [20, height - 16];
  const x = timeScale(study, allSteps(study), width);
  const y = scaleLinear([0, max(meanWeight) || 1], [bottom, top]);
  label(chart, "Mean weight over time", -LEFT, 6);
  const window = box(chart, 0, top - 4, 0, bottom - top + 4, { class: "chosen" });
  const shade = (first: number, last: number) =>
    window.attr("x", x(study.time.edges[first])).attr("width", x(study.time.edges[last + 1]) - x(study.time.edges[first]));
  if (state.steps[1] - state.steps[0] + 1 < steps) shade(...state.steps);
  valueAxis(chart, y, roundTicks(y), width);
  timeAxis(chart, study, x, bottom);
  study.classes.forEach((_, each) => series(chart, study, row(meanWeight, each, steps), x, y, dash.colour(each)));
  const surface = box(chart, 0, top - 4, width, bottom - top + 4, { class: "surface" });
  hoverable(dash, surface, (event, [at]) => {
    const step = stepAt(study, x, at);
    const rows = study.classes.map((name, each): TooltipRow => [name, amount(meanWeight[each * steps + step]), dash.colour(each)]);
    dash.tooltip.show(event, `${capital(study.time.texts[step])}: mean weight`, rows);
  });
  draggable(surface, (from, to, done) => {
    const [first, last] = [stepAt(study, x, Math.min(from, to)), stepAt(study, x, Math.max(from, to))];
    shade(first, last);
    if (done) dash.link.send("time", { first, last });
  });
}

export function attributionView(dash: Dashboard, parent: Element): void {
  const hint = "An event is one instance at one time. Its weight, from 0 to 1, is how much it counted in the model's prediction.";
  const region = dash.chartRegion(parent, "Attribution", hint);
  const showMode = segmented<Mode>(region.tools, "Mode", [["percentile", "Percentile"], ["weight", "Weight"]], (mode) =>
    dash.link.send("mode", { mode }),
  );
  const svg = newSvg(region.body);
  const redraw = dash.view<Attribution>(region, "attribution", (data) => {
    const { clientWidth, clientHeight } = region.body;
    const [width, upper] = [clientWidth - LEFT - 10, Math.round(0.57 * clientHeight)];
    const chart = blank(svg, clientWidth, clientHeight);
    histogram(dash, group(chart, LEFT, 0, "histogram"), data, width, upper);
    overTime(dash, group(chart, LEFT, upper + 6, "over-time"), data, width, clientHeight - upper - 6);
  });
  let shown = "";
  dash.onState(() => {
    const { mode, by, ranges, steps } = dash.state;
    const wanted = JSON.stringify([mode, by, ranges, steps]);
    showMode(mode);
    if (wanted !== shown) redraw();
    shown = wanted;
  });
}
