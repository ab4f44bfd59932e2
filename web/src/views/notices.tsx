// What the user must know whatever the view: work under way, failures, and what the result lacks.

import type { VNode } from "preact";
import type { Account } from "profmill";

import { rejected } from "../account";
import { exact, plural, shortId } from "../format";
import { LeftOut } from "../parts/left-out";
import type { Progress } from "../protocol";
import { link } from "../state/address";
import { comparison } from "../state/comparison";
import { baseline, opened, sorting } from "../state/files";
import { cancelSorting } from "../state/intake";
import { everything, oneBuild, shown } from "../state/merges";
import { problem } from "../state/problem";
import { coverage, times } from "../state/reports";
import { fetching } from "../state/service";

const jobs = [everything, oneBuild, comparison, coverage, times];

export function Notices(): VNode {
  const errors = [problem, ...jobs.map((job) => job.error)].filter((error) => error.value);
  const all = everything.done.value?.result.account;
  const own = shown.value?.result.account;
  return (
    <div class="notices" role="alert">
      {errors.map((error, index) => (
        <p key={index} class="notice error">
          <span>
            {error !== problem && "That did not work: "}
            {error.value}
          </span>
          <button onClick={() => (error.value = undefined)}>Dismiss</button>
        </p>
      ))}
      {[...opened.value, ...baseline.value].map(
        ({ id, caveat }) =>
          caveat && (
            <p key={id} class="notice">
              {caveat}
            </p>
          ),
      )}
      {all && <Lacks all={all} isOneBuild={own !== all} />}
      {times.done.value && <Lacks all={times.done.value.result.account} isOneBuild={false} />}
      {all && own && own !== all && <BuildLacks all={all} own={own} />}
      {own && <Losses {...own} />}
      {shown.value?.result.outline.on_gpu && (
        <p class="notice">GPU counts may be sampled: by default, clang counts 1 block in 8.</p>
      )}
    </div>
  );
}

/** What one build's merge refused although the merge of all the files took it. */
function BuildLacks({ all, own }: { all: Account; own: Account }): VNode | null {
  const known = new Set(rejected(all).map((input) => input.path));
  const inputs = rejected(own).filter((input) => !known.has(input.path));
  return <LeftOut by="This build" inputs={inputs} />;
}

function Lacks({ all, isOneBuild }: { all: Account; isOneBuild: boolean }): VNode | null {
  // An input of another kind is of another build, and counts when that one is shown.
  const lacking = rejected(all).filter(
    ({ cause }) => !isOneBuild || cause !== "incompatible",
  ).length;
  if (lacking === 0) return null;
  return (
    <p class="notice">
      <span>
        <strong>
          {exact(lacking)} of {plural(all.inputs.length, "input")} {lacking === 1 ? "was" : "were"}{" "}
          left out.
        </strong>{" "}
        What you see and download lacks {lacking === 1 ? "its" : "their"} counts.
      </span>
      <a href={link({ view: "inputs", fate: "rejected", path: null })}>See why</a>
    </p>
  );
}

function Losses({ mismatches, saturated_functions }: Account): VNode {
  return (
    <>
      {mismatches[0] && (
        <p class="notice">
          The inputs disagree on the shape of {plural(mismatches.length, "function")}, such as{" "}
          {mismatches[0].function}, so some records were left out. They are from different builds.
        </p>
      )}
      {saturated_functions[0] && (
        <p class="notice">
          Sums stopped at the largest possible count in{" "}
          {plural(saturated_functions.length, "function")}, such as {saturated_functions[0]}.
        </p>
      )}
    </>
  );
}

/** What is under way, and how to stop it. */
function currentWork(): [Progress | undefined, () => void] {
  const download = fetching.value;
  if (download) {
    return [{ doing: `Fetching build ${shortId(download.build)}` }, () => download.abort.abort()];
  }
  if (sorting.value > 0) return [{ doing: "Looking through the files" }, cancelSorting];
  const job = jobs.find((job) => job.progress.value);
  return [job?.progress.value, () => job?.cancel()];
}

export function ProgressBar(): VNode | null {
  const [progress, cancel] = currentWork();
  if (!progress) return null;
  return (
    <section class="progress" aria-label="Progress">
      <span role="status">{progress.doing}…</span>
      <progress
        key={progress.done === undefined}
        aria-label={progress.doing}
        value={progress.done}
      />
      <button class="button" onClick={cancel}>
        Cancel
      </button>
    </section>
  );
}
