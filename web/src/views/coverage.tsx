// The tree of source files. The markup is the static report's, and this adds how it behaves.

import "../styles/coverage.css";

import type { Remote } from "comlink";
import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { FileQuery, Fit } from "profmill/reports";

import { exact, plural, sentence } from "../format";
import { Component } from "../parts/component";
import { Choices, Picker, Search } from "../parts/controls";
import { useAnswer } from "../parts/hooks";
import { Resume } from "../parts/resume";
import { Exports } from "../parts/save";
import type { Covered, Reporter } from "../protocol";
import { adjust, choice, go, param } from "../state/address";
import { open } from "../state/changes";
import { isSourceNamed, texts } from "../state/contents";
import { isMerging, shown } from "../state/merges";
import { coverage, eachBuild } from "../state/reports";
import { type Found, Source } from "./source";

const FORMATS = [
  { format: "lcov", title: "lcov", file: "lcov.info" },
  { format: "json", title: "JSON", file: "coverage.json" },
  { format: "cobertura", title: "Cobertura", file: "cobertura.xml" },
] as const;

const FIRST_NAMES = 1000;

export function Coverage(): VNode | null {
  const done = coverage.done.value;
  const merged = shown.value?.result;
  if (merged?.binaries.length === 0 && merged.lcov.length === 0) {
    const need = "Its coverage mapping says which lines each counter stands for.";
    return <Lack title="Add the instrumented binary" causes={[need]} />;
  }
  if (!done) return <Resume job={eachBuild.abandoned.value === undefined ? coverage : eachBuild} />;
  const { problems, report } = done.result;
  if (!report) return <Lack title="No coverage from these files" causes={problems.map(sentence)} />;
  return (
    <>
      <Doubts problems={problems} fit={report.fit} />
      <Report engine={done.engine} {...report} />
    </>
  );
}

function Lack({ title, causes }: { title: string; causes: string[] }): VNode {
  return (
    <div class="welcome">
      <div class="drop-zone lack" role="status">
        <h2>{title}</h2>
        {causes.map((cause) => (
          <p key={cause}>{cause}</p>
        ))}
        <div class="buttons">
          <Picker look="primary" onPick={open}>
            Add a binary
          </Picker>
        </div>
      </div>
    </div>
  );
}

function Doubts({ problems, fit }: { problems: string[]; fit: Fit }): VNode {
  return (
    <div class="doubts">
      {[...problems, ...(fit.doubt === null ? [] : [fit.doubt])].map((problem) => (
        <p key={problem} class="notice">
          {sentence(problem)}
        </p>
      ))}
      {fit.old_binaries.length > 0 && (
        <p class="notice" title={fit.old_binaries.join("\n")}>
          {fit.old_binaries[0]}
          {fit.old_binaries.length > 1
            ? ` and ${fit.old_binaries.length - 1} more were`
            : " was"}{" "}
          built from older source, and left out.
        </p>
      )}
      {fit.mismatches.map(({ kind, summary, functions }) => (
        <details key={summary} class={`mismatch ${kind}`}>
          <summary>{sentence(summary)}</summary>
          <ul>
            {functions.slice(0, FIRST_NAMES).map((name, index) => (
              <li key={index}>{name}</li>
            ))}
            {functions.length > FIRST_NAMES && (
              <li>and {exact(functions.length - FIRST_NAMES)} more</li>
            )}
          </ul>
        </details>
      ))}
    </div>
  );
}

type ReportProps = NonNullable<Covered["report"]> & { engine: Remote<Reporter> };

