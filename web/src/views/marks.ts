// Works on the markup of a file's listing: marks what a change did, and finds the gaps.

import type { ReviewedFile } from "profmill/reports";

/** How many lines stay in sight on each side of a change. */
const CONTEXT = 3;

const numberOf = (line: Element): number => Number(line.id.slice(1));

export function markChanges(root: ShadowRoot, file: ReviewedFile | undefined): void {
  for (const line of root.querySelectorAll(".marked")) {
    line.classList.remove("marked", "changed", "lost", "gained");
  }
  const { changed_lines: changed, lost_lines: lost, gained_lines: gained } = file ?? {};
  for (const [mark, lines = []] of Object.entries({ changed, lost, gained })) {
    for (const line of lines) root.getElementById(`L${line}`)?.classList.add("marked", mark);
  }
}

/** Shows all lines, or only the marked ones with a few around each. */
export function showLines(root: ShadowRoot, which: "all" | "marked"): void {
  const near = new Set<number>();
  for (const line of Array.from(root.querySelectorAll(".marked"), numberOf)) {
    for (let distance = -CONTEXT; distance <= CONTEXT; distance++) near.add(line + distance);
  }
  root.firstElementChild?.classList.toggle("only-marked", which === "marked");
  let isHidden = false;
  // A line's insets follow it, and have no ID.
  for (const part of root.querySelectorAll<HTMLElement>(".block > *")) {
    if (part.id) isHidden = which === "marked" && !near.has(numberOf(part));
    if (part.hidden !== isHidden) part.hidden = isHidden;
  }
}

/** A line may be followed by several insets: its decisions, its macros and its instantiations. */
function hasPartialInset(line: Element): boolean {
  const next = line.nextElementSibling;
  return !!next?.matches(".inset") && (next.matches(".partial") || hasPartialInset(next));
}

/** The first line of each stretch that has code, or a side of a condition, that never ran. */
export function findGaps(root: ShadowRoot, which: "all" | "marked"): number[] {
  const counted = Array.from(root.querySelectorAll(".line[id]:is(.hit, .miss)"));
  const lacks = counted.map(
    (line) =>
      (which === "all" || line.matches(".marked")) &&
      (line.matches(".miss, :has(mark, .never)") || hasPartialInset(line)),
  );
  return counted.filter((_, index) => lacks[index] && !lacks[index - 1]).map(numberOf);
}

/** The number of the line that an event happened in. */
export function lineOf(event: Event): number | undefined {
  const isLine = (target: EventTarget): target is Element =>
    target instanceof Element && target.matches(".line[id]");
  const line = event.composedPath().find(isLine);
  return line && numberOf(line);
}
