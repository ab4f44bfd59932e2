// Tells profiles, timer files, binaries and source apart. A project's folder has far too many
// files to look into, so names decide wherever they can.

import { readStart } from "../content";
import type { NewSource, Role } from "../protocol";
import { isSkipped, type Picked } from "./picked";

const SOURCE =
  /\.(rs|[ch](pp|xx|\+\+)?|cc|hh|cppm|ixx|inc|inl|def|[it]pp|tcc|mm?|cuh?|hip|swift|zig)$/i;
/** Besides source, these mark a folder as a project's. A `.d` is D, or a compiler's notes. */
const PROJECT = /\.(o|obj|d|rlib)$|(^|\/)(CMakeLists\.txt|CMakeCache\.txt|CACHEDIR\.TAG)$/;
const TIMES = /(^|\/)(?!\._)[^/]*\.proftimes(\.[^/]*)?$/;
const PROFILE = /\.(prof(raw|data|text)?|afdo)(\.[^/]*)?$/;
const ARCHIVE = /\.(zip|tar|tgz|tar\.gz)$/i;
/** A profile of text, or a gzipped one, cannot be told by its first bytes. */
const MAYBE_PROFILE = /(?<!CMakeLists)\.(txt|gz)$/;
const MAYBE_BINARY = /(^|\/)[^/.]+$|\.(exe|dll|so|dylib|debug|out|elf|bin|\d+)$/i;

/** How many files the browser is asked for at once. */
const LANES = 32;

export interface Sorted {
  sources: NewSource[];
  /** What may be source code. */
  texts: Picked[];
}

export function isArchive(path: string): boolean {
  return ARCHIVE.test(path);
}

export async function sortFiles(picked: Picked[]): Promise<Sorted> {
  const files = picked.filter(({ path, folder }) => !isSkipped(path, folder));
  const marks = files.filter(({ path }) => SOURCE.test(path) || PROJECT.test(path));
  const projects = new Set(marks.map(({ folder }) => folder));

  const sort = async (file: Picked): Promise<NewSource | "text" | "clutter"> => {
    const { path, folder } = file;
    const isInProject = folder !== undefined && projects.has(folder);
    const as = async (role: Role): Promise<NewSource> => ({
      path,
      folder,
      role,
      ...(await file.open()),
    });
    if (SOURCE.test(path)) return "text";
    if (TIMES.test(path)) return as("times");
    if (PROFILE.test(path) || (!isInProject && isArchive(path))) return as("profile");
    if (isInProject && !MAYBE_BINARY.test(path)) return "text";
    const found = await identify(file);
    if (found === "clutter") return found;
    if (found) return as(found);
    // Beside a project, a named file is the likes of its Makefile.
    const isBeside = folder === undefined && projects.size > 0 && !MAYBE_PROFILE.test(path);
    return isInProject || isBeside ? "text" : as("profile");
  };

  const sorted = new Array<Awaited<ReturnType<typeof sort>>>(files.length);
  const queue = files.entries();
  const work = async (): Promise<void> => {
    for (const [index, file] of queue) sorted[index] = await sort(file);
  };
  await Promise.all(Array.from({ length: LANES }, work));
  return {
    sources: sorted.filter((result) => typeof result !== "string"),
    texts: files.filter((_, index) => sorted[index] === "text"),
  };
}

let loading: Promise<typeof import("profmill/reports")> | undefined;

async function identify(file: Picked): Promise<Role | "clutter" | undefined> {
  loading ??= import("profmill/reports").then(async (module) => {
    await module.default();
    return module;
  });
  const reports = await loading.catch((error: unknown) => {
    loading = undefined;
    throw error;
  });
  try {
    const head = await readStart(await file.open(), reports.headBytes());
    return reports.identify(file.folder === undefined ? "" : file.path, head);
  } catch {
    // Whatever reads it next will say why it cannot be read.
    return undefined;
  }
}
