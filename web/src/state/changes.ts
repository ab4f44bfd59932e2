// Every way in which the user changes what is open. Each is one step in the browser's history.

import { batch, computed, effect, signal } from "@preact/signals";

import { plural } from "../format";
import { groupBy } from "../group";
import { adjust, blank, type Changes, go, origin, param } from "./address";
import { entries, type Entry, isMember, roleOf } from "./contents";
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
import { isPassedOver, offersCoverage } from "./project";
import { combine } from "./repeats";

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
  } else if (added.some((entry) => !["profile", "other"].includes(roleOf(entry)))) {
    if (offersCoverage.value && param("view") !== "times") adjust({ view: "coverage" });
    if (added.some((entry) => roleOf(entry) === "patch")) adjust({ lines: "changes" });
  }
});

export function openBaseline(list: Listing): void {
  take(list, (added) => {
    const sides = { baseline: null, base: null, new: null, lines: "changes" };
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
  change(
    changes,
    `Removed ${first && !second ? first.input.path : plural(removed.length, "file")}.`,
  );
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

/** Shows one of the service's builds. Open counts are set aside, and binaries and source stay. */
export function openBuild(service: string, also: Changes = {}): void {
  const hasCounts = (entry: Entry): boolean =>
    roleOf(entry) === "profile" ||
    roleOf(entry) === "record" ||
    (roleOf(entry) === "lcov" && !isPassedOver(entry));
  const counted = new Set(entries.value.filter(hasCounts).map(({ item }) => item));
  const { open, aside = [] } = local.value;
  const leaving = open.filter((item) => counted.has(item));
  const files = { open: open.filter((item) => !counted.has(item)), aside: [...aside, ...leaving] };
  const changes = { service, example: null, build: null, view: null, ...also };
  change(leaving.length > 0 ? { ...changes, ...withLocal(files) } : changes);
  serviceBuild.retry();
}

/** What can be done with the files that `openBuild` set aside: a button's title, and its work. */
export const ASIDE_CHOICES: Record<string, () => void> = {
  "Show them": () => {
    const { open, aside = [] } = local.value;
    change({ ...withLocal({ open: [...aside, ...open], aside: [] }), service: null, view: null });
  },
  "Add them": () => {
    const { open, aside = [] } = local.value;
    change(withLocal({ open: [...aside, ...open], aside: [] }));
  },
  "Close them": () => change(withLocal({ aside: [] }), "Closed your files."),
};

/** The changes that compare the open counts, or the open lines, with a service's build. */
export function against(baseline: string, what: "counts" | "lines"): Changes {
  return what === "lines"
    ? { baseline, view: "coverage", lines: "changes", file: null, line: null }
    : { baseline, view: "compare", base: null, new: null };
}

export function compareWithBuild(baseline: string, what: "counts" | "lines"): void {
  change({ ...against(baseline, what), node: param("node") });
}
