// What the page and its workers say to each other.

import type * as wasm from "profmill";
import type * as reports from "profmill/reports";

export interface Content {
  size: number;
  /** The file, or its address on this origin. It is read afresh each time. */
  content: Blob | string;
}

/** An archive counts as a profile, and so does whatever is to be refused as none. */
export type Role = "profile" | "times" | "binary";

export interface NewSource extends Content {
  path: string;
  role: Role;
  /** The folder that it was found in, unless it was named. */
  folder?: string;
  /** What it is known to lack, in a sentence. */
  caveat?: string;
}

/** A file that the user opened, other than source code. */
export interface Source extends NewSource {
  id: number;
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
  /** The IDs of the binaries that correlated inputs were read with. */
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
  /** Unless `indexes`, the first question about functions takes longer. */
  open(selection: Selection, indexes: boolean, onProgress: OnProgress): Promise<Merged>;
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

/** A merge as a file, with the IDs of its builds. */
export type GetProfile = () => Promise<{ file: Blob; builds: string[] }>;

export interface Covered {
  /** Why binaries are left out, or why there is no report. */
  problems: string[];
  report?: { fit: reports.Fit; paths: string[]; style: string };
}

export interface Timed {
  account: wasm.Account;
  /** For each of the account's inputs, the ID of its source. */
  owners: number[];
  /** Why binaries are left out. */
  problems: string[];
  outline: reports.TimesOutline;
}

/** A worker with the second module. It is given one `cover` or `time`, and then answers. */
export interface Reporter {
  cover(binaries: Source[], getProfile: GetProfile, onProgress: OnProgress): Promise<Covered>;
  tree(query: reports.FileQuery): { html: string; files: number };
  locate(name: string): reports.Location | null;
  matchSources(paths: string[]): reports.SourceMatch[];
  sourcesOf(path: string): string[];
  /** `texts` has each of `sourcesOf(path)`, or why it is missing. */
  source(path: string, texts: Map<string, Content | string>): Promise<string>;
  writeCoverage(format: reports.CoverageFormat, query: reports.FileQuery): Blob;

  time(sources: Source[], onProgress: OnProgress): Promise<Timed>;
  flame(query: reports.FlameQuery): reports.Flame;
  timedFunctions(
    query: reports.TimesQuery,
    offset: number,
    limit: number,
  ): wasm.Page<reports.TimedRow>;
  heaviestNode(index: number): number | undefined;
  writeTimes(format: reports.TimesFormat): Blob;
}
