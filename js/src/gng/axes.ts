import { drag, extent, type ScaleLinear, scaleLinear, select, type Selection } from "d3";
import { short, type Store } from "./store";

export const MARGIN = { top: 44, bottom: 14, side: 56 };
const LETTER_WIDTH = 6.2;

export interface Axis {
  feature: number;
  x: number;
  y: ScaleLinear<number, number>;
}

const nameOf = (store: Store, axis: Axis) => store.table.features[axis.feature] ?? "";

export function placeAxes(store: Store, width: number, height: number): Axis[] {
  const { axes } = store.network;
  const side = Math.max(MARGIN.side, width / axes.length / 2);
  return axes.map((feature, axis) => {
    const [low = 0, high = 0] = extent(store.units, (unit) => store.value(unit, axis));
    const pad = high > low ? 0 : Math.abs(low) / 10 || 1;
    return {
      feature,
      x: side + (axes.length > 1 ? (axis * (width - 2 * side)) / (axes.length - 1) : 0),
      y: scaleLinear([low - pad, high + pad], [height - MARGIN.bottom, MARGIN.top]).nice(),
    };
  });
}

/** A name on one line or two, cut short where it does not fit. */
function wrapped(name: string, letters: number): string[] {
  if (name.length <= letters) return [name];
  const space = Math.max(...[..." _."].map((mark) => name.lastIndexOf(mark, letters)));
  const cut = space > 1 ? space + 1 : letters;
  const rest = name.slice(cut);
  return [name.slice(0, cut).trim(), rest.length > letters ? `…${rest.slice(1 - letters)}` : rest];
}

type Group = Selection<SVGGElement, Axis, SVGSVGElement, unknown>;

/** Sets one bound. At the end of its axis a bound is open, so units that grow past it stay in. */
function bound(store: Store, { feature, y }: Axis, end: number, pixel: number): void {
  const bounds = [...(store.filters.get(feature) ?? [-Infinity, Infinity])];
  const [low, high] = y.domain();
  const value = y.invert(pixel);
  if (end) bounds[1] = value >= high ? Infinity : Math.max(value, bounds[0], low);
  else bounds[0] = value <= low ? -Infinity : Math.min(value, bounds[1], high);
  store.filter(feature, bounds[0], bounds[1]);
}

function boundValue(store: Store, { feature, y }: Axis, end: number): number {
  const [low, high] = y.domain();
  return Math.max(low, Math.min(high, store.filters.get(feature)?.[end] ?? y.domain()[end]));
}

function build(group: Group, store: Store): void {
  group.append("line").attr("class", "gng-spine");
  group.append("rect").attr("class", "gng-range").attr("x", -4).attr("width", 8);
  group.append("g").attr("class", "gng-ticks");
  let from = 0;
  group
    .append("rect")
    .attr("class", "gng-track")
    .attr("x", -8)
    .attr("width", 16)
    .on("click", (_, axis) => store.filter(axis.feature))
    .call(
      drag<SVGRectElement, Axis>()
        .subject(({ x, y }) => ({ x, y }))
        .clickDistance(2)
        .on("start", ({ y }) => (from = y))
        .on("drag", ({ y }, axis) => store.filter(axis.feature, axis.y.invert(Math.max(from, y)), axis.y.invert(Math.min(from, y)))),
    );
  group
    .append("text")
    .attr("class", "gng-title")
    .on("click", (_, axis) => store.link.send("view", { fill: axis.feature }));
  group
    .append("text")
    .attr("class", "gng-remove")
    .attr("x", -20)
    .attr("y", MARGIN.top - 1)
    .attr("role", "button")
    .text("×")
    .on("click", (_, axis) => store.link.send("view", { axes: store.network.axes.filter((other) => other !== axis.feature) }));
  for (const end of [0, 1]) {
    const handle = group.append("g").attr("class", `gng-handle gng-end-${end}`).attr("role", "slider").attr("tabindex", 0);
    handle.append("rect").attr("x", -8).attr("y", end ? -7 : 0).attr("width", 16).attr("height", 7).attr("rx", 2.5);
    handle.append("text").attr("x", -11).attr("y", end ? 0 : 7);
    handle
      .call(
        drag<SVGGElement, Axis>()
          .subject((_, axis) => ({ x: 0, y: axis.y(boundValue(store, axis, end)) }))
          .on("drag", function ({ y }) {
            bound(store, select<SVGGElement, Axis>(this).datum(), end, y);
          }),
      )
      .on("keydown", (event: KeyboardEvent, axis) => {
        const step = { ArrowUp: -8, ArrowDown: 8 }[event.key];
        if (!step) return;
        event.preventDefault();
        bound(store, axis, end, axis.y(boundValue(store, axis, end)) + step);
      });
  }
}

