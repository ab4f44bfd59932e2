// The worker's entry point.

import { expose } from "comlink";
import init, {
  Comparison,
  isSkippedFolder,
  llvmReleases,
  Merger,
  type Profile,
  survey,
} from "profmill";

import { blob } from "../content";
import type { Engine } from "../protocol";
import { merge, split, withoutCounts } from "./merge";

const ready = init().then(rehearse);

/** A browser compiles each function when it is first called, which is most of a small merge. */
function rehearse(): void {
  const merger = new Merger();
  merger.add("", new TextEncoder().encode("main\n1\n1\n1\n"));
  const profile = merger.finish();
  profile.account();
  profile.functions({}, 0, 1);
  profile.write();
  profile.free();
}

let profile: Profile;
let comparison: Comparison;

const [PAUSE_FOR_FIRST_ROWS_MS, SLICE_MS] = [100, 15];

/** Gets ready for the first search, in slices between which the page's questions are answered. */
function prepare(): void {
  const end = performance.now() + SLICE_MS;
  while (performance.now() < end) if (!profile.prepare()) return;
  setTimeout(prepare);
}

const engine: Engine = {
  isSkippedFolder: (name) => ready.then(() => isSkippedFolder(name)),
  survey: (found) => ready.then(() => survey(found)),

  async open(selection, onProgress) {
    await ready;
    const [made, merged] = await merge(selection, onProgress);
    profile = made;
    // Coverage waits for the merge, and has no use for an index of its names.
    if (merged.binaries.length === 0) setTimeout(prepare, PAUSE_FOR_FIRST_ROWS_MS);
    return merged;
  },
  openWithoutCounts: (sources, onProgress) => ready.then(() => withoutCounts(sources, onProgress)),
  functions: (query, offset, limit) => profile.functions(query, offset, limit),
  detail: (name) => profile.detail(name),
  treemap: (scoping) => profile.treemap(scoping),
  hotness: () => profile.hotness(),
  llvmReleases,
  preview: (encoding) => profile.preview(encoding),
  write: (encoding) => blob(profile.write(encoding)),

  split: (selection, all, onProgress) => ready.then(() => split(selection, all, onProgress)),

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
