// The merges that are made of the open files.

import { computed, effect, signal } from "@preact/signals";
import type { Remote } from "comlink";

import { lacksBinary } from "../account";
import type { Engine, Merged, OnProgress, Selection } from "../protocol";
import { adjust, param } from "./address";
import { openedAs, restore, sorting } from "./files";
import { type Done, Job } from "./job";

/** Coverage waits for the merge, and has no use for an index of its names. */
function merge(
  engine: Remote<Engine>,
  [selection]: [Selection],
  onProgress: OnProgress,
): Promise<Merged> {
  return engine.open(selection, param("view") !== "coverage", onProgress);
}

/** Only correlated profiles need the binaries, so others are not merged again for a new one. */
const needsBinaries = signal(false);

/** All the open profiles together. */
export const everything = new Job<[Selection], Merged>(
  () => {
    const profiles = openedAs("profile");
    if (profiles.length === 0) return undefined;
    return [{ sources: needsBinaries.value ? [...profiles, ...openedAs("binary")] : profiles }];
  },
  merge,
  (last) => {
    restore("profile", last?.[0].sources);
    if (needsBinaries.value) restore("binary", last?.[0].sources);
  },
);

effect(() => {
  const merged = everything.done.value?.result;
  needsBinaries.value = !!merged && (lacksBinary(merged.account) || merged.binaries.length > 0);
});

export const builds = computed(() => everything.done.value?.result.builds ?? []);

/** The files that hold a build, if it is among those open. */
export function selectBuild(id: string | null): Selection | undefined {
  const done = everything.done.value;
  const build = builds.value.find((build) => build.id === id);
  if (!done || !build) return undefined;
  const { owners, binaries } = done.result;
  const wanted = new Set([...build.inputs.map((index) => owners[index]), ...binaries]);
  return { sources: done.request[0].sources.filter(({ id }) => wanted.has(id)), build: build.id };
}

const chosenBuild = computed(() => selectBuild(param("build")));

export const oneBuild = new Job<[Selection], Merged>(
  () => chosenBuild.value && [chosenBuild.value],
  merge,
  (last) => adjust({ build: last?.[0].build ?? null }),
);

export type Shown = Done<[Selection], Merged>;

/** The merge that the views show and that is downloaded. */
export const shown = computed(() => oneBuild.done.value ?? everything.done.value);

export const isMerging = computed(
  () => sorting.value > 0 || !!(everything.progress.value ?? oneBuild.progress.value),
);
