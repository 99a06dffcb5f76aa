import { max } from "d3";
import { add, labelled } from "../shared/dom";
import type { TooltipRow } from "../shared/tooltip";
import type { Dashboard } from "./dashboard";
import { amount, blank, box, count, group, hoverable, label, newSvg, pressable, textWidth } from "./draw";
import type { Patterns, Ranking } from "./types";

const [ROW, MOST_ROWS] = [18, 100];

export function rankingView(dash: Dashboard, parent: Element): void {
  const region = dash.chartRegion(parent, "Ranking", "The features that the model relies on most. Click one to open its patterns.");
  const search = add(region.tools, "input", "vf-search");
  Object.assign(search, { type: "search", placeholder: "Search" });
  search.setAttribute("aria-label", "Search features");
  region.body.classList.add("vf-column");
  const measure = add(region.body, "div", "vf-muted vf-measure");
  const pane = add(region.body, "div", "vf-scroll vf-list");
  const svg = newSvg(pane);
  const size = labelled(region.body, "Features in the grid", "input");
  Object.assign(size, { type: "number", min: "1", step: "1" });
  size.addEventListener("change", () => {
    size.value = String(Math.min(Math.max(Math.round(+size.value) || 1, 1), dash.state.gridMost));
    dash.link.send("grid_size", { size: +size.value });
  });
  let open: number[] = [];

  const redraw = dash.view<Ranking>(region, "ranking", ({ features, contribution, inFocus, score }) => {
    const values = contribution ?? score;
    measure.textContent = contribution ? "Contribution to the prediction" : "How much the classes differ in focus";
    const wanted = search.value.trim().toLowerCase();
    const found = [...features.keys()].filter((place) => dash.study.features[features[place]].toLowerCase().includes(wanted));
    const shown = found.slice(0, MOST_ROWS);
    const footnote = !found.length ? "No feature has that in its name." : found.length > MOST_ROWS ? `${count(found.length - MOST_ROWS)} more: search by name` : "";
    const width = pane.clientWidth - 2;
    const chart = blank(svg, width, ROW * (shown.length + (footnote ? 1 : 0)));
    const largest = max(values) || 1;
    // Scores can be tiny, so all take the decimals that the largest needs.
    const decimals = Math.min(Math.max(2 - Math.floor(Math.log10(largest)), 0), 8);
    const right = width - textWidth(chart, largest.toFixed(decimals)) - 7;
    const longest = max(shown, (place) => textWidth(chart, dash.study.features[features[place]])) ?? 0;
    const left = Math.ceil(Math.min(Math.max(longest + 25, 0.4 * width), right - 24));
    const room = right - left;
    shown.forEach((place, line) => {
      const feature = features[place];
      const name = dash.study.features[feature];
      const mark = group(chart, 0, ROW * line);
      box(mark, 0, 0, width, ROW, { rx: 3, class: "target" });
      label(mark, String(place + 1), 15, ROW / 2, { anchor: "end" });
      label(mark, name, 20, ROW / 2, { room: left - 24, kind: "ink" });
      box(mark, left, 5, (room * values[place]) / largest || 0, ROW - 10, { rx: 1.5, class: place < dash.state.gridSize ? "accent" : "neutral" });
      label(mark, Number.isFinite(values[place]) ? values[place].toFixed(decimals) : "–", width - 2, ROW / 2, { anchor: "end" }).classed("total", true);
      pressable(mark, name, () => dash.link.send("open", { features: [feature] }), open.includes(feature));
      const rows: TooltipRow[] = [["Difference between classes (score)", amount(score[place])]];
      if (contribution && inFocus) rows.unshift(["Contribution", amount(contribution[place])], ["Of which in focus", amount(inFocus[place])]);
      hoverable(dash, mark, (event) => dash.tooltip.show(event, dash.study.featureLabels[feature], rows));
    });
    if (footnote) label(chart, footnote, 0, ROW * (shown.length + 0.5), { room: width });
  });
  search.addEventListener("input", redraw);
  dash.link.on<Patterns>("patterns", ({ features = [] }) => {
    if (features.join() === open.join()) return;
    open = features;
    redraw();
  });
  let gridSize = 0;
  dash.onState(() => {
    size.max = String(dash.state.gridMost);
    if (gridSize === dash.state.gridSize) return;
    size.value = String((gridSize = dash.state.gridSize));
    redraw();
  });
}
