// The service that serves this page. Its API is described at v1/openapi.json.

import { signal } from "@preact/signals";

import { exact, plural, shortId } from "../format";
import type { Build, BuildAccount, BuildPage, Problem } from "../generated/service";
import { type Item, itemOf } from "./items";
import { inMemory, type Picked } from "./picked";

/** A download waits for uploads that are still being checked, and the service may be restarting. */
const [MOST_TRIES, LONGEST_PAUSE_S] = [20, 5];

/** It lasts as long as the page, and goes into no address. */
export const token = signal("");

/** Why the service wants another token, if it does. */
export const refusal = signal<string>();

type Query = [name: string, value: string][];

/** The service does not take `+` for a space, as `URLSearchParams` would write it. */
function encode(query: Query): string {
  return query.map(([name, value]) => `${name}=${encodeURIComponent(value)}`).join("&");
}

async function ask(path: string, query: Query, signal?: AbortSignal): Promise<Response> {
  const headers: HeadersInit = token.value ? { authorization: `Bearer ${token.value}` } : {};
  let before: Query = [];
  for (let tries = 1; ; tries++) {
    const address = `v1/${path}?${encode([...query, ...before])}`;
    const response = await fetch(address, { headers, signal }).catch((cause: unknown) => {
      throw new Error("the service cannot be reached", { cause });
    });
    if (response.ok) {
      refusal.value = undefined;
      return response;
    }
    const problem = (await response.json().catch(() => ({}))) as Partial<Problem>;
    const reason = problem.reason ?? `the service answered ${response.status}`;
    if (response.status === 401 || response.status === 403) refusal.value = reason;
    if (response.status !== 503 || tries === MOST_TRIES) throw new Error(reason);
    if (problem.before) before = [["before", problem.before]];
    const seconds = Math.min(Number(response.headers.get("retry-after")) || 1, LONGEST_PAUSE_S);
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
  }
}

/** Labels, and the start of a key. */
export interface Filter {
  labels: string[];
  prefix?: string;
}

/** Reads `a=1 b=2`, `a=1,b=2` and `os=Debian 12`. Whatever comes before the labels is a key. */
export function parseFilter(text: string): Filter {
  const terms = text.split(/[\s,]+(?=[^\s,=]+=)/).map((term) => term.replace(/^\s+|[\s,]+$/g, ""));
  const prefix = terms.find((term) => term && !term.includes("="));
  return { labels: terms.filter((term) => term.includes("=")), prefix };
}

const ofLabels = (labels: string[]): Query => labels.map((label) => ["label", label]);

/** The next builds, newest first. Only at the end of the list are there none. */
export async function listBuilds(
  { labels, prefix }: Filter,
  after: string | null | undefined,
  signal: AbortSignal,
): Promise<BuildPage> {
  const query = ofLabels(labels);
  if (prefix) query.push(["prefix", prefix]);
  if (after) query.push(["after", after]);
  const page = (await (await ask("builds", query, signal)).json()) as BuildPage;
  const isBlank = page.builds.length === 0 && page.next;
  return isBlank ? listBuilds({ labels, prefix }, page.next, signal) : page;
}

/** How the address names the uploads of a build that have all of `labels`. */
export function buildName(key: string, labels: string[]): string {
  return [key, ...labels].join("\n");
}

export function keyOf(name: string): string {
  return name.split("\n", 1).join("");
}

export async function downloadBuild(name: string, signal: AbortSignal): Promise<Item> {
  const [key = "", ...labels] = name.split("\n");
  const path = `builds/${encodeURIComponent(key)}`;
  const content = await (await ask(`${path}/profile`, ofLabels(labels), signal)).blob();
  const account = (await (await ask(path, ofLabels(labels), signal)).json()) as BuildAccount;
  const sourceAt = (file: string): Picked => ({
    path: file,
    open: async () =>
      inMemory(file, await (await ask(`${path}/source`, [["path", file]])).blob()).open(),
  });
  return {
    ...itemOf(["build", key, ...labels].join(" "), content),
    caveat: caveat(account),
    base: baseOf(account),
    sourceAt: account.has_source ? sourceAt : undefined,
  };
}

/** The key of the build that has the coverage of a commit's base. */
export function baseOf({ base }: Pick<Build, "base">): string | undefined {
  return base === null ? undefined : `coverage-${base}`;
}

function caveat({
  build,
  rejected,
  rejections,
  mismatches,
  refs,
}: BuildAccount): string | undefined {
  const lacks = [
    rejected > 0 &&
      `${plural(rejected, "upload")} that the service set aside (${rejections.at(-1)?.reason ?? ""})`,
    refs.length > 0 && `the uploads from ${refs.join(", ")}, which the service does not trust`,
    mismatches.length > 0 &&
      `records of another shape, in at least ${exact(mismatches.length)} of its functions`,
  ].filter(Boolean);
  return lacks.length > 0 ? `Build ${shortId(build)} lacks ${lacks.join(", and ")}.` : undefined;
}
