// Coverage and timers, which the second module works out from the merge.

import { computed } from "@preact/signals";
import type { Remote } from "comlink";
import type { Location } from "profmill/reports";

import type { Content, CoverageReport, Covered, Engine, ProjectFile, Reporter } from "../protocol";
import { type Changes, go } from "./address";
import { baseline, opened } from "./files";
import { Job, startReporter } from "./job";
import { builds, everything, shown } from "./merges";
import type { Picked } from "./picked";
import { attempt } from "./problem";
import { findProject, lcovFiles, offersCoverage, type Project, record } from "./project";

/** A report, and for each of its paths the source file or why there is none. */
export type Counted = CoverageReport & { found: Map<string, Picked | string> };

/** The merge whose lines are to be counted. */
const toCover = computed(() => {
  const hasLines = (shown.value?.result.binaries.length ?? 0) + lcovFiles.value.length > 0;
  return offersCoverage.value && hasLines && !record.value ? shown.value : undefined;
});

/** As for `profmill cov`, each build is merged apart: two programs may have namesakes. */
const toSplit = computed(() => {
  const merge = toCover.value;
  return merge?.request.build === undefined && builds.value.length > 1 ? merge : undefined;
});

export const eachBuild = new Job(
  () => toSplit.value && { key: toSplit.value.request.key, merge: toSplit.value },
  (engine: Remote<Engine>, { merge }, onProgress) =>
    engine.split(merge.request, merge.result, onProgress),
);

export const coverage = new Job(
  () => {
    const [merge, apart] = [toCover.value, eachBuild.done.value];
    if (!merge && !record.value) return undefined;
    if (toSplit.value && apart?.request.key !== merge?.request.key) return undefined;
    const before = baseline.value.length === 1 ? baseline.value[0] : undefined;
    const ids = opened.value.map(({ id }) => id).join();
    return {
      key: `${merge?.request.key ?? "a record"} with ${ids} against ${before?.id ?? "nothing"}`,
      merge,
      apart: toSplit.value && apart?.result,
      lcov: merge ? lcovFiles.value : [],
      record: record.value,
      before,
      loadProject: findProject(),
      sourceAt: opened.value.find((item) => item.sourceAt)?.sourceAt,
    };
  },
  async (reporter: Remote<Reporter>, request, onProgress): Promise<Covered<Counted>> => {
    const { merge, apart, lcov, sourceAt } = request;
    const { binaries = [], hasCounts } = merge?.result ?? {};
    const project = await request.loadProject();
    const files = [request.record, project.config, project.patch, request.before];
    const [record, config, patch, baseline] = await Promise.all(files.map(openFile));
    const profiles =
      apart ?? (merge && hasCounts && binaries.length > 0 ? [await merge.engine.write({})] : []);
    const inputs = { binaries, lcov, profiles, record, config, patch, baseline };
    const { problems, report: first } = await reporter.cover(inputs, onProgress);
    if (!first) return { problems };
    const report = project.sources.length > 0 ? await readSources(reporter, project) : first;
    const matches = await reporter.matchSources(project.sources.map(longestPath));
    const each = matches.map((it) => ("index" in it ? project.sources[it.index] : it.reason));
    // A commit's own source is better than a checkout, which may be of any other.
    const found = report.paths.map(
      (path, at) => [path, sourceAt?.(path) ?? each[at] ?? ""] as const,
    );
    return { problems, report: { ...report, found: new Map(found) } };
  },
  { start: startReporter },
);

async function openFile(file: Picked | undefined): Promise<ProjectFile | undefined> {
  return file && { path: file.path, ...(await file.open()) };
}

const longestPath = ({ path, absolute }: Picked): string => absolute ?? path;

/** Only the page can open a dropped file, and it opens only those that the count may depend on. */
async function readSources(
  reporter: Remote<Reporter>,
  { sources, marks }: Project,
): Promise<CoverageReport> {
  const paths = sources.map(longestPath);
  const matches = await reporter.matchSources(paths);
  const matched = new Set(matches.flatMap((match) => ("index" in match ? [match.index] : [])));
  const contents = new Map<number, Content>();
  const opening = sources.map(async (file, index) => {
    // A Rust file with no code may still declare a module of tests.
    if (matched.has(index) || file.path.endsWith(".rs")) contents.set(index, await file.open());
  });
  await Promise.allSettled(opening);
  const repository = sources.find((file, at) => matched.has(at) && file.repository)?.repository;
  return reporter.readSources([...paths, ...marks], contents, repository);
}

export const times = new Job(
  () => {
    const { request, result } = everything.done.value ?? {};
    return request && result?.times && { key: request.key, file: result.times, result };
  },
  (reporter: Remote<Reporter>, { file, result }, onProgress) =>
    reporter.time(file, result.binaries, onProgress),
  { start: startReporter },
);

export async function locate(name: string): Promise<Location | null> {
  const done = coverage.done.value;
  return done?.result.report ? done.engine.locate(name) : null;
}

export function toSource({ path, line }: Location): Changes {
  return { view: "coverage", file: path, line: String(line) };
}

export function showSource({ name, demangled }: { name: string; demangled: string }): void {
  const show = (location: Location | null): void => {
    if (!location) throw new Error("it is in none of the open binaries");
    go(toSource(location));
  };
  attempt(`Cannot show the source of ${demangled}`, locate(name).then(show));
}
