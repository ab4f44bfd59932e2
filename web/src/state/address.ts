// The view and its filters live after the # of the address, which is sent to no server.

import { signal } from "@preact/signals";

export type Key =
  | "view"
  | "example"
  | "service"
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
