// The service's builds.

import type { VNode } from "preact";
import { useCallback, useEffect, useState } from "preact/hooks";

import { exact, messageOf, plural, shortId } from "../format";
import { Count, RowButton } from "../parts/cells";
import { Search } from "../parts/controls";
import { type Column, Table } from "../parts/table";
import { adjust, param } from "../state/address";
import { shown } from "../state/merges";
import { attempt } from "../state/problem";
import {
  type BuildPage,
  compareWithBuild,
  followLink,
  listBuilds,
  openBuild,
  refusal,
  type ServiceBuild,
  token,
} from "../state/service";

const TYPING_PAUSE_MS = 200;

const when = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function Builds(): VNode {
  const filter = param("label") ?? "";
  const [list, setList] = useState<BuildPage>();
  const [error, setError] = useState<string>();
  /** The page that was asked for last, and the builds before it. */
  const [asked, setAsked] = useState<{ filter: string } & BuildPage>();

  useEffect(() => {
    let isCurrent = true;
    const earlier = asked?.filter === filter ? asked : undefined;
    const ask = async (): Promise<void> => {
      const labels = filter.split(/\s+/).filter(Boolean);
      const page = await listBuilds(labels, earlier?.next ?? null).catch(messageOf);
      if (!isCurrent) return;
      setError(typeof page === "string" ? page : undefined);
      if (typeof page === "string") setList({ builds: [], next: null });
      else setList({ ...page, builds: [...(earlier?.builds ?? []), ...page.builds] });
    };
    const timer = setTimeout(() => void ask(), list ? TYPING_PAUSE_MS : 0);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [filter, asked]);

  const load = useCallback(
    (offset: number, limit: number) => {
      const builds = list?.builds.toSorted((a, b) => b.created.localeCompare(a.created)) ?? [];
      return Promise.resolve({ total: builds.length, rows: builds.slice(offset, offset + limit) });
    },
    [list],
  );
  const refresh = (): void => setAsked({ filter, builds: [], next: null });
  const open = ({ build }: ServiceBuild): void =>
    attempt("Cannot open the build", openBuild(build, "functions"));

  if (refusal.value !== undefined) return <TokenForm reason={refusal.value} retry={refresh} />;
  return (
    <div class="pane">
      <div class="toolbar">
        <Search name="label" label="Filter by label, as branch=main" />
        <div class="buttons">
          {list?.next && (
            <button class="button" onClick={() => setAsked({ filter, ...list })}>
              Load more
            </button>
          )}
          <button class="button" onClick={refresh}>
            Refresh
          </button>
        </div>
      </div>
      <Table
        label="Builds"
        columns={columns()}
        load={load}
        question={filter}
        empty={
          error ??
          (!list
            ? ""
            : filter
              ? "No build has these labels."
              : "No builds yet. Send some with profmill upload.")
        }
        count={(total) => plural(total, "build") + (list?.next ? " so far" : "")}
        onChoose={open}
        keys={{ c: compare }}
      />
    </div>
  );
}

function compare({ build }: ServiceBuild): void {
  attempt("Cannot open the build", compareWithBuild(build));
}

function columns(): Column<ServiceBuild>[] {
  const baseline: Column<ServiceBuild> = {
    title: "Compare",
    look: "word",
    cell: (row) => (
      <RowButton look="link" onPress={() => compare(row)}>
        Use as baseline
      </RowButton>
    ),
  };
  return [
    {
      title: "Build",
      look: "word",
      cell: ({ build }) => <code title={build}>{shortId(build)}</code>,
    },
    {
      title: "Labels",
      look: "grow",
      cell: ({ labels }) =>
        labels.map((label) => (
          <RowButton key={label} look="tag toggle" onPress={() => adjust({ label })}>
            {label}
          </RowButton>
        )),
    },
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
    ...(shown.value ? [baseline] : []),
  ];
}

function TokenForm({ reason, retry }: { reason: string; retry: () => void }): VNode {
  const [text, setText] = useState("");
  return (
    <div class="welcome">
      <form
        class="drop-zone solid"
        onSubmit={(event) => {
          event.preventDefault();
          token.value = text.trim();
          refusal.value = "";
          retry();
          attempt("Cannot open the build", followLink());
        }}
      >
        <h2>Enter the read token</h2>
        <p role="status">
          {token.value && reason
            ? `That did not work: ${reason}.`
            : "It is forgotten when you leave this page."}
        </p>
        <div class="buttons">
          <input
            type="password"
            aria-label="Read token"
            autocomplete="current-password"
            value={text}
            onInput={(event) => setText(event.currentTarget.value)}
          />
          <button class="button primary">Show builds</button>
        </div>
      </form>
    </div>
  );
}
