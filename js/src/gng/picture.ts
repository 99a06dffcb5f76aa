import { zoomIdentity, type ZoomTransform } from "d3";
import { add, sharpContext } from "../shared/dom";
import { themeColour } from "../shared/theme";
import { Discs } from "./discs";
import type { Layout } from "./layout";
import { NO_GROUP, type Store } from "./store";

/** Zooming out further than this no longer shrinks the units, so that their colours still show. */
const LEAST_SIZE = 0.28;

/** The graph in layers (links, units, the hovered unit's ring), so that a change redraws only its own. */
export class Picture {
  readonly canvas: HTMLCanvasElement;
  private readonly beneath: HTMLCanvasElement;
  private readonly ring: HTMLElement;
  private readonly discs = new Discs();
  private view = zoomIdentity;

  constructor(
    stage: HTMLElement,
    private readonly store: Store,
    private readonly layout: Layout,
  ) {
    this.beneath = add(stage, "canvas");
    this.canvas = add(stage, "canvas");
    this.ring = Object.assign(add(stage, "i", "gng-hovered"), { hidden: true });
  }

  /** A unit's centre and radius on the canvas. */
  place(unit: number): [number, number, number] {
    const [{ x, y, radius }, { view }] = [this.layout.nodes[unit], this];
    return [view.applyX(x), view.applyY(y), Math.max(view.k, LEAST_SIZE) * radius];
  }

  draw(view: ZoomTransform, width: number, height: number, lasso: [number, number][]): void {
    const { store, layout } = this;
    this.view = view;
    const [ink, muted, accent] = (["ink", "muted", "accent"] as const).map((name) => themeColour(this.canvas, name));
    const context = sharpContext(this.beneath, width, height);
    // Lines of a pixel or less take the rasteriser's fast path.
    Object.assign(context, { strokeStyle: muted, lineWidth: 1 / devicePixelRatio });
    context.globalAlpha = Math.min(1, devicePixelRatio * (store.selected.length ? 0.2 : layout.edges.length > 600 ? 0.28 : 0.5));
    context.beginPath();
    for (const { source, target } of layout.edges) {
      context.moveTo(view.applyX(source.x), view.applyY(source.y));
      context.lineTo(view.applyX(target.x), view.applyY(target.y));
    }
    context.stroke();

    Object.assign(context, { globalAlpha: 1, strokeStyle: ink, lineWidth: 1 });
    context.setLineDash([3, 3]);
    for (const unit of store.units.filter((unit) => store.network.outlying[unit])) {
      const [x, y, radius] = this.place(unit);
      context.beginPath();
      context.arc(x, y, radius + 4, 0, 2 * Math.PI);
      context.stroke();
    }
    context.setLineDash([]);
    if (lasso.length) {
      const outline = new Path2D(`M${lasso.join("L")}Z`);
      Object.assign(context, { strokeStyle: accent, fillStyle: accent, lineWidth: 1.5 });
      context.stroke(outline);
      context.globalAlpha = 0.1;
      context.fill(outline);
    }

    if (this.canvas.width !== this.beneath.width || this.canvas.height !== this.beneath.height) sharpContext(this.canvas, width, height);
    this.drawUnits();
    this.markHovered();
  }

  drawUnits(): void {
    const { store, discs } = this;
    const selected = new Set(store.selected);
    const rim = Math.min(3, Math.max(1, 2.4 * this.view.k));
    const paint = (unit: number) => {
      const greyed = store.greyed[unit] && !selected.has(unit);
      const opacity = greyed ? 0.35 : selected.size && !selected.has(unit) ? 0.3 : 1;
      const [x, y, radius] = this.place(unit);
      discs.add(x, y, radius, rim, greyed ? NO_GROUP : store.fillOf(unit), greyed ? NO_GROUP : store.strokeOf(unit), opacity);
    };
    discs.clear(this.canvas);
    for (const unit of store.units) if (!selected.has(unit)) paint(unit);
    selected.forEach(paint);
    discs.show(this.canvas.getContext("2d")!);
  }

  markHovered(): void {
    const { hovered } = this.store;
    if (this.ring.hidden !== hovered < 0) this.ring.hidden = hovered < 0;
    if (hovered < 0) return;
    const [x, y, radius] = this.place(hovered);
    const reach = radius + 3.5;
    Object.assign(this.ring.style, { left: `${x - reach}px`, top: `${y - reach}px`, width: `${2 * reach}px` });
  }
}
