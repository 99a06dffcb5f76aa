// One cluster's picture of one feature: quantile bands over time, and bars of how many members they rest on.
import { box, type Node, type Scale, shape } from "./draw";
import type { Numbers, Steps, Study } from "./types";

/** With fewer members than this at a step, a band is drawn as thin evidence. */
export const HANDFUL = 5;
export const QUANTILES = ["10%", "30%", "median", "70%", "90%"];
const LAYERS = [0.2, 0.45, 0.45, 0.2];
export const THIN = 0.3;

export interface Band {
  quantiles: Numbers[];
  contributing: Numbers;
}

interface Stretch {
  from: number;
  to: number;
  thin: boolean;
}

/** Runs of steps whose evidence is alike. Steps with no value belong to none. */
function stretches({ contributing }: Band, [first, last]: Steps): Stretch[] {
  const found: Stretch[] = [];
  for (let step = first; step <= last; step++) {
    if (!(contributing[step] > 0)) continue;
    const thin = contributing[step] < HANDFUL;
    const previous = found.at(-1);
    if (previous?.to === step - 1 && previous.thin === thin) previous.to = step;
    else found.push({ from: step, to: step, thin });
  }
  return found;
}

export function drawBand(parent: Node, study: Study, band: Band, steps: Steps, x: Scale, y: Scale, colour: string): void {
  const { values: times, edges } = study.time;
  const point = (time: number, value: number) => `${x(time).toFixed(1)},${y(value).toFixed(1)}`;
  const all = stretches(band, steps);
  for (const thin of [true, false]) {
    // A stretch reaches its steps' outer edges, so a lone step has width and a gap stays a gap.
    const outlines = band.quantiles.map((values) =>
      all
        .filter((stretch) => stretch.thin === thin)
        .map(({ from, to }) => {
          const points = [point(edges[from], values[from])];
          for (let step = from; step <= to; step++) points.push(point(times[step], values[step]));
          points.push(point(edges[to + 1], values[to]));
          return points;
        }),
    );
    if (!outlines[0].length) continue;
    const layer = shape(parent, "g", { class: thin ? "thin" : "solid" });
    LAYERS.forEach((opacity, k) => {
      const d = outlines[k].map((lower, index) => `M${lower.join("L")}L${outlines[k + 1][index].toReversed().join("L")}z`).join("");
      shape(layer, "path", { d, fill: colour, "fill-opacity": opacity * (thin ? THIN : 1), class: "band" });
    });
    shape(layer, "path", { d: outlines[2].map((points) => `M${points.join("L")}`).join(""), stroke: colour, class: "median" });
  }
}

/** Bars that grow from `base`; `length` gives each one's signed height. */
export function drawContributing(parent: Node, study: Study, band: Band, [first, last]: Steps, x: Scale, base: number, length: (members: number) => number) {
  const { edges } = study.time;
  let d = "";
  for (let step = first; step <= last; step++) {
    if (!(band.contributing[step] > 0)) continue;
    const width = x(edges[step + 1]) - x(edges[step]);
    d += `M${x(edges[step]).toFixed(2)},${base}v${length(band.contributing[step]).toFixed(1)}h${(width > 4 ? width - 1 : width).toFixed(2)}V${base}z`;
  }
  shape(parent, "path", { d, class: "contributing" });
}

/** The swatch that explains the bands, 26 pixels wide. */
export function bandSwatch(parent: Node, x: number, thin: boolean): void {
  const layer = shape(parent, "g", { class: thin ? "thin" : "solid" });
  LAYERS.forEach((opacity, k) => box(layer, x, 2 + 3 * k, 20, 3, { class: "key", "fill-opacity": opacity * (thin ? THIN : 1) }));
  shape(layer, "path", { d: `M${x},8h20`, class: "median key" });
}
