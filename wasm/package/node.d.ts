import { Merger as BytesMerger } from "./dist/profmill.js";

export class Merger extends BytesMerger {
  /** As `add`, but faster, and an archive is never whole in memory. Throws if it cannot open `path`. */
  addFile(path: string, except?: string[]): number;
}

export * from "./dist/profmill.js";
export { default } from "./dist/profmill.js";
