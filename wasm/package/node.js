// Node cannot fetch a file, so the module is loaded here, and calling `init` is optional.
import { closeSync, fstatSync, openSync, readFileSync, readSync } from "node:fs";
import { URL } from "node:url";

import { initSync, Merger as BytesMerger } from "./dist/profmill.js";

initSync({ module: readFileSync(new URL("dist/profmill_bg.wasm", import.meta.url)) });

/** All reads share this: fresh memory for each would cost more than the merge. */
let piece = new Uint8Array(0);

export class Merger extends BytesMerger {
  addFile(path, except) {
    const file = openSync(path);
    const read = (start, end) => {
      if (piece.length < end - start) piece = new Uint8Array(2 * (end - start));
      return piece.subarray(0, readSync(file, piece, 0, end - start, start));
    };
    try {
      const status = fstatSync(file);
      // A pipe has no size.
      if (!status.isFile()) return this.add(path, readFileSync(file), except);
      return this.addStream(path, status.size, read, except);
    } finally {
      closeSync(file);
    }
  }
}

export * from "./dist/profmill.js";
export { default } from "./dist/profmill.js";
