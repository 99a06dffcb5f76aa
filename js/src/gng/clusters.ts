import { format } from "d3";
import { add, button, labelled, setOptions } from "../shared/dom";
import { Region } from "../shared/region";
import { groupButtons } from "./legend";
import { plural, type Store } from "./store";

const METHODS: [string, string][] = [
  ["kmeans", "k-means"],
  ["ward", "Ward"],
  ["single", "Single linkage"],
  ["dbscan", "DBSCAN"],
  ["components", "Connected pieces"],
];
const SILHOUETTE = "From −1 to 1. Above 0.5 the clusters are well apart; under 0.25 they are weak.";

/** Ways to cluster the units, their scores side by side, and the clusters found. */
export function clusters(parent: HTMLElement, store: Store): void {
  const { body } = new Region(parent, "Clusters", "Groups of units. Every row gets its unit’s cluster.").follow(store.link, "clusters");
  body.classList.add("gng-stack");
  const form = add(body, "div", "gng-row");
  const method = add(form, "select", "gng-lead");
  method.ariaLabel = "Clustering method";
  setOptions(method, METHODS, "kmeans");
  const count = Object.assign(labelled(form, "into", "input"), { type: "number", min: "1", value: "3", ariaLabel: "Number of clusters" });
  const reach = Object.assign(labelled(form, "Reach", "input"), { type: "number", min: "0", step: "any", placeholder: "auto" });
  reach.title = "ε: units closer than this are neighbours";
  const showFields = () => {
    count.parentElement!.hidden = !["kmeans", "ward", "single"].includes(method.value);
    reach.parentElement!.hidden = method.value !== "dbscan";
  };
  const find = () => store.link.send("cluster", { method: method.value, k: Number(count.value), eps: reach.value && method.value === "dbscan" ? Number(reach.value) : null });
  method.addEventListener("change", showFields);
  showFields();
  button(form, "Find", find, "Cluster the units").classList.add("gng-end");
  for (const field of [count, reach]) field.addEventListener("keydown", (event) => event.key === "Enter" && find());

  const scroll = add(body, "div", "gng-scroll gng-stack");
  const table = add(scroll, "table", "gng-tried");
  const head = add(add(table, "thead"), "tr");
  for (const text of ["Method", "Clusters"]) add(head, "th", "", text);
  add(head, "th", "", "Silhouette").title = SILHOUETTE;
  const tried = add(table, "tbody");
  const waiting = add(scroll, "p", "gng-muted", "Clusters are scored when the network is paused or done.");
  const list = add(scroll, "div", "gng-list");

  store.on(["network"], () => {
    const { network } = store;
    table.hidden = !network.tried.length;
    waiting.hidden = !table.hidden;
    tried.replaceChildren();
    for (const { method, count, silhouette, eps } of network.tried) {
      const row = add(tried, "tr");
      const texts = [eps ? `${method}, reach ${eps}` : method, `${count}`, silhouette === null ? "–" : format(".2f")(silhouette)];
      for (const text of texts) add(row, "td", "", text);
    }
    groupButtons(list, store, "cluster", (group) => `${plural(group.units.length, "unit")} · ${store.rows(group.units)}`);
  });
}

/** What is selected, and what can be done with it. */
export function selection(parent: HTMLElement, store: Store): void {
  const { body, tools } = new Region(parent, "Selection");
  const summary = add(tools, "span", "gng-muted");
  body.classList.add("gng-row");
  const actions = [
    button(body, "Make a cluster", () => store.link.send("cluster", { method: "hand" })),
    button(body, "Download rows", () => store.link.send("download", { what: "selection" }), "The rows behind these units, as CSV"),
    button(body, "Clear", () => store.select([])),
  ];
  store.on(["network", "selection"], () => {
    const { selected } = store;
    summary.textContent = selected.length ? `${plural(selected.length, "unit")} · ${store.rows(selected)}` : "Click units or lines";
    for (const action of actions) action.disabled = !selected.length;
  });
}
