// Feeds files to the wasm module, which decides what each gives. A few are in memory at a time,
// whatever their number.

import { Binaries, isReadWhole, isUsuallyAMerge, Merger, type Profile, type Role } from "profmill";

import { isCounted, rejected } from "../account";
import { blob, readStart } from "../content";
import { plural, unreadable } from "../format";
import type { Content, Merged, OnProgress, ProjectFile, Selection, Source } from "../protocol";
import { Lane, readPiece } from "./read";
import { rethrowIfFatal } from "./traps";

/** How many files the browser reads ahead while one is being added. Small ones mostly wait. */
const [FEWEST_LANES, MOST_LANES] = [4, 32];

/** A larger file may be an archive, so it goes in piece by piece. */
const LARGEST_READ_WHOLE = 32 << 20;

/** All that the module reads of a binary, or of text that is no profile. */
const START_BYTES = 64 << 10;

const PROGRESS_INTERVAL_MS = 50;

export async function merge(
  selection: Selection,
  onProgress: OnProgress,
): Promise<[Profile, Merged]> {
  const [profile, merged] = await mergeWith(selection, new Binaries(), onProgress);
  // Correlated profiles keep their records in a binary, which may have come after them.
  const lacksRecords = rejected(merged.account).some(({ cause }) => cause === "needs_binary");
  if (!lacksRecords || merged.binaries.length === 0) return [profile, merged];
  profile.free();
  const [next, result] = await mergeWith(selection, await readRecords(merged.binaries), onProgress);
  return [next, { ...result, isCorrelated: true }];
}

async function mergeWith(
  { sources, build }: Selection,
  records: Binaries,
  onProgress: OnProgress,
): Promise<[Profile, Merged]> {
  const unpacked = new Map<string, Content>();
  const merger = Merger.forProject(build, records, (path, pieces) => {
    const content = blob(...pieces);
    unpacked.set(path, { size: content.size, content });
  });
  let owners: Source[];
  do owners = await feed(merger, sources, onProgress);
  while (merger.startAgain());

  onProgress({ doing: "Joining counts to names" });
  const profile = merger.finish();
  const [account, times] = [profile.account(), profile.times()];
  const filesAs = (role: Role): ProjectFile[] =>
    account.inputs.flatMap((input, index) => {
      const [owner, { path }] = [owners[index], input];
      if (!owner || input.fate !== "not_a_profile" || input.role !== role) return [];
      const { size, content } = unpacked.get(path) ?? owner;
      const archive = path === owner.path ? undefined : owner.path;
      return [{ path, folder: owner.folder ?? archive, size, content }];
    });
  const merged = {
    account,
    owners: owners.map(({ id }) => id),
    binaries: filesAs("binary"),
    lcov: filesAs("lcov").filter(({ folder }) => folder === undefined),
    unpacked,
    isCorrelated: false,
    hasCounts: account.inputs.some(isCounted),
    times: times && blob(times),
    builds: profile.builds(),
    outline: profile.outline(),
  };
  return [profile, merged];
}

export async function split(
  { sources }: Selection,
  all: Merged,
  onProgress: OnProgress,
): Promise<Blob[]> {
  const records = await readRecords(all.isCorrelated ? all.binaries : []);
  const merger = Merger.forEachBuild(all.outline.kind ?? "", records);
  do await feed(merger, sources, onProgress);
  while (merger.startAgain());
  return merger.finishEach(all.account.inputs.filter(isCounted).length).map((bytes) => blob(bytes));
}

async function readRecords(binaries: ProjectFile[]): Promise<Binaries> {
  const [records, lane] = [new Binaries(), new Lane()];
  for (const binary of binaries) {
    try {
      records.add(await lane.read(binary));
    } catch (error) {
      // It has no records, and the inputs that lack theirs say so.
      rethrowIfFatal(error);
    }
  }
  return records;
}

/** As much of a file as the module is likely to want. It asks for any more, but that blocks. */
async function readAhead(source: Source, lane: Lane): Promise<Uint8Array> {
  const { path, size } = source;
  if (size > LARGEST_READ_WHOLE) return readStart(source, START_BYTES);
  if (isReadWhole(path)) return lane.read(source);
  const start = await readStart(source, START_BYTES);
  if (!isReadWhole(path, start)) return start;
  return lane.read(source);
}

/** Returns the owner of each input that the account gained. */
async function feed(merger: Merger, sources: Source[], onProgress: OnProgress): Promise<Source[]> {
  const owners: Source[] = [];
  const advance = meter(sources, onProgress);
  // A merge that is met before its runs makes the module start again.
  const rank = ({ path }: Source): number => Number(isUsuallyAMerge(path));
  const queue = sources.toSorted((a, b) => rank(a) - rank(b)).values();
  const work = async (): Promise<void> => {
    const lane = new Lane();
    for (const source of queue) {
      const { path, folder, size, content, except } = source;
      const ahead = await readAhead(source, lane).catch(unreadable);
      const read = (start: number, end: number): Uint8Array => {
        advance(0, start);
        return readPiece(content, start, end);
      };
      const gained =
        typeof ahead === "string"
          ? merger.takeUnreadable(path, folder, ahead)
          : merger.take(path, folder, size, ahead, read, except);
      for (let count = 0; count < gained; count++) owners.push(source);
      advance(size, 0);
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
