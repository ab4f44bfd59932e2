// The worker's entry point.

import { expose } from "comlink";
import init, { Comparison, llvmReleases, type Profile } from "profmill";

import type { Engine } from "../protocol";
import { merge } from "./merge";

const ready = init();

let profile: Profile;
let comparison: Comparison;

const engine: Engine = {
  async open(selection, indexes, onProgress) {
    await ready;
    const [made, merged] = await merge(selection, onProgress);
    profile = made;
    if (indexes) {
      onProgress({ doing: "Indexing names" });
      profile.functions({}, 0, 0);
    }
    return merged;
  },
  functions: (query, offset, limit) => profile.functions(query, offset, limit),
  detail: (name) => profile.detail(name),
  treemap: (scoping) => profile.treemap(scoping),
  hotness: () => profile.hotness(),
  llvmReleases,
  preview: (encoding) => profile.preview(encoding),
  write: (encoding) => new Blob([profile.write(encoding) as Uint8Array<ArrayBuffer>]),

  async compare(base, next, onProgress) {
    await ready;
    const [baseProfile, baseMerged] = await merge(base, onProgress);
    const [nextProfile, nextMerged] = await merge(next, onProgress);
    onProgress({ doing: "Comparing" });
    comparison = new Comparison(baseProfile, nextProfile);
    return { sides: [baseMerged, nextMerged], summary: comparison.summary() };
  },
  changes: (query, offset, limit) => comparison.changes(query, offset, limit),
};

expose(engine);
