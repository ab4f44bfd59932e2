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