function Report({ engine, paths, style }: ReportProps): VNode {
  const sheet = useMemo(() => {
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(style);
    return sheet;
  }, [style]);
  const found = useAnswer(async (): Promise<Found> => {
    const files = texts.value;
    const matches = await engine.matchSources(files.map(({ path, absolute }) => absolute ?? path));
    const each = matches.map((match) => ("index" in match ? files[match.index] : match.reason));
    return { engine, files: new Map(paths.map((path, index) => [path, each[index] ?? ""])) };
  }, [engine, texts.value]);
  const file = param("file");
  const isFileShown = file !== null && paths.includes(file);
  return (
    <>
      <div class="pane" hidden={isFileShown}>
        {file !== null && !isFileShown && (
          <p class="notice">The binaries have no code from {file}.</p>
        )}
        <Tree engine={engine} paths={paths} sheet={sheet} found={found} isShown={!isFileShown} />
      </div>
      {isFileShown && found && <Source key={file} path={file} found={found} sheet={sheet} />}
    </>
  );
}

interface TreeProps {
  engine: Remote<Reporter>;
  paths: string[];
  sheet: CSSStyleSheet;
  found: Found | undefined;
  isShown: boolean;
}

function Tree({ engine, paths, sheet, found, isShown }: TreeProps): VNode {
  const host = useRef<HTMLDivElement>(null);
  const withSource = useMemo(
    () =>
      paths.flatMap((path, index) => (typeof found?.files.get(path) === "object" ? [index] : [])),
    [paths, found],
  );
  const isSplit = withSource.length > 0 && withSource.length < paths.length;
  const which = isSplit
    ? choice("files", isSourceNamed.value ? ["found", "all"] : ["all", "found"])
    : "all";
  const query: FileQuery = {
    search: param("filter") ?? "",
    among: which === "found" ? withSource : undefined,
  };
  const tree = useAnswer(() => engine.tree(query), [engine, query.search, query.among]);

  // On the way back from a file, the keyboard goes on from its row.
  const [left, setLeft] = useState<Element | null>();
  useLayoutEffect(() => {
    if (isShown && left instanceof HTMLElement) left.focus();
  }, [isShown]);

  return (
    <>
      <div class="toolbar">
        <Search name="filter" label="Filter files" />
        {isSplit && (
          <Choices
            label="Files"
            options={["all", "found"] as const}
            chosen={which}
            draw={(option) => (
              <>
                {option === "all" ? "All" : "With source"}{" "}
                <span class="badge">{exact((option === "all" ? paths : withSource).length)}</span>
              </>
            )}
            onChoose={(files) => adjust({ files })}
          />
        )}
        {found && withSource.length === 0 && (
          <Picker folder onPick={open}>
            Add the source folder
          </Picker>
        )}
        <Exports
          label={`Download ${plural(tree?.files ?? paths.length, "file")} as`}
          formats={FORMATS}
          disabled={isMerging.value || coverage.isBehind.value || !tree?.files}
          write={(format) => engine.writeCoverage(format, query)}
        />
      </div>
      {tree?.files === 0 && <p class="nothing">No file matches.</p>}
      {!!tree?.files && (
        <Component
          host={host}
          label="Coverage by file"
          html={tree.html}
          sheet={sheet}
          onFollow={(href) => {
            setLeft(host.current?.shadowRoot?.activeElement);
            go({ file: new URLSearchParams(href.slice(1)).get("file"), line: null });
          }}
          onKeyDown={(event) => {
            if (host.current?.shadowRoot) moveInTree(host.current.shadowRoot, event);
          }}
        />
      )}
    </>
  );
}

function moveInTree(root: ShadowRoot, event: KeyboardEvent): void {
  const active = root.activeElement;
  if (event.altKey || event.metaKey) return;
  if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    const all = Array.from(root.querySelectorAll<HTMLElement>("summary, a"));
    const rows = all.filter((row) => row.checkVisibility());
    const step = event.key === "ArrowDown" ? 1 : -1;
    rows[rows.findIndex((row) => row === active) + step]?.focus();
  } else if (event.key === "ArrowRight" || event.key === "ArrowLeft") {
    const own = active?.matches("summary") ? active.closest("details") : null;
    const wantsOpen = event.key === "ArrowRight";
    if (own && own.open !== wantsOpen) own.open = wantsOpen;
    else if (!wantsOpen)
      (own ?? active)?.parentElement?.closest("details")?.querySelector("summary")?.focus();
  } else return;
  event.preventDefault();
}
