import { groups, least, max, range, scaleLinear, scalePoint } from "d3";
import { add } from "../shared/dom";
import type { Region } from "../shared/region";
import type { Dashboard } from "./dashboard";
import { blank, box, capital, classTitle, count, extraLine, fullStrength, group, hoverable, label, newSvg, shape, textWidth, timeAxis } from "./draw";
import type { Flows } from "./types";

const [LEVELS, REACH] = [8, 5];

interface Edge {
  place: number;
  period: number;
  from: number;
  to: number;
  x0: number;
  x1: number;
  y0: number;
  y1: number;
  level: number;
}

const levelOf = (strength: number) => Math.min(Math.round(LEVELS * Math.sqrt(strength)), 3 * LEVELS);
const widthOf = (level: number) => 0.5 + (2.5 * level) / LEVELS;

/** With control points at the thirds, x runs evenly and y is a smooth step, which `distance` relies on. */
function curve({ x0, x1, y0, y1 }: Edge): string {
  const third = (x1 - x0) / 3;
  return `M${x0.toFixed(1)},${y0.toFixed(1)}C${[x0 + third, y0, x1 - third, y1, x1, y1].map((value) => value.toFixed(1))}`;
}

function distance({ x0, x1, y0, y1, level }: Edge, [x, y]: [number, number]): number {
  const t = (x - x0) / (x1 - x0);
  if (t < 0 || t > 1) return Infinity;
  const slope = (6 * t * (1 - t) * (y1 - y0)) / (x1 - x0);
  return Math.abs(y0 + (y1 - y0) * t * t * (3 - 2 * t) - y) / Math.hypot(1, slope) - widthOf(level) / 2;
}

/** A column of value bins for each time, and an edge for the moves from one bin to the next. */
export function flowsView(dash: Dashboard, parent: Element): Region {
  const region = dash.chartRegion(parent, "Flows", "Moves between values from one step to the next, among the events in focus");
  const subject = add(region.tools, "span", "vf-muted vf-clipped");
  const pane = add(region.body, "div", "vf-scroll");
  const svg = newSvg(pane);

  dash.view<Flows>(region, "flows", ({ feature, bins, columns, instances, moves }) => {
    const { study } = dash;
    const { texts, values: times } = study.time;
    subject.textContent = `${study.featureLabels[feature]}: thicker lines are more common moves`;
    const height = Math.max(pane.offsetHeight, 11 * bins.length + 42);
    const chart = blank(svg, pane.clientWidth, height);
    const left = Math.min(max(bins, (bin) => textWidth(chart, bin))! + 12, 110);
    const [classes, gap, periods] = [study.classes.length, 18, columns.length - 1];
    const width = Math.max((pane.clientWidth - left - 6 + gap) / classes - gap, 70);
    svg.attr("width", Math.floor(left + classes * (width + gap) - gap + 6));
    const extra = extraLine(chart, study.classes, width + 6);
    const y = scalePoint(range(bins.length), [height - 26, 24 + extra]).padding(0.1);
    const x = scaleLinear([times[columns[0]], times[columns[periods]]], [0, width]);
    const perClass = periods * bins.length ** 2;
    // Per instance and step, so that a small class and a short period compare fairly with the others.
    const rate = (place: number) => {
      const period = Math.floor((place % perClass) / bins.length ** 2);
      return moves[place] / instances[Math.floor(place / perClass)] / (columns[period + 1] - columns[period]);
    };
    const largest = fullStrength(range(moves.length).map(rate), 0.98);
    bins.forEach((bin, index) => label(chart, bin, left - 8, y(index)!, { anchor: "end", room: left - 9 }));

    study.classes.forEach((name, each) => {
      const plot = group(chart, left + each * (width + gap), 0, "panel");
      classTitle(plot, instances[each] ? name : `${name}: none left`, dash.colour(each), width + 6, extra > 0);
      timeAxis(plot, study, x, height - 18);
      const edges: Edge[] = range(perClass)
        .filter((place) => moves[each * perClass + place] > 0)
        .map((place) => {
          const [period, from, to] = [Math.floor(place / bins.length ** 2), Math.floor(place / bins.length) % bins.length, place % bins.length];
          const [x0, x1] = [x(times[columns[period]]), x(times[columns[period + 1]])];
          return { place, period, from, to, x0, x1, y0: y(from)!, y1: y(to)!, level: levelOf(rate(each * perClass + place) / largest) };
        });
      // Edges of one width are one path, so that thousands draw at once.
      const drawn = shape(plot, "g", { stroke: dash.colour(each), class: "edges" });
      for (const [level, alike] of groups(edges, (edge) => edge.level).sort(([a], [b]) => a - b)) {
        shape(drawn, "path", { d: alike.map(curve).join(""), "stroke-width": widthOf(level), "stroke-opacity": Math.min(0.14 + 0.6 * (level / LEVELS) ** 2, 0.8) });
      }
      const nodes = columns.flatMap((step) => bins.map((_, bin) => `M${x(times[step])},${y(bin)}h0`));
      shape(plot, "path", { d: nodes.join(""), class: "nodes" });
      const lit = shape(plot, "path", { class: "lit" });
      const surface = box(plot, 0, 18, width, height - 36, { class: "surface" });
      surface.on("pointerleave", () => lit.attr("d", null));
      hoverable(dash, surface, (event, at) => {
        const edge = least(edges, (one) => distance(one, at));
        if (!edge || distance(edge, at) > REACH) return lit.attr("d", null), dash.tooltip.hide();
        const { place, period, from, to } = edge;
        lit.attr("d", curve(edge)).attr("stroke-width", Math.max(widthOf(edge.level), 1.5));
        dash.tooltip.show(
          event,
          `${capital(texts[columns[period]])} to ${texts[columns[period + 1]]}\n${study.features[feature]} ${bins[from]}, then ${bins[to]} a step later`,
          study.classes.map((other, k) => [other, `${count(moves[k * perClass + place])} times among ${count(instances[k])} ${study.noun}`, dash.colour(k)]),
        );
      });
    });
  });
  return region;
}
