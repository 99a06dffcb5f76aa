import { max } from "d3";
import { add, button, labelled, setOptions } from "../shared/dom";
import type { Region } from "../shared/region";
import type { Dashboard } from "./dashboard";
import { blank, box, capital, count, label, newSvg, percent } from "./draw";
import type { Model, Selection } from "./types";

const METRICS: Record<string, [title: string, meaning: string]> = {
  auroc: ["Separation (AUROC)", "How often the model orders two cases of different classes rightly. 0.5 is a coin toss, 1 is perfect."],
  balanced_accuracy: ["Right, per class", "The share of right predictions, averaged over the classes (balanced accuracy)."],
  accuracy: ["Right, overall", "The share of right predictions (accuracy)."],
};
const FAITHFULNESS =
  "How far predictions move when the events that a method ranks highest are swapped for someone else's. " +
  "A method can be trusted where its bar is clearly longer than that of events picked at random.";

function tile(parent: Element, title: string, hint: string): HTMLElement {
  const element = add(parent, "div", "vf-tile");
  element.title = hint;
  add(element, "div", "vf-muted", title);
  return element;
}

interface Context {
  largestEffect?: number;
  heldOut?: Selection["heldOut"];
}

/** Held-out quality, each method's faithfulness and the device, as a row of tiles. */
export function showFigures(parent: HTMLElement, model: Model, { largestEffect, heldOut }: Context): void {
  parent.replaceChildren();
  if (!model.quality.length) add(parent, "div", "vf-muted", "No held-out quality: these attributions came without a model.");
  for (const { name, value, low, high, baseline } of model.quality) {
    if (!(name in METRICS) || value === null) continue;
    const [title, meaning] = METRICS[name];
    if (name === "accuracy" && heldOut) {
      const hint = "The share of right predictions among those who pass the filters and whom the model never saw in training.";
      const figure = add(tile(parent, "Right, as filtered", hint), "div");
      add(figure, "b", "", percent(heldOut.right / heldOut.instances)).dataset.metric = "filtered";
      add(figure, "span", "vf-muted", ` of ${count(heldOut.instances)}`);
      continue;
    }
    const show = name === "auroc" ? (figure: number) => figure.toFixed(2) : percent;
    const guess = baseline === null ? "" : ` Guessing gives ${show(baseline)}.`;
    const figure = add(tile(parent, title, `${meaning} Measured on ${model.covers}.${guess}`), "div");
    add(figure, "b", "", show(value)).dataset.metric = name;
    if (low !== null && high !== null) add(figure, "span", "vf-muted", ` ${show(low)}–${show(high)}`);
  }
  if (model.faithfulness.length) {
    const holder = add(parent, "div", "vf-tile vf-faithfulness");
    holder.title = FAITHFULNESS;
    add(holder, "div", "vf-muted", "Faithful to the model");
    const chart = blank(newSvg(holder), 160, 13 * model.faithfulness.length);
    const largest = largestEffect || max(model.faithfulness, ({ effect }) => effect) || 1;
    model.faithfulness.forEach(({ name, effect }, index) => {
      const [y, width, inUse] = [13 * index + 6.5, (58 * (effect ?? 0)) / largest, name === model.method];
      label(chart, name, 68, y, { anchor: "end", room: 68, kind: inUse ? "ink" : "" });
      box(chart, 72, y - 4, width, 8, { rx: 1.5, class: inUse ? "accent" : "neutral" });
      label(chart, effect?.toFixed(2) ?? "–", 76 + Math.max(width, 0), y).attr("data-method", name);
    });
  }
  const stages = Object.entries(model.devices).map(([stage, device]) => [stage, device === "cuda" ? "GPU" : "CPU"]);
  const where = stages.map(([stage, device]) => `${capital(stage)}: ${device}`).join("\n");
  add(add(tile(parent, "Device", where), "div"), "b", "", [...new Set(stages.map(([, device]) => device))].join(" + "));
}

export function modelView(dash: Dashboard, parent: Element): Region {
  const { link } = dash;
  const region = dash.chartRegion(parent, "Model", "");
  // The save menu stands after the figures, where its chart is.
  region.element.append(region.header.lastElementChild!);
  region.element.classList.add("vf-model");
  const heading = add(region.tools, "div", "vf-heading");
  const title = add(heading, "h2");
  const about = add(heading, "div", "vf-muted");
  const controls = add(region.tools, "div", "vf-choices");
  const run = labelled(controls, "Run", "select");
  const method = labelled(controls, "Method", "select");
  const compare = labelled(controls, "Compare with", "select");
  const stepper = add(controls, "div", "vf-stepper");
  const stepEpoch = (by: number) => () => link.send("step_epoch", { by });
  const earlier = button(stepper, "‹", stepEpoch(-1));
  const epoch = labelled(stepper, "Epoch", "select");
  const later = button(stepper, "›", stepEpoch(1));
  earlier.setAttribute("aria-label", "Earlier epoch");
  later.setAttribute("aria-label", "Later epoch");
  epoch.title = "See the model as it was after each pass over the training data";
  method.title = "How the model's prediction is traced back to events";
  const retry = button(region.tools, "Look for runs again", () => link.send("look_again"));

  run.addEventListener("change", () => link.send("run", { name: run.value }));
  method.addEventListener("change", () => link.send("method", { name: method.value }));
  compare.addEventListener("change", () => link.send("compare", { name: compare.value || null }));
  epoch.addEventListener("change", () => link.send("epoch", { epoch: epoch.value ? +epoch.value : null }));

  dash.onState(() => {
    const { study, state } = dash;
    title.textContent = study.title;
    title.title = study.description || study.title;
    about.replaceChildren();
    if (study.simulated) add(about, "span", "vf-badge", "Simulated data");
    about.append(`${count(study.instances)} ${study.noun} · ${count(study.features.length)} features`);
    const same = (names: string[]) => names.map((name): [string, string] => [name, name]);
    controls.hidden = state.run === null;
    retry.hidden = state.run !== null;
    setOptions(run, same(state.runs), state.run ?? "");
    setOptions(method, same(state.methods), state.method);
    const others = state.runs.filter((name) => name !== state.run || state.epoch !== null);
    setOptions(compare, [["", "nothing"], ...same(others)], state.compare ?? "");
    compare.parentElement!.hidden = !others.length;
    stepper.hidden = !state.epochs.length;
    setOptions(epoch, [...same(state.epochs.map(String)), ["", "final"]], String(state.epoch ?? ""));
    earlier.disabled = state.epoch === state.epochs[0];
    later.disabled = state.epoch === null;
  });
  // Another process may have added a run since the list was made.
  controls.addEventListener("pointerenter", () => link.send("look_again"));
  run.addEventListener("focus", () => link.send("look_again"));

  let heldOut: Selection["heldOut"];
  const redraw = dash.view<Model>(region, "model", (model) => showFigures(region.body, model, { heldOut }));
  link.on<Selection>("selection", (selection) => {
    heldOut = selection.heldOut;
    redraw();
  });
  dash.follow(region, "switch");
  return region;
}
