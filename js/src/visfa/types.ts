// What the kernel publishes. Arrays are flat, in the order of the dimensions named beside them.
export type Numbers = Float32Array | Float64Array;
export type Steps = [first: number, last: number];
export type Mode = "percentile" | "weight";
export type Stage = "raw" | "focus" | "denoised";
export type Tab = "flows" | "instances";

export interface Study {
  title: string;
  description: string;
  simulated: boolean;
  noun: string;
  instances: number;
  features: string[];
  featureLabels: string[];
  classes: string[];
  colours: string[];
  time: { values: Numbers; edges: Numbers; texts: string[]; label: string; dates: boolean };
}

export interface State {
  revision: number;
  runs: string[];
  run: string | null;
  methods: string[];
  method: string;
  epochs: number[];
  epoch: number | null;
  compare: string | null;
  chance: boolean;
  mode: Mode;
  by: Mode;
  ranges: [number, number][];
  focusText: string;
  steps: Steps;
  lasso: [number, number][] | null;
  chips: { name: string; text: string }[];
  clearable: boolean;
  gridSize: number;
  gridMost: number;
  tab: Tab;
}

/** `instead` replaces the chart; `note` stands above it. */
export interface Answer {
  exact?: boolean;
  instead?: string;
  note?: string;
}

export interface Selection extends Answer {
  counts: number[];
  heldOut?: { instances: number; right: number };
}

export interface Model extends Answer {
  name: string;
  covers: string;
  quality: { name: string; value: number | null; low: number | null; high: number | null; baseline: number | null }[];
  faithfulness: { name: string; effect: number | null }[];
  devices: Record<string, string>;
  chance: boolean;
  method: string;
}

export interface Comparison extends Answer {
  features: number[];
  open: number;
  runs: {
    model: Model;
    ranks: number[];
    shares: Numbers;
    meanWeight: Numbers; // class, time
    median: Numbers; // class, time
  }[];
}

export interface Picture extends Answer {
  layout: string;
  final: boolean;
  extent: [x0: number, x1: number, y0: number, y1: number];
  covers: [x0: number, x1: number, y0: number, y1: number];
  width: number;
  height: number;
  pixels: Uint8Array<ArrayBuffer>;
}

export interface Attributes extends Answer {
  attributes: { name: string; title: string; bars: string[]; chosen: boolean[]; counts: Numbers /* bar, class */ }[];
}

export interface Attribution extends Answer {
  events: Numbers; // class, bar
  percentileEvents: Numbers; // class, bar
  percentileEdges: Numbers;
  meanWeight: Numbers; // class, time
}

export interface Ranking extends Answer {
  features: number[];
  contribution: Numbers | null;
  inFocus: Numbers | null;
  score: Numbers;
}

export interface Grid extends Answer {
  features: number[];
  bins: string[][];
  binSlots: number;
  share: Numbers; // class, feature, bin
  difference: Numbers;
  pairShare: Numbers; // class, feature, other, bin, other bin
  pairDifference: Numbers;
  variation: Numbers;
}

export interface Cluster {
  label: number;
  name: string;
  members: number;
  share: number;
}

export interface Patterns extends Answer {
  features: number[];
  sentences: string[];
  stage: Stage;
  noise: number;
  clusterCount: number;
  automatic: boolean;
  classes: { selected: number; withValues: number; noise: number }[];
  clusters: Cluster[];
  band: Numbers; // cluster, feature, quantile, time
  contributing: Numbers; // cluster, feature, time
}

export interface Flows extends Answer {
  feature: number;
  bins: string[];
  columns: number[]; // the step at which each column stands
  instances: number[];
  moves: Numbers; // class, column, bin, next bin
}

export interface Instances extends Answer {
  clusters: Cluster[];
  cluster: number;
  page: number;
  pageSize: number;
  features: number[];
  method: string;
  members: { id: string; detail: string; values: Numbers; attribution: Numbers /* feature, time */ }[];
}
