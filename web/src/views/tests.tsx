// The tests of a record: all of them, or those that ran the chosen line.

import type { VNode } from "preact";
import { useCallback, useMemo } from "preact/hooks";
import type { TestRow } from "profmill/reports";

import { plural } from "../format";
import { Search } from "../parts/controls";
import { useAnswer } from "../parts/hooks";
import { type Column, Table } from "../parts/table";
import { go, param } from "../state/address";
import type { Report } from "./lens";

const COLUMNS: Column<TestRow>[] = [
  {
    title: "Test",
    look: "grow",
    cell: ({ name, has_failed }) => (
      <>
        <span class="path" title={name}>
          {name}
        </span>
        {has_failed && <span class="tag bad">failed</span>}
      </>
    ),
  },
];

/** `path` is that of the file on screen, if there is one. */
export function Tests({ report, path }: { report: Report; path: string | undefined }): VNode {
  const { engine, tests, test } = report;
  const asked = path === undefined ? 0 : Number(param("line"));
  const answer = useAnswer(
    async () => ({ line: asked, ran: path && asked ? await engine.testsAt(path, asked) : tests }),
    [engine, path, asked],
  );
  const { line, ran } = answer ?? { line: 0, ran: tests };
  const search = param("tests")?.toLowerCase() ?? "";
  const rows = useMemo(
    () => ran?.filter(({ name }) => name.toLowerCase().includes(search)) ?? [],
    [ran, search],
  );
  const load = useCallback(
    (offset: number, limit: number) =>
      Promise.resolve({ total: rows.length, rows: rows.slice(offset, offset + limit) }),
    [rows],
  );
  const nothing = ran ? "No test ran this line." : "This line has no code.";
  return (
    <aside class="detail tests" aria-label="Tests">
      <h2>{line ? `Tests that ran line ${line}` : "All tests"}</h2>
      <p class="faint">
        Choose a test to see its lines{path && !line && ", or click a line to see its tests"}.
      </p>
      <Search name="tests" label="Search tests" />
      <Table
        label="Tests"
        columns={COLUMNS}
        load={load}
        question={`${line} ${search}`}
        empty={ran?.length ? "No test matches." : nothing}
        count={(total) => plural(total, "test")}
        isSelected={({ name }) => name === test}
        onChoose={({ name }) => go({ test: name === test ? null : name })}
      />
    </aside>
  );
}
