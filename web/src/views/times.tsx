// Function timers: a flame graph above a table.

import "../styles/times.css";

import type { Remote } from "comlink";
import type { VNode } from "preact";
import { useCallback } from "preact/hooks";
import type { TimedRow, TimesColumn, TimesQuery } from "profmill/reports";

import { duration, exact, percent, plural, sentence, short } from "../format";
import { Bar, Count, Name } from "../parts/cells";
import { Search } from "../parts/controls";
import { orderIn } from "../parts/order";
import { Resume } from "../parts/resume";
import { Exports } from "../parts/save";
import { type Column, Table } from "../parts/table";
import type { Reporter, Timed } from "../protocol";
import { go, param } from "../state/address";
import { isMerging } from "../state/merges";
import { attempt } from "../state/problem";
import { times } from "../state/reports";
import { FlameGraph } from "./flame";

const FORMATS = [
  { format: "folded", title: "Folded stacks", file: "times.folded" },
  { format: "speedscope", title: "speedscope", file: "times.speedscope.json" },
] as const;

const TOO_DEEP =
  "Some stacks are too deep for the folded format, which cuts them and keeps their time.";

export function Times(): VNode {
  const done = times.done.value;
  return done ? <Report engine={done.engine} {...done.result} /> : <Resume job={times} />;
}

function Report({ engine, outline, problems }: Timed & { engine: Remote<Reporter> }): VNode {
  const search = param("timed") ?? "";
  const { sort, reverse, sortBy } = orderIn<TimesColumn>(
    ["order", "rising"],
    ["self_ns", "total_ns", "calls", "name"],
  );
  const query: TimesQuery = { search, sort, reverse };
  const question = JSON.stringify(query);
  const load = useCallback(
    (offset: number, limit: number) => engine.timedFunctions(query, offset, limit),
    [engine, question],
  );
  const time = (key: "self_ns" | "total_ns", title: string, hint: string): Column<TimedRow> => ({
    title,
    hint,
    look: key === "self_ns" ? "number timed" : "number timed optional",
    sort: sortBy(key),
    cell: (row) => (
      <Bar tone={key === "self_ns" ? undefined : "cool"} part={row[key] / outline.total_ns}>
        {duration(row[key])}{" "}
        <span class="share">{percent(row[key] / (outline.total_ns || 1))}</span>
      </Bar>
    ),
  });
  const columns: Column<TimedRow>[] = [
    {
      title: "Function",
      look: "grow",
      sort: sortBy("name"),
      cell: (row) => (
        <>
          <Name segments={row.segments} />
          {outline.binaries.length > 1 && (
            <span class="tag">{outline.binaries[row.binary]?.path.split("/").at(-1)}</span>
          )}
          {row.folded_calls > 0 && (
            <span class="tag">{plural(row.folded_calls, "unlisted call")}</span>
          )}
        </>
      ),
    },
    time("self_ns", "Self", "The time in it, and not in the timed functions that it called"),
    time("total_ns", "Total", "The time with it anywhere on the stack"),
    {
      title: "Calls",
      look: "number optional",
      sort: sortBy("calls"),
      cell: (row) => <Count value={row.calls} />,
    },
  ];
  const zoomTo = async ({ index }: TimedRow): Promise<void> => {
    go({ node: (await engine.heaviestNode(index))?.toString() ?? null });
  };
  const notes = [
    ...problems.map(sentence),
    ...outline.notes,
    ...(outline.is_too_deep_for_folded_stacks ? [TOO_DEEP] : []),
  ];

  return (
    <div class="pane">
      <div class="doubts">
        {notes.map((note) => (
          <p key={note} class="notice">
            {note}
          </p>
        ))}
      </div>
      <div class="toolbar">
        <Search name="timed" label="Search functions" />
        <p class="figures totals">
          <span>
            <b>{duration(outline.total_ns)}</b> in {plural(outline.runs, "run")}
          </span>
          <span title={exact(outline.calls)}>
            <b>{short(outline.calls)}</b> calls
          </span>
        </p>
        <Exports
          label="Download"
          formats={FORMATS}
          disabled={isMerging.value || times.isBehind.value}
          write={(format) => engine.writeTimes(format)}
        />
      </div>
      <FlameGraph engine={engine} search={search} wholeNs={outline.total_ns} />
      <Table
        label="Timed functions"
        columns={columns}
        load={load}
        question={question}
        empty="No function matches."
        count={(total) => plural(total, "function")}
        onChoose={(row) => attempt("Cannot zoom", zoomTo(row))}
      />
    </div>
  );
}
