// Shares are from 0 to 1. Counts past 2^53 are rounded here, but never in a written file.

/** Which format to write. The default is that of the inputs' compiler. */
export interface Encoding {
  llvm?: number;
  text?: boolean;
}

export interface Preview {
  /** Such as ".profdata". */
  extension: string;
  description: string;
  /** Whether the program is too small to show which version its compiler needs. */
  is_a_guess: boolean;
  /** The sorts of counts that this version has no room for. */
  losses: string[];
}

export type Cause =
  | "unreadable"
  | "not_a_profile"
  | "unsupported"
  | "truncated"
  | "damaged"
  | "corrupt_counter"
  | "needs_binary"
  | "incompatible"
  | "too_large";

export type Input = { path: string; weight: number } & (
  | {
      fate: "merged";
      format: string;
      version: number | null;
      kind: string | null;
      builds: string[];
      counts: number;
      share: number;
      dropped_functions: string[];
    }
  | { fate: "empty" | "other_build" }
  | { fate: "rejected"; cause: Cause; reason: string }
);

/** As the command's `--report`. */
export interface Account {
  summary: {
    merged: number;
    empty: number;
    other_build: number;
    rejected: number;
  };
  inputs: Input[];
  /** Functions whose records had one hash but not one shape, so that some were left out. */
  mismatches: { function: string; conflict: string }[];
  saturated_functions: string[];
}

export interface Build {
  id: string;
  kind: string | null;
  /** Indices into the account's inputs. */
  inputs: number[];
}

export interface Outline {
  /** Null for a sample profile. */
  kind: string | null;
  /** GPU counts may be sampled. */
  on_gpu: boolean;
  knows_calls: boolean;
  total_counts: number;
  total_functions: number;
  functions_run: number;
}

export interface Page<T> {
  /** How many rows the whole answer has. */
  total: number;
  rows: T[];
}

export type Column = "counts" | "calls" | "max_count" | "name";
export type Scoping = "crate" | "namespace" | "file";

export interface Query {
  /** Words that must all be in the readable name or file, in either case. */
  search?: string;
  scope?: [Scoping, string] | null;
  /** Names rise and numbers fall, unless reversed. */
  sort?: Column;
  reverse?: boolean;
  /** The rank of each function whose clones are to follow it. */
  expanded?: number[];
}

export interface Label {
  /** As the compiler wrote it. */
  name: string;
  demangled: string;
}

/** A demangled name: what comes before the function's own name, that name, and the rest. */
export type Segments = [string, string, string];

export interface Row extends Label {
  segments: Segments;
  /** From 0 for the hottest. A clone has its parent's. */
  rank: number;
  file: string | null;
  /** Null unless the profile counts calls. */
  calls: number | null;
  max_count: number;
  counts: number;
  share: number;
  /** For GPU code, the share of its counts that ran with the whole wave active. */
  uniformity: { share: number; is_estimate: boolean } | null;
  /** How many rows it expands to. */
  clones: number;
  is_clone: boolean;
}

export interface Detail extends Row {
  /** A null function stands for all the targets that have no record. */
  targets: { function: Label | null; calls: number }[];
  /** A sample profile has lines in place of records. */
  records: FunctionRecord[];
  lines: { location: string; inlined: Label | null; count: number }[];
}

export interface FunctionRecord {
  name: string;
  hash: string;
  counters: number[];
  /** A histogram for each `memcpy` or the like. */
  sizes: SizeRange[][];
}

export interface SizeRange {
  from: number;
  to: number | null;
  count: number;
}

export interface Treemap {
  groups: TileGroup[];
  /** Those too small to draw. */
  other_groups: number;
  other_share: number;
}

export interface TileGroup {
  /** Empty for the functions that have no such scope. */
  name: string;
  share: number;
  functions: number;
  tiles: { name: string; segments: Segments; share: number }[];
}

/** The fewest counters that hold `share` millionths of all counts. */
export interface Cutoff {
  share: number;
  min_count: number;
  counters: number;
}

export interface Hotness {
  counters: number;
  curve: Cutoff[];
  hot: Cutoff;
  cold: Cutoff;
}

export type SectionName =
  | "hotter"
  | "colder"
  | "appeared"
  | "vanished"
  | "changed_hash"
  | "reached_only_by_new"
  | "reached_only_by_base";

export interface ChangeQuery {
  section?: SectionName;
  search?: string;
}

export interface ComparisonSummary {
  base_counts: number;
  new_counts: number;
  /** The share of counts that falls in the same functions in both. */
  overlap: number;
  sections: Record<SectionName, number>;
}

export interface Change extends Label {
  segments: Segments;
  base_counts: number;
  new_counts: number;
  base_share: number;
  new_share: number;
  counters_only_in_base: number;
  counters_only_in_new: number;
}
