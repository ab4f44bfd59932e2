// Coverage and timers, which the second module works out from the merge.

import { computed } from "@preact/signals";
import type { Remote } from "comlink";
import type { Location } from "profmill/reports";

import type { Reporter } from "../protocol";
import { type Changes, go } from "./address";
import { entries, placeOf, roleOf } from "./contents";
import { Job, startReporter } from "./job";
import { builds, everything, shown } from "./merges";
import { attempt } from "./problem";

/** A PGO build has no coverage, so its binary matters only to a user who added it for that. */
export const offersCoverage = computed(() => {
  const merged = shown.value?.result;
  if (!merged?.hasCounts) return false;
  if (merged.outline.kind?.startsWith("front-end")) {
    return entries.value.some((entry) => ["binary", "source"].includes(roleOf(entry)));
  }
  const isNamedBinary = entries.value.some((it) => roleOf(it) === "binary" && !placeOf(it));
  return isNamedBinary && !merged.isCorrelated && !merged.times;
});

export const coverage = new Job(
  () => {
    const merge = shown.value;
    if (!merge?.result.binaries.length || !offersCoverage.value) return undefined;
    const { key, build } = merge.request;
    return { key, merge, builds: build === undefined ? builds.value.map(({ id }) => id) : [build] };
  },
  async (reporter: Remote<Reporter>, { merge, builds }, onProgress) =>
    reporter.cover(merge.result.binaries, await merge.engine.write({}), builds, onProgress),
  { start: startReporter },
);

export const times = new Job(
  () => {
    const { request, result } = everything.done.value ?? {};
    return request && result?.times && { key: request.key, file: result.times, result };
  },
  (reporter: Remote<Reporter>, { file, result }, onProgress) =>
    reporter.time(file, result.binaries, onProgress),
  { start: startReporter },
);

export async function locate(name: string): Promise<Location | null> {
  const done = coverage.done.value;
  return done?.result.report ? done.engine.locate(name) : null;
}

export function toSource({ path, line }: Location): Changes {
  return { view: "coverage", file: path, line: String(line) };
}

export function showSource({ name, demangled }: { name: string; demangled: string }): void {
  const show = (location: Location | null): void => {
    if (!location) throw new Error("it is in none of the open binaries");
    go(toSource(location));
  };
  attempt(`Cannot show the source of ${demangled}`, locate(name).then(show));
}
