// What the user must know whatever the view: work under way, failures, and what the result lacks.

import type { VNode } from "preact";
import type { Account } from "profmill";

import { rejected } from "../account";
import { exact, plural, shortId } from "../format";
import type { Progress } from "../protocol";
import { adjust, link, param } from "../state/address";
import { ASIDE_CHOICES, cancelListings, dismissLoss, loss } from "../state/changes";
import { comparison } from "../state/comparison";
import {
  baseline,
  baselineBuild,
  example,
  hasLostFiles,
  host,
  local,
  opened,
  serviceBuild,
} from "../state/files";
import { everything, listings, oneBuild, shown } from "../state/merges";
import { problem } from "../state/problem";
import { coverage, eachBuild, times } from "../state/reports";
import { keyOf, refusal } from "../state/service";

const jobs = [everything, oneBuild, comparison, eachBuild, coverage, times];

/** What the page fetches: the key of the address that asks for it, and what to call it. */
const fetches = [
  [example, "example", "the example"],
  [serviceBuild, "service", "the build"],
  [baselineBuild, "baseline", "the baseline"],
] as const;

export function Notices(): VNode {
  // The form that asks for a token says why.
  const failed = refusal.value === undefined ? fetches : [];
  const errors = [
    { error: problem, start: "" },
    { error: host.error, start: "Cannot load from the server: " },
    ...failed.map(([{ error }, , what]) => ({ error, start: `Cannot load ${what}: ` })),
    ...jobs.map(({ error }) => ({ error, start: "That did not work: " })),
  ].filter(({ error }) => error.value);
  const account = shown.value?.result.account;
  return (
    <div class="notices" role="alert">
      <Receipts />
      {errors.map(({ error, start }, index) => (
        <p key={index} class="notice error">
          <span>
            {start}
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
      {account && <Lacks {...account} />}
      {account && <Repeats {...account} />}
      {account && <Losses {...account} />}
      {shown.value?.result.outline.on_gpu && (
        <p class="notice">GPU counts may be sampled: by default, clang counts 1 block in 8.</p>
      )}
    </div>
  );
}

/** What the last step closed or could not bring back. */
function Receipts(): VNode {
  const aside = local.value.aside?.length ?? 0;
  return (
    <>
      {loss.value && (
        <p class="receipt">
          <span>{loss.value.text}</span>
          {[...loss.value.remedies, ["Dismiss", dismissLoss] as const].map(([title, act]) => (
            <button key={title} onClick={act}>
              {title}
            </button>
          ))}
        </p>
      )}
      {aside > 0 && (
        <p class="receipt">
          <span>
            Your files ({exact(aside)}) are set aside, so that the build has only its own counts.
          </span>
          {Object.entries(ASIDE_CHOICES).map(([title, act]) => (
            <button key={title} onClick={act}>
              {title}
            </button>
          ))}
        </p>
      )}
      {hasLostFiles.value && (
        <p class="receipt">
          <span>
            A link or a reload does not keep files that were dropped or picked. Add them again.
          </span>
          <button onClick={() => (hasLostFiles.value = false)}>Dismiss</button>
        </p>
      )}
    </>
  );
}

function Repeats({ inputs }: Account): VNode | null {
  const [first, ...others] = inputs.filter((input) => input.fate === "may_repeat");
  if (!first) return null;
  return (
    <p class="notice">
      <span>
        {first.path} is left out, because {first.reason}.
        {others.length > 0 &&
          ` So ${others.length === 1 ? "is" : "are"} ${plural(others.length, "other file")}.`}
      </span>
      <a href={link({ view: "inputs", fate: "may_repeat", path: null })}>See which</a>
    </p>
  );
}

function Lacks(account: Account): VNode | null {
  const lacking = rejected(account).length;
  const total = account.inputs.length - account.summary.not_a_profile;
  if (lacking === 0) return null;
  return (
    <p class="notice">
      <span>
        <strong>
          {exact(lacking)} of {plural(total, "input")} {lacking === 1 ? "was" : "were"} left out.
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
  const [, key, what] = fetches.find(([fetched]) => fetched.isOnItsWay.value) ?? [];
  if (key) {
    const doing = `Fetching ${what}${key === "example" ? "" : ` ${shortId(keyOf(param(key) ?? ""))}`}`;
    return [{ doing }, () => adjust({ [key]: null })];
  }
  if (listings.value > 0) return [{ doing: "Looking through the files" }, cancelListings];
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
