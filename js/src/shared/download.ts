import { create } from "d3";
import type { Link } from "./link";
import { themeColour } from "./theme";

const DRAWING_STYLES = [
  "display", "visibility", "opacity", "fill", "fill-opacity", "stroke", "stroke-width", "stroke-opacity",
  "stroke-dasharray", "stroke-linecap", "stroke-linejoin", "paint-order", "font-family", "font-size",
  "font-weight", "text-anchor", "dominant-baseline",
];

export function download(name: string, content: Blob): void {
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(content);
  anchor.download = name;
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}

/** Saves what Python sends with `send_file`. A large file comes in several parts. */
export function receiveFiles(link: Link): void {
  let parts: BlobPart[] = [];
  type Part = { name: string; first: boolean; last: boolean; content: Uint8Array<ArrayBuffer> };
  link.on<Part>(`file/${link.view}`, ({ name, first, last, content }) => {
    if (first) parts = [];
    parts.push(content);
    if (last) download(name, new Blob(parts.splice(0)));
  });
}

/** A copy that looks the same without the page's style sheet. */
function standalone(chart: SVGSVGElement): SVGSVGElement {
  const copy = chart.cloneNode(true) as SVGSVGElement;
  const copies = copy.querySelectorAll("*");
  chart.querySelectorAll("*").forEach((element, index) => {
    const style = getComputedStyle(element);
    copies[index].removeAttribute("style");
    for (const name of DRAWING_STYLES) copies[index].setAttribute(name, style.getPropertyValue(name));
  });
  copy.removeAttribute("style");
  return copy;
}

/** A line of text under a saved chart, with a swatch if it has a colour. */
export type CaptionLine = [text: string, colour?: string];

/** Saves every SVG and canvas inside `container`, as laid out, in one file. Class "vf-unsaved" opts out. */
export async function saveChart(
  container: HTMLElement,
  name: string,
  format: "svg" | "png",
  caption: CaptionLine[] = [],
): Promise<void> {
  const [margin, lineHeight] = [8, 16];
  for (const pane of container.querySelectorAll("div")) pane.scrollTo(0, 0);
  const layers = [...container.querySelectorAll<SVGSVGElement | HTMLCanvasElement>("svg, canvas")]
    .filter((element) => element.parentElement instanceof HTMLElement && !element.closest(".vf-unsaved"))
    .map((element) => ({ element, box: element.getBoundingClientRect() }))
    .filter(({ box }) => box.width > 0);
  if (!layers.length) return;
  const left = Math.min(...layers.map(({ box }) => box.left)) - margin;
  const top = Math.min(...layers.map(({ box }) => box.top)) - margin;
  const captionWidth = Math.max(0, ...caption.map(([text]) => 6 * text.length + 3 * margin));
  const width = Math.ceil(Math.max(captionWidth, ...layers.map(({ box }) => box.right + margin - left)));
  const foot = Math.ceil(Math.max(...layers.map(({ box }) => box.bottom)) + margin - top);
  const height = foot + caption.length * lineHeight;

  const picture = create("svg").attr("width", width).attr("height", height).attr("viewBox", [0, 0, width, height]);
  picture.append("rect").attr("width", width).attr("height", height).attr("fill", themeColour(container, "card"));
  for (const { element, box } of layers) {
    const layer =
      element instanceof HTMLCanvasElement
        ? picture.append<SVGElement>("image").attr("href", element.toDataURL())
        : picture.append<SVGElement>(() => standalone(element));
    layer.attr("x", box.left - left).attr("y", box.top - top).attr("width", box.width).attr("height", box.height);
  }
  caption.forEach(([words, colour], index) => {
    const line = picture.append("text").attr("x", margin).attr("y", foot + index * lineHeight + 8);
    line.attr("fill", themeColour(container, "ink")).attr("font-family", "sans-serif").attr("font-size", 11);
    if (colour) line.append("tspan").attr("fill", colour).text("■ ");
    line.append("tspan").text(words);
  });
  const text = new XMLSerializer().serializeToString(picture.node()!);
  const svg = new Blob([text], { type: "image/svg+xml" });
  if (format === "svg") return download(`${name}.svg`, svg);

  const image = new Image();
  image.src = URL.createObjectURL(svg);
  await image.decode();
  const canvas = new OffscreenCanvas(2 * width, 2 * height);
  canvas.getContext("2d")!.drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  download(`${name}.png`, await canvas.convertToBlob());
}
