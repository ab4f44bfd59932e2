// What the page and its workers say to each other.

import type * as wasm from "profmill";

/** A file that the user opened: a profile, or an archive of them. */
export interface Source {
  id: number;
  path: string;
  size: number;
  /** The file, or its address on this origin. It is read afresh for each merge. */
  content: Blob | string;
  /** Whether it was found in a folder, and not named. */
  found?: boolean;
  /** What it is known to lack, in a sentence. */
  caveat?: string;
  /** The paths of the archive's members that the user removed. */
  except: string[];
}

/** What to merge. */
export interface Selection {
  sources: Source[];
  build?: string;
}

export interface Progress {
  doing: string;
  /** From 0 to 1; absent if it cannot be told. */
  done?: number;
}

export type OnProgress = (progress: Progress) => void;

export interface Merged {
  account: wasm.Account;
  /** For each of the account's inputs, the ID of its source. */
  owners: number[];
  /** The IDs of the sources that are no inputs, but the binaries of correlated ones. */
  binaries: number[];
  builds: wasm.Build[];
  outline: wasm.Outline;
}

export interface Compared {
  sides: [Merged, Merged];
  summary: wasm.ComparisonSummary;
}

/** One worker. It is given one `open` or `compare`, and then answers questions about that. */
export interface Engine {
  open(selection: Selection, onProgress: OnProgress): Promise<Merged>;
  functions(query: wasm.Query, offset: number, limit: number): wasm.Page<wasm.Row>;
  detail(name: string): wasm.Detail | null;
  treemap(scoping: wasm.Scoping): wasm.Treemap;
  hotness(): wasm.Hotness;
  llvmReleases(): number[];
  preview(encoding: wasm.Encoding): wasm.Preview;
  write(encoding: wasm.Encoding): Blob;

  compare(base: Selection, next: Selection, onProgress: OnProgress): Promise<Compared>;
  changes(query: wasm.ChangeQuery, offset: number, limit: number): wasm.Page<wasm.Change>;
}
