import { extent, max, scaleLinear } from "d3";
import { add, button, setOptions } from "../shared/dom";
import type { Region } from "../shared/region";
import type { TooltipRow } from "../shared/tooltip";
import type { Dashboard } from "./dashboard";
import {
  amount, blank, box, capital, count, group, hoverable, label, newSvg, roundTicks, row, series, shape, stepAt, timeAxis,
  timeScale, valueAxis,
} from "./draw";
import type { Instances } from "./types";

const [LEFT, GAP, HEAD, AXIS] = [54, 14, 32, 18];

/** A cluster's most typical members, each with its values above its attribution. */
export function instancesView(dash: Dashboard, parent: Element): Region {
  const { link } = dash;
  const region = dash.chartRegion(parent, "Instances", "The most typical members of a cluster");
  const choice = add(region.tools, "select");
  choice.setAttribute("aria-label", "Cluster");
  choice.addEventListener("change", () => link.send("cluster", { cluster: +choice.value }));
  let shownPage = 0;
  const turn = (by: number) => link.send("page", { page: (shownPage = Math.max(shownPage + by, 0)) });
  const back = button(region.tools, "‹", () => turn(-1));
  const place = add(region.tools, "span", "vf-muted vf-place");
  const forward = button(region.tools, "›", () => turn(1));
  back.setAttribute("aria-label", "Previous page");
  forward.setAttribute("aria-label", "Next page");
  button(region.tools, "Download CSV", () => link.send("download", { name: "selection.csv" }), "Everyone who passes the filters, with their cluster");
  const pane = add(region.body, "div", "vf-scroll");
  const svg = newSvg(pane);

  dash.view<Instances>(region, "instances", ({ clusters, cluster, page, pageSize, features, method, members }) => {
    const { study, state } = dash;
    const [first, total] = [page * pageSize, clusters[cluster].members];
    shownPage = page;
    setOptions(choice, clusters.map(({ label: each, name }, index) => [String(index), `${study.classes[each]}: ${name}`]), String(cluster));
    place.textContent = `${count(first + 1)}–${count(first + members.length)} of ${count(total)}`;
    back.disabled = first === 0;
    forward.disabled = first + members.length >= total;

    const steps = study.time.values.length;
    const depth = Math.max((pane.offsetHeight - HEAD - AXIS) / features.length, 56);
    const strip = Math.min(Math.round(depth / 5), 26);
    const chart = blank(svg, pane.clientWidth, Math.floor(HEAD + depth * features.length + AXIS));
    const width = (pane.clientWidth - LEFT - 6 + GAP) / pageSize - GAP;
    const x = timeScale(study, state.steps, width);
    const inWindow = (flat: Instances["members"][0]["values"], f: number) => row(flat, f, steps).subarray(state.steps[0], state.steps[1] + 1);
    const colour = dash.colour(clusters[cluster].label);
    const cards = members.map(({ id, detail }, index) => {
      const card = group(chart, LEFT + index * (width + GAP), 0, "member");
      label(card, id, 0, 8, { kind: "strong", room: width });
      label(card, detail, 0, 22, { room: width });
      return card;
    });

    features.forEach((feature, f) => {
      const [top, base] = [HEAD + f * depth, HEAD + (f + 1) * depth - 2];
      const [low = 0, high = 1] = extent(members.flatMap(({ values }) => [...inWindow(values, f)]));
      const y = scaleLinear([low, high > low ? high : low + 1], [base - strip - 6, top + 12]);
      const reach = max(members, ({ attribution }) => max(inWindow(attribution, f), Math.abs)) || 1;
      const signed = members.some(({ attribution }) => inWindow(attribution, f).some((value) => value < 0));
      const push = scaleLinear([signed ? -reach : 0, reach], [base - 1, base - strip]);
      label(chart, study.featureLabels[feature], LEFT, top + 4, { kind: "ink" }).classed("small", true);
      label(chart, "attribution", LEFT - 3, base - strip / 2, { anchor: "end" }).classed("small", true);
      members.forEach((member, index) => {
        const [values, attribution] = [row(member.values, f, steps), row(member.attribution, f, steps)];
        valueAxis(cards[index], y, roundTicks(y), width, index === 0);
        series(cards[index], study, values, x, y, colour);
        let [bars, dots] = ["", ""];
        for (let step = state.steps[0]; step <= state.steps[1]; step++) {
          const [from, to] = [x(study.time.edges[step]), x(study.time.edges[step + 1])];
          if (attribution[step]) bars += `M${from},${push(0)}V${push(attribution[step])}H${to}V${push(0)}z`;
          if (Number.isFinite(values[step]) && to - from > 2) dots += `M${x(study.time.values[step])},${y(values[step])}h0`;
        }
        shape(cards[index], "path", { d: dots, stroke: colour, class: "dots" });
        box(cards[index], 0, base - strip, width, strip, { class: "well" });
        shape(cards[index], "path", { d: bars, class: "accent" });
        if (f === features.length - 1) timeAxis(cards[index], study, x, base);
        hoverable(dash, box(cards[index], 0, top, width, base - top, { class: "surface" }), (event, [at]) => {
          const step = stepAt(study, x, at);
          const rows: TooltipRow[] = [
            [study.featureLabels[feature], Number.isFinite(values[step]) ? amount(values[step]) : "not measured"],
            [capital(method), amount(attribution[step])],
          ];
          dash.tooltip.show(event, `${member.id}, ${study.time.texts[step]}`, rows);
        });
      });
    });
  });
  return region;
}
