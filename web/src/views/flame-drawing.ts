import type { Flame, Frame, TimedRow } from "profmill/reports";

export const ROW_HEIGHT = 20;

const PADDING = 4;

/** A name is written only where this many letters fit. */
const FEWEST_LETTERS = 3;

/** One for each binary, in the order of the frames. Each function's is near its binary's. */
const HUES = [55, 250, 150, 310, 195];

export interface Box {
  left: number;
  top: number;
  width: number;
  height: number;
}

export function boxOf(frame: Frame, { total_ns }: Flame, width: number): Box {
  // Callers are wider than the focus, and are cut to it.
  const scale = (ns: number): number => Math.min(ns / total_ns, 1) * width;
  const [left, own] = total_ns > 0 ? [scale(frame.start_ns), scale(frame.total_ns)] : [0, width];
  return { left, top: frame.row * ROW_HEIGHT, width: own, height: ROW_HEIGHT };
}

export function draw(
  canvas: HTMLCanvasElement,
  flame: Flame,
  width: number,
  isSearching: boolean,
): void {
  const height = ROW_HEIGHT * flame.frames.reduce((rows, { row }) => Math.max(rows, row + 1), 0);
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = canvas.getContext("2d");
  if (!context) return;
  context.scale(devicePixelRatio, devicePixelRatio);

  const style = getComputedStyle(canvas);
  const [text, mono, dim, lightness] = ["--text", "--mono", "--rule", "--tile-lightness"].map(
    (name) => style.getPropertyValue(name),
  );
  const binaries = [...new Set(flame.functions.map(({ binary }) => binary))];
  const colours = flame.functions.map(
    ({ binary, name }) => `oklch(${lightness} 0.1 ${hue(binaries.indexOf(binary), name)})`,
  );
  context.font = `11px ${mono}`;
  context.textBaseline = "middle";
  const letter = context.measureText("m").width;

  for (const [index, frame] of flame.frames.entries()) {
    const box = boxOf(frame, flame, width);
    const isDim = isSearching ? !frame.is_match : index < flame.callers;
    context.fillStyle = (isDim ? dim : colours[frame.function]) ?? "";
    context.fillRect(box.left, box.top, Math.max(box.width - 1, 0.75), box.height - 1);
    const [own, room] = [
      flame.functions[frame.function],
      Math.floor((box.width - 2 * PADDING) / letter),
    ];
    if (!own || room < FEWEST_LETTERS) continue;
    context.fillStyle = text ?? "";
    context.fillText(label(own, room), box.left + PADDING, box.top + ROW_HEIGHT / 2);
  }
}

function hue(binary: number, name: string): number {
  let hash = 0;
  for (let at = 0; at < name.length; at++) hash = (31 * hash + name.charCodeAt(at)) % 1009;
  return (HUES[binary % HUES.length] ?? 0) + (hash % 41) - 20;
}

/** A long name gives up its arguments and then its path. */
function label({ segments: [before, own, after] }: TimedRow, room: number): string {
  const fitting = [before + own + after, before + own, own].find((name) => name.length <= room);
  return fitting ?? `${own.slice(0, room - 1)}…`;
}
