import { axisBottom, axisLeft, format, line, max, scaleLinear, select } from "d3";
import { add, button, onResize } from "../shared/dom";
import type { Link } from "../shared/link";
import { Region } from "../shared/region";
import { onceAFrame, plural, whole } from "./store";
import type { Progress, Table } from "./types";

const ACTIONS = { ready: "Run", running: "Pause", paused: "Resume", done: "Done" };
const STATES = { ready: "Ready", running: "Growing", paused: "Paused", done: "Done" };
const tick = (value: { valueOf(): number }) => format(+value >= 1000 ? "~s" : ".3~g")(value);

/** The title, the buttons that run the growth, and the status line. */
export function controls(parent: HTMLElement, link: Link): void {
  const bar = add(parent, "div", "vf-region gng-bar");
  const heading = add(bar, "div", "gng-heading");
  add(heading, "h2", "", "Visual GNG");
  const subtitle = add(heading, "p", "gng-muted gng-clipped");
  const buttons = add(bar, "div", "gng-row");
  const control = (action: string) => link.send("control", { action });
  let state: Progress["state"] = "ready";
  const main = button(buttons, "Run", () => control(state === "running" ? "pause" : "run"));
  main.classList.add("gng-main");
  const step = button(buttons, "Step", () => control("step"), "Grow by one round");
  const reset = button(buttons, "Reset", () => control("reset"), "Go back to two units");
  const status = add(bar, "p", "gng-status");
  status.setAttribute("role", "status");
  status.setAttribute("aria-label", "Status");
  const word = add(status, "b");
  const detail = add(status, "span", "gng-muted");
  const files = add(bar, "div", "gng-row");
  const downloads = [
    button(files, "Download predictions", () => link.send("download", { what: "predictions" }), "Every row’s unit and cluster, as CSV"),
    button(files, "Download prototypes", () => link.send("download", { what: "prototypes" }), "Every unit’s typical values, as CSV"),
  ];

  link.on<Table>("table", ({ title, rows, features }) => {
    subtitle.textContent = [title, plural(rows, "row"), plural(features.length, "feature")].filter(Boolean).join(" · ");
  });
  link.on<Progress>("progress", (progress) => {
    const { units, limit, edges, signals, device } = progress;
    status.dataset.state = state = progress.state;
    // A screen reader should not be read every round.
    status.setAttribute("aria-live", state === "running" ? "off" : "polite");
    if (main.textContent !== ACTIONS[state]) main.textContent = ACTIONS[state];
    main.disabled = step.disabled = state === "done";
    for (const element of [reset, ...downloads]) element.disabled = state === "ready";
    word.textContent = state === "running" && units >= limit ? "Refining" : STATES[state];
    const size = state === "done" ? plural(units, "unit") : `${whole(units)} of ${plural(limit, "unit")}`;
    const facts = [size, plural(edges, "link"), `${whole(signals)} rows shown`, `on the ${device === "cpu" ? "CPU" : "GPU"}`];
    detail.textContent = ` · ${state === "ready" ? "Press Run to grow a network over the rows" : facts.join(" · ")}`;
  });
}

/** The error curve. It levels off when more growing would add nothing. */
export function errorCurve(parent: HTMLElement, link: Link, signal: AbortSignal): void {
  const region = new Region(parent, "Error", "The typical distance from a row to its unit. Growing stops when it levels off.");
  const verdict = add(region.tools, "span", "gng-muted");
  region.body.classList.add("gng-layers");
  const svg = select(region.body).append("svg").attr("class", "gng-curve").attr("role", "img").attr("aria-label", "Error curve");
  const [across, up, path, dot] = [svg.append("g"), svg.append("g"), svg.append("path").attr("class", "gng-trace"), svg.append("circle")];
  const caption = svg.append("text").attr("text-anchor", "end").text("rows shown");
  let progress: Progress | undefined;
  let drawnAt = 0;

  const redraw = onceAFrame(() => {
    if (!progress) return;
    drawnAt = performance.now();
    const { seen, error, state } = progress;
    const { clientWidth: width, clientHeight: height } = region.body;
    const x = scaleLinear([0, seen.at(-1) ?? 1000], [32, width - 14]);
    const y = scaleLinear([0, max(error) || 1], [height - 27, 6]).nice(3);
    svg.attr("width", width).attr("height", height).attr("data-state", state);
    across.attr("transform", `translate(0,${y(0)})`).call(axisBottom(x).ticks(3).tickFormat(tick).tickSize(3).tickSizeOuter(0));
    up.attr("transform", `translate(${x(0)},0)`).call(axisLeft(y).ticks(3).tickFormat(tick).tickSize(3).tickSizeOuter(0));
    caption.attr("x", width - 14).attr("y", height - 1);
    path.attr("d", line<number>(x, (_, round) => y(error[round]))(seen));
    dot.attr("r", seen.length ? 3.5 : 0).attr("cx", x(seen.at(-1) ?? 0)).attr("cy", y(error.at(-1) ?? 0));
    verdict.textContent = { ready: "", done: "Levelled off", running: "Not level yet", paused: "Not level yet" }[state];
  }, signal);
  link.on<Progress>("progress", (latest) => {
    progress = latest;
    if (latest.state !== "running" || performance.now() - drawnAt > 100) redraw();
  });
  onResize(region.body, redraw, signal);
}
