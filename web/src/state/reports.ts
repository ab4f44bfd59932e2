// Coverage and timers, which the second module works out.

import { computed } from "@preact/signals";
import { proxy } from "comlink";
import type { Location } from "profmill/reports";

import type { Covered, GetProfile, Reporter, Selection, Timed } from "../protocol";
import { type Changes, go, param } from "./address";
import { openedAs, restore, texts } from "./files";
import { Job, startReporter } from "./job";
import { builds, isMerging, shown } from "./merges";
import { attempt } from "./problem";

/** The binary of a correlated PGO profile is there for its records alone. */
export const offersCoverage = computed(() => {
  const merged = shown.value?.result;
  if (merged?.binaries.length && merged.outline.kind?.includes("IR")) return false;
  return openedAs("binary").length + texts.value.length > 0;
});

function mergeEnds(): Promise<void> {
  return new Promise((resolve) => {
    const stop = isMerging.subscribe((isOn) => {
      if (isOn) return;
      resolve();
      queueMicrotask(() => stop());
    });
  });
}

/** The binaries are read while the profiles are merged, so this may have to wait. */
const getProfile: GetProfile = async () => {
  // One merge may lead to another.
  while (isMerging.value) await mergeEnds();
  if (!shown.value) throw new Error("no profile is open");
  const chosen = shown.value.request[0].build;
  const ids = chosen === undefined ? builds.value.map(({ id }) => id) : [chosen];
  return { file: await shown.value.engine.write({}), builds: ids };
};

export const coverage = new Job<[Selection, Selection], Covered, Reporter>(
  () => {
    const [profiles, binaries] = [openedAs("profile"), openedAs("binary")];
    if (profiles.length === 0 || binaries.length === 0) return undefined;
    return [{ sources: profiles, build: param("build") ?? undefined }, { sources: binaries }];
  },
  (reporter, [, { sources }], onProgress) => reporter.cover(sources, proxy(getProfile), onProgress),
  // If it was the profiles that changed, only having no binary stops the work.
  (last) => {
    const before = last?.[1].sources ?? [];
    restore("binary", before.length === openedAs("binary").length ? [] : before);
  },
  startReporter,
);

export const times = new Job<[Selection], Timed, Reporter>(
  () => {
    const files = openedAs("times");
    return files.length > 0 ? [{ sources: [...files, ...openedAs("binary")] }] : undefined;
  },
  (reporter, [{ sources }], onProgress) => reporter.time(sources, onProgress),
  (last) => {
    restore("times", last?.[0].sources);
    if (last) restore("binary", last[0].sources);
  },
  startReporter,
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
