import { computed } from "@preact/signals";
import type { VNode } from "preact";
import { useCallback, useMemo } from "preact/hooks";
import type { Input } from "profmill";

import { exact, percent, plural, shortId } from "../format";
import { groupBy } from "../group";
import { Bar } from "../parts/cells";
import { Choices, Picker, Search } from "../parts/controls";
import { type Column, Table } from "../parts/table";
import type { Merged } from "../protocol";
import { adjust, choice, link, param } from "../state/address";
import { closeAll, openedAs, remove, texts, type Texts } from "../state/files";
import { open } from "../state/intake";
import { builds, everything } from "../state/merges";
import { times } from "../state/reports";
import { isArchive } from "../state/sorting";

type Row = (Input | { fate: "binary" | "source"; path: string; note?: string }) & {
  owners: number[];
};

const FILTERS = ["all", "merged", "rejected", "empty", "binary", "source"] as const;
const TITLES = {
  all: "All",
  merged: "Merged",
  rejected: "Left out",
  empty: "Empty",
  other_build: "Other build",
  binary: "Binary",
  source: "Source",
};

const byPath = new Intl.Collator("en", { numeric: true });

function accounted(result: Pick<Merged, "account" | "owners"> | undefined): Row[] {
  const inputs = result?.account.inputs ?? [];
  return inputs.map((input, index) => ({ ...input, owners: [result?.owners[index] ?? -1] }));
}

/** A build folder may have hundreds, which share a row. */
function binaries(): Row[] {
  const groups = groupBy(openedAs("binary"), ({ folder, id }) => folder ?? id);
  return Array.from(groups.values(), ([{ id, path, folder = path }, ...others]) => {
    const owners = [id, ...others.map((other) => other.id)];
    if (others.length === 0) return { fate: "binary", owners, path };
    const note = `${exact(owners.length)} binaries, of which those that ran are read`;
    return { fate: "binary", owners, path: folder, note };
  });
}

function describe({ files }: Texts): string {
  const archive = files.find(({ path }) => isArchive(path));
  const unopened = archive ? `; archives in it, such as ${archive.path}, are not opened` : "";
  return files[0]?.folder === undefined ? "" : plural(files.length, "file") + unopened;
}

export const inputRows = computed((): Row[] => [
  ...accounted(everything.done.value?.result),
  ...accounted(times.done.value?.result),
  ...binaries(),
  ...texts.value.map((it): Row => ({
    fate: "source",
    owners: [it.id],
    path: it.path,
    note: describe(it),
  })),
]);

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
                remove(rows, all);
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
        keys={{ Delete: (row) => remove([row], all) }}
        explain={(row) => row.fate === "rejected" && `${row.path}: ${row.reason}`}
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
          {row.fate === "empty" && <span class="reason faint">its program wrote nothing</span>}
          {"note" in row && <span class="reason faint">{row.note}</span>}
          {row.fate === "rejected" && (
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
      cell: ifMerged((row) => row.kind ?? (row.builds.length > 0 ? "" : "sampled")),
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
          onClick={() => remove([row], inputRows.value)}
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
      {builds.value.length > 1 ? (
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
