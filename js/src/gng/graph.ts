import { drag, extent, pointer, polygonContains, select, zoom, zoomIdentity, zoomTransform } from "d3";
import { add, button, labelled, onResize, segmented, setOptions } from "../shared/dom";
import { Region } from "../shared/region";
import { Layout, MOST_RADIUS, type Node } from "./layout";
import { caption, legend } from "./legend";
import { Picture } from "./picture";
import { onceAFrame, type Store } from "./store";

const MOST_LISTED = 300;
const MOST_FITTED_ZOOM = 1.5;
const HINT = "Each circle is a unit, which stands for a group of similar rows. Linked units are alike.";

/** The force-directed graph of the units. */
export class Graph {
  readonly region: Region;
  private readonly stage: HTMLElement;
  private readonly canvas: HTMLCanvasElement;
  private readonly layout = new Layout();
  private readonly picture: Picture;
  private readonly zoomer = zoom<HTMLCanvasElement, unknown>().scaleExtent([0.02, 12]);
  private readonly redraw: () => void;
  /** Until the user zooms or drags, the view keeps the whole graph in sight. */
  private following = true;
  private fitting = false;
  private lasso: [number, number][] = [];

  constructor(
    parent: HTMLElement,
    private readonly store: Store,
    signal: AbortSignal,
  ) {
    this.region = new Region(parent, "Graph", HINT).savable(() => caption(store)).follow(store.link, "growth");
    this.stage = add(this.region.body, "div", "gng-stage");
    this.picture = new Picture(this.stage, store, this.layout);
    this.canvas = this.picture.canvas;
    this.canvas.tabIndex = 0;
    this.canvas.setAttribute("role", "img");
    add(this.stage, "p", "gng-help", "Click to select · Shift-drag for a group · Drag to move · Ctrl-scroll to zoom");
    this.redraw = onceAFrame(() => this.frame(), signal);
    this.addTools();
    legend(this.region.body, store);
    this.listen();
    store.on(["network"], () => {
      this.layout.update(store.network);
      this.canvas.setAttribute("aria-label", `A graph of ${store.units.length} units. Arrow keys move among them.`);
    });
    store.on(["network", "selection", "theme"], this.redraw);
    store.on(["filter"], onceAFrame(() => this.picture.drawUnits(), signal));
    store.on(["hover"], () => this.picture.markHovered());
    onResize(this.stage, this.redraw, signal);
    // For scripts that drive the page.
    Object.assign(this.canvas, {
      places: () => store.units.map((unit) => this.picture.place(unit)),
      links: () => [...store.network.edges],
    });
  }

  private get view() {
    return zoomTransform(this.canvas);
  }

  private addTools(): void {
    const { store, region } = this;
    const fill = labelled(region.tools, "Colour by", "select");
    fill.addEventListener("change", () => store.link.send("view", { fill: Number(fill.value) }));
    const outline = add(region.tools, "span", "vf-field", "Outline");
    const showStroke = segmented(outline, "Outline", [["class", "Label"], ["cluster", "Cluster"]], (stroke) =>
      store.link.send("view", { stroke }),
    );
    const zooms = add(region.tools, "div", "vf-segmented");
    const zoomBy = (factor: number) => {
      this.following = false;
      this.zoomer.scaleBy(select(this.canvas), factor);
    };
    button(zooms, "−", () => zoomBy(1 / 1.4)).setAttribute("aria-label", "Zoom out");
    button(zooms, "+", () => zoomBy(1.4)).setAttribute("aria-label", "Zoom in");
    button(zooms, "Fit", () => ((this.following = true), this.redraw()), "Show the whole graph");
    store.on(["network"], () => {
      const { network, table } = store;
      const listed = table.features.length <= MOST_LISTED ? table.features.keys() : new Set([...network.axes, network.fill]);
      if (document.activeElement !== fill || fill.value !== `${network.fill}`) {
        setOptions(fill, [...listed].map((feature) => [`${feature}`, table.features[feature]]), `${network.fill}`);
      }
      outline.hidden = !network.classes;
      showStroke(network.stroke);
    });
  }

  private unitAt(event: Event): number {
    const [x, y] = this.view.invert(pointer(event, this.canvas));
    return this.layout.find(x, y, 4 / this.view.k);
  }

