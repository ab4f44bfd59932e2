// The files that a patch changes, or whose coverage differs from a baseline's.

import type { VNode } from "preact";
import { useCallback } from "preact/hooks";
import type { FileQuery, Reviewed, ReviewedFile, Share } from "profmill/reports";

import { exact, percent, plural, shortId } from "../format";
import { Stat } from "../parts/cells";
import { useAnswer } from "../parts/hooks";
import { type Column, Table } from "../parts/table";
import { go } from "../state/address";
import type { Report } from "./lens";

function Lines({ covered, count }: Share): VNode {
  if (count === 0) return <span class="faint">–</span>;
  return (
    <span>
      {percent(covered / count)}{" "}
      <small class="faint">
        {exact(covered)}/{exact(count)}
      </small>
    </span>
  );
}

export function Review({ report, query }: { report: Report; query: FileQuery }): VNode | null {
  const { engine, test, patch, baseline } = report;
  const question = JSON.stringify([query, test]);
  const review = useAnswer(() => engine.review(query, test), [engine, question]);
  const files = review?.files ?? [];
  const load = useCallback(
    (offset: number, limit: number) =>
      Promise.resolve({ total: files.length, rows: files.slice(offset, offset + limit) }),
    [review],
  );
  if (!review) return null;
  const { changed, before, after, uncounted } = review;
  const rest =
    uncounted.length > 0 ? `. No changed line is counted in ${uncounted.join(", ")}` : "";
  return (
    <>
      <dl class="stats banner">
        {changed && (
          <Stat title={`Lines changed by ${patch ?? ""}`}>
            <Lines {...changed} />
          </Stat>
        )}
        {before && (
          <Stat title={`Baseline: ${shortId(baseline ?? "")}`}>
            <Lines {...before} />
          </Stat>
        )}
        <Stat title="All lines">
          <Lines {...after} />
        </Stat>
      </dl>
      <Table
        label="Changed files"
        columns={columns(review)}
        load={load}
        question={question}
        empty={before ? "No file's coverage has changed." : "No line with code has changed."}
        count={(total) => plural(total, "file") + rest}
        onChoose={({ path }) => path !== null && go({ file: path, line: null })}
      />
    </>
  );
}

function columns({ changed, before }: Reviewed): Column<ReviewedFile>[] {
  const share = (title: string, key: "changed" | "before" | "after"): Column<ReviewedFile> => ({
    title,
    look: key === "changed" ? "number wide" : "number wide optional",
    cell: (row) => <Lines {...row[key]} />,
  });
  const missed = ({ count, covered }: Share): number => count - covered;
  const movement: Column<ReviewedFile> = {
    title: "Missed",
    hint: "How many more of its lines never ran than in the baseline",
    look: "number narrow",
    cell: (row) => {
      const more = missed(row.after) - missed(row.before);
      return <span class={more > 0 ? "bad" : "faint"}>{(more > 0 ? "+" : "") + exact(more)}</span>;
    },
  };
  return [
    {
      title: "File",
      look: "grow",
      cell: ({ name, path }) => (
        <>
          <span class="path" title={name}>
            {name}
          </span>
          {path === null && <span class="reason faint">only in the baseline</span>}
        </>
      ),
    },
    ...(changed ? [share("Changed lines", "changed")] : []),
    ...(before ? [share("Baseline", "before")] : []),
    share("All lines", "after"),
    ...(before ? [movement] : []),
  ];
}
