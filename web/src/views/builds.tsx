// The service's builds.

import type { VNode } from "preact";
import { useCallback, useEffect, useState } from "preact/hooks";

import { exact, messageOf, percent, plural, shortId } from "../format";
import type { Build } from "../generated/service";
import { Count, RowButton } from "../parts/cells";
import { Search } from "../parts/controls";
import { type Column, Table } from "../parts/table";
import { adjust, param } from "../state/address";
import { against, compareWithBuild, openBuild } from "../state/changes";
import { shown } from "../state/merges";
import { offersCoverage } from "../state/project";
import { baseOf, buildName, keyOf, listBuilds, parseFilter, refusal } from "../state/service";
import { History } from "./history";
import { TokenForm } from "./token-form";

const TYPING_PAUSE_MS = 200;

const when = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** The builds that a filter has found so far. */
interface List {
  filter: string;
  builds: Build[];
  next?: string | null;
}

export function Builds(): VNode {
  return refusal.value === undefined ? <BuildList /> : <TokenForm />;
}

function BuildList(): VNode {
  const filter = param("label") ?? "";
  const [list, setList] = useState<List>();
  /** What the page that was asked for last is to be added to. */
  const [earlier, setEarlier] = useState<List>();
  const [state, setState] = useState<{ isLoading: boolean; error?: string }>({ isLoading: true });

  useEffect(() => {
    const abort = new AbortController();
    const { builds, next } = earlier?.filter === filter ? earlier : { builds: [], next: null };
    const ask = async (): Promise<void> => {
      const page = await listBuilds(parseFilter(filter), next, abort.signal).catch(messageOf);
      if (abort.signal.aborted) return;
      setState({ isLoading: false, error: typeof page === "string" ? page : undefined });
      if (typeof page === "string") setList({ filter, builds, next });
      else setList({ filter, builds: [...builds, ...page.builds], next: page.next });
    };
    setState({ isLoading: true });
    const timer = setTimeout(
      () => void ask(),
      list && list.filter !== filter ? TYPING_PAUSE_MS : 0,
    );
    return () => {
      abort.abort();
      clearTimeout(timer);
    };
  }, [filter, earlier]);

  const builds = list?.builds ?? [];
  const load = useCallback(
    (offset: number, limit: number) =>
      Promise.resolve({ total: builds.length, rows: builds.slice(offset, offset + limit) }),
    [list],
  );
  // A row counts only the uploads with the labels that were asked for, and so does its profile.
  const nameOf = ({ build }: Build): string =>
    buildName(build, parseFilter(list?.filter ?? "").labels);
  const compare = (build: Build): void => {
    if (isComparable(build))
      compareWithBuild(nameOf(build), build.kind === "lines" ? "lines" : "counts");
  };
  const review = (build: Build): void => {
    const base = baseOf(build);
    if (base) openBuild(nameOf(build), against(base, "lines"));
  };
  const nothing = filter ? "No build matches." : "No builds yet. Send some with profmill upload.";

  return (
    <div class="pane">
      {state.error && (
        <p class="notice error" role="alert">
          Cannot list the builds: {state.error}
        </p>
      )}
      <div class="toolbar">
        <Search name="label" label="A key, or labels as branch=main" />
        <div class="buttons">
          {list?.next && (
            <button
              class="button"
              disabled={state.isLoading}
              onClick={() => setEarlier({ ...list })}
            >
              Load more
            </button>
          )}
          <button class="button" onClick={() => setEarlier({ filter, builds: [] })}>
            Refresh
          </button>
        </div>
      </div>
      {parseFilter(list?.filter ?? "").labels.length > 0 && (
        <History builds={builds} onChoose={(build) => openBuild(nameOf(build))} />
      )}
      <Table
        label="Builds"
        columns={columns(builds, compare, review)}
        load={load}
        question={filter}
        empty={state.isLoading || state.error ? "" : nothing}
        count={(total) =>
          state.isLoading ? "Loading…" : plural(total, "build") + (list?.next ? " so far" : "")
        }
        explain={({ build, labels }) => [build, ...labels].join("  ")}
        isSelected={({ build }) => build === keyOf(param("service") ?? "")}
        onChoose={(build) => openBuild(nameOf(build))}
        keys={{ c: compare, b: review }}
      />
    </div>
  );
}

function isComparable({ kind }: Build): boolean {
  if (kind === "lines") return offersCoverage.value;
  return !!shown.value?.result.hasCounts && kind !== "timer";
}

type Action = (build: Build) => void;

function columns(builds: Build[], compare: Action, review: Action): Column<Build>[] {
  const changes: Column<Build> = {
    title: "Changes",
    look: "word",
    cell: (row) =>
      row.base !== null && (
        <RowButton look="link" onPress={() => review(row)}>
          Against its base
        </RowButton>
      ),
  };
  const baseline: Column<Build> = {
    title: "Compare",
    look: "word",
    cell: (row) =>
      row.build === keyOf(param("baseline") ?? "")
        ? "The baseline"
        : isComparable(row) && (
            <RowButton look="link" onPress={() => compare(row)}>
              Use as baseline
            </RowButton>
          ),
  };
  const lines: Column<Build> = {
    title: "Lines",
    hint: "The share of its lines that ran",
    look: "number narrow",
    cell: ({ coverage }) => coverage && percent(coverage.covered / (coverage.lines || 1)),
  };
  return [
    {
      title: "Build",
      look: "key",
      cell: ({ build }) => (
        <code class="path" title={build}>
          {shortId(build)}
        </code>
      ),
    },
    {
      title: "Labels",
      look: "grow labels",
      cell: ({ labels }) => (
        <span title={labels.join("\n")}>
          {labels.map((label) => (
            <RowButton key={label} look="tag toggle" onPress={() => adjust({ label })}>
              {label}
            </RowButton>
          ))}
        </span>
      ),
    },
    ...(builds.some(({ coverage }) => coverage) ? [lines] : []),
    { title: "Kind", look: "word spare", cell: (row) => row.kind },
    { title: "Created", look: "date optional", cell: (row) => when.format(new Date(row.created)) },
    {
      title: "Merged",
      look: "number narrow optional",
      cell: (row) => <Count value={row.merged} />,
    },
    { title: "Pending", look: "number narrow spare", cell: (row) => <Count value={row.pending} /> },
    {
      title: "Set aside",
      look: "number narrow optional",
      cell: ({ rejected }) => <span class={rejected > 0 ? "bad" : "faint"}>{exact(rejected)}</span>,
    },
    ...(builds.some(baseOf) ? [changes] : []),
    ...(builds.some(isComparable) ? [baseline] : []),
  ];
}
