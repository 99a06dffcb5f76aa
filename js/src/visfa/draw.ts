// Small pieces that the charts share: text that fits, axes, presses and drags.
import { bisectRight, format, line, pointer, quantile, range, type ScaleLinear, scaleLinear, scaleUtc, select, type Selection } from "d3";
import type { Dashboard } from "./dashboard";
import type { Numbers, Steps, Study } from "./types";

export type Node<Kind extends SVGElement = SVGGElement> = Selection<Kind, unknown, null, undefined>;
export type Scale = ScaleLinear<number, number>;
type Attributes = Record<string, string | number>;

const LINE = 13;

export const count = format(",.0f");
export const amount = (value: number): string =>
  !Number.isFinite(value) ? "–" : format(Math.abs(value) >= 1000 ? ",.0f" : ".3~g")(value);
export const percent = (share: number): string =>
  !Number.isFinite(share) ? "–" : share > 0 && share < 0.0005 ? "<0.1%" : format(share < 0.0995 ? ".1~%" : ".0%")(share);
export const short = (value: number): string => (Math.abs(value) >= 1000 ? format(".3~s")(value) : format("~g")(value));
export const capital = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** Row `index` of a flat array whose rows hold `length` numbers. */
export const row = (flat: Numbers, index: number, length: number): Numbers =>
  flat.subarray(index * length, (index + 1) * length);

export const newSvg = (parent: Element): Node<SVGSVGElement> => select(parent).append("svg");

/** Empties a chart, gives it a size and returns a group to draw in. */
export function blank(svg: Node<SVGSVGElement>, width: number, height: number): Node {
  svg.attr("width", Math.max(0, width)).attr("height", Math.max(0, height)).selectChildren().remove();
  return svg.append("g");
}

export function shape(parent: Node, tag: string, attributes: Attributes): Node {
  const element = parent.append<SVGGElement>(tag);
  for (const [name, value] of Object.entries(attributes)) element.attr(name, value);
  return element;
}

export const group = (parent: Node, x: number, y: number, className = ""): Node =>
  shape(parent, "g", { transform: `translate(${x},${y})`, class: className });

export const box = (parent: Node, x: number, y: number, width: number, height: number, more: Attributes): Node =>
  shape(parent, "rect", { x, y, width: Math.max(0, width), height: Math.max(0, height), ...more });

const ruler = new OffscreenCanvas(1, 1).getContext("2d")!;
const widths = new Map<string, number>();
let family = "";

export function textWidth(node: Node | Node<SVGSVGElement>, text: string, bold = false): number {
  family ||= getComputedStyle(node.node()!).fontFamily;
  const key = `${+bold}${text}`;
  if (!widths.has(key)) {
    if (widths.size > 10_000) widths.clear();
    ruler.font = `${bold ? 600 : 400} 11px ${family}`;
    widths.set(key, ruler.measureText(text).width);
  }
  return widths.get(key)!;
}

interface TextOptions {
  anchor?: "start" | "middle" | "end";
  room?: number;
  kind?: "ink" | "strong" | "";
  turn?: number;
}

/** Text centred on `y`. What does not fit in `room` ends in an ellipsis and shows whole on hover. */
export function label(parent: Node, text: string, x: number, y: number, options: TextOptions = {}): Node {
  const { anchor = "start", room = Infinity, kind = "", turn = 0 } = options;
  let shown = text;
  if (room < Infinity) {
    const letters = [...text].slice(0, Math.max(1, room / 2));
    while (letters.length > 1 && textWidth(parent, shown, kind === "strong") > room) {
      letters.pop();
      shown = `${letters.join("").trimEnd()}…`;
    }
  }
  const element = shape(parent, "text", { x, y, dy: "0.34em", "text-anchor": anchor, class: kind }).text(shown);
  if (turn) element.attr("transform", `rotate(${turn},${x},${y})`);
  if (shown !== text) element.append("title").text(text);
  return element;
}

/** A class's name after its swatch, on two lines if `tall` and one will not hold it. */
export function classTitle(parent: Node, name: string, colour: string, width: number, tall: boolean): void {
  box(parent, 0, 3.5, 9, 9, { rx: 2, fill: colour });
  const words = name.split(" ");
  const fits = (length: number) => textWidth(parent, words.slice(0, length).join(" "), true) <= width - 14;
  const first = tall ? (range(words.length, 0, -1).find(fits) ?? 1) : words.length;
  [words.slice(0, first), words.slice(first)].forEach((part, index) => {
    if (part.length) label(parent, part.join(" "), 14, 8 + LINE * index, { kind: "strong", room: width - 14 });
  });
}

/** The height that titles need beyond one line. */
export const extraLine = (parent: Node | Node<SVGSVGElement>, names: string[], width: number): number =>
  names.some((name) => name.includes(" ") && textWidth(parent, name, true) > width - 14) ? LINE : 0;

/** The level at which marks get their full strength. A few towering ones do not make all the rest faint. */
export function fullStrength(values: number[], share: number): number {
  return quantile(values.filter((value) => value > 0), share) ?? 0;
}

/** Grid lines across `width`, with their values on the left unless `labelled` is false. */
export function valueAxis(parent: Node, y: (value: number) => number, ticks: number[], width: number, labelled = true) {
  for (const tick of ticks) {
    shape(parent, "line", { x2: width, y1: y(tick), y2: y(tick), class: "rule", "data-value": tick });
    if (labelled) label(parent, short(tick), -4, y(tick), { anchor: "end" });
  }
}

