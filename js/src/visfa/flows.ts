import { max, range, scaleLinear, scalePoint } from "d3";
import { add } from "../shared/dom";
import type { Region } from "../shared/region";
import type { Dashboard } from "./dashboard";
import { blank, capital, classTitle, count, extraLine, fullStrength, group, label, newSvg, shape, textWidth, timeAxis } from "./draw";
import type { Flows } from "./types";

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
    const extra = extraLine(chart, study.classes, width);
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
      classTitle(plot, instances[each] ? name : `${name}: none left`, dash.colour(each), width, extra > 0);
      timeAxis(plot, study, x, height - 18);
      const edges = shape(plot, "g", { stroke: dash.colour(each), class: "edges" });
      const places = range(each * perClass, (each + 1) * perClass).filter((place) => moves[place] > 0);
      const parts = (place: number) => [Math.floor((place % perClass) / bins.length ** 2), Math.floor(place / bins.length) % bins.length, place % bins.length];
      for (const place of places.sort((a, b) => rate(a) - rate(b))) {
        const [period, from, to] = parts(place);
        const [x0, x1, strength] = [x(times[columns[period]]), x(times[columns[period + 1]]), rate(place) / largest];
        const d = `M${x0},${y(from)}C${(x0 + x1) / 2},${y(from)} ${(x0 + x1) / 2},${y(to)} ${x1},${y(to)}`;
        shape(edges, "path", { d, "stroke-width": Math.min(0.5 + 2.5 * Math.sqrt(strength), 8), "stroke-opacity": Math.min(0.12 + 0.6 * strength, 0.8), "data-place": place });
      }
      const nodes = columns.flatMap((step) => bins.map((_, bin) => `M${x(times[step])},${y(bin)}h0`));
      shape(plot, "path", { d: nodes.join(""), class: "nodes" });
      edges.on("pointerleave", () => dash.tooltip.hide()).on("pointermove", (event: PointerEvent) => {
        const place = Number((event.target as SVGElement).dataset.place);
        const [period, from, to] = parts(place);
        dash.tooltip.show(
          event,
          `${capital(texts[columns[period]])} to ${texts[columns[period + 1]]}\nFrom ${bins[from]} to ${bins[to]} in one step`,
          study.classes.map((other, k) => [other, `${count(moves[k * perClass + (place % perClass)])} moves among ${count(instances[k])} ${study.noun}`, dash.colour(k)]),
        );
      });
    });
  });
  return region;
}
