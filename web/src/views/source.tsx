// One file's lines with their counts.

import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ReviewedFile } from "profmill/reports";

import { messageOf, plural, unreadable } from "../format";
import { Component } from "../parts/component";
import { Picker } from "../parts/controls";
import { useAnswer } from "../parts/hooks";
import { isShortcut } from "../parts/keys";
import { adjust, go, param } from "../state/address";
import { open } from "../state/changes";
import { baselineBuild } from "../state/files";
import { Lens, type Report } from "./lens";
import { findGaps, lineOf, markChanges, showLines } from "./marks";

interface Listing {
  html: string;
  changes?: ReviewedFile;
}

/** The browser's own errors say little, unlike the service's. */
const whyNot = (error: unknown): string =>
  error instanceof DOMException ? unreadable(error) : messageOf(error);

async function list(path: string, { engine, found, test, hasChanges }: Report): Promise<Listing> {
  const opening = (await engine.sourcesOf(path)).map(async (needed) => {
    const file = found.get(needed) ?? "";
    return [needed, typeof file === "string" ? file : await file.open().catch(whyNot)] as const;
  });
  const texts = new Map(await Promise.all(opening));
  const html = await engine.source(path, texts, test);
  if (!hasChanges) return { html };
  const [now, changes] = [texts.get(path), await engine.reviewFile(path, [], test)];
  const earlier = baselineBuild.value.value?.sourceAt?.(path);
  if (!earlier || typeof now !== "object") return { html, changes };
  // A file that the baseline lacks is new, so all its lines are changed.
  const isNew = changes?.before.count === 0;
  const before = isNew ? { size: 0, content: new Blob() } : await earlier.open().catch(whyNot);
  if (typeof before === "string") return { html, changes };
  return { html, changes: await engine.reviewFile(path, [before, now], test) };
}

export function Source({ path, report }: { path: string; report: Report }): VNode {
  const host = useRef<HTMLDivElement>(null);
  const listing = useAnswer(() => list(path, report), [report.engine, report.test]);
  const html = listing?.html;
  const [gaps, setGaps] = useState<number[]>([]);
  const [hasLines, setHasLines] = useState(false);
  const line = Number(param("line"));
  const file = report.found.get(path);
  const which = report.showsChanges ? "marked" : "all";

  useLayoutEffect(() => {
    const root = host.current?.shadowRoot;
    if (!root) return;
    markChanges(root, listing?.changes);
    if (report.hasChanges) showLines(root, which);
    setGaps(findGaps(root, which));
    setHasLines(!root.querySelector(".problem:not(.inset *)"));
  }, [listing, which]);
  useLayoutEffect(() => host.current?.focus(), [listing === undefined]);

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
  useLayoutEffect(() => reveal(line), [listing, which, line]);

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
        <Lens {...report} />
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
      {listing && which === "marked" && !listing.changes && (
        <p class="nothing">Nothing has changed in this file.</p>
      )}
      {html !== undefined && (
        <Component
          host={host}
          label="Source"
          html={html}
          sheet={report.sheet}
          onFollow={(href) => goTo(Number(href.slice("#L".length)))}
          onPress={(event) => {
            const pressed = lineOf(event);
            if (pressed === undefined || report.tests.length === 0) return;
            // The list beside the source stands in for the static report's own.
            event.preventDefault();
            goTo(pressed);
          }}
        />
      )}
    </div>
  );
}
