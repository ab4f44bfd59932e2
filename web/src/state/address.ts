// The page's one state: what is open, the view and its filters. It lives after the # of the address,
// which is sent to no server. All else is worked out from it, so links, Back and reload just work.

import { signal } from "@preact/signals";

/** These keys say which files are open. `local` stands for files that only this tab has. */
const ORIGIN_KEYS = ["example", "service", "baseline", "local"] as const;

export type Key =
  | (typeof ORIGIN_KEYS)[number]
  | "view"
  | "build"
  | "search"
  | "sort"
  | "reverse"
  | "function"
  | "by"
  | "scope"
  | "fate"
  | "path"
  | "base"
  | "new"
  | "section"
  | "label"
  | "file"
  | "line"
  | "filter"
  | "files"
  | "lines"
  | "test"
  | "tests"
  | "node"
  | "timed"
  | "order"
  | "rising";

/** Null takes a key out. */
export type Changes = Partial<Record<Key, string | null>>;

/** Writing the address is slow, and browsers refuse to do it as fast as a key repeats. */
const WRITE_DELAY_MS = 150;
let pendingWrite: number | undefined;

const read = (): URLSearchParams => new URLSearchParams(location.hash.slice(1));
const params = signal(read());
addEventListener("popstate", () => (params.value = read()));

export function param(key: Key): string | null {
  return params.value.get(key);
}

/** The changes that lead back to the files that are open now. */
export function origin(): Changes {
  return Object.fromEntries(ORIGIN_KEYS.map((key) => [key, param(key)]));
}

/** The changes that take out every key. */
export function blank(): Changes {
  return Object.fromEntries(Array.from(params.value.keys(), (key) => [key, null]));
}

/** The value of `key` if it is among `choices`, and otherwise the first of them. */
export function choice<T extends string>(key: Key, choices: readonly [T, ...T[]]): T {
  return choices.find((value) => value === param(key)) ?? choices[0];
}

export function link(changes: Changes): string {
  const next = new URLSearchParams(params.value);
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) next.delete(key);
    else next.set(key, value);
  }
  return `#${next.toString()}`;
}

/** Goes somewhere that Back returns from. */
export function go(changes: Changes): void {
  write();
  history.pushState(null, "", link(changes));
  params.value = read();
}

/** Changes the address in place, as for each letter of a search. */
export function adjust(changes: Changes): void {
  params.value = new URLSearchParams(link(changes).slice(1));
  clearTimeout(pendingWrite);
  pendingWrite = setTimeout(write, WRITE_DELAY_MS);
}

function write(): void {
  clearTimeout(pendingWrite);
  history.replaceState(null, "", link({}));
}
