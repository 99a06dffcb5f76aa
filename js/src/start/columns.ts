import { add, button, setOptions } from "../shared/dom";
import type { Link, Status } from "../shared/link";
import { Region } from "../shared/region";
import { drawTable } from "./table";
import type { Field, Form, Stage, Verdict } from "./types";
import { uploader } from "./upload";

type Choose = (value: string | string[]) => void;

/** Makes a field's control, and returns the function that keeps it up to date. */
function control(row: HTMLElement, field: Field, choose: Choose): (field: Field) => void {
  if (Array.isArray(field.value)) {
    const group = add(row, "div", "start-boxes");
    group.setAttribute("role", "group");
    group.setAttribute("aria-label", field.label);
    const boxes = () => [...group.querySelectorAll("input")];
    group.addEventListener("change", () => choose(boxes().filter((box) => box.checked).map((box) => box.value)));
    return ({ options, value }) => {
      if (JSON.stringify(options) !== group.dataset.options) {
        group.dataset.options = JSON.stringify(options);
        group.replaceChildren();
        for (const [key, text] of options!) {
          const label = add(group, "label");
          Object.assign(add(label, "input"), { type: "checkbox", value: key });
          add(label, "span", "", text);
        }
      }
      for (const box of boxes()) box.checked = value.includes(box.value);
    };
  }
  const input = field.options ? add(row, "select") : Object.assign(add(row, "input"), { type: "text" });
  input.setAttribute("aria-label", field.label);
  input.addEventListener("change", () => choose(input.value));
  return ({ options, value }) => {
    if (input instanceof HTMLSelectElement) setOptions(input, options!, value as string);
    else if (document.activeElement !== input) input.value = value as string;
  };
}

/** The second stage: what each column is, beside the file's first rows and what the choices make. */
export function columnsStage(parent: HTMLElement, link: Link): void {
  const choices = new Region(parent, "Columns");
  const fold = (title: string) => {
    const details = add(choices.body, "details", "start-fold");
    add(details, "summary", "", title);
    return details;
  };
  const main = add(choices.body, "div");
  const second = add(choices.body, "div", "start-second");
  uploader(link, second, "outcomes", "The outcomes are in another file…");
  const groups = { columns: main, more: fold("More choices"), file: fold("How the file is written") };

  const side = add(parent, "div", "start-stack");
  const preview = new Region(side, "Preview");
  const result = new Region(side, "Result").follow(link, "read");
  const lines = add(result.body, "div", "start-lines");
  lines.setAttribute("aria-live", "polite");
  const settle = add(result.body, "div", "start-settle");
  const actions = add(result.body, "div", "start-actions");
  button(actions, "Back", () => link.send("back"));
  const go = button(actions, "Train", () => link.send("train"));
  go.classList.add("start-primary");

  const rows = new Map<string, { row: HTMLElement; label: string; update: (field: Field) => void }>();
  let [message, asked] = ["", 0];

  /** A reader's message names arguments, as in "Pass decimal=". Their controls move up beside it. */
  const pointAtNamed = () => {
    for (const [name, { row }] of rows) {
      const named = new RegExp(`\\b${name}=`).test(message);
      row.classList.toggle("start-named", named);
      if (named && row.closest("details")) settle.append(row);
    }
  };

  link.on<Form>("form", (form) => {
    // An answer to an earlier choice would undo the later ones on the page.
    if (form.asked < asked) return;
    asked = form.asked;
    for (const { row } of rows.values()) row.hidden = true;
    let after: HTMLElement | undefined;
    for (const field of form.fields) {
      const { name, label, hint, group } = field;
      if (!rows.has(name)) {
        const row = add(groups[group], "div", "start-field");
        if (after?.parentElement === groups[group]) after.after(row);
        add(add(row, "div", "start-label", label), "code", "", `${name}=`);
        const update = control(row, field, (value) => {
          go.disabled = true;
          link.send("set", { name, value, several: Array.isArray(value), asked: ++asked });
        });
        add(row, "p", "start-muted", hint);
        rows.set(name, { row, label, update });
      }
      const { row, update } = rows.get(name)!;
      row.hidden = false;
      update(field);
      after = row;
    }
    groups.file.hidden = !form.fields.length;
    second.hidden = groups.more.hidden = !form.fields.some(({ group }) => group === "more");
    preview.element.hidden = !form.previews.length;
    preview.body.replaceChildren();
    for (const table of form.previews) {
      add(preview.body, "p", "start-muted", table.title);
      drawTable(preview.body, table);
    }
    pointAtNamed();
  });
  link.on<Verdict>("verdict", (verdict) => {
    lines.replaceChildren();
    const asOnThePage = (whole: string, name: string) => (rows.has(name) ? `“${rows.get(name)!.label}”` : whole);
    for (const line of verdict.lines) add(lines, "p", "", line.replace(/\b(\w+)=(?=[ .,]|$)/g, asOnThePage));
    go.disabled = !verdict.ready;
  });
  link.onStatus("read", (status: Status) => {
    if (status.state === "busy") return result.say("");
    message = status.state === "error" ? status.message : "";
    if (message) lines.replaceChildren();
    pointAtNamed();
  });
  link.on<Stage>("stage", ({ name, tool }) => {
    go.hidden = tool === "gng";
    if (name !== "choose") return;
    for (const { row } of rows.values()) row.remove();
    rows.clear();
    asked = 0;
    groups.more.open = groups.file.open = false;
    preview.element.hidden = true;
  });
}
