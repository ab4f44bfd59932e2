import type { ReadonlySignal, Signal } from "@preact/signals";
import type { VNode } from "preact";

interface Props {
  job: { abandoned: Signal<string | undefined>; isBehind: ReadonlySignal<boolean> };
}

/** Stands in for the result of a job that was cancelled or failed. */
export function Resume({ job }: Props): VNode | null {
  if (job.abandoned.value === undefined || job.isBehind.value) return null;
  return (
    <p class="nothing">
      <button class="button" onClick={() => (job.abandoned.value = undefined)}>
        Try again
      </button>
    </p>
  );
}