/** The axes of the parallel coordinates, each with two bounds to drag. */
export function drawAxes(svg: SVGSVGElement, axes: Axis[], store: Store): void {
  const room = axes.length > 1 ? Math.min(axes[1].x - axes[0].x, 2 * axes[0].x) : 300;
  const groups: Group = select(svg)
    .selectAll<SVGGElement, Axis>(".gng-axis")
    .data(axes, (axis) => axis.feature)
    .join((enter) => enter.append("g").attr("class", "gng-axis").call(build, store))
    .attr("transform", (axis) => `translate(${axis.x},0)`);
  const [bottom, top] = axes[0].y.range();
  groups.select(".gng-spine").attr("y1", top).attr("y2", bottom);
  groups.select(".gng-track").attr("y", top).attr("height", bottom - top);
  groups.select(".gng-remove").attr("aria-label", (axis) => `Remove ${nameOf(store, axis)}`).attr("display", axes.length > 1 ? null : "none");
  const titles = groups.select(".gng-title").classed("gng-chosen", (axis) => axis.feature === store.network.fill);
  titles.selectAll("title").data((axis) => [`${nameOf(store, axis)}: click to colour by it`]).join("title").text(String);
  titles
    .selectAll("tspan")
    .data((axis) => wrapped(nameOf(store, axis), Math.max(3, Math.floor(room / LETTER_WIDTH))))
    .join("tspan")
    .attr("x", 0)
    .attr("y", (_, line, lines) => top - 15 - 13 * (lines.length - 1 - line))
    .text(String);
  groups
    .select(".gng-ticks")
    .selectAll("text")
    .data(({ y }) => y.ticks(4).map((value) => [y(value), y.tickFormat(4, y.domain()[1] >= 1e5 && y.domain()[0] < y.domain()[1] / 2 ? "~s" : ",~f")(value)] as const))
    .join("text")
    .attr("x", 10)
    .attr("y", ([pixel]) => pixel + 3.5)
    .text(([, text]) => text);
  drawBounds(svg, store);
}

/** `only` limits the work to the axes whose bounds have moved, or have just been cleared. */
export function drawBounds(svg: SVGSVGElement, store: Store, only = "*"): void {
  const groups: Group = select(svg)
    .selectAll<SVGGElement, Axis>(".gng-axis")
    .filter((axis, place, all) => all[place].matches(only) || store.filters.has(axis.feature));
  const place = (axis: Axis, end: number) => axis.y(boundValue(store, axis, end));
  groups.classed("gng-filtered", (axis) => store.filters.has(axis.feature));
  groups.select(".gng-range").attr("y", (axis) => place(axis, 1)).attr("height", (axis) => place(axis, 0) - place(axis, 1));
  for (const end of [0, 1]) {
    groups
      .select(`.gng-end-${end}`)
      .attr("transform", (axis) => `translate(0,${place(axis, end)})`)
      .attr("aria-label", (axis) => `${end ? "Upper" : "Lower"} bound of ${nameOf(store, axis)}`)
      .attr("aria-valuemin", (axis) => axis.y.domain()[0])
      .attr("aria-valuemax", (axis) => axis.y.domain()[1])
      .attr("aria-valuenow", (axis) => boundValue(store, axis, end))
      .select("text")
      .text((axis) => (Number.isFinite(store.filters.get(axis.feature)?.[end]) ? short(boundValue(store, axis, end)) : ""));
  }
}
