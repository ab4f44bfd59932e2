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
import { messageOf, shortId, unreadable } from "../format";
import type { Binary, Reporter } from "../protocol";
import { Lane, readPiece } from "./read";
import { rethrowIfFatal } from "./traps";

const ready = init();

let coverage: Coverage;
let callTree: CallTree;

const isNamed = (source: Binary): boolean => source.folder === undefined;

function reader({ content }: Binary): ReadPiece {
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

/** Those of a folder's binaries that are one of `builds`. If it has only one, that is meant. */
function among(found: Binary[], builds: string[], isAnyNamed: boolean): Binary[] {
  if (found.length === 1 && !isAnyNamed) return found;
  const wanted = new Set(builds);
  return found.filter((it) => buildIds(it.size, reader(it)).some((id) => wanted.has(id)));
}

function noneFits(found: Binary[], builds: string[]): string {
  const folders = [...new Set(found.map(({ folder }) => folder))].join(", ");
  const ids = builds.slice(0, 5).map(shortId).join(", ");
  return `none of the ${found.length} binaries in ${folders} has the build ID of a run (${ids || "they have none"}): they were rebuilt, or linked without one. Add the right binary by itself`;
}

const reporter: Reporter = {
  async cover(binaries, file, builds, onProgress) {
    await ready;
    const [mappings, problems] = [new Mappings(), [] as string[]];
    let mapped = 0;
    const read = async (sources: Binary[]): Promise<string[]> => {
      const failed: string[] = [];
      for (const source of sources) {
        onProgress({ doing: `Reading ${source.path}` });
        const add = (): void => mappings.addStream(source.path, source.size, reader(source));
        failed.push(...(await failures(add)));
      }
      mapped += sources.length - failed.length;
      return failed;
    };
    const [named, found] = [binaries.filter(isNamed), binaries.filter((it) => !isNamed(it))];
    problems.push(...(await read(named)));
    const fitting = among(found, builds, named.length > 0);
    // A folder may have stripped copies too, which matter only if there is nothing else.
    const unread = await read(fitting);
    if (mapped === 0) {
      const isNoneTried = named.length + fitting.length === 0;
      return { problems: isNoneTried ? [noneFits(found, builds)] : [...problems, ...unread] };
    }

    onProgress({ doing: "Counting lines" });
    const profile = new Uint8Array(await file.arrayBuffer());
    const failed = await failures(() => (coverage = new Coverage(mappings, profile)));
    if (failed.length > 0) return { problems: [...problems, ...failed] };
    const paths = coverage.summary().files.map(({ path }) => path);
    return { problems, report: { fit: coverage.fit(), paths, style: coverageStyle() } };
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
