import type { AnyModel } from "@anywidget/types";

const ARRAY_TYPES = {
  uint8: Uint8Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
};

const KERNEL_GONE = "This page is no longer connected to Python. Reload it to go on.";

interface Envelope {
  topic: string;
  payload: unknown;
  arrays: { path: (string | number)[]; dtype: keyof typeof ARRAY_TYPES }[];
}

/** How a piece of work in the kernel stands. `message` is a progress label or an error's sentence. */
export interface Status {
  state: "busy" | "done" | "error";
  message: string;
  progress: number | null;
}

/** Puts each binary buffer back where the kernel took it from, as a flat typed array. */
function unpack(envelope: Envelope, buffers: DataView[]): unknown {
  const holder = { payload: structuredClone(envelope.payload) };
  envelope.arrays.forEach(({ path, dtype }, index) => {
    const { buffer, byteOffset, byteLength } = buffers[index];
    // Copied, because a typed array must start on a multiple of its item size.
    const bytes = buffer.slice(byteOffset, byteOffset + byteLength) as ArrayBuffer;
    const keys = ["payload", ...path];
    let parent = holder as Record<string | number, unknown>;
    for (const key of keys.slice(0, -1)) parent = parent[key] as typeof parent;
    parent[keys[keys.length - 1]] = new ARRAY_TYPES[dtype](bytes);
  });
  return holder.payload;
}

/** One view's end of the line to its `LiveWidget`. Subscribe with `on`, then call `start`. */
export class Link {
  private readonly listeners = new Map<string, ((payload: never) => void)[]>();
  /** Tells this view from others of the same widget, so that only the one that asked gets a file. */
  readonly view = Math.random().toString(36).slice(2);

  constructor(
    private readonly model: AnyModel,
    signal: AbortSignal,
  ) {
    // What comes before the kernel's answer to "hello" may rest on topics that this view has not seen yet.
    let greeted = false;
    const receive = (envelope: Envelope, buffers: DataView[]) => {
      const content = unpack(envelope, buffers);
      const topics = (envelope.topic === "topics" ? content : [[envelope.topic, content]]) as [string, unknown][];
      greeted ||= topics[0][0] === "hello";
      for (const [topic, payload] of greeted ? topics : []) this.tell(topic, payload);
    };
    model.on("msg:custom", receive);
    signal.addEventListener("abort", () => model.off("msg:custom", receive));
  }

  private tell(topic: string, payload: unknown): void {
    for (const listener of this.listeners.get(topic) ?? []) {
      // A view that fails must not keep the others from their answers.
      try {
        listener(payload as never);
      } catch (error) {
        reportError(error);
      }
    }
  }

  on<Payload>(topic: string, listener: (payload: Payload) => void): void {
    this.listeners.set(topic, [...(this.listeners.get(topic) ?? []), listener]);
  }

  onStatus(key: string, listener: (status: Status) => void): void {
    this.on(`status/${key}`, listener);
  }

  /** Calls the Python method marked `@handles(type)`. */
  send(type: string, fields: object = {}): void {
    try {
      this.model.send({ ...fields, type, view: this.view });
    } catch {
      // Voilà ends its kernel as soon as a page starts to leave, and the page lives on until the next one comes.
      this.tell("status/message", { state: "error", message: KERNEL_GONE, progress: null } satisfies Status);
    }
  }

  /** Asks for the latest payload of every topic, which is how a new or reloaded page catches up. */
  start(): void {
    this.send("hello");
  }
}
