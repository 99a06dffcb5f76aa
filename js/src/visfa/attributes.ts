import { max, range, sum } from "d3";
import { add } from "../shared/dom";
import type { Dashboard } from "./dashboard";
import { blank, box, count, group, hoverable, label, newSvg, percent, pressable, row, textWidth } from "./draw";
import type { Attributes } from "./types";

const [ROW, TITLE] = [16, 26];

export function attributesView(dash: Dashboard, parent: Element): void {
  const region = dash.chartRegion(parent, "Attributes", "Who is in the study, by class");
  add(region.tools, "span", "vf-muted", "Click bars to filter");
  const pane = add(region.body, "div", "vf-scroll vf-list");
  const svg = newSvg(pane);

  dash.view<Attributes>(region, "attributes", ({ attributes }) => {
    const { classes, noun } = dash.study;
    const width = pane.clientWidth - 2;
    const chart = blank(svg, width, sum(attributes, ({ bars }) => TITLE + ROW * bars.length) - 6);
    const right = width - textWidth(chart, count(dash.study.instances)) - 8;
    let top = 0;
    for (const { name, title, bars, chosen, counts } of attributes) {
      label(chart, title, 0, top + 8, { kind: "strong", room: width });
      const totals = bars.map((_, bar) => sum(row(counts, bar, classes.length)));
      const left = Math.min(Math.max(10 + max(bars, (bar) => textWidth(chart, bar))!, 0.34 * width), right - 36);
      const perInstance = (right - left) / (max(totals) || 1);
      bars.forEach((text, bar) => {
        const byClass = row(counts, bar, classes.length);
        const mark = group(chart, 0, top + 18 + ROW * bar, chosen.includes(true) && !chosen[bar] ? "passed-over" : "");
        box(mark, 0, 0, width, ROW, { rx: 3, class: "target" });
        label(mark, text, left - 6, ROW / 2, { anchor: "end", room: left - 8, kind: "ink" });
        let x = left;
        byClass.forEach((instances, each) => {
          box(mark, x, 3, instances * perInstance, ROW - 6, { fill: dash.colour(each), class: "bar" });
          x += instances * perInstance;
        });
        label(mark, count(totals[bar]), x + 4, ROW / 2).classed("total", true);
        pressable(mark, `${title}: ${text}`, () => dash.link.send("toggle_attribute", { name, bar }), chosen[bar]);
        hoverable(dash, mark, (event) =>
          dash.tooltip.show(
            event,
            `${title}: ${text}\n${count(totals[bar])} ${noun}`,
            range(classes.length).map((each) => [
              classes[each],
              `${count(byClass[each])} (${percent(byClass[each] / totals[bar])})`,
              dash.colour(each),
            ]),
          ),
        );
      });
      top += TITLE + ROW * bars.length;
    }
  });
}
