import type { Account, Label, Page, Segments } from "./profmill.js";

// Counts and nanoseconds past 2^53 are rounded here, but never in a written file.

/** Gives the bytes of a file from `start` up to `end`. */
export type ReadPiece = (start: number, end: number) => Uint8Array;

export type CoverageFormat = "lcov" | "json" | "cobertura";

export interface Fit {
  /** Why the binaries may not be all those that ran, or not those at all. */
  doubt: string | null;
  /** The gravest first. Only an unused copy is harmless. */
  mismatches: {
    kind: "stale" | "negative" | "namesake" | "unused_copy";
    summary: string;
    functions: string[];
  }[];
  /** The binaries that `readSources` showed to be old builds, which are left out. */
  old_binaries: string[];
}

export interface FileQuery {
  /** Words that must all be in the path, in either case. */
  search?: string;
  /** Only the files with these indices. */
  among?: number[];
}

export type Totals = Record<
  "functions" | "instantiations" | "lines" | "regions" | "branches" | "mcdc",
  { covered: number; count: number }
>;

export interface Summary {
  totals: Totals;
  /** In order of path. `index` is a file's place among all. */
  files: { path: string; index: number; totals: Totals }[];
}

export interface Location {
  path: string;
  line: number;
}

/** The index of the path that was found, or why none was. */
export type SourceMatch = { index: number } | { reason: string };

export type TimesFormat = "folded" | "speedscope" | "json";

export interface TimesOutline {
  runs: number;
  total_ns: number;
  calls: number;
  functions: number;
  /** Sentences on folded paths and on code that has no name. */
  notes: string[];
  binaries: { id: string; path: string; unnamed_functions: number }[];
  /** Whether the folded format has to cut some stacks short. */
  is_too_deep_for_folded_stacks: boolean;
}

export type TimesColumn = "self_ns" | "total_ns" | "calls" | "name";

export interface TimesQuery {
  /** Words that must all be in the readable name, in either case. */
  search?: string;
  /** Names rise and numbers fall, unless reversed. */
  sort?: TimesColumn;
  reverse?: boolean;
}

export interface Figures {
  calls: number;
  self_ns: number;
  total_ns: number;
  /** Calls below it that the runtime had no room to tell apart. Their time is in `self_ns`. */
  folded_calls: number;
}

export interface TimedRow extends Label, Figures {
  /** From 0 for the most self time. */
  index: number;
  segments: Segments;
  /** An index into the outline's binaries. */
  binary: number;
}

export interface FlameQuery {
  /** The node that fills the width. By default, all of them do. */
  focus?: number;
  search?: string;
  /** Frames under this share of the width are left out. */
  narrowest?: number;
}

export interface Flame {
  /** The time that fills the width. */
  total_ns: number;
  /** How much of it had a function that matches on the stack. */
  matched_ns: number;
  /** How many of the first frames are the focus's nearest callers. */
  callers: number;
  /** Whether there are frames more than 200 rows below the focus. */
  is_cut: boolean;
  /** Depth first, and the widest sibling first. */
  frames: Frame[];
  functions: TimedRow[];
}

export interface Frame extends Figures {
  node: number;
  /** An index into the flame's functions. */
  function: number;
  row: number;
  start_ns: number;
  is_match: boolean;
}
