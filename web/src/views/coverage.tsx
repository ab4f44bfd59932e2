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
import type { Reporter } from "../protocol";
import { adjust, choice, go, param } from "../state/address";
import { compareWithBuild, open, openBaseline } from "../state/changes";
import { isSourceNamed } from "../state/contents";
import { baseline, serviceBuild } from "../state/files";
import { isMerging, shown } from "../state/merges";
import { lcovFiles, record } from "../state/project";
import { type Counted, coverage, eachBuild } from "../state/reports";
import marks from "../styles/marks.css?inline";
import { Lens, narrowed, type Report } from "./lens";
import { Review } from "./review";
import { Source } from "./source";
import { Tests } from "./tests";

const FORMATS = [
  { format: "lcov", title: "lcov", file: "lcov.info" },
  { format: "json", title: "JSON", file: "coverage.json" },
  { format: "cobertura", title: "Cobertura", file: "cobertura.xml" },
] as const;

const FILE_CHOICES = { all: "All", found: "With source", run: "Run by this test" };

const FIRST_NAMES = 1000;

export function Coverage(): VNode | null {
  const done = coverage.done.value;
  if (shown.value?.result.binaries.length === 0 && lcovFiles.value.length === 0 && !record.value) {
    const need = "Its coverage mapping says which lines each counter stands for.";
    return <Lack title="Add the instrumented binary" causes={[need]} />;
  }
  if (!done) return <Resume job={eachBuild.abandoned.value === undefined ? coverage : eachBuild} />;
  const { problems, report } = done.result;
  if (!report) return <Lack title="No coverage from these files" causes={problems.map(sentence)} />;
  return (
    <>
      <Doubts problems={problems} fit={report.fit} />
      <Panes engine={done.engine} counted={report} />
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

function Panes({ engine, counted }: { engine: Remote<Reporter>; counted: Counted }): VNode {
  const sheet = useMemo(() => {
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(counted.style + marks);
    return sheet;
  }, [counted.style]);
  const report = narrowed({ ...counted, engine, sheet });
  const [file, test] = [param("file"), param("test")];
  const path = report.paths.find((path) => path === file);
  const isBaselineUseless =
    baseline.value.length > 0 && !report.hasChanges && !coverage.isBehind.value;
  const notes = [
    file !== null && path === undefined && `The report has no code from ${file}.`,
    test !== null && report.test === undefined && `There is no test named ${test}.`,
    isBaselineUseless &&
      param("lines") === "changes" &&
      !shown.value?.result.hasCounts &&
      "The baseline for coverage must be one lcov file.",
  ];
  return (
    <div class="panes">
      <div class="pane">
        {notes.map(
          (note) =>
            note && (
              <p key={note} class="notice">
                {note}
              </p>
            ),
        )}
        <div class="pane" hidden={path !== undefined}>
          <Tree report={report} isShown={path === undefined} />
        </div>
        {path !== undefined && <Source key={path} path={path} report={report} />}
      </div>
      {report.tests.length > 0 && <Tests report={report} path={path} />}
    </div>
  );
}

function Tree({ report, isShown }: { report: Report; isShown: boolean }): VNode {
  const { engine, paths, found, sheet, test, showsChanges } = report;
  const host = useRef<HTMLDivElement>(null);
  const withSource = useMemo(
    () => paths.flatMap((path, index) => (typeof found.get(path) === "object" ? [index] : [])),
    [paths, found],
  );
  const isSplit = withSource.length > 0 && withSource.length < paths.length;
  const options = (["run", "all", "found"] as const).filter(
    (option) => ({ all: true, found: isSplit, run: test !== undefined && !showsChanges })[option],
  );
  const isNarrowed = isSplit && isSourceNamed.value;
  const usual = options.includes("run") ? "run" : isNarrowed ? "found" : "all";
  const which = choice("files", [usual, ...options]);
  const query: FileQuery = {
    search: param("filter") ?? "",
    among: which === "found" || (which === "run" && isNarrowed) ? withSource : undefined,
    has_run: which === "run",
  };
  const tree = useAnswer(
    () => engine.tree(query, test),
    [engine, query.search, query.among, query.has_run, test],
  );
  const base = serviceBuild.value.value?.base;

  // On the way back from a file, the keyboard goes on from its row.
  const [left, setLeft] = useState<Element | null>();
  useLayoutEffect(() => {
    if (isShown && left instanceof HTMLElement) left.focus();
  }, [isShown]);

  return (
    <>
      <div class="toolbar">
        <Search name="filter" label="Filter files" />
        <Lens {...report} />
        {options.length > 1 && (
          <Choices
            label="Files"
            options={options}
            chosen={which}
            draw={(option) => (
              <>
                {FILE_CHOICES[option]}{" "}
                {option !== "run" && (
                  <span class="badge">{exact((option === "all" ? paths : withSource).length)}</span>
                )}
              </>
            )}
            onChoose={(files) => adjust({ files })}
          />
        )}
        {withSource.length === 0 && (
          <Picker folder onPick={open}>
            Add the source folder
          </Picker>
        )}
        {base !== undefined && base !== param("baseline") ? (
          <button class="button" onClick={() => compareWithBuild(base, "lines")}>
            Compare with its base
          </button>
        ) : (
          <Picker onPick={openBaseline}>Compare with an lcov file</Picker>
        )}
        {!showsChanges && (
          <Exports
            label={`Download ${plural(tree?.files ?? paths.length, "file")} as`}
            formats={FORMATS}
            disabled={isMerging.value || coverage.isBehind.value || !tree?.files}
            write={(format) => engine.writeCoverage(format, query, test)}
          />
        )}
      </div>
      {showsChanges && <Review report={report} query={query} />}
      {!showsChanges && tree?.files === 0 && <p class="nothing">No file matches.</p>}
      {!showsChanges && !!tree?.files && (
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
