// The files that the address stands for.

import { computed, effect, signal } from "@preact/signals";

import { get } from "../http";
import { adjust, param } from "./address";
import { Fetched } from "./fetched";
import { type Item, itemOf, toItems } from "./items";
import type { Picked } from "./picked";
import { downloadBuild } from "./service";

export interface FileSet {
  /** The files that every view shows. */
  open: Item[];
  /** A second set, only to compare with. */
  baseline: Item[];
  /** The counts that made way for a service's build. They wait until the user says what to do. */
  aside?: Item[];
}

export const NO_FILES: FileSet = { open: [], baseline: [] };

export interface HostedFile {
  path: string;
  absolute: string;
  size: number;
  folder: string | null;
  /** Where its bytes are. */
  address: string;
}

export function hostedFile(
  { path, absolute, size, folder, address }: HostedFile,
  repository?: string,
): Picked {
  const content = new URL(address, location.href).href;
  return {
    path,
    absolute,
    folder: folder ?? undefined,
    repository,
    open: () => Promise.resolve({ size, content }),
  };
}

/** What the server of this page offers: nothing if it is a static site. */
export const host = new Fetched(
  () => "host.json",
  async (path) => {
    const offer = (await (await get(path)).json()) as {
      files?: HostedFile[];
      merge?: string | null;
      repository?: string | null;
      service: boolean;
    };
    const files = (offer.files ?? []).map((file) =>
      hostedFile(file, offer.repository ?? undefined),
    );
    const open = files.length > 0 ? await toItems(() => Promise.resolve(files)) : [];
    const merge = offer.merge ? new URL(offer.merge, location.href).href : undefined;
    return { hasService: offer.service, merge, files: { open, baseline: [] } };
  },
);

export const EXAMPLES = ["pgo", "coverage", "timers"] as const;

export const example = new Fetched(
  () => param("example"),
  async (key): Promise<FileSet> => {
    const name = EXAMPLES.find((name) => name === key) ?? EXAMPLES[0];
    const download = async (path: string): Promise<Item[]> => [
      { ...itemOf(path, await (await get(path)).blob()), isExample: true },
    ];
    const [open, baseline] = await Promise.all([
      download(`example-${name}.tgz`),
      name === "pgo" ? download("example-baseline.tgz") : [],
    ]);
    return { open, baseline };
  },
);

export const serviceBuild = new Fetched(() => param("service"), downloadBuild);
export const baselineBuild = new Fetched(() => param("baseline"), downloadBuild);

/** Every set that this tab has had, so that Back can return to it. They hold no file's bytes. */
const localSets = new Map<string, FileSet>([["none", NO_FILES]]);

/** No other tab, and no earlier load of this one, uses the same names. */
const TAB = Math.random().toString(36).slice(2, 8);

/** Returns the value of the address's `local` that stands for `files`. */
export function remember(files: FileSet): string {
  const name = `${TAB}${localSets.size}`;
  localSets.set(name, files);
  return name;
}

/** The user's own files. At first they are those that `profmill view` was given. */
export const local = computed(
  (): FileSet => localSets.get(param("local") ?? "") ?? host.value.value?.files ?? NO_FILES,
);

/** Whether the address named files of another tab, or from before a reload. */
export const hasLostFiles = signal(false);

effect(() => {
  const name = param("local");
  if (name === null || localSets.has(name)) return;
  hasLostFiles.value = true;
  adjust({ local: null });
});

export const isFetching = computed(() => example.isOnItsWay.value || serviceBuild.isOnItsWay.value);

/** Nothing, while a part is still on its way. */
export const opened = computed((): Item[] => {
  if (isFetching.value) return [];
  const build = serviceBuild.value.value;
  return [...(example.value.value?.open ?? []), ...(build ? [build] : []), ...local.value.open];
});

export const baseline = computed((): Item[] => {
  if (param("baseline") !== null)
    return baselineBuild.value.value ? [baselineBuild.value.value] : [];
  const own = local.value.baseline;
  return own.length > 0 ? own : (example.value.value?.baseline ?? []);
});
