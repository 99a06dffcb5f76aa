import { add, button } from "../shared/dom";
import type { Link } from "../shared/link";

// As base64 this is 4 MB; a message over 10 MB closes the socket.
const PART_BYTES = 3_000_000;

function base64(part: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve((reader.result as string).split(",").at(-1)!);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(part);
  });
}

/** A button that picks a file and sends it, a part at a time. Files can be dropped on `zone` too. */
export function uploader(link: Link, zone: HTMLElement, role: "data" | "outcomes", text: string): HTMLButtonElement {
  const input = add(zone, "input");
  Object.assign(input, { type: "file", hidden: true });
  input.dataset.role = role;
  const choose = button(zone, text, () => input.click());
  const bar = add(zone, "progress", "start-bar");
  bar.setAttribute("aria-label", "Upload");
  let sending: { id: string; file: File } | undefined;

  const set = (now: typeof sending) => {
    sending = now;
    bar.hidden = !now;
    bar.value = 0;
  };
  const begin = (file: File | undefined) => {
    if (!file) return;
    const id = Math.random().toString(36).slice(2);
    set({ id, file });
    link.send("upload", { id, role, name: file.name, size: file.size });
  };
  set(undefined);

  link.on<{ id: string; received: number }>("upload", async ({ id, received }) => {
    if (sending?.id !== id) return;
    const { file } = sending;
    if (received === file.size) return set(undefined);
    bar.value = received / file.size;
    // Sent empty if it cannot be read, as when it is a folder; the kernel then says so.
    const content = await base64(file.slice(received, received + PART_BYTES)).catch(() => "");
    link.send("part", { id, offset: received, content });
  });
  link.onStatus("message", ({ state }) => state === "error" && set(undefined));

  input.addEventListener("change", () => {
    begin(input.files?.[0]);
    input.value = "";
  });
  for (const type of ["dragover", "dragleave", "drop"] as const) {
    zone.addEventListener(type, (event) => {
      event.preventDefault();
      event.stopPropagation();
      zone.classList.toggle("start-over", type === "dragover");
      if (type === "drop") begin(event.dataTransfer?.files[0]);
    });
  }
  return choose;
}
