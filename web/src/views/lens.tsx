// What narrows a coverage report, in its tree and in its source: one test, or one change.

import type { Remote } from "comlink";
import type { VNode } from "preact";

import { Choices } from "../parts/controls";
import type { Reporter } from "../protocol";
import { go, param } from "../state/address";
import type { Counted } from "../state/reports";

/** A report, as the address narrows it. */
export type Report = Counted & {
  engine: Remote<Reporter>;
  sheet: CSSStyleSheet;
  /** The one test whose lines count. */
  test: string | undefined;
  /** Whether there is a patch or a baseline. */
  hasChanges: boolean;
  showsChanges: boolean;
};

export function narrowed(counted: Counted & Pick<Report, "engine" | "sheet">): Report {
  const hasChanges = counted.patch !== undefined || counted.baseline !== undefined;
  return {
    ...counted,
    test: counted.tests.find(({ name }) => name === param("test"))?.name,
    hasChanges,
    showsChanges: hasChanges && param("lines") === "changes",
  };
}

export function Lens({ test, hasChanges, showsChanges }: Report): VNode {
  return (
    <>
      {hasChanges && (
        <Choices
          label="Lines"
          options={["all", "changes"] as const}
          chosen={showsChanges ? "changes" : "all"}
          draw={(option) => (option === "all" ? "All lines" : "Changes")}
          onChoose={(lines) => go({ lines })}
        />
      )}
      {test !== undefined && (
        <button class="chip" title="Count all tests" onClick={() => go({ test: null })}>
          <span>Only {test}</span> ×
        </button>
      )}
    </>
  );
}
