import { axisBottom, axisLeft, extent, line, scaleLinear, select } from "d3";
import { add, button, onResize } from "../shared/dom";
import type { Link } from "../shared/link";
import { Region } from "../shared/region";
import type { Epoch, Training } from "./types";

const CURVES = [
  ["loss", "instances it learns from"],
  ["validation_loss", "instances kept aside"],
] as const;

function drawCurves(element: SVGSVGElement, width: number, epochs: Epoch[]): void {
  const height = 280;
  const svg = select(element).attr("width", width).attr("height", height).attr("data-epochs", epochs.length);
  const [, top = 1] = extent(epochs.flatMap((epoch) => CURVES.map(([key]) => epoch[key] ?? 0)));
  const x = scaleLinear([1, Math.max(10, epochs.length)], [44, width - 12]);
  const y = scaleLinear([0, top], [height - 34, 22]).nice(4);
  svg.selectChildren().remove();
  svg.append("g").attr("transform", `translate(${x(1)},0)`).call(axisLeft(y).ticks(4).tickSize(x(1) - width + 12).tickPadding(8));
  svg.append("g").attr("transform", `translate(0,${y(0)})`).call(axisBottom(x).ticks(6, "d").tickSize(0).tickPadding(8));
  svg.append("text").attr("x", 0).attr("y", 10).text("Error (lower is better)");
  svg.append("text").attr("x", width - 12).attr("y", height - 2).attr("text-anchor", "end").text("Rounds of training");
  for (const [key] of CURVES) {
    const known = epochs.filter((epoch) => epoch[key] !== null);
    const curve = svg.append("g").attr("class", `start-${key}`);
    curve.append("path").attr("d", line<Epoch>((epoch) => x(epoch.epoch), (epoch) => y(epoch[key]!))(known));
    for (const last of known.slice(-1)) curve.append("circle").attr("r", 4).attr("cx", x(last.epoch)).attr("cy", y(last[key]!));
  }
}

/** The third stage: a progress bar, and the learning curve as it grows. */
export function trainingStage(parent: HTMLElement, link: Link, signal: AbortSignal): void {
  const progress = new Region(parent, "Progress");
  const list = add(progress.body, "ol", "start-phases");
  const bar = add(progress.body, "progress", "start-bar");
  bar.setAttribute("aria-label", "Progress");
  const doing = add(progress.body, "p", "start-muted");
  const stop = button(add(progress.body, "div", "start-actions"), "Stop", () => link.send("back"));

  const learning = new Region(parent, "Learning curve");
  for (const [key, text] of CURVES) {
    const entry = add(learning.tools, "span", "vf-field");
    add(entry, "span", `vf-swatch start-${key}`);
    add(entry, "span", "", text);
  }
  const svg = select(learning.body).append("svg").attr("class", "start-curve").attr("role", "img").attr("aria-label", "Error by round");
  const score = add(learning.body, "p", "start-muted");
  let epochs: Epoch[] = [];
  const redraw = () => drawCurves(svg.node()!, Math.max(240, learning.body.clientWidth), epochs);
  onResize(learning.body, redraw, signal);

  link.on<Training>("training", (training) => {
    epochs = training.epochs;
    list.replaceChildren();
    training.phases.forEach((text, i) => {
      add(list, "li", "", text).dataset.state = i < training.phase ? "done" : i === training.phase ? "now" : "later";
    });
    const auroc = epochs.at(-1)?.auroc;
    score.textContent =
      auroc == null
        ? "Training stops by itself when the error on the instances kept aside no longer falls."
        : `AUROC so far: ${auroc.toFixed(3)}. Guessing scores 0.5, and a perfect model 1.`;
    redraw();
  });
  link.onStatus("train", ({ state, message, progress: share }) => {
    progress.say(state === "error" ? message : "", "error");
    stop.textContent = state === "error" ? "Back" : "Stop";
    bar.hidden = state === "error";
    doing.textContent = state === "busy" ? message : "";
    if (share === null) bar.removeAttribute("value");
    else bar.value = share;
  });
}
