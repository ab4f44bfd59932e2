// The entry point of the worker that has the second module.

import { expose } from "comlink";
import { createTwoFilesPatch } from "diff";
import init, {
  buildIds,
  type CallTree,
  Coverage,
  coverageStyle,
  isLcov,
  Mappings,
  type ReadPiece,
  TimesMerger,
} from "profmill/reports";

import { blob, readAfresh, readStart } from "../content";
import { messageOf, unreadable } from "../format";
import type { Content, CoverageReport, ProjectFile, Reporter, Test } from "../protocol";
import { Lane, readPiece } from "./read";
import { rethrowIfFatal } from "./traps";

/** How many of a folder's binaries are named when none has a mapping. */
const MOST_UNMAPPED = 5;

/** Enough to tell an lcov file. */
const HEAD_BYTES = 4096;

const ready = init();

let coverage: Coverage;
/** What the coverage is compared with. */
const compared: Pick<CoverageReport, "patch" | "baseline"> = {};
let callTree: CallTree;

const isNamed = (source: ProjectFile): boolean => source.folder === undefined;

function reader({ content }: Content): ReadPiece {
  return (start, end) => readPiece(content, start, end);
}

/** Does `work`, and returns what it throws, if anything. */
async function failures(work: () => unknown): Promise<string[]> {
  try {
    await work();
    return [];
  } catch (error) {
    rethrowIfFatal(error);
    return [messageOf(error)];
  }
}

function report(): CoverageReport {
  const paths = coverage.summary().files.map(({ path }) => path);
  const tests = coverage.tests();
  return { fit: coverage.fit(), paths, style: coverageStyle(), tests, ...compared };
}

function of(test: Test): Coverage {
  coverage.chooseTest(test);
  return coverage;
}

/** Hands all of `file` to `take`, and returns what went wrong. */
function give(
  file: ProjectFile | undefined,
  take: (path: string, bytes: Uint8Array) => void,
): Promise<string[]> {
  return failures(async () => {
    if (file) take(file.path, await readAfresh(file).catch(refuse(file)));
  });
}

const refuse =
  ({ path }: ProjectFile) =>
  (cause: unknown): never => {
    throw new Error(`${path}: ${unreadable(cause)}`, { cause });
  };

const reporter: Reporter = {
  async cover({ binaries, lcov, profiles, record, config, patch, baseline }, onProgress) {
    await ready;
    const mappings = new Mappings();
    // Without these the totals would be wrong.
    const fatal = [
      ...(await give(record, (path, bytes) => mappings.setRecord(path, bytes))),
      ...(await give(config, (path, bytes) => mappings.setConfig(path, bytes))),
    ];
    if (fatal.length > 0) return { problems: fatal };

    const [problems, unmapped] = [[] as string[], [] as string[]];
    for (const binary of binaries) {
      onProgress({ doing: `Reading ${binary.path}` });
      const add = isNamed(binary) ? "addStream" : "addFound";
      const failed = await failures(() => mappings[add](binary.path, binary.size, reader(binary)));
      // A folder has stripped copies and tools too, which matter only if there is nothing else.
      (isNamed(binary) ? problems : unmapped).push(...failed);
    }
    for (const file of lcov) {
      problems.push(...(await give(file, (path, bytes) => mappings.addLcov(path, bytes))));
    }
    if (!record && problems.length + unmapped.length === binaries.length + lcov.length) {
      return { problems: [...problems, ...unmapped.slice(0, MOST_UNMAPPED)] };
    }

    // A profile is the baseline of the Compare view alone.
    const isOurs = baseline && (await readStart(baseline, HEAD_BYTES).then(isLcov, () => true));
    problems.push(
      ...(await give(patch, (path, bytes) => {
        mappings.setPatch(path, bytes);
        compared.patch = path;
      })),
      ...(await give(isOurs ? baseline : undefined, (path, bytes) => {
        mappings.setBaseline(path, bytes);
        compared.baseline = path;
      })),
    );

    onProgress({ doing: "Counting lines" });
    const failed = await failures(async () => {
      for (const profile of profiles)
        mappings.addProfile(new Uint8Array(await profile.arrayBuffer()));
      coverage = new Coverage(mappings);
    });
    return failed.length > 0
      ? { problems: [...problems, ...failed] }
      : { problems, report: report() };
  },
  readSources(paths, texts, repository) {
    const read = (index: number): Uint8Array => {
      const text = texts.get(index);
      if (!text) throw new Error("it cannot be opened");
      // Source may have grown since `profmill view` listed it.
      return readPiece(text.content, 0, Number.MAX_SAFE_INTEGER);
    };
    coverage.readSources(paths, read, repository);
    return report();
  },
  tree(query, test) {
    let files = 0;
    const link = (file: string): string => {
      files++;
      return `#${new URLSearchParams({ view: "coverage", file }).toString()}`;
    };
    const html = of(test).tree(link, query);
    return { html, files };
  },
  locate: (name) => coverage.locate(name),
  matchSources: (paths) => coverage.matchSources(paths),
  sourcesOf: (path) => coverage.sourcesOf(path),
  async source(path, texts, test) {
    const reads = Array.from(texts, async ([path, text]) => {
      const bytes = typeof text === "string" ? text : await readAfresh(text).catch(unreadable);
      return [path, bytes] as const;
    });
    const read = new Map(await Promise.all(reads));
    return of(test).source(path, (path) => {
      const bytes = read.get(path);
      if (bytes instanceof Uint8Array) return bytes;
      throw new Error(bytes);
    });
  },
  testsAt: (path, line) => coverage.testsAt(path, line),
  review: (query, test) => of(test).review(query),
  async reviewFile(path, texts, test) {
    const decode = async (text: Content): Promise<string> =>
      new TextDecoder().decode(await readAfresh(text));
    const [before, after] = await Promise.all(texts.map(decode));
    const file = of(test)
      .summary()
      .files.find((file) => file.path === path);
    if (!file) return undefined;
    const patch =
      before === undefined || after === undefined
        ? undefined
        : createTwoFilesPatch(file.name, file.name, before, after);
    return coverage.review({ among: [file.index] }, patch).files.find((it) => it.path === path);
  },
  writeCoverage: (format, query, test) => blob(of(test).write(format, query)),

  async time(times, binaries, onProgress) {
    await ready;
    const [merger, lane] = [new TimesMerger(), new Lane()];
    merger.add("times", new Uint8Array(await times.arrayBuffer()));
    const builds = new Set(merger.builds());
    const problems: string[] = [];
    for (const source of binaries) {
      // A binary with no ID is known by its code, for which all of it must be read.
      const ids = isNamed(source) ? [] : buildIds(source.size, reader(source));
      if (ids.length > 0 && !ids.some((id) => builds.has(id))) continue;
      onProgress({ doing: `Reading ${source.path}` });
      const failed = await failures(async () => {
        merger.addBinary(source.path, await lane.read(source).catch(refuse(source)));
      });
      if (isNamed(source) || ids.length > 0) problems.push(...failed);
    }

    onProgress({ doing: "Naming functions" });
    callTree = merger.finish();
    return { problems, outline: callTree.outline() };
  },
  flame: (query) => callTree.flame(query),
  timedFunctions: (query, offset, limit) => callTree.functions(query, offset, limit),
  heaviestNode: (index) => callTree.heaviestNode(index),
  writeTimes: (format) => blob(callTree.write(format)),
};

expose(reporter);
