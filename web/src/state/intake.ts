// Takes what the user drops or picks, or what `profmill view` was given.

import { batch } from "@preact/signals";

import { adjust, param } from "./address";
import { add, addTexts, isEmpty, setBaseline, sorting } from "./files";
import type { Picked } from "./picked";
import { attempt } from "./problem";
import { type Sorted, sortFiles } from "./sorting";

/** Counts cancellations, so that what was under way can tell that it is not wanted. */
let round = 0;

export function cancelSorting(): void {
  round++;
  sorting.value = 0;
}

export function open(files: Picked[] | Promise<Picked[]>): void {
  take(files, ({ sources, texts }) => {
    const followsLink = isEmpty.value && param("view") !== null;
    const has = (role: string): boolean => sources.some((source) => source.role === role);
    add(sources);
    addTexts(texts);
    if (followsLink) return;
    // Other files or names number the nodes anew.
    if (sources.length > 0) adjust({ node: null });
    if (has("times")) adjust({ view: "times" });
    else if ((has("binary") || texts.length > 0) && param("view") !== "times") {
      adjust({ view: "coverage" });
    }
  });
}

export function openBaseline(files: Picked[] | Promise<Picked[]>): void {
  take(files, ({ sources }) => {
    if (sources.every(({ role }) => role !== "profile")) throw new Error("it has no profiles");
    setBaseline(sources.filter(({ role }) => role !== "times"));
  });
}

function take(files: Picked[] | Promise<Picked[]>, use: (sorted: Sorted) => void): void {
  const own = round;
  const work = async (): Promise<void> => {
    const sorted = await sortFiles(await files);
    if (sorted.sources.length + sorted.texts.length === 0)
      throw new Error("there are no files in it");
    if (own === round) batch(() => use(sorted));
  };
  const finish = (): void => {
    if (own === round) sorting.value--;
  };
  sorting.value++;
  attempt("Cannot open that", work().finally(finish));
}
