import { add, button, labelled, setOptions } from "../shared/dom";
import type { Link } from "../shared/link";
import { Region } from "../shared/region";
import { whole } from "./store";
import type { Settings, Table } from "./types";

const MOST_COLUMNS_LISTED = 200;
const SCALES: [string, string][] = [
  ["standard", "Standard"],
  ["none", "None"],
  ["log", "Log counts per million"],
];

/** The parameters, which take effect in the next round. */
export function parameters(parent: HTMLElement, link: Link): void {
  const { body } = new Region(parent, "Parameters", "These can be changed while the network grows.").follow(link, "settings");
  body.classList.add("gng-stack", "gng-form");
  const fields = new Map<string, HTMLInputElement>();
  const method = labelled(body, "Method", "select");
  method.parentElement!.title = "Online learns from one row at a time. Batch learns from many, and is faster on large tables.";
  method.addEventListener("change", () => link.send("steer", { name: "algorithm", value: method.value }));

  link.on<Settings>("settings", ({ parameters, algorithm, inUse }) => {
    const automatic = algorithm === "auto" ? `Auto (${inUse})` : "Auto";
    setOptions(method, [["auto", automatic], ["online", "Online"], ["batch", "Batch"]], algorithm);
    for (const { name, label, hint, value, applies } of parameters) {
      if (!fields.has(name)) {
        const field = Object.assign(labelled(body, label, "input"), { type: "number", step: "any" });
        field.addEventListener("change", () => link.send("steer", { name, value: Number(field.value) }));
        field.addEventListener("input", () => (field.dataset.editing = "true"));
        field.addEventListener("change", () => delete field.dataset.editing);
        fields.set(name, field);
      }
      const field = fields.get(name)!;
      if (!field.dataset.editing) field.value = `${value}`;
      field.disabled = !applies;
      field.parentElement!.title = applies ? hint : "Only the online method uses this.";
    }
  });
}

/** How the table is read, and what was done with each column. */
export function tableOptions(parent: HTMLElement, link: Link): void {
  const region = new Region(parent, "Table", "Changing what the network grows over starts it afresh.").follow(link, "table");
  const { body } = region;
  const used = add(region.tools, "span", "gng-muted");
  body.classList.add("gng-stack", "gng-form");
  const configure = (fields: object) => link.send("configure", fields);
  const label = labelled(body, "Label", "select");
  label.parentElement!.title = "A column to outline the units by. It takes no part in the growth.";
  label.addEventListener("change", () => configure({ label: label.value ? Number(label.value) : null }));
  const scale = labelled(body, "Scale", "select");
  scale.parentElement!.title = "Standard gives every column the same weight. The log scale is for counts, such as gene reads.";
  scale.addEventListener("change", () => configure({ scale: scale.value }));
  const swap = Object.assign(labelled(body, "Swap rows and columns", "input"), { type: "checkbox" });
  swap.parentElement!.title = "For a table with a row for each gene and a column for each sample.";
  swap.addEventListener("change", () => configure({ transpose: swap.checked }));
  const remarks = add(body, "p", "gng-remark");
  const finder = add(body, "div", "gng-row");
  const search = Object.assign(add(finder, "input", "gng-lead"), { type: "search", placeholder: "Find a column…", ariaLabel: "Find a column" });
  const list = add(body, "div", "gng-scroll gng-columns");
  let table: Table;
  let matching: number[] = [];
  button(finder, "Use all", () => configure({ columns: matching, chosen: true }), "Use every column that matches");

  const showColumns = () => {
    const wanted = search.value.trim().toLowerCase();
    matching = [...table.columns.keys()].filter((column) => table.columns[column].toLowerCase().includes(wanted));
    const unusual = (column: number) => !table.used[column] || table.notes[table.note[column]].startsWith("text");
    const cut = matching.length > MOST_COLUMNS_LISTED;
    // Of a wide table, the columns that need a word of explanation come first.
    const listed = (cut ? matching.toSorted((a, b) => +unusual(b) - +unusual(a)) : matching).slice(0, MOST_COLUMNS_LISTED);
    const focused = list.contains(document.activeElement) && document.activeElement!.ariaLabel;
    const { scrollTop } = list;
    list.replaceChildren();
    for (const column of listed) {
      const row = add(list, "label", table.used[column] ? "" : "gng-unused");
      const box = Object.assign(add(row, "input"), { type: "checkbox", checked: !!table.chosen[column], ariaLabel: table.columns[column] });
      box.disabled = column === table.labelColumn;
      box.addEventListener("change", () => configure({ columns: [column], chosen: box.checked }));
      add(row, "span", "gng-clipped", table.columns[column]).title = table.columns[column];
      add(row, "span", "gng-muted", table.notes[table.note[column]]);
      if (box.ariaLabel === focused) box.focus({ preventScroll: true });
    }
    if (cut) add(list, "p", "gng-muted", `and ${whole(matching.length - listed.length)} more: search to see them`);
    list.scrollTop = scrollTop;

    const labels = new Set([...(table.labelColumn === null ? [] : [table.labelColumn]), ...listed]);
    const options = [...labels].sort((a, b) => a - b).map((column): [string, string] => [`${column}`, table.columns[column]]);
    const given = table.label !== null && table.labelColumn === null;
    setOptions(label, [["", "None"], ...(given ? [["given", table.label!] as [string, string]] : []), ...options], given ? "given" : `${table.labelColumn ?? ""}`);
  };
  search.addEventListener("input", showColumns);
  link.on<Table>("table", (latest) => {
    table = latest;
    used.textContent = `${whole(table.used.reduce((sum, flag) => sum + flag, 0))} of ${whole(table.columns.length)} columns used`;
    setOptions(scale, SCALES, table.scale);
    swap.checked = table.transpose;
    remarks.textContent = table.remarks.join(" ");
    remarks.hidden = !table.remarks.length;
    finder.hidden = table.columns.length <= 12;
    if (finder.hidden) search.value = "";
    showColumns();
  });
}
