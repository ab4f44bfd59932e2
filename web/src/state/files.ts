// The open files.

import { batch, computed, signal } from "@preact/signals";

import { groupBy } from "../group";
import type { NewSource, Role, Source } from "../protocol";
import { adjust } from "./address";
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

/** An input, given by the IDs of its sources and its path. */
interface Owned {
  owners: number[];
  path: string;
}

/** Removes `inputs`, and each source of which nothing is then left among `all`. */
export function remove(inputs: Owned[], all: Owned[]): void {
  const each = inputs.flatMap(({ owners, path }) => owners.map((owner) => ({ owner, path })));
  const paths = groupBy(each, ({ owner }) => owner);
  const had = groupBy(
    all.flatMap(({ owners }) => owners),
    (owner) => owner,
  );
  texts.value = texts.value.filter(({ id }) => !paths.has(id));
  opened.value = opened.value.flatMap((source) => {
    const gone = paths.get(source.id)?.map(({ path }) => path);
    if (!gone) return [source];
    const isAll = gone.length >= (had.get(source.id)?.length ?? 0);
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
