// The merges that are made of the open files.

import { computed, effect, signal } from "@preact/signals";
import type { Remote } from "comlink";

import { lacksRecords } from "../account";
import type { Engine, Merged, OnProgress, Selection } from "../protocol";
import { adjust, type Changes, origin, param } from "./address";
import { host, isFetching, opened } from "./files";
import { type Item, sourcesOf } from "./items";
import { type Done, Job } from "./job";

export type Request = Selection & { key: string };

export type Shown = Done<Request, Merged>;

const keyOf = (items: Item[]): string =>
  sourcesOf(items)
    .map(({ id }) => id)
    .join();

export function select(items: Item[]): Request | undefined {
  const [sources, key, hosted] = [sourcesOf(items), keyOf(items), host.value.value];
  const handover = hosted && key === keyOf(hosted.files.open) ? hosted.merge : undefined;
  return sources.length > 0 ? { key, sources, handover } : undefined;
}

function merge(engine: Remote<Engine>, request: Request, onProgress: OnProgress): Promise<Merged> {
  return engine.open(request, onProgress);
}

/** Binaries and source join the merge on screen, whose files are then not read again. */
async function amend(
  engine: Remote<Engine>,
  { request: last, result }: Shown,
  { sources, build }: Request,
  onProgress: OnProgress,
): Promise<Merged | undefined> {
  const ids = new Set(last.sources.map(({ id }) => id));
  const folders = new Set(last.sources.flatMap(({ folder }) => folder ?? []));
  const added = sources.filter(({ id }) => !ids.has(id));
  if (build !== last.build || ids.size + added.length !== sources.length) return undefined;
  // A binary can change the fate of the profiles in its folder, and of correlated ones.
  const sharesFolder = added.some(({ folder }) => folder !== undefined && folders.has(folder));
  if (sharesFolder || result.isCorrelated || lacksRecords(result.account)) return undefined;
  const more = await engine.openWithoutCounts(added, onProgress);
  if (!more) return undefined;
  const { inputs, summary } = result.account;
  const not_a_profile = summary.not_a_profile + more.account.inputs.length;
  return {
    ...result,
    account: {
      ...result.account,
      inputs: [...inputs, ...more.account.inputs],
      summary: { ...summary, not_a_profile },
    },
    owners: [...result.owners, ...more.owners],
    binaries: [...result.binaries, ...more.binaries],
    lcov: [...result.lcov, ...more.lcov],
    unpacked: new Map([...result.unpacked, ...more.unpacked]),
  };
}

/** The last files whose merge was finished. Stopping a merge goes back to them. */
let lastMerged: Changes = { example: null, service: null, local: "none" };

const allOpen = computed(() => select(opened.value));

/** All the open files together. */
export const everything = new Job(() => allOpen.value, merge, {
  undo: () => adjust(lastMerged),
  amend,
});

effect(() => {
  if (everything.isBehind.value || isFetching.value) return;
  // Before the server's own files have come, no `local` at all would stand for those.
  lastMerged = { ...origin(), ...(opened.value.length === 0 && { local: "none" }) };
});

export const builds = computed(() => everything.done.value?.result.builds ?? []);

/** One build of the open files, if they have it. */
export function selectBuild(id: string | null): Request | undefined {
  const [all, build] = [everything.done.value?.request, builds.value.find((it) => it.id === id)];
  return all && build && { ...all, key: `${all.key} ${build.id}`, build: build.id };
}

const chosenBuild = computed(() => selectBuild(param("build")));

export const oneBuild = new Job(() => chosenBuild.value, merge, {
  undo: () => adjust({ build: null }),
  amend,
});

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
