// Every way in which the user changes what is open. Each is one step in the browser's history.

import { batch, computed, effect, signal } from "@preact/signals";

import { plural } from "../format";
import { groupBy } from "../group";
import { adjust, blank, type Changes, go, origin, param } from "./address";
import { entries, type Entry, isMember, placeOf, roleOf } from "./contents";
import {
  baseline,
  type FileSet,
  hasLostFiles,
  local,
  opened,
  remember,
  serviceBuild,
} from "./files";
import { type Item, toItems, withoutMembers } from "./items";
import { isMerging, listings } from "./merges";
import type { Listing } from "./picked";
import { attempt } from "./problem";
import { combine } from "./repeats";
import { offersCoverage } from "./reports";

interface Loss {
  /** What was closed, in a sentence. */
  text: string;
  /** What the user may have meant instead: a button's title, and what it does. */
  remedies: [string, () => void][];
}

const lastLoss = signal<Loss & { origin: string }>();

/** What the change that led to the open files closed, if anything. */
export const loss = computed((): Loss | undefined =>
  lastLoss.value?.origin === JSON.stringify(origin()) ? lastLoss.value : undefined,
);

export function dismissLoss(): void {
  lastLoss.value = undefined;
}

/** Other files number the flame graph's nodes anew, so its zoom does not carry over. */
function change(changes: Changes, text?: string, ...others: Loss["remedies"]): void {
  const before = { ...origin(), node: param("node"), build: param("build") };
  batch(() => {
    go({ node: null, ...changes });
    hasLostFiles.value = false;
    const remedies: Loss["remedies"] = [["Undo", () => go(before)], ...others];
    lastLoss.value = text ? { text, remedies, origin: JSON.stringify(origin()) } : undefined;
  });
}

function withLocal(files: Partial<FileSet>): Changes {
  return { local: remember({ ...local.value, ...files }) };
}

const isOwn = (item: Item): boolean => !item.isExample;

/** The items of the last drop, until it is known what they are. */
const newcomers = signal<Item[]>([]);

export function open(list: Listing): void {
  take(list, (added) => {
    const followsLink = opened.value.length === 0 && param("view") !== null;
    const old = local.value.open.filter(isOwn);
    const only = (open: Item[]): Changes => ({
      ...withLocal({ open, baseline: local.value.baseline.filter(isOwn) }),
      example: null,
      ...(followsLink && { node: param("node") }),
    });
    const open = combine(old, added);
    const repeats = old.length + added.length - open.length;
    const text = `${plural(repeats, "file")} came twice, and only one of each is open.`;
    const keepBoth = (): void => change(only([...old, ...added]));
    change(only(open), repeats > 0 ? text : undefined, ["Keep both", keepBoth]);
    newcomers.value = followsLink ? [] : added;
  });
}

// Timer files, binaries and source are added for the view that shows them.
effect(() => {
  if (newcomers.value.length === 0 || isMerging.value) return;
  const items = new Set(newcomers.value);
  const added = entries.value.filter(({ item }) => items.has(item));
  newcomers.value = [];
  if (added.some(({ input }) => input.fate === "merged" && input.format === "times")) {
    adjust({ view: "times" });
  } else if (added.some((entry) => ["binary", "source", "lcov"].includes(roleOf(entry)))) {
    if (offersCoverage.value && param("view") !== "times") adjust({ view: "coverage" });
  }
});

export function openBaseline(list: Listing): void {
  take(list, (added) => {
    const sides = { baseline: null, base: null, new: null };
    change({ ...withLocal({ baseline: combine([], added) }), ...sides });
  });
}

/** Counts cancellations, so that a listing that was under way can tell that it is not wanted. */
let round = 0;

export function cancelListings(): void {
  round++;
  listings.value = 0;
}

function take(list: Listing, use: (items: Item[]) => void): void {
  const own = round;
  const work = async (): Promise<void> => {
    let items: Item[] | undefined;
    try {
      items = await toItems(list);
      if (items.length === 0) throw new Error("there are no files in it");
    } finally {
      batch(() => {
        if (own !== round) return;
        listings.value--;
        if (items?.length) use(items);
      });
    }
  };
  listings.value++;
  attempt("Cannot open that", work());
}

export function remove(removed: Entry[]): void {
  const [gone, had] = [removed, entries.value].map((all) => groupBy(all, ({ item }) => item));
  const build = serviceBuild.value.value;
  const open = opened.value.flatMap((item) => {
    const own = gone?.get(item);
    if (item === build) return [];
    if (!own) return [item];
    if (!own.every(isMember) || own.length === had?.get(item)?.length) return [];
    return [
      withoutMembers(
        item,
        own.map(({ input }) => input.path),
      ),
    ];
  });
  // What is left of the example is no longer what its address stands for.
  const files = { open, ...(param("baseline") === null && { baseline: baseline.value }) };
  const changes = {
    ...withLocal(files),
    example: null,
    ...(build && gone?.has(build) && { service: null }),
  };
  const [first, second] = removed;
  const count = removed.filter(isMember).length > 0 ? namesakes(removed) : removed.length;
  change(
    changes,
    `Removed ${first && !second && count === 1 ? first.input.path : plural(count, "file")}.`,
  );
}

/** Members are known by their paths, which an archive may have twice. */
function namesakes(removed: Entry[]): number {
  const name = ({ item, input }: Entry): string => `${item.id} ${input.path}`;
  const names = new Set(removed.map(name));
  return entries.value.filter((entry) => names.has(name(entry))).length;
}

export function closeAll(): void {
  change({ ...blank(), local: "none" }, "Closed all files.");
}

export function openExample(example: string): void {
  if (param("example") === example) return;
  change(
    { ...blank(), example, local: "none" },
    local.value.open.some(isOwn) ? "Closed your files." : undefined,
  );
}

/** Shows one of the service's builds in place of the open counts. Binaries and source stay. */
export function openBuild(service: string): void {
  const counted = new Set(
    entries.value
      .filter((it) => roleOf(it) === "profile" || (roleOf(it) === "lcov" && !placeOf(it)))
      .map((it) => it.item),
  );
  const open = local.value.open.filter((item) => !counted.has(item));
  const closed = local.value.open.length - open.length;
  const changes = { service, example: null, build: null, view: null };
  if (closed === 0) change(changes);
  else change({ ...changes, ...withLocal({ open }) }, `Closed ${plural(closed, "file")} of yours.`);
  serviceBuild.retry();
}

export function compareWithBuild(baseline: string): void {
  change({ baseline, base: null, new: null, view: "compare", node: param("node") });
}
