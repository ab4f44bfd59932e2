// Which of the open files coverage is counted from, and what `profmill view` adds to them.

import { computed } from "@preact/signals";

import { get } from "../http";
import { entries, type Entry, placeOf, roleOf, texts } from "./contents";
import { hostedFile, type HostedFile, opened } from "./files";
import { everything, shown } from "./merges";
import type { Picked } from "./picked";

const having = (role: ReturnType<typeof roleOf>): Entry[] =>
  entries.value.filter((entry) => roleOf(entry) === role);

const isNamed = (entry: Entry): boolean => placeOf(entry) === undefined;

/** The one file of a role that is used: the last that was added by itself, or else the last. */
function latest(candidates: Entry[]): Picked | undefined {
  return (candidates.findLast(isNamed) ?? candidates.at(-1))?.item;
}

/** A record stands for binaries and runs. One that merely lies in a folder gives way to runs. */
export const record = computed(() => {
  const mayHaveRuns = shown.value?.result.hasCounts ?? everything.isBehind.value;
  return latest(having("record").filter((entry) => isNamed(entry) || !mayHaveRuns));
});

/** As for `profmill cov`, an lcov file in a folder with runs or binaries is an old report on them. */
export const lcovFiles = computed(() => {
  const { lcov = [], binaries = [], hasCounts } = shown.value?.result ?? {};
  return lcov.filter(({ folder }) => folder === undefined || (!hasCounts && binaries.length === 0));
});

/** A PGO build has no coverage, so its binary matters only to a user who added it for that. */
export const offersCoverage = computed(() => {
  const merged = shown.value?.result;
  if (record.value || lcovFiles.value.length > 0) return true;
  if (!merged?.hasCounts) return false;
  if (merged.outline.kind?.startsWith("front-end")) {
    return having("binary").length + having("source").length > 0;
  }
  return having("binary").some(isNamed) && !merged.isCorrelated && !merged.times;
});

/** Whether an open file is one that the coverage could be counted from, but is not. */
export function isPassedOver(entry: Entry): boolean {
  const role = roleOf(entry);
  if (role === "record") return entry.item !== record.value;
  if (role === "config" || role === "patch") return entry.item !== latest(having(role));
  if (record.value) return role === "binary" || role === "lcov";
  return role === "lcov" && !lcovFiles.value.some(({ path }) => path === entry.input.path);
}

/** What a report is made from, besides the counts. */
export interface Project {
  /** The files that may be source code. */
  sources: Picked[];
  /** The paths of files that matter only by being there, such as the marks of build folders. */
  marks: string[];
  config?: Picked;
  patch?: Picked;
}

/** Reads the open files now, and returns how to get the rest. */
export function findProject(): () => Promise<Project> {
  const isHosted = ({ absolute }: Picked): boolean => absolute !== undefined;
  const hosted = opened.value.find(isHosted);
  const given = {
    sources: texts.value,
    // The command knows better which `profmill.toml` applies than a folder of its inputs does.
    config: latest(having("config").filter((entry) => isNamed(entry) || !isHosted(entry.item))),
    patch: latest(having("patch")),
  };
  const hasSource = having("source").length > 0;
  return async () => {
    if (!hosted) return { ...given, marks: [] };
    const offer = (await (await get("project.json")).json()) as {
      sources: HostedFile[];
      marks: string[];
      config: HostedFile | null;
      patch: HostedFile | null;
    };
    const file = (own: HostedFile): Picked => hostedFile(own, hosted.repository);
    return {
      sources: hasSource ? given.sources : offer.sources.map(file),
      marks: offer.marks,
      config: given.config ?? (offer.config ? file(offer.config) : undefined),
      patch: given.patch ?? (offer.patch ? file(offer.patch) : undefined),
    };
  };
}
