import { extent, max, range, scaleLinear } from "d3";
import { add } from "../shared/dom";
import type { Dashboard } from "./dashboard";
import {
  blank, box, group, label, type Node, newSvg, percent, roundTicks, row, series, timeAxis, timeScale, valueAxis,
} from "./draw";
import { showFigures } from "./model";
import type { Comparison, Numbers } from "./types";

const HEIGHT = 160;

/** Two runs side by side, on the same instances and the same axes. */
export function comparisonView(dash: Dashboard, parent: Element): void {
  const region = dash.chartRegion(parent, "Two runs", "Both runs on the same instances, with the same focus and axes");
  region.element.classList.add("vf-comparison");
  const sides = [0, 1].map(() => {
    const side = add(region.body, "div", "vf-side");
    return { side, figures: add(side, "div", "vf-figures"), svg: newSvg(side) };
  });
  region.element.hidden = true;
  dash.onState(() => (region.element.hidden = dash.state.compare === null));

  const overTime = (chart: Node, title: string, values: Numbers, both: Numbers[], width: number) => {
    const { study, state } = dash;
    const [low = 0, high = 1] = extent(both.flatMap((each) => [...each]));
    const x = timeScale(study, state.steps, width - 44);
    const y = scaleLinear([low, high > low ? high : low + 1], [HEIGHT - 20, 24]).nice(3);
    const plot = group(chart, 38, 0);
    label(chart, title, 10, 7, { room: width - 10 });
    valueAxis(plot, y, roundTicks(y), width - 44);
    timeAxis(plot, study, x, HEIGHT - 20);
    for (const each of range(study.classes.length)) {
      series(plot, study, row(values, each, study.time.values.length), x, y, dash.colour(each));
    }
  };

  dash.view<Comparison>(region, "comparison", ({ runs, features, open }) => {
    const largestShare = max(runs, ({ shares }) => max(shares)) || 1;
    const largestEffect = max(runs, ({ model }) => max(model.faithfulness, ({ effect }) => effect));
    runs.forEach(({ model, ranks, shares, meanWeight, median }, index) => {
      const { side, figures, svg } = sides[index];
      showFigures(figures, model, { largestEffect });
      if (model.chance) add(figures, "span", "vf-badge", "No better than chance");
      // In a narrow column the two charts go under the list.
      const [whole, stacked] = [side.clientWidth, side.clientWidth < 600];
      const [list, plot] = stacked ? [whole, whole / 2] : [0.4 * whole, 0.3 * whole];
      const [across, down] = stacked ? [-10, HEIGHT] : [list, 0];
      const left = Math.min(list - 100, 160);
      const chart = blank(svg, whole, HEIGHT + down);
      label(chart, `${model.name} · ${model.method}`, 0, 7, { kind: "strong", room: list });
      features.forEach((feature, place) => {
        const [y, width] = [26 + 16 * place, ((list - left - 36) * shares[place]) / largestShare || 0];
        label(chart, `${ranks[place]}. ${dash.study.features[feature]}`, 0, y, { room: left - 4, kind: "ink" });
        box(chart, left, y - 4, width, 8, { rx: 1.5, class: "neutral" });
        label(chart, percent(shares[place]), left + width + 4, y);
      });
      overTime(group(chart, across, down), "Mean weight", meanWeight, runs.map((run) => run.meanWeight), plot);
      const title = `${dash.study.featureLabels[open]}: median in focus`;
      overTime(group(chart, across + plot, down), title, median, runs.map((run) => run.median), plot);
    });
  });
}
