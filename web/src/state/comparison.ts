// Which two merges are compared, and the result.

import { computed } from "@preact/signals";

import type { Compared, Selection } from "../protocol";
import { param } from "./address";
import { baseline } from "./files";
import { itemOf, sourcesOf } from "./items";
import { Job } from "./job";
import { builds, select, selectBuild, shown } from "./merges";

interface Side {
  key: string;
  select: () => Promise<Selection>;
}

/** One side of a comparison is `open`, `baseline`, or the ID of a build. */
function side(name: string | null): Side | undefined {
  const merge = shown.value;
  if (merge && (name === "open" || name === merge.request.build)) {
    // The counts on screen, even if their files have changed since.
    const select = async (): Promise<Selection> => ({
      sources: sourcesOf([itemOf("the open files", await merge.engine.write({}))]),
    });
    return { key: merge.request.key, select };
  }
  const request = name === "baseline" ? select(baseline.value) : selectBuild(name);
  return request && { key: request.key, select: () => Promise.resolve(request) };
}

/** The base and the new side: those of the address, or else the likeliest. */
export const sides = computed((): [string, string] => {
  const ids = builds.value.map(({ id }) => id);
  const newest = shown.value?.request.build ?? ids[0];
  const other = ids.find((id) => id !== newest);
  const hasBaseline = baseline.value.length > 0 || param("baseline") !== null;
  const likeliest = !hasBaseline && newest && other ? ([other, newest] as const) : undefined;
  const asked = (key: "base" | "new"): string | null => (side(param(key)) ? param(key) : null);
  return [asked("base") ?? likeliest?.[0] ?? "baseline", asked("new") ?? likeliest?.[1] ?? "open"];
});

export const comparison: Job<{ key: string; base: Side; next: Side }, Compared> = new Job(
  () => {
    const [base, next] = sides.value.map(side);
    if (!base || !next) return undefined;
    const key = `${base.key} / ${next.key}`;
    // It is made only when looked at, and then kept for the way back.
    const isWanted = param("view") === "compare" || comparison.done.peek()?.request.key === key;
    return isWanted ? { key, base, next } : undefined;
  },
  async (engine, { base, next }, onProgress) =>
    engine.compare(await base.select(), await next.select(), onProgress),
);
