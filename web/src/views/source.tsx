// One file's lines with their counts.

import type { Remote } from "comlink";
import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { plural, unreadable } from "../format";
import { Component } from "../parts/component";
import { Picker } from "../parts/controls";
import { useAnswer } from "../parts/hooks";
import { isShortcut } from "../parts/keys";
import type { Reporter } from "../protocol";
import { adjust, go, param } from "../state/address";
import { open } from "../state/changes";
import type { Picked } from "../state/picked";

/** For each compiled path of one report, its source file or why it has none. */
export interface Found {
  engine: Remote<Reporter>;
  files: Map<string, Picked | string>;
}

async function listing(path: string, { engine, files }: Found): Promise<string> {
  const opening = (await engine.sourcesOf(path)).map(async (needed) => {
    const file = files.get(needed) ?? "";
    return [needed, typeof file === "string" ? file : await file.open().catch(unreadable)] as const;
  });
  return engine.source(path, new Map(await Promise.all(opening)));
}

/** A line may be followed by several insets: its decisions, its macros and its instantiations. */
function hasPartialInset(line: Element): boolean {
  const next = line.nextElementSibling;
  return !!next?.matches(".inset") && (next.matches(".partial") || hasPartialInset(next));
}

/** The first line of each stretch that has code, or a side of a condition, that never ran. */
function findGaps(root: ShadowRoot): number[] {
  const counted = Array.from(root.querySelectorAll(".line[id]:is(.hit, .miss)"));
  const lacks = counted.map(
    (line) => line.matches(".miss, :has(mark, .never)") || hasPartialInset(line),
  );
  const starts = counted.filter((_, index) => lacks[index] && !lacks[index - 1]);
  return starts.map((line) => Number(line.id.slice(1)));
}

interface Props {
  path: string;
  found: Found;
  sheet: CSSStyleSheet;
}

export function Source({ path, found, sheet }: Props): VNode {
  const host = useRef<HTMLDivElement>(null);
  const html = useAnswer(() => listing(path, found), [found]);
  const [gaps, setGaps] = useState<number[]>([]);
  const [hasLines, setHasLines] = useState(false);
  const line = Number(param("line"));
  const file = found.files.get(path);

  useLayoutEffect(() => {
    if (!host.current?.shadowRoot) return;
    setGaps(findGaps(host.current.shadowRoot));
    setHasLines(!host.current.shadowRoot.querySelector(".problem:not(.inset *)"));
    host.current.focus();
  }, [html]);

  const reveal = (number: number): void => {
    const root = host.current?.shadowRoot;
    const chosen = root?.getElementById(`L${number}`);
    root?.querySelector(".chosen")?.classList.remove("chosen");
    chosen?.classList.add("chosen");
    const [own, sight] = [chosen, host.current].map((it) => it?.getBoundingClientRect());
    if (own && sight && (own.top < sight.top || own.bottom + 2 * own.height > sight.bottom)) {
      chosen?.scrollIntoView();
    }
  };
  useLayoutEffect(() => reveal(line), [html, line]);

  const goTo = (number: number | undefined): void => {
    if (number === undefined) return;
    adjust({ line: String(number) });
    reveal(number);
  };
  const next = (): void => goTo(gaps.find((gap) => gap > line) ?? gaps[0]);
  const previous = (): void => goTo(gaps.findLast((gap) => gap < line) ?? gaps.at(-1));
  const back = (): void => go({ file: null, line: null });
  useLayoutEffect(() => {
    const keys: Partial<Record<string, () => void>> = { n: next, p: previous, Escape: back };
    const onKey = (event: KeyboardEvent): void => {
      if (isShortcut(event) && !document.querySelector(":popover-open")) keys[event.key]?.();
    };
    document.addEventListener("keydown", onKey);
    return () => document.removeEventListener("keydown", onKey);
  }, [gaps, line]);

  const place = gaps.includes(line) ? `${gaps.indexOf(line) + 1} of ` : "";
  return (
    <div class="pane">
      <div class="toolbar">
        <button class="button" aria-keyshortcuts="Escape" onClick={back}>
          All files
        </button>
        <h2 class="file" title={`Compiled as ${path}`}>
          {typeof file === "object" ? file.path : path}
        </h2>
        {typeof file === "object" ? (
          <div class="buttons exports">
            <span class="faint" role="status">
              {html !== undefined &&
                (gaps.length > 0 ? place + plural(gaps.length, "gap") : hasLines && "No gaps")}
            </span>
            <button
              class="button"
              aria-keyshortcuts="p"
              disabled={gaps.length === 0}
              onClick={previous}
            >
              Previous <kbd aria-hidden="true">p</kbd>
            </button>
            <button
              class="button"
              aria-keyshortcuts="n"
              disabled={gaps.length === 0}
              onClick={next}
            >
              Next uncovered <kbd aria-hidden="true">n</kbd>
            </button>
          </div>
        ) : (
          <div class="buttons">
            <Picker folder onPick={open}>
              Add the source folder
            </Picker>
          </div>
        )}
      </div>
      {html !== undefined && (
        <Component
          host={host}
          label="Source"
          html={html}
          sheet={sheet}
          onFollow={(href) => goTo(Number(href.slice("#L".length)))}
        />
      )}
    </div>
  );
}
