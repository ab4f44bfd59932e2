// The flame graph. The worker sends only the frames that are wide enough to see.

import type { Remote } from "comlink";
import type { VNode } from "preact";
import { useCallback, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Flame, Frame } from "profmill/reports";

import { duration, percent, plural } from "../format";
import { useAnswer, useSize } from "../parts/hooks";
import type { Reporter } from "../protocol";
import { go, param } from "../state/address";
import { boxOf, draw, ROW_HEIGHT } from "./flame-drawing";

const TOOLTIP_WIDTH = 420;

interface Props {
  engine: Remote<Reporter>;
  search: string;
  /** The time of all runs. */
  wholeNs: number;
}

export function FlameGraph({ engine, search, wholeNs }: Props): VNode {
  const [scroller, { width }] = useSize();
  const canvas = useRef<HTMLCanvasElement>(null);
  const focus = /^\d{1,9}$/.test(param("node") ?? "") ? Number(param("node")) : undefined;
  const ask = useCallback(
    () => engine.flame({ focus, search, narrowest: 1 / width }),
    [engine, focus, search, width],
  );
  const answer = useAnswer(
    async () => (width > 0 ? { ask, flame: await ask() } : undefined),
    [ask],
  );
  const flame = answer?.flame;
  const [pointed, setPointed] = useState<{ frame: Frame; x: number; y: number }>();
  const [cursorNode, setCursorNode] = useState<number>();
  const cursor =
    flame?.frames.find(({ node }) => node === cursorNode) ?? flame?.frames[flame.callers];
  const cursorBox = useRef<HTMLDivElement>(null);

  useLayoutEffect(() => {
    const redraw = (): void => {
      if (canvas.current && flame) draw(canvas.current, flame, width, search.trim() !== "");
    };
    redraw();
    setPointed(undefined);
    const theme = matchMedia("(prefers-color-scheme: dark)");
    theme.addEventListener("change", redraw);
    return () => theme.removeEventListener("change", redraw);
  }, [flame]);
  useLayoutEffect(() => {
    setCursorNode(focus);
    scroller.current?.scrollTo({ top: 0 });
  }, [focus]);
  useLayoutEffect(() => cursorBox.current?.scrollIntoView({ block: "nearest" }), [cursorNode]);

  const zoom = (node: number | undefined): void => {
    if (node !== focus) go({ node: node?.toString() ?? null });
  };
  const frameAt = ({ offsetX, offsetY }: MouseEvent): Frame | undefined =>
    flame?.frames.find((frame) => {
      if (frame.row !== Math.floor(offsetY / ROW_HEIGHT)) return false;
      const box = boxOf(frame, flame, width);
      return offsetX >= box.left && offsetX < box.left + box.width;
    });
  const onKeyDown = (event: KeyboardEvent): void => {
    if (!flame || !cursor || event.altKey || event.metaKey) return;
    if (event.key === "Enter") zoom(cursor.node);
    else if (event.key === "Escape") zoom(undefined);
    else if (event.key.startsWith("Arrow"))
      setCursorNode((step(flame, cursor, event.key) ?? cursor).node);
    else return;
    event.preventDefault();
  };

  const describe = (frame: Frame): VNode => (
    <>
      <code>{flame?.functions[frame.function]?.demangled}</code>{" "}
      <span>
        <b>{duration(frame.total_ns)}</b> total ({percent(frame.total_ns / (wholeNs || 1))}),{" "}
        <b>{duration(frame.self_ns)}</b> self, {plural(frame.calls, "call")}
        {frame.folded_calls > 0 && `, ${plural(frame.folded_calls, "unlisted call")}`}
      </span>
    </>
  );
  return (
    <section class="flame" aria-label="Flame graph">
      <div
        ref={scroller}
        class="frames"
        role="application"
        aria-label="Calls. Arrows move, Enter zooms in, Escape zooms out"
        aria-busy={answer?.ask !== ask}
        tabIndex={0}
        onKeyDown={onKeyDown}
      >
        <canvas
          ref={canvas}
          onMouseMove={(event) => {
            const frame = frameAt(event);
            setPointed(frame && { frame, x: event.clientX, y: event.clientY });
          }}
          onMouseLeave={() => setPointed(undefined)}
          onClick={(event) => {
            const frame = frameAt(event);
            if (frame) zoom(frame.node);
          }}
        />
        {flame && pointed && (
          <div class="outline" style={pixels(boxOf(pointed.frame, flame, width))} />
        )}
        {flame && cursor && (
          <div ref={cursorBox} class="outline cursor" style={pixels(boxOf(cursor, flame, width))} />
        )}
      </div>
      {pointed && (
        <p
          class="tooltip"
          role="tooltip"
          style={pixels({
            left: Math.max(0, Math.min(pointed.x + 12, innerWidth - TOOLTIP_WIDTH - 8)),
            top: pointed.y + 16,
            maxWidth: TOOLTIP_WIDTH,
          })}
        >
          {describe(pointed.frame)}
        </p>
      )}
      <div class="flame-foot">
        <p role="status">{cursor && describe(cursor)}</p>
        {flame?.is_cut && <span>Zoom in for deeper calls</span>}
        {flame && search.trim() !== "" && (
          <span>
            Matches: <b>{duration(flame.matched_ns)}</b> (
            {percent(flame.matched_ns / (flame.total_ns || 1))})
          </span>
        )}
        {focus !== undefined && (
          <button class="link" onClick={() => zoom(undefined)}>
            Zoom out
          </button>
        )}
      </div>
    </section>
  );
}

function pixels(lengths: object): Record<string, string> {
  return Object.fromEntries(Object.entries(lengths).map(([name, length]) => [name, `${length}px`]));
}

/** The frame that an arrow key leads to. Frames are in order, depth first. */
function step({ frames }: Flame, from: Frame, key: string): Frame | undefined {
  const at = frames.indexOf(from);
  const [before, after] = [frames.slice(0, at), frames.slice(at + 1)];
  if (key === "ArrowUp") return before.findLast(({ row }) => row < from.row);
  if (key === "ArrowDown") return after[0]?.row === from.row + 1 ? after[0] : undefined;
  const isBeside = ({ row }: Frame): boolean => row === from.row;
  return key === "ArrowLeft" ? before.findLast(isBeside) : after.find(isBeside);
}
