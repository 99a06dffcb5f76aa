import type { RenderProps } from "@anywidget/types";
import { add } from "../shared/dom";
import { receiveFiles } from "../shared/download";
import { Link } from "../shared/link";
import { themedRoot } from "../shared/theme";
import { Tooltip } from "../shared/tooltip";
import { clusters, selection } from "./clusters";
import { Graph } from "./graph";
import { controls, errorCurve } from "./progress";
import { Prototypes } from "./prototypes";
import { parameters, tableOptions } from "./settings";
import { Store } from "./store";

function render({ model, el, signal }: RenderProps): void {
  const link = new Link(model, signal);
  const root = themedRoot(el, signal, () => store.changed("theme"));
  const page = add(root, "div", "gng-page");
  const store = new Store(link, new Tooltip(root));
  controls(page, link);
  const [inputs, results] = ["gng-inputs", "gng-results"].map((name) => add(page, "div", name));
  tableOptions(inputs, link);
  parameters(inputs, link);
  new Graph(page, store, signal).region.follow(link, "message");
  errorCurve(results, link, signal);
  clusters(results, store);
  selection(results, store);
  new Prototypes(page, store, signal);
  receiveFiles(link);
  link.start();
}

export default { render };
