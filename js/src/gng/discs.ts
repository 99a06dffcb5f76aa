import { rgb, type RGBColor } from "d3";

const share = (value: number) => (value < 0 ? 0 : value > 1 ? 1 : value);

/** Paints outlined discs pixel by pixel. Without a GPU, a canvas takes ten times as long over 2,000 arcs. */
export class Discs {
  private image = new ImageData(1, 1);
  private readonly colours = new Map<string, RGBColor>();

  clear({ width, height }: HTMLCanvasElement): void {
    if (width === this.image.width && height === this.image.height) this.image.data.fill(0);
    else this.image = new ImageData(width, height);
  }

  private parsed(colour: string): RGBColor {
    if (!this.colours.has(colour)) this.colours.set(colour, rgb(colour));
    return this.colours.get(colour)!;
  }

  /** In CSS pixels. A large disc's rim stands clear of the fill, so that it shows on a fill of its own colour. */
  add(x: number, y: number, radius: number, rim: number, fill: string, outline: string, opacity: number): void {
    const { data, width, height } = this.image;
    const [inner, outer, ratio] = [this.parsed(fill), this.parsed(outline), devicePixelRatio];
    const [cx, cy, edge] = [x * ratio - 0.5, y * ratio - 0.5, radius * ratio + 0.5];
    const rimStart = edge - rim * ratio;
    const fillEnd = rimStart - (radius >= 8 ? 0.9 * ratio : 0);
    const [left, right] = [Math.max(0, Math.ceil(cx - edge)), Math.min(width - 1, cx + edge)];
    for (let row = Math.max(0, Math.ceil(cy - edge)); row <= Math.min(height - 1, cy + edge); row++) {
      for (let column = left; column <= right; column++) {
        const distance = Math.sqrt((column - cx) ** 2 + (row - cy) ** 2);
        const filled = opacity * share(fillEnd - distance);
        const rimmed = opacity * (share(edge - distance) - share(rimStart - distance));
        if (filled + rimmed === 0) continue;
        const at = 4 * (row * width + column);
        const beneath = (data[at + 3] / 255) * (1 - filled - rimmed);
        const alpha = filled + rimmed + beneath;
        data[at] = (filled * inner.r + rimmed * outer.r + beneath * data[at]) / alpha;
        data[at + 1] = (filled * inner.g + rimmed * outer.g + beneath * data[at + 1]) / alpha;
        data[at + 2] = (filled * inner.b + rimmed * outer.b + beneath * data[at + 2]) / alpha;
        data[at + 3] = 255 * alpha;
      }
    }
  }

  /** Replaces what the canvas holds. */
  show(context: CanvasRenderingContext2D): void {
    context.putImageData(this.image, 0, 0);
  }
}
