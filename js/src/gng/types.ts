/** The payloads of visfa_gpu/widgets/gng/scene.py. */

export interface Table {
  title: string;
  rows: number;
  features: string[];
  columns: string[];
  notes: string[];
  /** For each column, its place in `notes`. */
  note: Int32Array;
  chosen: Uint8Array;
  used: Uint8Array;
  remarks: string[];
  labelColumn: number | null;
  label: string | null;
  classes: string[];
  classColours: string[];
  scale: string;
  transpose: boolean;
}

export interface Tried {
  method: string;
  count: number;
  silhouette: number | null;
  eps: number | null;
}

export interface Network {
  /** Changes when the network starts afresh. */
  epoch: number;
  ids: Int32Array;
  /** (units, 2): the place along the data's two main directions. */
  plane: Float32Array;
  edges: Int32Array;
  lengths: Float32Array;
  allEdges: number;
  counts: Float64Array;
  exact: boolean;
  outlying: Uint8Array;
  classes: Float64Array | null;
  purity: Float64Array | null;
  clusters: Float64Array;
  tried: Tried[];
  stroke: "class" | "cluster";
  fill: number;
  fillValues: Float64Array;
  axes: number[];
  axesPicked: boolean;
  /** (units, axes), in the table's own units. */
  values: Float64Array;
}

export interface Progress {
  state: "ready" | "running" | "paused" | "done";
  units: number;
  limit: number;
  edges: number;
  signals: number;
  device: string;
  seen: Float64Array;
  error: Float64Array;
}

export interface Settings {
  parameters: { name: string; label: string; hint: string; value: number; applies: boolean }[];
  algorithm: string;
  inUse: string;
}
