import { extent } from "d3";
import { add, button } from "../shared/dom";
import type { CaptionLine } from "../shared/download";
import { FILLS, type Group, short, type Store, whole } from "./store";

const MOST_GROUPS = 12;

/** A button for each group, which selects its units. */
export function groupButtons(parent: HTMLElement, store: Store, kind: "class" | "cluster", detail?: (group: Group) => string) {
  const groups = store.groups(kind).slice(0, kind === "class" ? undefined : MOST_GROUPS);
  const key = JSON.stringify([kind, groups.map(({ name, colour }) => [name, colour])]);
  // Rebuilding a button between press and release would lose the click.
  if (parent.dataset.key !== key) {
    parent.dataset.key = key;
    parent.replaceChildren();
    groups.forEach(({ name, colour }, index) => {
      const entry = button(parent, "", () => store.select(store.groups(kind)[index].units, "toggle"), `Select ${name}`);
      entry.className = "gng-group";
      add(entry, "i", "gng-ring").style.borderColor = colour;
      add(entry, "span", "gng-clipped", name);
      add(entry, "b");
    });
    add(parent, "span", "gng-muted");
  }
  parent.querySelectorAll("b").forEach((element, index) => (element.textContent = detail?.(groups[index]) ?? ""));
  const more = store.groups(kind).length - groups.length;
  parent.lastElementChild!.textContent = more ? `and ${whole(more)} more` : "";
}

/** The legend in words, for a saved picture. */
export function caption(store: Store): CaptionLine[] {
  const { network, table, fillRange } = store;
  return [
    [`${table.features[network.fill]}: ${short(fillRange[0])}`, FILLS[0]],
    [`${table.features[network.fill]}: ${short(fillRange[1])}`, FILLS.at(-1)],
    ...store.groups(network.stroke).slice(0, 20).map(({ name, colour }): CaptionLine => [name, colour]),
  ];
}

/** Says what fill, outline, size and length stand for. */
export function legend(parent: HTMLElement, store: Store): void {
  const element = add(parent, "div", "gng-legend");
  element.setAttribute("role", "group");
  element.setAttribute("aria-label", "Legend");
  const [fill, size, length, outlying] = [0, 1, 2, 3].map(() => add(element, "span", "gng-key"));
  const feature = add(fill, "span", "gng-clipped");
  const low = add(fill, "b");
  add(fill, "i", "gng-ramp").style.background = `linear-gradient(to right, ${FILLS.join()})`;
  const high = add(fill, "b");
  add(size, "i", "gng-dot");
  add(size, "i", "gng-dot gng-large");
  const rows = add(size, "span");
  add(length, "i", "gng-line");
  const links = add(length, "span");
  add(outlying, "i", "gng-ring gng-dashed");
  const far = button(outlying, "", () => store.select(store.units.filter((unit) => store.network.outlying[unit]), "toggle"));
  Object.assign(far, { className: "gng-group", title: "Select the units that are far from all others" });
  const outlines = add(element, "span", "gng-key gng-outlines");
  const outline = add(outlines, "span", "gng-clipped");
  const groups = add(outlines, "span", "gng-key gng-groups");

  store.on(["network"], () => {
    const { network, table, fillRange } = store;
    feature.textContent = table.features[network.fill] ?? "";
    [low.textContent, high.textContent] = fillRange.map(short);
    const [least = 0, most = 0] = extent(network.counts);
    rows.textContent = `${network.exact ? "" : "about "}${whole(least)} to ${whole(most)} rows`;
    const drawn = network.lengths.length;
    links.textContent = `shorter is more alike${drawn < network.allEdges ? ` (${whole(drawn)} links drawn)` : ""}`;
    const count = network.outlying.reduce((sum, flag) => sum + flag, 0);
    outlying.hidden = !count;
    far.textContent = `${count} outlying`;
    outline.textContent = network.stroke === "class" ? table.label : "Outline";
    groupButtons(groups, store, network.stroke);
  });
}
