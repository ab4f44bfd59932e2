// A file that the page holds, from wherever it came.

import type { Verdict } from "profmill";

import type { Content, Source } from "../protocol";
import { borrowEngine } from "./job";
import { inMemory, type Listing, type Picked } from "./picked";

/** How many files the browser is asked for at once. */
const LANES = 32;

const REPOSITORY_MARK = /^[^/]+\/(\.git|\.hg|\.jj|profmill\.toml)(\/|$)/;

/** It never changes: one with a member removed is another item, with another ID. */
export interface Item extends Picked {
  id: number;
  /** What the analyzer is given. A file whose name settles its role is opened only to be shown. */
  source?: Source;
  role?: Exclude<Verdict, "skip" | "open">;
  /** What it is known to lack, in a sentence. */
  caveat?: string;
  isExample?: boolean;
  /** Of a service's commit: the build of the commit that its changes start from. */
  base?: string;
  /** Of a service's commit: its source, if that was sent. */
  sourceAt?: (path: string) => Picked;
}

let nextId = 0;

function toItem(file: Picked, content: Content, except: string[] = []): Item {
  const [id, { path, folder }] = [nextId++, file];
  const source = { id, path, folder, size: content.size, content: content.content, except };
  return { ...file, id, source };
}

export function itemOf(path: string, content: Blob): Item {
  return toItem(inMemory(path, content), { size: content.size, content });
}

export function withoutMembers(item: Item, members: string[]): Item {
  return item.source ? toItem(item, item.source, [...item.source.except, ...members]) : item;
}

export function sourcesOf(items: Item[]): Source[] {
  return items.flatMap(({ source }) => source ?? []);
}

/** Lists the files, and opens those that the analyzer wants to look into. */
export async function toItems(list: Listing): Promise<Item[]> {
  const [files, verdicts] = await borrowEngine(async (engine) => {
    const files = await list((name) => engine.isSkippedFolder(name));
    return [files, await engine.survey(files.map(({ path, folder }) => ({ path, folder })))];
  });
  const marks = files.filter(({ path }) => REPOSITORY_MARK.test(path));
  const repositories = new Set(marks.map(({ folder }) => folder));
  const take = async (picked: Picked, verdict: Verdict | undefined): Promise<Item | undefined> => {
    if (verdict === "skip") return undefined;
    const file = repositories.has(picked.folder)
      ? { repository: picked.folder, ...picked }
      : picked;
    if (verdict && verdict !== "open") return { ...file, id: nextId++, role: verdict };
    // One that has gone by now is left to the analyzer, which knows whether that loses counts.
    return toItem(file, await file.open().catch(() => ({ size: 1, content: new Blob() })));
  };
  const items = new Array<Item | undefined>(files.length);
  const queue = files.entries();
  const work = async (): Promise<void> => {
    for (const [index, file] of queue) items[index] = await take(file, verdicts[index]);
  };
  await Promise.all(Array.from({ length: LANES }, work));
  return items.filter((item) => item !== undefined);
}
