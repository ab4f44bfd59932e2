import { computed } from "@preact/signals";
import type { VNode } from "preact";
import { useCallback, useMemo } from "preact/hooks";
import type { Input } from "profmill";

import { exact, percent, plural, shortId } from "../format";
import { groupBy } from "../group";
import { Bar } from "../parts/cells";
import { Choices, Picker, Search } from "../parts/controls";
import { type Column, Table } from "../parts/table";
import { adjust, choice, link, param } from "../state/address";
import { closeAll, open, remove } from "../state/changes";
import { entries, type Entry, type FileRole, placeOf, roleOf } from "../state/contents";
import { builds } from "../state/merges";
import { isPassedOver } from "../state/project";

type Row = (
  Exclude<Input, { fate: "not_a_profile" }> | { fate: FileRole; path: string; note?: string }
) & {
  entries: Entry[];
};

const TITLES: Record<Row["fate"] | "all", string> = {
  all: "All",
  merged: "Merged",
  rejected: "Left out",
  may_repeat: "Repeat",
  empty: "Empty",
  other_build: "Other build",
  other_kind: "Other kind",
  binary: "Binary",
  source: "Source",
  lcov: "lcov",
  record: "Tests",
  config: "Settings",
  patch: "Patch",
  other: "Other",
};
const FILTERS = Object.keys(TITLES) as ["all", ...Row["fate"][]];

const byPath = new Intl.Collator("en", { numeric: true });

/** A project may have thousands of files that are no profiles, so those of a role share a row. */
function rowOfGroup(entries: [Entry, ...Entry[]]): Row {
  const [first] = entries;
  const [fate, { path }] = [roleOf(first) as FileRole, first.input];
  const unused = entries.every(isPassedOver) && "not used for coverage, which other files give";
  if (entries.length === 1) return { fate, path, entries, note: unused || undefined };
  const files =
    fate === "binary" ? `${exact(entries.length)} binaries` : plural(entries.length, "file");
  const note = fate === "other" ? `${files} with no counts, such as ${path}` : files;
  return {
    fate,
    path: placeOf(first) ?? path,
    note: unused ? `${note}, ${unused}` : note,
    entries,
  };
}

export const inputRows = computed((): Row[] => {
  const profiles = entries.value.flatMap((entry) =>
    entry.input.fate === "not_a_profile" ? [] : [{ ...entry.input, entries: [entry] }],
  );
  const others = entries.value.filter((entry) => roleOf(entry) !== "profile");
  const groups = groupBy(others, (entry) => `${roleOf(entry)} ${placeOf(entry) ?? entry.item.id}`);
  return [...profiles, ...Array.from(groups.values(), rowOfGroup)];
});

export function Inputs(): VNode {
  const all = useMemo(() => {
    const badFirst = (row: Row): number => (row.fate === "rejected" ? 0 : 1);
    return inputRows.value.toSorted(
      (a, b) => badFirst(a) - badFirst(b) || byPath.compare(a.path, b.path),
    );
  }, [inputRows.value]);
  const [filter, search] = [choice("fate", FILTERS), param("path")?.toLowerCase() ?? ""];
  const rows = useMemo(
    () =>
      all.filter(
        (row) =>
          (filter === "all" || row.fate === filter) && row.path.toLowerCase().includes(search),
      ),
    [all, filter, search],
  );
  const load = useCallback(
    (offset: number, limit: number) =>
      Promise.resolve({ total: rows.length, rows: rows.slice(offset, offset + limit) }),
    [rows],
  );
  const largestShare = useMemo(
    () => all.reduce((most, row) => Math.max(most, row.fate === "merged" ? row.share : 0), 0),
    [all],
  );
  const countOf = (fate: (typeof FILTERS)[number]): number =>
    fate === "all" ? all.length : all.filter((row) => row.fate === fate).length;

  return (
    <div class="pane">
      <div class="toolbar">
        <Search name="path" label="Search inputs" />
        <Choices
          label="Fate"
          options={FILTERS.filter((fate) => fate === filter || countOf(fate) > 0)}
          chosen={filter}
          draw={(fate) => (
            <>
              {TITLES[fate]} <span class="badge">{exact(countOf(fate))}</span>
            </>
          )}
          onChoose={(fate) => adjust({ fate })}
        />
        <div class="buttons">
          {rows.length > 0 && rows.length < all.length && (
            <button
              class="button"
              onClick={() => {
                remove(rows.flatMap((row) => row.entries));
                adjust({ fate: null, path: null });
              }}
            >
              Remove {rows.length === 1 ? "this input" : `these ${exact(rows.length)}`}
            </button>
          )}
          <Picker folder onPick={open}>
            Add a folder
          </Picker>
          <button class="button" onClick={closeAll}>
            Close all
          </button>
        </div>
      </div>
      <Table
        label="Inputs"
        columns={columns(largestShare)}
        load={load}
        question={`${filter} ${search}`}
        empty="No input matches."
        count={(total) => plural(total, "input")}
        keys={{ Delete: (row) => remove(row.entries) }}
        explain={(row) => "reason" in row && `${row.path}: ${row.reason}`}
      />
    </div>
  );
}

function columns(largestShare: number): Column<Row>[] {
  const ifMerged =
    (cell: (row: Extract<Row, { fate: "merged" }>) => VNode | string): Column<Row>["cell"] =>
    (row) =>
      row.fate === "merged" && cell(row);
  return [
    {
      title: "Fate",
      look: "fate",
      cell: ({ fate }) => <span class={`dot ${fate}`}>{TITLES[fate]}</span>,
    },
    {
      title: "Input",
      look: "grow",
      cell: (row) => (
        <>
          <span class="path" title={row.path}>
            {row.path}
          </span>
          {row.fate === "empty" && (
            <span class="reason faint">
              {row.path.endsWith(".damaged")
                ? "the runtime found it damaged, and set it aside"
                : "its program wrote nothing"}
            </span>
          )}
          {"note" in row && <span class="reason faint">{row.note}</span>}
          {"reason" in row && (
            <span class="reason" title={row.reason}>
              {row.reason}
            </span>
          )}
        </>
      ),
    },
    {
      title: "Kind",
      look: "word optional",
      cell: ifMerged((row) => row.kind ?? ""),
    },
    {
      title: "Format",
      look: "word spare",
      cell: ifMerged(({ format, version }) =>
        version === null ? format.replace("_", " ") : `${format} v${version}`,
      ),
    },
    {
      title: "Build",
      look: "word optional",
      cell: ifMerged((row) => <BuildLink ids={row.builds} />),
    },
    {
      title: "Share",
      hint: "Its part of all counts",
      look: "number wide",
      cell: ifMerged(({ share }) => <Bar part={share / largestShare}>{percent(share)}</Bar>),
    },
    {
      title: "Remove",
      look: "action",
      cell: (row) => (
        <button
          class="close"
          tabIndex={-1}
          aria-label={`Remove ${row.path}`}
          // The second click of a double click would land on the row that has moved up.
          onClick={({ detail }) => detail <= 1 && remove(row.entries)}
        >
          ×
        </button>
      ),
    },
  ];
}

function BuildLink({ ids }: { ids: string[] }): VNode {
  const [first = "", ...others] = ids;
  const id = <code title={ids.join("\n")}>{shortId(first)}</code>;
  return (
    <span>
      {builds.value.length > 1 && builds.value.some(({ id }) => id === first) ? (
        <a tabIndex={-1} href={link({ view: "functions", build: first })}>
          {id}
        </a>
      ) : (
        id
      )}
      {others.length > 0 && ` +${others.length}`}
    </span>
  );
}
