// The merges that are made of the open files.

import { computed, effect, signal } from "@preact/signals";
import type { Remote } from "comlink";

import type { Engine, Merged, OnProgress, Selection } from "../protocol";
import { adjust, type Changes, origin, param } from "./address";
import { isFetching, opened } from "./files";
import { type Item, sourcesOf } from "./items";
import { type Done, Job } from "./job";

export type Request = Selection & { key: string };

export function select(items: Item[], build?: string): Request | undefined {
  const sources = sourcesOf(items);
  const key = `${sources.map(({ id }) => id).join()} ${build ?? ""}`;
  return sources.length > 0 ? { key, sources, build } : undefined;
}

function merge(engine: Remote<Engine>, request: Request, onProgress: OnProgress): Promise<Merged> {
  return engine.open(request, onProgress);
}

/** The last files whose merge was finished. Stopping a merge goes back to them. */
let lastMerged: Changes = { example: null, service: null, local: "none" };

const allOpen = computed(() => select(opened.value));

/** All the open files together. */
export const everything = new Job(() => allOpen.value, merge, { undo: () => adjust(lastMerged) });

effect(() => {
  if (everything.isBehind.value || isFetching.value) return;
  // Before the server's own files have come, no `local` at all would stand for those.
  lastMerged = { ...origin(), ...(opened.value.length === 0 && { local: "none" }) };
});

export const builds = computed(() => everything.done.value?.result.builds ?? []);

/** One build of the open files, if they have it. */
export function selectBuild(id: string | null): Request | undefined {
  const [all, build] = [everything.done.value?.request, builds.value.find((it) => it.id === id)];
  return all && build && { ...all, key: all.key + build.id, build: build.id };
}

const chosenBuild = computed(() => selectBuild(param("build")));

export const oneBuild = new Job(() => chosenBuild.value, merge, {
  undo: () => adjust({ build: null }),
});

export type Shown = Done<Request, Merged>;

/** The merge that the views show and that is downloaded. */
export const shown = computed((): Shown | undefined =>
  chosenBuild.value ? (oneBuild.done.value ?? everything.done.value) : everything.done.value,
);

/** How many drops are still being listed. */
export const listings = signal(0);

/** Whether what is on screen is about to be replaced. */
export const isMerging = computed(
  () =>
    listings.value > 0 || isFetching.value || everything.isBehind.value || oneBuild.isBehind.value,
);
