import { pointer, select, zoom, zoomIdentity } from "d3";
import { add, button, segmented, sharpContext } from "../shared/dom";
import { themeColour } from "../shared/theme";
import type { Dashboard } from "./dashboard";
import type { Picture } from "./types";

type Point = [number, number];

/** Datashader's picture of every instance. While a new one is on its way, the old one is moved and scaled. */
export function projectionView(dash: Dashboard, parent: Element): void {
  const { link } = dash;
  const region = dash.chartRegion(parent, "Projection", "Each dot is one instance. Those that look alike to the model lie close together (t-SNE).");
  const canvas = add(region.body, "canvas", "vf-map");
  const hint = add(region.body, "div", "vf-map-hint vf-muted");
  const reset = button(region.body, "Reset zoom", () => select(canvas).call(zoomer.transform, zoomIdentity));
  reset.classList.add("vf-map-reset");
  reset.hidden = true;
  const held = document.createElement("canvas");
  let picture: Picture | undefined;
  let transform = zoomIdentity;
  let tool: "lasso" | "pan" = "lasso";
  let loop: Point[] | undefined;
  let asked = "";

  const size = (): Point => [region.body.clientWidth, region.body.clientHeight];
  /** Between the projection's coordinates and the canvas's, at one scale for both axes. */
  const mapping = ([x0, x1, y0, y1]: Picture["extent"]) => {
    const [width, height] = size();
    const scale = Math.min(width / (x1 - x0), (height - 16) / (y1 - y0));
    const [middleX, middleY, down] = [(x0 + x1) / 2, (y0 + y1) / 2, (height - 16) / 2];
    return {
      toScreen: ([x, y]: Point) => transform.apply([width / 2 + (x - middleX) * scale, down - (y - middleY) * scale]),
      toData: (at: Point): Point => {
        const [x, y] = transform.invert(at);
        return [middleX + (x - width / 2) / scale, middleY - (y - down) / scale];
      },
    };
  };

  const paint = () => {
    if (!picture || !size()[0]) return;
    const context = sharpContext(canvas, ...size());
    const { toScreen } = mapping(picture.extent);
    const [x0, x1, y0, y1] = picture.covers;
    const [[left, top], [right, bottom]] = [toScreen([x0, y1]), toScreen([x1, y0])];
    context.drawImage(held, left, top, right - left, bottom - top);
    const outline = loop ?? dash.state.lasso?.map(toScreen) ?? [];
    context.beginPath();
    for (const [x, y] of outline) context.lineTo(x, y);
    context.closePath();
    context.strokeStyle = themeColour(canvas, "accent");
    context.lineWidth = 1.5;
    context.stroke();
    canvas.dataset.covers = picture.covers.join(" ");
    canvas.dataset.final = String(picture.final);
    reset.hidden = transform.k === 1 && transform.x === 0 && transform.y === 0;
    const advice = tool === "lasso" ? "Draw a loop to select · scroll to zoom" : "Drag to move · scroll to zoom";
    hint.textContent = picture.final ? advice : "A first sketch; the full map is on its way";
  };

  const ask = () => {
    if (!picture) return;
    const [width, height] = size();
    const { toData } = mapping(picture.extent);
    const [[x0, y1], [x1, y0]] = [toData([0, 0]), toData([width, height])];
    const pixels = (length: number) => Math.max(1, Math.min(1200, Math.round(length * Math.min(devicePixelRatio, 2))));
    const colours = dash.study.classes.map((_, label) => Number.parseInt(dash.colour(label).slice(1), 16));
    const request = { layout: picture.layout, covers: [x0, x1, y0, y1], width: pixels(width), height: pixels(height), colours };
    if (asked !== JSON.stringify(request)) link.send("viewport", request);
    asked = JSON.stringify(request);
  };

  const isLasso = (event: MouseEvent) => picture?.final === true && (tool === "lasso") !== event.shiftKey;
  const zoomer = zoom<HTMLCanvasElement, unknown>()
    .scaleExtent([0.5, 500])
    .filter((event) => event.type === "wheel" || (!event.button && !isLasso(event)))
    .on("zoom", (event) => {
      transform = event.transform;
      paint();
      ask();
    });
  select(canvas).call(zoomer).on("dblclick.zoom", null);

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button || !isLasso(event)) return;
    canvas.setPointerCapture(event.pointerId);
    loop = [pointer(event, canvas)];
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!loop) return;
    const [at, last] = [pointer(event, canvas), loop[loop.length - 1]];
    if (Math.hypot(at[0] - last[0], at[1] - last[1]) < 4) return;
    loop.push(at);
    paint();
  });
  canvas.addEventListener("pointerup", () => {
    if (!loop || !picture) return;
    if (loop.length >= 3) link.send("lasso", { layout: picture.layout, points: loop.flatMap(mapping(picture.extent).toData) });
    else if (dash.state.lasso) link.send("release", { name: "lasso" });
    loop = undefined;
  });

  const showTool = segmented(region.tools, "Tool", [["lasso", "Lasso"], ["pan", "Pan"]], (chosen) => {
    showTool((canvas.dataset.tool = tool = chosen));
    paint();
  });
  showTool(tool);

  dash.view<Picture>(region, "projection", (next) => {
    const previous = picture;
    picture = next;
    if (next !== previous) {
      Object.assign(held, { width: next.width, height: next.height });
      held.getContext("2d")!.putImageData(new ImageData(new Uint8ClampedArray(next.pixels.buffer), next.width), 0, 0);
    }
    if (previous && next.layout !== previous.layout) select(canvas).call(zoomer.transform, zoomIdentity);
    paint();
    ask();
  });
  dash.follow(region, "layout");
  dash.onState(paint);
}
