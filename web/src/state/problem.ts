import { signal } from "@preact/signals";

import { messageOf } from "../format";

/** What went wrong outside a merge. */
export const problem = signal<string>();

export function attempt(what: string, work: Promise<unknown>): void {
  problem.value = undefined;
  work.catch((error: unknown) => (problem.value = `${what}: ${messageOf(error)}`));
}
