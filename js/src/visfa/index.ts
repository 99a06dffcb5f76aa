import type { RenderProps } from "@anywidget/types";
import { add, segmented } from "../shared/dom";
import { receiveFiles } from "../shared/download";
import { Link } from "../shared/link";
import { attributesView } from "./attributes";
import { attributionView } from "./attribution";
import { comparisonView } from "./comparison";
import { Dashboard } from "./dashboard";
import { filterBar } from "./filters";
import { flowsView } from "./flows";
import { gridView } from "./grid";
import { instancesView } from "./instances";
import { modelView } from "./model";
import { patternsView } from "./patterns";
import { projectionView } from "./projection";
import { rankingView } from "./ranking";
import type { Tab } from "./types";

/** Flows and Instances share a place; the switch between them stands in for their titles. */
function tabs(dash: Dashboard, parent: Element): void {
  const regions = { flows: flowsView(dash, parent), instances: instancesView(dash, parent) };
  const holder = add(regions.flows.header, "div", "vf-tabs");
  const show = segmented<Tab>(holder, "Details", [["flows", "Flows"], ["instances", "Instances"]], (tab) =>
    dash.link.send("tab", { tab }),
  );
  regions.instances.element.hidden = true;
  dash.onState(() => {
    const { tab } = dash.state;
    show(tab);
    for (const [name, region] of Object.entries(regions)) region.element.hidden = name !== tab;
    if (holder !== regions[tab].header.firstChild) regions[tab].header.prepend(holder);
  });
}

function render({ model, el, signal }: RenderProps): void {
  const link = new Link(model, signal);
  const dash = new Dashboard(el, link, signal);
  const page = add(dash.root, "div", "vf-page");
  comparisonView(dash, modelView(dash, page).element);
  filterBar(dash, page);
  const views = add(page, "div", "vf-views");
  for (const view of [projectionView, attributesView, attributionView, rankingView, gridView, patternsView, tabs]) {
    view(dash, views);
  }
  receiveFiles(link);
  link.start();
}

export default { render };
