import { add } from "../shared/dom";
import type { Link } from "../shared/link";
import { Region } from "../shared/region";
import { drawTable } from "./table";
import type { Offer, Preview, Stage, Tool, Welcome } from "./types";
import { uploader } from "./upload";

const WANTED: Record<Tool, { ask: string; sample: Preview }> = {
  visfa: {
    ask: "Drop an event log here",
    sample: {
      title: "What an event log looks like",
      columns: ["student", "date", "action", "clicks", "result"],
      rows: [
        ["s01", "2024-09-02", "quiz", "4", "pass"],
        ["s01", "2024-09-05", "forum", "1", "pass"],
        ["s02", "2024-09-02", "video", "2", "fail"],
      ],
      roles: Object.entries({ student: "who", date: "when", action: "what", clicks: "how much", result: "outcome" }),
    },
  },
  gng: {
    ask: "Drop a table here",
    sample: {
      title: "What a table looks like",
      columns: ["sample", "length", "width", "weight", "kind"],
      rows: [
        ["a", "5.1", "3.5", "12.0", "wild"],
        ["b", "6.4", "2.9", "17.5", "farmed"],
        ["c", "4.9", "3.1", "11.2", "wild"],
      ],
      roles: Object.entries({ length: "feature", width: "feature", weight: "feature", kind: "label, if any" }),
    },
  },
};

function drawOffers(parent: HTMLElement, offers: Offer[], open: (key: string) => void): void {
  parent.replaceChildren();
  for (const { key, title, about } of offers) {
    const card = add(parent, "button", "start-offer");
    add(card, "b", "", title);
    add(card, "span", "", about);
    card.addEventListener("click", () => open(key));
  }
}

/** The first stage: a file, an example, or a study made earlier. */
export function chooseStage(parent: HTMLElement, link: Link): void {
  const own = new Region(parent, "Your data");
  const zone = add(own.body, "div", "start-zone");
  const ask = add(zone, "p", "start-ask");
  uploader(link, zone, "data", "Choose a file").classList.add("start-primary");
  const terms = add(zone, "p", "start-muted");
  const sample = add(own.body, "div", "start-sample");
  const side = add(parent, "div", "start-stack");
  const [examples, earlier] = ["Examples", "Earlier studies"].map((name) => new Region(side, name));
  for (const { body } of [examples, earlier]) body.classList.add("start-offers");

  let [tool, welcome, studies]: [Tool, Welcome?, Offer[]?] = ["visfa"];
  const redraw = () => {
    ask.textContent = WANTED[tool].ask;
    sample.replaceChildren();
    add(sample, "p", "start-muted", `${WANTED[tool].sample.title}. Your columns can have any names.`);
    drawTable(sample, WANTED[tool].sample);
    earlier.element.hidden = tool !== "visfa" || !studies?.length;
    if (!welcome) return;
    terms.textContent = `CSV, text, Excel or Parquet, up to ${welcome.limit.toLocaleString("en")} MB. It is kept in the folder ${welcome.folder}.`;
    drawOffers(examples.body, welcome.examples[tool], (key) => link.send("example", { key }));
  };
  link.on<Welcome>("welcome", (latest) => {
    welcome = latest;
    redraw();
  });
  link.on<Stage>("stage", (stage) => {
    tool = stage.tool;
    redraw();
  });
  link.on<Offer[]>("studies", (latest) => {
    studies = latest;
    drawOffers(earlier.body, latest, (key) => link.send("study", { key }));
    earlier.element.hidden = tool !== "visfa" || !latest.length;
  });
}
