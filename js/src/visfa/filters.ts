import { sum } from "d3";
import { add, button } from "../shared/dom";
import { Region } from "../shared/region";
import type { Dashboard } from "./dashboard";
import { count } from "./draw";
import type { Selection } from "./types";

const REPORT = "Download report";

/** The Python lines that reproduce the view, in a panel under the button that asks for them. */
function codePanel(dash: Dashboard, region: Region, place: Element): void {
  const opener = button(place, "Show Python", () => toggle(), "The lines that reproduce this view");
  const panel = add(region.element, "div", "vf-code");
  panel.setAttribute("role", "dialog");
  panel.setAttribute("aria-label", "Python for this view");
  const code = add(panel, "pre");
  const actions = add(panel, "div", "vf-tools");
  button(actions, "Copy", () => {
    getSelection()?.selectAllChildren(code);
    // The clipboard API is missing on plain HTTP; the selected text can still be copied by hand.
    void navigator.clipboard?.writeText(code.textContent ?? "").catch(() => {});
  });
  button(actions, "Close", () => toggle());
  panel.hidden = true;
  const toggle = () => {
    panel.hidden = !panel.hidden;
    opener.setAttribute("aria-pressed", String(!panel.hidden));
    code.textContent = "";
    if (!panel.hidden) dash.link.send("code");
  };
  dash.link.on<string>("code", (lines) => (code.textContent = lines));
  let shownFor = -1;
  dash.onState(() => {
    opener.disabled = dash.state.run === null;
    if (!panel.hidden && shownFor !== dash.state.revision) dash.link.send("code");
    shownFor = dash.state.revision;
  });
}

/** The count of instances left by class, which is also the legend, and a chip for each filter. */
export function filterBar(dash: Dashboard, parent: Element): void {
  const { link } = dash;
  const region = new Region(parent, "Filters");
  region.element.classList.add("vf-filters");
  const left = add(region.tools, "b", "vf-left");
  const legend = add(region.tools, "div", "vf-legend");
  const chips = add(region.tools, "div", "vf-chips");
  const actions = add(region.tools, "div", "vf-actions");
  add(actions, "span", "vf-muted vf-caveat", "These patterns show association, not cause.");
  codePanel(dash, region, actions);
  const report = button(actions, REPORT, () => link.send("download", { name: "report.html" }), "This view as one page to share. It holds summaries only.");
  link.onStatus("report.html", ({ state }) => (report.textContent = state === "busy" ? "Writing the report…" : REPORT));
  const warning = add(parent, "p", "vf-warning");
  warning.setAttribute("role", "alert");
  warning.hidden = true;

  let counts: number[] = [];
  const showCounts = () => {
    const { study } = dash;
    const total = count(study.instances);
    const kept = counts.length ? count(sum(counts)) : total;
    left.textContent = `${kept === total ? "All" : `${kept} of`} ${total} ${study.noun}`;
    legend.replaceChildren();
    study.classes.forEach((name, label) => {
      const entry = add(legend, "span", "vf-entry");
      entry.title = name;
      add(entry, "span", "vf-swatch").style.background = dash.colour(label);
      add(entry, "span", "vf-clipped", name);
      if (counts.length) add(entry, "span", "vf-muted", count(counts[label]));
    });
  };
  link.on<Selection>("selection", (selection) => {
    counts = selection.counts ?? [];
    if (dash.state) showCounts();
  });
  for (const key of ["selection", "message", "code", "selection.csv", "report.html"]) dash.follow(region, key);

  dash.onState(() => {
    const { state } = dash;
    showCounts();
    chips.replaceChildren();
    for (const { name, text } of state.chips) {
      const chip = add(chips, "span", "vf-chip");
      chip.title = text;
      add(chip, "span", "vf-clipped", text);
      button(chip, "×", () => link.send("release", { name })).setAttribute("aria-label", `Remove ${text}`);
    }
    if (state.clearable) button(chips, "Clear filters", () => link.send("clear"), "Back to everyone, and the top 10% of events");
    report.disabled = state.run === null;
    warning.hidden = !state.chance;
    warning.textContent =
      "This model predicts no better than chance on held-out data. What it looks at says nothing reliable about the classes.";
  });
}
