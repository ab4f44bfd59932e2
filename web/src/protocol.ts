// What the page and its workers say to each other.

import type * as wasm from "profmill";
import type * as reports from "profmill/reports";

export interface Content {
  size: number;
  /** The file, or its address on this origin. It is read afresh each time. */
  content: Blob | string;
}

/** A file that is given to the analyzer, which decides what it is. */
export interface Source extends Content {
  id: number;
  path: string;
  /** The folder that it was found in, unless it was named. */
  folder?: string;
  /** The paths of the archive's members that the user removed. */
  except: string[];
}

/** A binary or an lcov file among the sources, or inside one. */
export interface ProjectFile extends Content {
  path: string;
  /** The folder or archive that it was found in, unless it was named. */
  folder?: string;
}

/** What to merge. */
export interface Selection {
  sources: Source[];
  build?: string;
  /** Where `profmill view` may have the merge of all of these sources. */
  handover?: string;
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
  binaries: ProjectFile[];
  lcov: ProjectFile[];
  /** The binaries and source files that came out of archives, by path. */
  unpacked: Map<string, Content>;
  /** Whether the inputs kept their records in the binaries. */
  isCorrelated: boolean;
  /** Whether there are counters or samples. */
  hasCounts: boolean;
  /** The sum of the timer files, if there are any. */
  times?: Blob;
  builds: wasm.Build[];
  outline: wasm.Outline;
}

export interface Compared {
  sides: [Merged, Merged];
  summary: wasm.ComparisonSummary;
}

/** One worker. It is given one `open` or `compare`, and then answers questions about that. */
export interface Engine {
  isSkippedFolder(name: string): Promise<boolean>;
  /** What the names of files that were found in folders settle. */
  survey(found: wasm.Found[]): Promise<wasm.Verdict[]>;

  open(selection: Selection, onProgress: OnProgress): Promise<Merged>;
  /** What these files are, unless any of them is or holds a profile. */
  openWithoutCounts(sources: Source[], onProgress: OnProgress): Promise<Merged | undefined>;
  functions(query: wasm.Query, offset: number, limit: number): wasm.Page<wasm.Row>;
  detail(name: string): wasm.Detail | null;
  treemap(scoping: wasm.Scoping): wasm.Treemap;
  hotness(): wasm.Hotness;
  llvmReleases(): number[];
  preview(encoding: wasm.Encoding): wasm.Preview;
  write(encoding: wasm.Encoding): Blob;

  /** A merge for each build, of as many inputs as the merge of all had. */
  split(selection: Selection, all: Merged, onProgress: OnProgress): Promise<Blob[]>;

  compare(base: Selection, next: Selection, onProgress: OnProgress): Promise<Compared>;
  changes(query: wasm.ChangeQuery, offset: number, limit: number): wasm.Page<wasm.Change>;
}

export interface CoverageInputs {
  binaries: ProjectFile[];
  lcov: ProjectFile[];
  /** A merge for each build. */
  profiles: Blob[];
  record?: ProjectFile;
  config?: ProjectFile;
  patch?: ProjectFile;
  /** It is used only if it is an lcov file. */
  baseline?: ProjectFile;
}

export interface CoverageReport {
  fit: reports.Fit;
  paths: string[];
  style: string;
  tests: reports.TestRow[];
  /** The paths of the patch and the baseline, if they could be read. */
  patch?: string;
  baseline?: string;
}

export interface Covered<Report = CoverageReport> {
  /** Why files are left out, or why there is no report. */
  problems: string[];
  report?: Report;
}

/** The one test of a record whose counts are wanted, or else all. */
export type Test = string | undefined;

export interface Timed {
  /** Why binaries are left out. */
  problems: string[];
  outline: reports.TimesOutline;
}

/** A worker with the second module. It is given one `cover` or `time`, and then answers. */
export interface Reporter {
  cover(inputs: CoverageInputs, onProgress: OnProgress): Promise<Covered>;
  /** Counts again, now with the source. `texts` has those of `paths` that may be needed. */
  readSources(paths: string[], texts: Map<number, Content>, repository?: string): CoverageReport;
  tree(query: reports.FileQuery, test: Test): { html: string; files: number };
  locate(name: string): reports.Location | null;
  matchSources(paths: string[]): reports.SourceMatch[];
  sourcesOf(path: string): string[];
  /** `texts` has each of `sourcesOf(path)`, or why it is missing. */
  source(path: string, texts: Map<string, Content | string>, test: Test): Promise<string>;
  testsAt(path: string, line: number): reports.TestRow[] | null;
  review(query: reports.FileQuery, test: Test): reports.Reviewed;
  /** With no patch, the file's text in the baseline and now tell which line is which. */
  reviewFile(path: string, texts: Content[], test: Test): Promise<reports.ReviewedFile | undefined>;
  writeCoverage(format: reports.CoverageFormat, query: reports.FileQuery, test: Test): Blob;

  time(times: Blob, binaries: ProjectFile[], onProgress: OnProgress): Promise<Timed>;
  flame(query: reports.FlameQuery): reports.Flame;
  timedFunctions(
    query: reports.TimesQuery,
    offset: number,
    limit: number,
  ): wasm.Page<reports.TimedRow>;
  heaviestNode(index: number): number | undefined;
  writeTimes(format: reports.TimesFormat): Blob;
}
