/** Makes an element inside `parent`. Text always goes in as text, never as markup. */
export function add<Tag extends keyof HTMLElementTagNameMap>(
  parent: Element,
  tag: Tag,
  className = "",
  text = "",
): HTMLElementTagNameMap[Tag] {
  const element = parent.appendChild(document.createElement(tag));
  if (className) element.className = className;
  if (text) element.textContent = text;
  return element;
}

export function button(parent: Element, text: string, action: () => void, hint = ""): HTMLButtonElement {
  const element = add(parent, "button", "vf-button", text);
  element.type = "button";
  if (hint) element.title = hint;
  element.addEventListener("click", action);
  return element;
}

/** A control with its visible label before it. */
export function labelled<Tag extends "input" | "select">(
  parent: Element,
  label: string,
  tag: Tag,
): HTMLElementTagNameMap[Tag] {
  const field = add(parent, "label", "vf-field");
  add(field, "span", "", label);
  const control = add(field, tag);
  control.setAttribute("aria-label", label);
  return control;
}

export function setOptions(select: HTMLSelectElement, options: [value: string, text: string][], chosen: string) {
  const shown = [...select.options].map((option) => [option.value, option.textContent]);
  // Rebuilding the list would close it under the user's pointer.
  if (JSON.stringify(shown) !== JSON.stringify(options)) {
    select.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  }
  select.value = chosen;
}

/** A row of buttons of which one is pressed. Returns the function that shows which. */
export function segmented<Value extends string>(
  parent: Element,
  label: string,
  choices: [value: Value, text: string, hint?: string][],
  choose: (value: Value) => void,
): (value: Value) => void {
  const group = add(parent, "div", "vf-segmented");
  group.setAttribute("role", "group");
  group.setAttribute("aria-label", label);
  const buttons = choices.map(([value, text, hint]) => button(group, text, () => choose(value), hint));
  return (value) => buttons.forEach((each, i) => each.setAttribute("aria-pressed", String(choices[i][0] === value)));
}

/** Calls `redraw` on the next frame whenever the element has a new, visible size. */
export function onResize(element: Element, redraw: () => void, signal: AbortSignal): void {
  let known = "";
  const observer = new ResizeObserver(() => {
    const size = `${element.clientWidth} ${element.clientHeight}`;
    if (size !== known && element.clientWidth > 0) requestAnimationFrame(redraw);
    known = size;
  });
  observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());
}

/** Sizes a canvas for sharp drawing, clears it, and returns a context that counts in CSS pixels. */
export function sharpContext(canvas: HTMLCanvasElement, width: number, height: number): CanvasRenderingContext2D {
  const ratio = window.devicePixelRatio;
  const [across, down] = [Math.round(width * ratio), Math.round(height * ratio)];
  if (canvas.width !== across || canvas.height !== down) {
    Object.assign(canvas, { width: across, height: down });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  }
  const context = canvas.getContext("2d")!;
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  context.clearRect(0, 0, width, height);
  return context;
}
