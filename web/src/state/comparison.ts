// Which two merges are compared, and the result.

import { computed, signal } from "@preact/signals";

import type { Compared, Selection } from "../protocol";
import { param } from "./address";
import { baseline } from "./files";
import { Job } from "./job";
import { builds, everything, selectBuild } from "./merges";

/** One side of a comparison is `open`, `baseline`, or the ID of a build. */
function selectSide(side: string | null): Selection | undefined {
  if (side !== "open" && side !== "baseline") return selectBuild(side);
  const sources = side === "open" ? everything.done.value?.request[0].sources : baseline.value;
  return sources?.length ? { sources } : undefined;
}

/** The base and the new side: those of the address, or else the likeliest. */
export const sides = computed((): [string, string] => {
  const [first, second] = builds.value;
  const likeliest: [string, string] =
    baseline.value.length === 0 && first && second ? [second.id, first.id] : ["baseline", "open"];
  const asked = (key: "base" | "new"): string | null =>
    selectSide(param(key)) ? param(key) : null;
  return [asked("base") ?? likeliest[0], asked("new") ?? likeliest[1]];
});

/** The sides whose comparison was cancelled or failed, until the user asks again. */
export const abandoned = signal<string>();

const pairKey = computed(() => [...sides.value, baseline.value[0]?.id].join());

export const comparison: Job<[Selection, Selection], Compared> = new Job(
  (): [Selection, Selection] | undefined => {
    const [base, next] = sides.value.map(selectSide);
    if (!base || !next || abandoned.value === pairKey.value) return undefined;
    // It is made only when looked at, and then kept for the way back.
    return param("view") === "compare" ? [base, next] : comparison.done.peek()?.request;
  },
  (engine, [base, next], onProgress) => engine.compare(base, next, onProgress),
  () => (abandoned.value = pairKey.value),
);
