export type Tool = "visfa" | "gng";

export interface Stage {
  name: "choose" | "opening" | "columns" | "training" | "exploring";
  tool: Tool;
  title: string;
}

export interface Offer {
  key: string;
  title: string;
  about: string;
}

export interface Welcome {
  limit: number;
  folder: string;
  examples: Record<Tool, Offer[]>;
}

/** A control. It is a text box without `options`, and a set of check boxes if its value is a list. */
export interface Field {
  name: string;
  label: string;
  hint: string;
  group: "columns" | "more" | "file";
  options: [value: string, text: string][] | null;
  value: string | string[];
}

export interface Preview {
  title: string;
  columns: string[];
  rows: string[][];
  roles: [column: string, role: string][];
}

export interface Form {
  fields: Field[];
  previews: Preview[];
  /** How many of the page's changes this form takes in. */
  asked: number;
}

/** What the choices so far make, or else what is still to be chosen. */
export interface Verdict {
  ready: boolean;
  lines: string[];
}

export interface Epoch {
  epoch: number;
  loss: number | null;
  validation_loss: number | null;
  auroc: number | null;
}

export interface Training {
  phases: string[];
  phase: number;
  epochs: Epoch[];
}
