// The entry point of the worker that has the second module.

import { expose } from "comlink";
import init, {
  buildIds,
  type CallTree,
  Coverage,
  coverageStyle,
  Mappings,
  type ReadPiece,
  TimesMerger,
} from "profmill/reports";

import { blob, readAfresh } from "../content";
import { messageOf, unreadable } from "../format";
import type { Content, Covered, ProjectFile, Reporter } from "../protocol";
import { Lane, readPiece } from "./read";
import { rethrowIfFatal } from "./traps";

/** How many of a folder's binaries are named when none has a mapping. */
const MOST_UNMAPPED = 5;

const ready = init();

let coverage: Coverage;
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

function report(): Covered["report"] {
  const paths = coverage.summary().files.map(({ path }) => path);
  return { fit: coverage.fit(), paths, style: coverageStyle() };
}

const reporter: Reporter = {
  async cover({ binaries, lcov, profiles }, onProgress) {
    await ready;
    const [mappings, problems, unmapped] = [new Mappings(), [] as string[], [] as string[]];
    for (const binary of binaries) {
      onProgress({ doing: `Reading ${binary.path}` });
      const add = isNamed(binary) ? "addStream" : "addFound";
      const failed = await failures(() => mappings[add](binary.path, binary.size, reader(binary)));
      // A folder has stripped copies and tools too, which matter only if there is nothing else.
      (isNamed(binary) ? problems : unmapped).push(...failed);
    }
    for (const file of lcov) {
      problems.push(
        ...(await failures(async () => mappings.addLcov(file.path, await readAfresh(file)))),
      );
    }
    if (problems.length + unmapped.length === binaries.length + lcov.length) {
      return { problems: [...problems, ...unmapped.slice(0, MOST_UNMAPPED)] };
    }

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
  tree(query) {
    let files = 0;
    const link = (file: string): string => {
      files++;
      return `#${new URLSearchParams({ view: "coverage", file }).toString()}`;
    };
    const html = coverage.tree(link, query);
    return { html, files };
  },
  locate: (name) => coverage.locate(name),
  matchSources: (paths) => coverage.matchSources(paths),
  sourcesOf: (path) => coverage.sourcesOf(path),
  async source(path, texts) {
    const reads = Array.from(texts, async ([path, text]) => {
      const bytes = typeof text === "string" ? text : await readAfresh(text).catch(unreadable);
      return [path, bytes] as const;
    });
    const read = new Map(await Promise.all(reads));
    return coverage.source(path, (path) => {
      const bytes = read.get(path);
      if (bytes instanceof Uint8Array) return bytes;
      throw new Error(bytes);
    });
  },
  writeCoverage: (format, query) => blob(coverage.write(format, query)),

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
        const bytes = await lane.read(source).catch((cause: unknown) => {
          throw new Error(`${source.path}: ${unreadable(cause)}`, { cause });
        });
        merger.addBinary(source.path, bytes);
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
