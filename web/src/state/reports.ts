// Coverage and timers, which the second module works out from the merge.

import { computed } from "@preact/signals";
import type { Remote } from "comlink";
import type { Location } from "profmill/reports";

import type { Content, Covered, Engine, Reporter } from "../protocol";
import { type Changes, go } from "./address";
import { entries, placeOf, roleOf, texts } from "./contents";
import { opened } from "./files";
import { Job, startReporter } from "./job";
import { builds, everything, shown } from "./merges";
import type { Picked } from "./picked";
import { attempt } from "./problem";

/** A PGO build has no coverage, so its binary matters only to a user who added it for that. */
export const offersCoverage = computed(() => {
  const merged = shown.value?.result;
  if (merged?.lcov.length) return true;
  if (!merged?.hasCounts) return false;
  if (merged.outline.kind?.startsWith("front-end")) {
    return entries.value.some((entry) => ["binary", "source"].includes(roleOf(entry)));
  }
  const isNamedBinary = entries.value.some((it) => roleOf(it) === "binary" && !placeOf(it));
  return isNamedBinary && !merged.isCorrelated && !merged.times;
});

/** The merge whose lines are to be counted. */
const toCover = computed(() => {
  const { binaries = [], lcov = [] } = shown.value?.result ?? {};
  return offersCoverage.value && binaries.length + lcov.length > 0 ? shown.value : undefined;
});

/** As for `profmill cov`, each build is merged apart: two programs may have namesakes. */
const toSplit = computed(() => {
  const merge = toCover.value;
  return merge?.request.build === undefined && builds.value.length > 1 ? merge : undefined;
});

export const eachBuild = new Job(
  () => toSplit.value && { key: toSplit.value.request.key, merge: toSplit.value },
  (engine: Remote<Engine>, { merge }, onProgress) =>
    engine.split(merge.request, merge.result, onProgress),
);

export const coverage = new Job(
  () => {
    const [merge, apart] = [toCover.value, eachBuild.done.value];
    if (!merge || (toSplit.value && apart?.request.key !== merge.request.key)) return undefined;
    const key = `${merge.request.key} with ${opened.value.map(({ id }) => id).join()}`;
    return { key, merge, apart: toSplit.value && apart?.result, files: texts.value };
  },
  async (reporter: Remote<Reporter>, { merge, apart, files }, onProgress): Promise<Covered> => {
    const { binaries, lcov, hasCounts } = merge.result;
    const profiles =
      apart ?? (hasCounts && binaries.length > 0 ? [await merge.engine.write({})] : []);
    const covered = await reporter.cover({ binaries, lcov, profiles }, onProgress);
    if (!covered.report || files.length === 0) return covered;
    return { ...covered, report: await readSources(reporter, files) };
  },
  { start: startReporter },
);

/** Only the page can open a dropped file, and it opens only those that the count may depend on. */
async function readSources(
  reporter: Remote<Reporter>,
  files: Picked[],
): Promise<Covered["report"]> {
  const paths = files.map(({ path, absolute }) => absolute ?? path);
  const matches = await reporter.matchSources(paths);
  const matched = new Set(matches.flatMap((match) => ("index" in match ? [match.index] : [])));
  const contents = new Map<number, Content>();
  const opening = files.map(async (file, index) => {
    // A Rust file with no code may still declare a module of tests.
    if (matched.has(index) || file.path.endsWith(".rs")) contents.set(index, await file.open());
  });
  await Promise.allSettled(opening);
  const repository = files.find((file, index) => matched.has(index) && file.repository)?.repository;
  return reporter.readSources(paths, contents, repository);
}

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
