// The open files, and the merges that are made of them.

import { batch, computed, effect, signal } from "@preact/signals";
import type { Remote } from "comlink";

import { messageOf } from "../format";
import { groupBy } from "../group";
import type {
  Compared,
  Engine,
  Merged,
  NewSource,
  OnProgress,
  Role,
  Selection,
  Source,
} from "../protocol";
import { adjust, param } from "./address";
import { type Done, Job } from "./job";
import type { Picked } from "./picked";

/** The files that every view shows. */
export const opened = signal<Source[]>([]);

/** The source code that came in one folder, or one file of it. It is read when it is looked at. */
export interface Texts {
  id: number;
  path: string;
  files: Picked[];
}

export const texts = signal<Texts[]>([]);

export const isEmpty = computed(() => opened.value.length + texts.value.length === 0);

/** How many drops are still being looked through. */
export const sorting = signal(0);

export function openedAs(role: Role): Source[] {
  return opened.value.filter((source) => source.role === role);
}

/** Goes back to the files of one role that are among `last`. */
export function restore(role: Role, last: Source[] = []): void {
  const others = opened.value.filter((source) => source.role !== role);
  opened.value = [...last.filter((source) => source.role === role), ...others];
}

/** A second set, only to compare with. */
export const baseline = signal<Source[]>([]);

/** What went wrong outside a merge. */
export const problem = signal<string>();

export function attempt(what: string, work: Promise<unknown>): void {
  problem.value = undefined;
  work.catch((error: unknown) => (problem.value = `${what}: ${messageOf(error)}`));
}

let nextId = 0;

function toSources(files: NewSource[]): Source[] {
  return files.map((file) => ({ ...file, id: nextId++, except: [] }));
}

export function add(files: NewSource[]): void {
  opened.value = [...opened.value, ...toSources(files)];
  // The address no longer tells which counts are open.
  if (files.some(({ role }) => role !== "binary")) adjust({ example: null, service: null });
}

export function addTexts(files: Picked[]): void {
  const groups = groupBy(files, ({ folder, path }) => folder ?? path);
  const added = Array.from(groups, ([path, files]) => ({ id: nextId++, path, files }));
  if (added.length > 0) texts.value = [...texts.value, ...added];
}

export function setBaseline(files: NewSource[]): void {
  batch(() => {
    baseline.value = toSources(files);
    adjust({ base: null, new: null });
  });
}

/** Removes inputs, each given by the IDs of its sources and its path. */
export function remove(inputs: { owners: number[]; path: string }[]): void {
  const each = inputs.flatMap(({ owners, path }) => owners.map((owner) => ({ owner, path })));
  const paths = groupBy(each, ({ owner }) => owner);
  const remaining = new Map<number, number>();
  for (const owner of everything.done.value?.result.owners ?? []) {
    remaining.set(owner, (remaining.get(owner) ?? 0) + 1);
  }
  texts.value = texts.value.filter(({ id }) => !paths.has(id));
  opened.value = opened.value.flatMap((source) => {
    const gone = paths.get(source.id)?.map(({ path }) => path);
    if (!gone) return [source];
    const isAll = gone.length >= (remaining.get(source.id) ?? 0);
    return isAll ? [] : [{ ...source, except: [...source.except, ...gone] }];
  });
  adjust({ example: null, service: null });
}

export function closeAll(): void {
  opened.value = [];
  texts.value = [];
  baseline.value = [];
  location.hash = "";
}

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
  const lacksOne = merged?.account.inputs.some(
    (input) => input.fate === "rejected" && input.cause === "needs_binary",
  );
  needsBinaries.value = !!lacksOne || !!merged?.binaries.length;
});

export const builds = computed(() => everything.done.value?.result.builds ?? []);

/** The files that hold a build, if it is among those open. */
function selectBuild(id: string | null): Selection | undefined {
  const done = everything.done.value;
  const build = builds.value.find((build) => build.id === id);
  if (!done || !build) return undefined;
  const { owners, binaries } = done.result;
  const wanted = new Set([...build.inputs.map((index) => owners[index]), ...binaries]);
  return { sources: done.request[0].sources.filter(({ id }) => wanted.has(id)), build: build.id };
}

const chosenBuild = computed(() => selectBuild(param("build")));

const oneBuild = new Job<[Selection], Merged>(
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

/** One side of a comparison is `open`, `baseline`, or the ID of a build. */
function selectSide(side: string | null): Selection | undefined {
  if (side !== "open" && side !== "baseline") return selectBuild(side);
  const sources = side === "open" ? everything.done.value?.request[0].sources : baseline.value;
  return sources?.length ? { sources } : undefined;
}

/** The base and the new side: those of the address, or else the likeliest. */
export const sides = computed((): [string, string] => {
  const [first, second] = builds.value;
  const likeliest: [string, string] =
    baseline.value.length === 0 && first && second ? [second.id, first.id] : ["baseline", "open"];
  const asked = (key: "base" | "new"): string | null =>
    selectSide(param(key)) ? param(key) : null;
  return [asked("base") ?? likeliest[0], asked("new") ?? likeliest[1]];
});

/** The sides whose comparison was cancelled or failed, until the user asks again. */
export const abandoned = signal<string>();

const pairKey = computed(() => [...sides.value, baseline.value[0]?.id].join());

export const comparison: Job<[Selection, Selection], Compared> = new Job(
  (): [Selection, Selection] | undefined => {
    const [base, next] = sides.value.map(selectSide);
    if (!base || !next || abandoned.value === pairKey.value) return undefined;
    // It is made only when looked at, and then kept for the way back.
    return param("view") === "compare" ? [base, next] : comparison.done.peek()?.request;
  },
  (engine, [base, next], onProgress) => engine.compare(base, next, onProgress),
  () => (abandoned.value = pairKey.value),
);

export const merges = [everything, oneBuild, comparison];
