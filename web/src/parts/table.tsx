// A table that asks for and draws only the rows in sight.

import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useState } from "preact/hooks";
import type { Page } from "profmill";

import { useAnswer, useSize } from "./hooks";

/** The style sheet's `--row`. */
const ROW_HEIGHT = 28;

/** Firefox lays out nothing taller than about 17 million pixels, so longer tables are scaled. */
const MAX_HEIGHT = 8_000_000;

/** Rows are asked for in blocks, with one to spare on each side. */
const BLOCK = 8;

export interface Column<Row> {
  title: string;
  hint?: string;
  /** Its class in the style sheet. */
  look: string;
  cell: (row: Row) => ComponentChildren;
  sort?: { direction: "ascending" | "descending" | undefined; choose: () => void };
}

interface Props<Row> {
  label: string;
  columns: Column<Row>[];
  /** The rows are asked for again whenever this is another function. */
  load: (offset: number, limit: number) => Promise<Page<Row>>;
  /** When this changes, the table returns to its top. */
  question: string;
  empty: string;
  /** Words the number of rows, for the line under the table. */
  count: (total: number) => string;
  /** What of the cursor's row is too long for a cell, to be written out under the table. */
  explain?: (row: Row) => string | false;
  /** Makes it a tree. */
  nesting?: (row: Row) => { level: number; expanded: boolean | undefined };
  isSelected?: (row: Row) => boolean;
  /** A click on a row, or Enter. */
  onChoose?: (row: Row) => void;
  /** The keyboard's cursor came to this row. */
  onReach?: (row: Row) => void;
  /** What other keys do to the cursor's row. */
  keys?: Partial<Record<string, (row: Row) => void>>;
}

export function Table<Row>(props: Props<Row>): VNode {
  const { columns, load, question, nesting } = props;
  const id = useId();
  const [scroller, { height }] = useSize();
  const [scrollTop, setScrollTop] = useState(0);
  const [cursor, setCursor] = useState(0);
  const [total, setTotal] = useState(0);

  const sight = Math.max(height - ROW_HEIGHT, ROW_HEIGHT);
  const fullHeight = total * ROW_HEIGHT;
  const scale = fullHeight > MAX_HEIGHT ? (fullHeight - sight) / (MAX_HEIGHT - sight) : 1;
  const top = scrollTop * scale;
  const offset = Math.max(0, Math.floor(top / ROW_HEIGHT / BLOCK) - 1) * BLOCK;
  const limit = (Math.ceil((top + sight) / ROW_HEIGHT / BLOCK) + 1) * BLOCK - offset;

  const page = useAnswer(async () => {
    const answer = await load(offset, limit);
    return { ...answer, offset, load };
  }, [load, offset, limit]);
  const cursorRow = page?.rows[cursor - page.offset];

  const scrollTo = (position: number): void => {
    scroller.current?.scrollTo({ top: position / scale });
    setScrollTop(scroller.current?.scrollTop ?? 0);
  };
  useLayoutEffect(() => {
    setTotal(page?.total ?? 0);
    setCursor((cursor) => Math.max(0, Math.min(cursor, (page?.total ?? 0) - 1)));
  }, [page]);
  useLayoutEffect(() => {
    scrollTo(0);
    setCursor(0);
  }, [question]);

  // The row that a key jumped to may still be on its way.
  const [isTravelling, setTravelling] = useState(false);
  useLayoutEffect(() => {
    if (!isTravelling || cursorRow === undefined) return;
    setTravelling(false);
    props.onReach?.(cursorRow);
  }, [isTravelling, cursorRow]);

  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.target !== scroller.current || event.altKey || event.metaKey) return;
    const screen = Math.floor(sight / ROW_HEIGHT);
    const steps: Partial<Record<string, number>> = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: screen,
      PageUp: -screen,
      End: total,
      Home: -total,
    };
    const step = steps[event.key];
    const action = event.key === "Enter" ? props.onChoose : props.keys?.[event.key];
    if (step !== undefined) {
      const next = Math.max(0, Math.min(cursor + step, total - 1));
      const lowest = (next + 1) * ROW_HEIGHT - sight;
      scrollTo(Math.min(Math.max(top, lowest), next * ROW_HEIGHT));
      setCursor(next);
      setTravelling(true);
    } else if (action && cursorRow !== undefined) {
      action(cursorRow);
    } else {
      return;
    }
    event.preventDefault();
  };

  const drawRow = (row: Row, index: number): VNode => (
    <div
      key={index}
      id={`${id}-${index}`}
      role="row"
      class={index === cursor ? "row cursor" : "row"}
      style={{ top: `${index * ROW_HEIGHT - top + scrollTop}px` }}
      aria-rowindex={index + 2}
      aria-selected={props.isSelected?.(row)}
      aria-level={nesting?.(row).level}
      aria-expanded={nesting?.(row).expanded}
      onClick={() => {
        setCursor(index);
        props.onChoose?.(row);
      }}
    >
      {columns.map((column) => (
        <div key={column.title} role="gridcell" class={`cell ${column.look}`}>
          {column.cell(row)}
        </div>
      ))}
    </div>
  );

  return (
    <div class="table">
      <div
        ref={scroller}
        class={props.onChoose ? "scroller choosable" : "scroller"}
        role={nesting ? "treegrid" : "grid"}
        tabIndex={0}
        aria-label={props.label}
        aria-rowcount={total + 1}
        aria-busy={page?.load !== load}
        aria-activedescendant={cursorRow === undefined ? undefined : `${id}-${cursor}`}
        onScroll={(event) => setScrollTop(event.currentTarget.scrollTop)}
        onKeyDown={onKeyDown}
      >
        <div role="row" class="row head" aria-rowindex={1}>
          {columns.map(drawHeading)}
        </div>
        <div
          role="presentation"
          class="rows"
          style={{ height: `${Math.min(fullHeight, MAX_HEIGHT)}px` }}
        >
          {page?.rows.map((row, index) => drawRow(row, page.offset + index))}
        </div>
      </div>
      {page?.total === 0 && <p class="nothing">{props.empty}</p>}
      <p class="table-foot" role="status">
        <span>{page && props.count(page.total)}</span>
        <span class="explanation">{cursorRow !== undefined && props.explain?.(cursorRow)}</span>
      </p>
    </div>
  );
}

function drawHeading<Row>({ title, hint, look, sort }: Column<Row>): VNode {
  return (
    <div
      key={title}
      role="columnheader"
      class={`cell ${look}`}
      title={hint}
      aria-sort={sort?.direction}
    >
      {sort ? <button onClick={sort.choose}>{title}</button> : <span>{title}</span>}
    </div>
  );
}
