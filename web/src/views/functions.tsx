import type { VNode } from "preact";
import { useCallback, useLayoutEffect, useState } from "preact/hooks";
import type { Column as SortKey, Query, Row } from "profmill";

import { exact, percent, plural, short } from "../format";
import { Bar, Count, Name, RowButton } from "../parts/cells";
import { Search } from "../parts/controls";
import { useAnswer } from "../parts/hooks";
import { orderIn } from "../parts/order";
import { type Column, Table } from "../parts/table";
import { adjust, go, param } from "../state/address";
import type { Shown } from "../state/merges";
import { coverage, showSource } from "../state/reports";
import { DetailPane } from "./detail";
import { currentScoping, scopeTitle } from "./scopes";

export function Functions({ engine, result: { outline } }: Shown): VNode {
  const [expanded, setExpanded] = useState<number[]>([]);
  useLayoutEffect(() => setExpanded([]), [engine]);
  const [scope, selected] = [param("scope"), param("function")];
  const { sort, reverse, sortBy } = orderIn<SortKey>(
    ["sort", "reverse"],
    ["counts", "calls", "max_count", "name"],
  );
  const query: Query = {
    search: param("search") ?? "",
    scope: scope === null ? null : [currentScoping(), scope],
    sort,
    reverse,
  };
  const question = JSON.stringify(query);
  const load = useCallback(
    (offset: number, limit: number) => engine.functions({ ...query, expanded }, offset, limit),
    [engine, question, expanded],
  );
  const largest = useAnswer(async () => {
    const top = async (sort: SortKey): Promise<Row | undefined> =>
      (await engine.functions({ sort }, 0, 1)).rows[0];
    return { share: (await top("counts"))?.share, calls: (await top("calls"))?.calls };
  }, [engine]);

  const hasSource = !!coverage.done.value?.result.report;
  const isExpanded = (row: Row): boolean => expanded.includes(row.rank);
  const expand = (row: Row, open: boolean): void => {
    const others = expanded.filter((rank) => rank !== row.rank);
    setExpanded(open && (row.clones > 0 || row.is_clone) ? [...others, row.rank] : others);
  };

  const calls: Column<Row> = {
    title: "Calls",
    look: "number wide counted optional",
    sort: sortBy("calls"),
    cell: ({ calls }) => (
      <Bar tone="cool" part={(calls ?? 0) / (largest?.calls ?? 0)}>
        {exact(calls ?? 0)}
      </Bar>
    ),
  };
  const uniform: Column<Row> = {
    title: "Uniform",
    hint: "Its counts with the whole wave active; the rest diverged. ~ marks an estimate",
    look: "number wide",
    cell: ({ uniformity }) =>
      uniformity && (
        <Bar tone="cool" part={uniformity.share}>
          {uniformity.is_estimate && "~"}
          {percent(uniformity.share)}
        </Bar>
      ),
  };
  const columns: Column<Row>[] = [
    {
      title: "#",
      hint: "Place by counts",
      look: "rank faint optional",
      cell: (row) => !row.is_clone && exact(row.rank + 1),
    },
    {
      title: "Function",
      look: "grow",
      sort: sortBy("name"),
      cell: (row) => (
        <>
          {row.is_clone && <span class="branch" />}
          <Name segments={row.segments} />
          {row.file && <span class="tag">{row.file}</span>}
          {hasSource && (
            <RowButton look="tag toggle to-source" onPress={() => showSource(row)}>
              Source
            </RowButton>
          )}
          {row.clones > 0 && (
            <RowButton look="tag toggle" onPress={() => expand(row, !isExpanded(row))}>
              <span class={isExpanded(row) ? "chevron down" : "chevron"} />
              {plural(row.clones, "clone")}
            </RowButton>
          )}
        </>
      ),
    },
    {
      title: "Share",
      hint: "Its part of all counts",
      look: "number wide",
      sort: sortBy("counts"),
      cell: ({ share }) => <Bar part={share / (largest?.share ?? 0)}>{percent(share)}</Bar>,
    },
    {
      title: "Counts",
      hint: "The sum of its counters",
      look: "number optional",
      cell: (row) => <Count value={row.counts} />,
    },
    ...(outline.knows_calls ? [calls] : []),
    ...(outline.on_gpu ? [uniform] : []),
    {
      title: "Largest counter",
      look: "number spare",
      sort: sortBy("max_count"),
      cell: (row) => <Count value={row.max_count} />,
    },
  ];

  return (
    <div class="panes">
      <div class="pane">
        <div class="toolbar">
          <Search name="search" label="Search functions" />
          {scope !== null && (
            <button class="chip" title="Show all functions" onClick={() => go({ scope: null })}>
              <span>{scopeTitle(scope)}</span> ×
            </button>
          )}
          <p class="figures">
            <span>
              <b>{exact(outline.functions_run)}</b> of {plural(outline.total_functions, "function")}{" "}
              ran
            </span>
            <span title={exact(outline.total_counts)}>
              <b>{short(outline.total_counts)}</b> counts
            </span>
            <span class="tag">{outline.kind ?? "sampled"}</span>
          </p>
        </div>
        <Table
          label="Functions"
          columns={columns}
          load={load}
          question={question}
          empty="No function matches."
          count={(total) => plural(total, expanded.length > 0 ? "row" : "function")}
          nesting={(row) => ({
            level: row.is_clone ? 2 : 1,
            expanded: row.clones > 0 ? isExpanded(row) : undefined,
          })}
          isSelected={(row) => row.name === selected}
          onChoose={(row) => go({ function: row.name })}
          onReach={(row) => {
            if (selected !== null) adjust({ function: row.name });
          }}
          keys={{
            ArrowRight: (row) => expand(row, true),
            ArrowLeft: (row) => expand(row, false),
            s: hasSource ? showSource : undefined,
          }}
        />
      </div>
      {selected !== null && <DetailPane engine={engine} name={selected} />}
    </div>
  );
}
