import { pieceAddress } from "../content";
import { get } from "../http";
import type { Content } from "../protocol";

/** Chromium collects a reader that nothing else holds, and its read then never ends. */
const busyReaders = new Set<ReadableStreamBYOBReader>();

/** Only workers have this, so the types of the DOM lack it. */
declare const FileReaderSync: new () => { readAsArrayBuffer(blob: Blob): ArrayBuffer };

/**
 * Reads one file after another into the same memory. The other ways of reading allocate, which
 * takes half as long again and leaves the collector hundreds of megabytes behind.
 */
export class Lane {
  private buffer = new ArrayBuffer(0);

  /** The bytes last until the next call. */
  async read({ content, size }: Content): Promise<Uint8Array> {
    // The spare room shows if the file has grown, and fits the next run of the same program.
    if (this.buffer.byteLength <= size) this.buffer = new ArrayBuffer(Math.ceil(1.05 * size) + 1);
    const stream = typeof content === "string" ? (await get(content)).body : content.stream();
    if (!stream) throw new Error("the server sent nothing");
    const reader = stream.getReader({ mode: "byob" });
    busyReaders.add(reader);
    const filled = await this.fill(reader, size).finally(() => busyReaders.delete(reader));
    if (filled === size) return new Uint8Array(this.buffer, 0, size);
    await reader.cancel();
    throw new Error("its size changed");
  }

  /** Reads to the end or past `size`, and returns how many bytes came. */
  private async fill(reader: ReadableStreamBYOBReader, size: number): Promise<number> {
    let filled = 0;
    while (filled <= size) {
      // Each read takes the buffer away, and gives it back as a new object.
      const { done, value } = await reader.read(new Uint8Array(this.buffer, filled));
      if (value) this.buffer = value.buffer;
      if (done) break;
      filled += value.length;
    }
    return filled;
  }
}

/** The module cannot wait for a promise, and a worker may block. */
export function readPiece(content: Blob | string, start: number, end: number): Uint8Array {
  if (typeof content !== "string") {
    return new Uint8Array(new FileReaderSync().readAsArrayBuffer(content.slice(start, end)));
  }
  const request = new XMLHttpRequest();
  request.open("GET", pieceAddress(content, start, end), false);
  request.responseType = "arraybuffer";
  request.send();
  if (request.status !== 200) throw new Error(`the server answered ${request.status}`);
  return new Uint8Array(request.response as ArrayBuffer);
}