/** Round values for an axis, about one to every `spacing` pixels and never crowded. */
export function roundTicks(y: Scale, spacing = 30): number[] {
  const [from, to] = y.range();
  const wanted = Math.max(2, Math.abs(to - from) / spacing);
  const ticks = [wanted, wanted + 1, wanted + 3].map((number) => y.ticks(number)).find(({ length }) => length > 1) ?? [];
  const crowded = ticks.length > 1 && Math.abs(y(ticks[1]) - y(ticks[0])) < 13;
  return crowded ? ticks.filter((_, index) => index % 2 === 0) : ticks;
}

export const allSteps = (study: Study): Steps => [0, study.time.values.length - 1];

export const timeScale = (study: Study, [first, last]: Steps, width: number): Scale =>
  scaleLinear([study.time.edges[first], study.time.edges[last + 1]], [0, width]);

export function stepAt(study: Study, x: Scale, position: number): number {
  const step = bisectRight(study.time.edges, x.invert(Math.min(Math.max(position, 0.01), x.range()[1] - 0.01))) - 1;
  return Math.min(Math.max(step, 0), study.time.values.length - 1);
}

/** A base line with times under it. With `named`, the unit of time stands at its right end. */
export function timeAxis(parent: Node, study: Study, x: Scale, y: number, named = true): void {
  const [width, { dates, values, label: unit }] = [x.range()[1], study.time];
  const axis = group(parent, 0, y, "time-axis");
  shape(axis, "line", { x2: width, class: "base" });
  const calendar = scaleUtc(x.domain(), x.range());
  const whole = Number.isInteger(values[0]) && Number.isInteger(values[values.length - 1]);
  const ticks: [number, string][] = dates
    ? calendar.ticks(Math.max(2, width / 80)).map((date) => [+date, calendar.tickFormat()(date)])
    : x.ticks(Math.max(2, width / 48)).filter((tick) => !whole || Number.isInteger(tick)).map((tick) => [tick, format("~f")(tick)]);
  let end = width + 6;
  if (named && !dates) {
    label(axis, unit, width, 10, { anchor: "end", room: width / 2 });
    end = width - Math.min(textWidth(axis, unit), width / 2) - 5;
  }
  let taken = -Infinity;
  for (const [tick, text] of ticks) {
    const half = textWidth(axis, text) / 2;
    shape(axis, "line", { x1: x(tick), x2: x(tick), y2: 3, class: "base", "data-value": tick });
    if (x(tick) - half < taken || x(tick) + half > end) continue;
    label(axis, text, x(tick), 10, { anchor: "middle" });
    taken = x(tick) + half + 5;
  }
}

/** A line over time that breaks at gaps. With round caps, a lone value shows as a dot. */
export function series(parent: Node, study: Study, values: Numbers, x: Scale, y: Scale, colour: string): Node {
  const [from, to] = x.domain();
  const times = study.time.values;
  const path = line<number>((step) => x(times[step]), (step) => y(values[step]))
    .digits(1)
    .defined((step) => Number.isFinite(values[step]) && times[step] >= from && times[step] <= to);
  return shape(parent, "path", { d: path(range(values.length)) ?? "", stroke: colour, class: "series" });
}

/** Makes a mark work as a button, for pointer and keyboard. */
export function pressable(mark: Node, name: string, action: () => void, pressed?: boolean): Node {
  mark.attr("role", "button").attr("tabindex", 0).attr("aria-label", name).attr("aria-pressed", pressed ?? null);
  return mark.on("click", action).on("keydown", (event: KeyboardEvent) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    action();
  });
}

/** Calls `show` with the pointer's place in `mark` while it is there, and hides the tooltip after. */
export function hoverable(dash: Dashboard, mark: Node, show: (event: PointerEvent, at: [number, number]) => void): Node {
  return mark
    .on("pointermove.tip", (event: PointerEvent) => show(event, pointer(event, mark.node())))
    .on("pointerleave.tip", () => dash.tooltip.hide());
}

/** Follows a sideways drag that starts on `mark`. A press that hardly moves stays a click. */
export function draggable(mark: Node, onDrag: (from: number, to: number, done: boolean) => void): void {
  mark.classed("draggable", true).on("pointerdown.drag", (down: PointerEvent) => {
    if (down.button !== 0) return;
    const node = mark.node()!;
    const [from] = pointer(down, node);
    let moved = false;
    // The whole window listens, because a quick pointer leaves a narrow mark in its first move.
    const drag = new AbortController();
    const follow = (event: PointerEvent, done: boolean) => {
      const to = from + event.clientX - down.clientX;
      if (!moved && Math.abs(to - from) > 3 && !done) {
        moved = true;
        node.setPointerCapture(event.pointerId);
      }
      if (moved) onDrag(from, to, done);
      if (done) drag.abort();
    };
    const options = { signal: drag.signal, capture: true };
    addEventListener("pointermove", (event) => follow(event, event.buttons === 0), options);
    addEventListener("pointerup", (event) => follow(event, true), options);
    addEventListener("pointercancel", () => drag.abort(), options);
  });
}