  private listen(): void {
    const { canvas, store, layout } = this;
    let held: Node | undefined;
    const dragger = drag<HTMLCanvasElement, unknown>()
      .container(canvas)
      .clickDistance(3)
      .subject(({ sourceEvent, x, y }) => {
        held = sourceEvent.shiftKey ? undefined : layout.nodes[this.unitAt(sourceEvent.touches?.[0] ?? sourceEvent)];
        return held || sourceEvent.shiftKey ? { x, y } : undefined;
      })
      .on("drag", ({ x, y }) => {
        if (held) {
          [held.fx, held.fy] = this.view.invert([x, y]);
          this.following = false;
          layout.heat(0.25);
        } else this.lasso.push([x, y]);
        store.hover(-1);
        this.redraw();
      })
      .on("end", () => {
        if (held) held.fx = held.fy = null;
        const lasso = this.lasso.splice(0).map((point) => this.view.invert(point));
        if (lasso.length < 3) return;
        const inside = (unit: number) => polygonContains(lasso, [layout.nodes[unit].x, layout.nodes[unit].y]);
        store.select(store.units.filter(inside), "add");
      });
    this.zoomer
      // In a notebook a plain scroll has to move the page.
      .filter((event) => (event.type === "wheel" ? event.ctrlKey || event.metaKey || document.activeElement === canvas : !event.button))
      .wheelDelta((event) => -Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY) * 0.02, 0.25))
      .clickDistance(3)
      .on("zoom", ({ sourceEvent }) => {
        // Just after a turn of the wheel, d3 gives that event as the source of our own moves too.
        if (sourceEvent && !this.fitting) this.following = false;
        if (!this.following) this.redraw();
      });
    select(canvas).call(dragger).call(this.zoomer).on("dblclick.zoom", null);

    canvas.addEventListener("mousemove", (event) => {
      const unit = event.buttons || !store.network ? -1 : this.unitAt(event);
      canvas.style.cursor = unit < 0 ? "grab" : "pointer";
      store.hover(unit, event);
    });
    for (const leaving of ["mouseleave", "blur"]) canvas.addEventListener(leaving, () => store.hover(-1));
    canvas.addEventListener("click", (event) => {
      const unit = this.unitAt(event);
      if (unit >= 0) store.select([unit], "toggle");
      else if (!event.shiftKey) store.select([]);
    });
    canvas.addEventListener("keydown", (event) => {
      const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
      if (step) {
        const unit = (store.hovered + step + layout.nodes.length) % layout.nodes.length;
        const [x, y] = this.picture.place(unit);
        const { left, top } = canvas.getBoundingClientRect();
        store.hover(unit, { clientX: left + x, clientY: top + y });
      } else if (event.key === "Enter" && store.hovered >= 0) store.select([store.hovered], "toggle");
      else if (event.key === "Escape") store.select([]);
      else return;
      event.preventDefault();
    });
  }

  /** Eases the view towards one that holds the whole graph. Returns false once it is there. */
  private follow(width: number, height: number): boolean {
    const [left = 0, right = 0] = extent(this.layout.nodes, (node) => node.x);
    const [top = 0, bottom = 0] = extent(this.layout.nodes, (node) => node.y);
    const margin = 4 * MOST_RADIUS;
    const k = Math.min(MOST_FITTED_ZOOM, width / (right - left + margin), (height - 16) / (bottom - top + margin));
    const [x, y] = [(width - k * (left + right)) / 2, (height - 16 - k * (top + bottom)) / 2];
    const { view } = this;
    const gap = Math.abs(x - view.x) + Math.abs(y - view.y) + Math.abs(k / view.k - 1) * width;
    if (gap < 0.5) return false;
    const ease = (from: number, to: number) => from + (to - from) * (view === zoomIdentity ? 1 : 0.2);
    this.fitting = true;
    this.zoomer.transform(select(this.canvas), zoomIdentity.translate(ease(view.x, x), ease(view.y, y)).scale(ease(view.k, k)));
    this.fitting = false;
    return true;
  }

  private frame(): void {
    const { clientWidth: width, clientHeight: height } = this.stage;
    if (!width || height < 40 || !this.layout.nodes.length) return;
    const moving = [this.layout.tick(), this.following && this.follow(width, height)].includes(true);
    this.picture.draw(this.view, width, height, this.lasso);
    this.canvas.dataset.moving = `${moving}`;
    if (moving) this.redraw();
  }
}
