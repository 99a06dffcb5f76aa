import type { Dashboard } from "./dashboard";
import { allSteps, blank, box, draggable, group, label, type Node, stepAt, timeAxis, timeScale } from "./draw";
import type { Steps } from "./types";

const LEFT = 50;

/** A slider over all of time: drag an end, drag the window along, or draw a new one. */
export function drawWindow(dash: Dashboard, svg: Node<SVGSVGElement>, fullWidth: number, preview: (steps: Steps, done: boolean) => void): void {
  const { study } = dash;
  const [width, end] = [fullWidth - LEFT - 8, allSteps(study)[1]];
  const whole = blank(svg, fullWidth, 32);
  const chart = group(whole, LEFT, 0);
  const x = timeScale(study, allSteps(study), width);
  const kept = dash.state.steps;
  label(whole, "Window", 0, 9);
  timeAxis(chart, study, x, 15);
  const track = box(chart, 0, 3, width, 12, { class: "well track" });
  const window = box(chart, 0, 3, 0, 12, { class: "window" });
  const handles = ["Start of the time window", "End of the time window"].map((name) =>
    box(chart, 0, 0, 7, 18, { rx: 3, class: "handle", role: "slider", tabindex: 0, "aria-label": name, "aria-valuemin": 0, "aria-valuemax": end }),
  );
  const place = (steps: Steps) => {
    const ends = [x(study.time.edges[steps[0]]), x(study.time.edges[steps[1] + 1])];
    window.attr("x", ends[0]).attr("width", ends[1] - ends[0]);
    handles.forEach((handle, side) =>
      handle.attr("x", ends[side] - 3.5).attr("aria-valuenow", steps[side]).attr("aria-valuetext", study.time.texts[steps[side]]),
    );
  };
  const change = (one: number, other: number, done: boolean) => {
    const [first, last] = [Math.max(Math.min(one, other), 0), Math.min(Math.max(one, other), end)];
    place([first, last]);
    preview([first, last], done);
    if (done) dash.link.send("time", { first, last });
  };
  const at = (position: number) => stepAt(study, x, position);
  const drawNew = (from: number, to: number, done: boolean) => change(at(from), at(to), done);

  place(kept);
  draggable(track, drawNew);
  draggable(window, (from, to, done) => {
    if (kept[1] - kept[0] === end) return drawNew(from, to, done);
    const shift = Math.min(Math.max(at(to) - at(from), -kept[0]), end - kept[1]);
    change(kept[0] + shift, kept[1] + shift, done);
  });
  handles.forEach((handle, side) => {
    draggable(handle, (_, to, done) => change(at(to), kept[1 - side], done));
    handle.on("keydown", (event: KeyboardEvent) => {
      const shift = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (shift) change(kept[side] + shift, kept[1 - side], true);
    });
  });
}
