import { add, button, labelled, segmented } from "../shared/dom";
import { bandSwatch, HANDFUL } from "./bands";
import type { Dashboard } from "./dashboard";
import { blank, label, type Node, newSvg, percent, shape, textWidth } from "./draw";
import { drawPanels } from "./panels";
import type { Patterns, Stage } from "./types";
import { drawWindow } from "./window";

function legend(chart: Node, noun: string, width: number): void {
  const entries: [string, (x: number) => void][] = [
    ["10, 30, 50, 70 and 90% of values", (x) => bandSwatch(chart, x, false)],
    [`under ${HANDFUL} ${noun}`, (x) => bandSwatch(chart, x, true)],
    [`${noun} with a value (log)`, (x) => shape(chart, "path", { d: `M${x},14v-6h6v6zm7,0v-12h6v12zm7,0v-9h6v9z`, class: "contributing" })],
  ];
  let x = 0;
  for (const [text, swatch] of entries) {
    swatch(x);
    label(chart, text, x + 25, 8, { room: width - x - 25 });
    x += 41 + textWidth(chart, text);
  }
}

function slider(parent: Element, name: string, hint: string, limits: object, show: (value: number) => string, send: (value: number) => void) {
  const input = labelled(parent, name, "input");
  Object.assign(input, { type: "range", ...limits });
  input.parentElement!.title = hint;
  const output = add(input.parentElement!, "span", "vf-value");
  input.addEventListener("input", () => (output.textContent = show(+input.value)));
  input.addEventListener("change", () => send(+input.value));
  return (value: number) => {
    if (input.matches(":active")) return;
    input.value = String(value);
    output.textContent = show(value);
  };
}

export function patternsView(dash: Dashboard, parent: Element): void {
  const { link } = dash;
  const region = dash.chartRegion(parent, "Patterns", "How the feature runs over time in each class. A cluster is a group that runs alike.");
  const subject = add(region.tools, "span", "vf-subject vf-clipped");
  const showStage = segmented<Stage>(
    region.tools,
    "Values shown",
    [
      ["raw", "Raw", "Every measured value"],
      ["focus", "In focus", "Only the events that counted most for the model"],
      ["denoised", "Denoised", "Events in focus, in clusters, with outliers set aside"],
    ],
    (stage) => link.send("stage", { stage }),
  );
  const setEnlarged = (wanted?: boolean) => enlarge.setAttribute("aria-pressed", String(parent.classList.toggle("vf-enlarged", wanted)));
  const enlarge = button(region.tools, "Enlarge", () => setEnlarged(), "Give the patterns the room of the other views");
  // A cluster's members show in a view that the enlarged patterns cover.
  region.body.addEventListener("click", ({ target }) => (target as Element).closest(".size") && setEnlarged(false));
  enlarge.classList.add("vf-enlarge");
  region.body.classList.add("vf-column");
  const sentences = add(region.body, "div", "vf-sentences");
  const key = newSvg(region.body);
  const pane = add(region.body, "div", "vf-scroll vf-panels");
  const panels = newSvg(pane).classed("panels", true);
  const window = newSvg(region.body).classed("vf-unsaved", true);
  const controls = add(region.body, "div", "vf-controls");
  const showNoise = slider(controls, "Noise", "The share of each class to set aside as outliers", { min: 0, max: 0.5, step: 0.01 }, percent, (noise) =>
    link.send("noise", { noise }),
  );
  const showCount = slider(controls, "Clusters", "How many clusters each class is split into (k)", { min: 1, max: 10, step: 1 }, String, (clusters) =>
    link.send("clusters", { clusters }),
  );
  const auto = button(controls, "Auto", () => link.send("auto"), "Let the data decide the noise and the number of clusters");

  let frame = 0;
  const redraw = dash.view<Patterns>(region, "patterns", (data) => {
    const width = region.body.clientWidth;
    subject.textContent = data.features.map((feature) => dash.study.featureLabels[feature]).join(" and ");
    sentences.replaceChildren();
    for (const sentence of data.sentences) add(sentences, "p", "", sentence);
    showStage(data.stage);
    showNoise(data.noise);
    showCount(data.clusterCount);
    auto.setAttribute("aria-pressed", String(data.automatic && data.stage === "denoised"));
    legend(blank(key, width, 16), dash.study.noun, width);
    cancelAnimationFrame(frame);
    drawWindow(dash, window, width, (steps, done) => {
      cancelAnimationFrame(frame);
      frame = requestAnimationFrame(() => drawPanels(dash, panels, pane, data, steps, !done));
    });
    drawPanels(dash, panels, pane, data, dash.state.steps);
  });
  let steps = "";
  dash.onState(() => {
    if (steps !== dash.state.steps.join()) redraw();
    steps = dash.state.steps.join();
  });
}
