import { add } from "../shared/dom";
import type { Preview } from "./types";

/** A table's first rows, with the part that each column plays above its name. */
export function drawTable(parent: HTMLElement, { title, columns, rows, roles }: Preview): void {
  const table = add(add(parent, "div", "start-scroll"), "table", "start-table");
  table.setAttribute("aria-label", title);
  const role = new Map(roles);
  const head = add(add(table, "thead"), "tr");
  for (const column of columns) {
    const cell = add(head, "th");
    if (role.has(column)) add(cell, "span", "start-role", role.get(column));
    add(cell, "div", "", column).title = column;
  }
  const body = add(table, "tbody");
  for (const row of rows) {
    const line = add(body, "tr");
    row.forEach((text, i) => add(line, "td", role.has(columns[i]) ? "start-used" : "", text));
  }
}
