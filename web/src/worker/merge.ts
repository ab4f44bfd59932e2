// Feeds files to the wasm module. A few are in memory at a time, whatever their number.

import { Binaries, isHiddenClutter, Merger, type Profile } from "profmill";

import { lacksBinary } from "../account";
import { messageOf, plural, unreadable } from "../format";
import type { Merged, OnProgress, Selection, Source } from "../protocol";
import { asBlob, Lane, readPiece } from "./read";
import { rethrowIfFatal } from "./traps";

/** How many files the browser reads ahead while one is being added. Small ones mostly wait. */
const [FEWEST_LANES, MOST_LANES] = [4, 32];

/** A larger file may be an archive, so it goes in piece by piece. */
const LARGEST_READ_WHOLE = 32 << 20;

const PROGRESS_INTERVAL_MS = 50;

/** Why each source that is not to be tried again is left out. */
type Refusals = Map<Source, string>;

export async function merge(
  selection: Selection,
  onProgress: OnProgress,
): Promise<[Profile, Merged]> {
  const refusals: Refusals = new Map();
  const first = await mergeWith(selection, [], refusals, onProgress);
  const candidates = selection.sources.filter((source) => source.role === "binary");
  if (!lacksBinary(first[1].account) || candidates.length === 0) return first;
  first[0].free();
  return mergeWith(selection, candidates, refusals, onProgress);
}

/** Starts again if an archive proves bad once part of it is counted. */
async function mergeWith(
  selection: Selection,
  candidateBinaries: Source[],
  refusals: Refusals,
  onProgress: OnProgress,
): Promise<[Profile, Merged]> {
  for (;;) {
    const [binaries, used] = await readBinaries(candidateBinaries);
    const merger = new Merger(selection.build, binaries);
    const sources = selection.sources.filter(
      (source) =>
        source.role === "profile" && !(source.folder !== undefined && isHiddenClutter(source.path)),
    );
    const refusedBefore = refusals.size;
    const owners = await feed(merger, sources, refusals, onProgress);
    if (refusals.size === refusedBefore) {
      onProgress({ doing: "Joining counts to names" });
      const profile = merger.finish();
      const [account, builds, outline] = [profile.account(), profile.builds(), profile.outline()];
      return [
        profile,
        { account, owners, builds, outline, binaries: [...used].map(({ id }) => id) },
      ];
    }
    merger.free();
  }
}

async function readBinaries(candidates: Source[]): Promise<[Binaries, Set<Source>]> {
  const [binaries, used] = [new Binaries(), new Set<Source>()];
  for (const source of candidates) {
    try {
      binaries.add(await new Lane().read(source));
      used.add(source);
    } catch (error) {
      // It has no records, and the inputs that lack theirs say so.
      rethrowIfFatal(error);
    }
  }
  return [binaries, used];
}

/** Returns the owner of each input that the account gained. */
async function feed(
  merger: Merger,
  sources: Source[],
  refusals: Refusals,
  onProgress: OnProgress,
): Promise<number[]> {
  const owners: number[] = [];
  const advance = meter(sources, onProgress);

  /** Reads what it can beforehand, and returns the step that adds it. */
  const prepare = async (source: Source, lane: Lane): Promise<() => number> => {
    const { path, size, except } = source;
    const refusal = refusals.get(source);
    if (refusal !== undefined) return () => merger.reject(path, refusal);
    try {
      if (size <= LARGEST_READ_WHOLE) {
        const bytes = await lane.read(source);
        return () => merger.add(path, bytes, except);
      }
      const blob = await asBlob(source);
      const read = (start: number, end: number): Uint8Array => {
        advance(0, start);
        return readPiece(blob, start, end);
      };
      return () => merger.addStream(path, size, read, except);
    } catch (error) {
      return () => merger.reject(path, unreadable(error));
    }
  };

  const queue = sources.values();
  const work = async (): Promise<void> => {
    const lane = new Lane();
    for (const source of queue) {
      const add = await prepare(source, lane);
      try {
        for (let gained = add(); gained > 0; gained--) owners.push(source.id);
      } catch (error) {
        rethrowIfFatal(error);
        refusals.set(source, messageOf(error));
      }
      advance(source.size, 0);
    }
  };
  const largest = sources.reduce((most, source) => Math.max(most, source.size), 1);
  const lanes = Math.min(Math.max(LARGEST_READ_WHOLE / largest, FEWEST_LANES), MOST_LANES);
  await Promise.all(Array.from({ length: lanes }, work));
  return owners;
}

/** Takes the size of a file that is finished, and how far into the next one reading has come. */
function meter(
  sources: Source[],
  onProgress: OnProgress,
): (finished: number, into: number) => void {
  const doing = `Reading ${plural(sources.length, "file")}`;
  const total = sources.reduce((sum, source) => sum + source.size, 1);
  let [done, reported] = [0, 0];
  return (finished, into) => {
    done += finished;
    if (performance.now() - reported > PROGRESS_INTERVAL_MS) {
      reported = performance.now();
      onProgress({ doing, done: (done + into) / total });
    }
  };
}
