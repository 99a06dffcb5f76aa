import { add } from "./dom";

export type TooltipRow = [label: string, value: string, colour?: string];

/** A small table that follows the pointer and stays inside the explorer. */
export class Tooltip {
  private readonly element: HTMLElement;

  constructor(private readonly root: HTMLElement) {
    this.element = add(root, "div", "vf-tooltip");
    this.element.setAttribute("role", "tooltip");
    this.hide();
  }

  show(at: { clientX: number; clientY: number }, title: string, rows: TooltipRow[] = []): void {
    const { element } = this;
    element.replaceChildren();
    add(element, "div", "vf-tooltip-title", title);
    for (const [label, value, colour] of rows) {
      const row = add(element, "div", "vf-tooltip-row");
      if (colour) add(row, "span", "vf-swatch").style.background = colour;
      add(row, "span", "", label);
      add(row, "b", "", value);
    }
    element.hidden = false;
    const box = this.root.getBoundingClientRect();
    const beside = (place: number, size: number, room: number) =>
      Math.max(0, place + 14 + size > room ? place - 14 - size : place + 14);
    element.style.left = `${beside(at.clientX - box.left, element.offsetWidth, box.width)}px`;
    element.style.top = `${beside(at.clientY - box.top, element.offsetHeight, box.height)}px`;
  }

  hide(): void {
    this.element.hidden = true;
  }
}
