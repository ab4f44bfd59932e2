// Feeds files to the wasm module, which decides what each gives. A few are in memory at a time,
// whatever their number.

import {
  type Account,
  Binaries,
  type Build,
  isReadWhole,
  isUsuallyAMerge,
  Merger,
  type Profile,
  type Role,
} from "profmill";

import { isCounted, lacksRecords } from "../account";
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

const FILES_SAMPLED = 16;

const PROGRESS_INTERVAL_MS = 50;

export async function merge(
  selection: Selection,
  onProgress: OnProgress,
): Promise<[Profile, Merged]> {
  const handedOver = await takeHandover(selection, onProgress);
  if (handedOver) return handedOver;
  const [profile, merged] = await mergeWith(selection, new Binaries(), onProgress);
  // The binary that has the records may have come after its profiles.
  if (!lacksRecords(merged.account) || merged.binaries.length === 0) return [profile, merged];
  profile.free();
  const [next, result] = await mergeWith(selection, await readRecords(merged.binaries), onProgress);
  return [next, { ...result, isCorrelated: true }];
}

export async function withoutCounts(
  sources: Source[],
  onProgress: OnProgress,
): Promise<Merged | undefined> {
  if (sources.some(({ path }) => isReadWhole(path))) return undefined;
  // Runs may have any name, and a look at a few saves merging them for nothing.
  const few = sources.filter((_, index) => index % Math.ceil(sources.length / FILES_SAMPLED) === 0);
  const isProfile = async (source: Source): Promise<boolean> =>
    isReadWhole(source.path, await readStart(source, START_BYTES).catch(() => undefined));
  if ((await Promise.all(few.map(isProfile))).includes(true)) return undefined;
  const [profile, merged] = await mergeWith({ sources }, new Binaries(), onProgress);
  profile.free();
  return merged.account.inputs.every(({ fate }) => fate === "not_a_profile") ? merged : undefined;
}

/** The merge that `profmill view` has made, if it has one: a line of JSON, and then a profile. */
async function takeHandover(
  { sources, build, handover }: Selection,
  onProgress: OnProgress,
): Promise<[Profile, Merged] | undefined> {
  if (handover === undefined || build !== undefined) return undefined;
  onProgress({ doing: `Reading ${plural(sources.length, "file")}` });
  const response = await fetch(handover);
  if (!response.ok) return undefined;
  const bytes = new Uint8Array(await response.arrayBuffer());
  const end = bytes.indexOf("\n".charCodeAt(0));
  const { account, builds, owners } = JSON.parse(
    new TextDecoder().decode(bytes.subarray(0, end)),
  ) as {
    account: Account;
    builds: Build[];
    owners: string[];
  };
  const byPath = new Map(sources.map((source) => [source.path, source]));
  const found = owners.flatMap((path) => byPath.get(path) ?? []);
  const merger = new Merger();
  merger.add(handover, bytes.subarray(end + 1));
  const profile = merger.finish();
  const isWhole = found.length === owners.length && profile.account().summary.rejected === 0;
  return isWhole
    ? [profile, { ...describe(profile, account, found, new Map()), builds }]
    : undefined;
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
  return [profile, describe(profile, profile.account(), owners, unpacked)];
}

function describe(
  profile: Profile,
  account: Account,
  owners: Source[],
  unpacked: Map<string, Content>,
): Merged {
  const times = profile.times();
  const filesAs = (role: Role): ProjectFile[] =>
    account.inputs.flatMap((input, index) => {
      const [owner, { path }] = [owners[index], input];
      if (!owner || input.fate !== "not_a_profile" || input.role !== role) return [];
      const { size, content } = unpacked.get(path) ?? owner;
      const archive = path === owner.path ? undefined : owner.path;
      return [{ path, folder: owner.folder ?? archive, size, content }];
    });
  return {
    account,
    owners: owners.map(({ id }) => id),
    binaries: filesAs("binary"),
    lcov: filesAs("lcov"),
    unpacked,
    isCorrelated: false,
    hasCounts: account.inputs.some(isCounted),
    times: times && blob(times),
    builds: profile.builds(),
    outline: profile.outline(),
  };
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
