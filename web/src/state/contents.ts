// What the analyzer found in the open files: each file and member, with the item that it came from.

import { computed } from "@preact/signals";
import type { Input, Role } from "profmill";

import { param } from "./address";
import { opened, serviceBuild } from "./files";
import type { Item } from "./items";
import { shown } from "./merges";
import type { Picked } from "./picked";
import { keyOf } from "./service";

export interface Entry {
  input: Input;
  item: Item;
}

export const entries = computed((): Entry[] => {
  const [merged, items] = [shown.value?.result, new Map(opened.value.map((it) => [it.id, it]))];
  const accounted = merged?.account.inputs.flatMap((input, index) => {
    const item = items.get(merged.owners[index] ?? -1);
    return item ? [{ input, item }] : [];
  });
  const unopened = opened.value.flatMap((item): Entry[] => {
    const input: Input = { path: item.path, weight: 1, fate: "not_a_profile", role: "other" };
    return item.role ? [{ item, input }] : [];
  });
  return [...(accounted ?? []), ...unopened];
});

export function isMember({ input, item }: Entry): boolean {
  return input.path !== item.path;
}

/** The folder or archive that it was found in, unless it was named. */
export function placeOf(entry: Entry): string | undefined {
  return entry.item.folder ?? (isMember(entry) ? entry.item.path : undefined);
}

/** What a file is that is no profile. */
export type FileRole = Role | NonNullable<Item["role"]>;

export function roleOf({ input, item }: Entry): FileRole | "profile" {
  return item.role ?? (input.fate === "not_a_profile" ? input.role : "profile");
}

/** The files that may be source code, which can have any name. */
export const texts = computed((): Picked[] =>
  entries.value.flatMap((entry) => {
    if (roleOf(entry) !== "source" && roleOf(entry) !== "other") return [];
    const { path } = entry.input;
    const unpacked = shown.value?.result.unpacked.get(path);
    if (unpacked) return [{ path, open: () => Promise.resolve(unpacked) }];
    return isMember(entry) ? [] : [entry.item];
  }),
);

/** Whether source was given by itself. As for `profmill cov`, the report is then of those files. */
export const isSourceNamed = computed(() => {
  const isWork = (entry: Entry): boolean => ["binary", "profile", "record"].includes(roleOf(entry));
  const projects = new Set(entries.value.filter(isWork).map(placeOf));
  projects.delete(undefined);
  return entries.value.some((entry) => roleOf(entry) === "source" && !projects.has(placeOf(entry)));
});

/** What to call a download: after its build, or the one folder or archive that has all the runs. */
export const downloadName = computed((): string | undefined => {
  const runs = entries.value.filter(({ input }) => input.fate === "merged");
  const service = param("service");
  const names = new Set(
    runs.map((entry) =>
      service && entry.item === serviceBuild.value.value ? keyOf(service) : placeOf(entry),
    ),
  );
  const only =
    names.size === 1 ? [...names][0]?.split("/").findLast((step) => /\w/.test(step)) : undefined;
  return shown.value?.request.build ?? only?.replace(/(\.(zip|tar|tgz|tzst|gz|zst))+$/, "");
});
