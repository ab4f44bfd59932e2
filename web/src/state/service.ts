// The service that serves this page. Its API is described at v1/openapi.json.

import { batch, signal } from "@preact/signals";

import { exact, plural, shortId } from "../format";
import type { NewSource } from "../protocol";
import { adjust, go, param } from "./address";
import { add, opened, openedAs, setBaseline } from "./files";

export interface ServiceBuild {
  build: string;
  created: string;
  labels: string[];
  kind: string | null;
  merged: number;
  pending: number;
  rejected: number;
}

export interface BuildPage {
  builds: ServiceBuild[];
  next: string | null;
}

interface BuildAccount extends ServiceBuild {
  rejections: { reason: string }[];
  mismatches: string[];
}

/** It lasts as long as the page, and goes into no address. */
export const token = signal("");

/** Why the service wants another token, if it does. */
export const refusal = signal<string>();

/** The build that is on its way. */
export const fetching = signal<{ build: string; abort: AbortController }>();

async function ask(path: string, signal?: AbortSignal): Promise<Response> {
  const headers: HeadersInit = token.value ? { authorization: `Bearer ${token.value}` } : {};
  const response = await fetch(`v1/${path}`, { headers, signal });
  const isRefused = response.status === 401 || response.status === 403;
  if (!isRefused) refusal.value = undefined;
  if (response.ok) return response;
  const problem = (await response.json().catch(() => ({}))) as { reason?: string };
  const reason = problem.reason ?? `the service answered ${response.status}`;
  if (isRefused) refusal.value = reason;
  throw new Error(reason);
}

export async function listBuilds(labels: string[], after: string | null): Promise<BuildPage> {
  const query = new URLSearchParams(labels.map((label) => ["label", label]));
  if (after !== null) query.set("after", after);
  return (await (await ask(`builds?${query.toString()}`)).json()) as BuildPage;
}

/** Shows a build in place of the open counts. Binaries and source stay. */
export async function openBuild(build: string, view: string | null): Promise<void> {
  const source = await download(build);
  if (!source) return;
  const move = param("service") === build ? adjust : go;
  batch(() => {
    opened.value = openedAs("binary");
    add([source]);
    move({ view: source.role === "times" ? "times" : view, service: build });
  });
}

/** Opens the build that the address names, unless that must wait for a token. */
export async function followLink(): Promise<void> {
  const [build, view] = [param("service"), param("view")];
  if (build === null || opened.value.some(({ role }) => role !== "binary")) return;
  await openBuild(build, view === "builds" ? null : view).catch((error: unknown) => {
    if (refusal.value === undefined) throw error;
  });
}

export async function compareWithBuild(build: string): Promise<void> {
  const source = await download(build);
  if (!source) return;
  if (source.role === "times") throw new Error("it has times, and only counts can be compared");
  setBaseline([source]);
  go({ view: "compare" });
}

/** Returns nothing if it was cancelled. */
async function download(build: string): Promise<NewSource | undefined> {
  fetching.value?.abort.abort();
  const abort = new AbortController();
  fetching.value = { build, abort };
  const path = `builds/${encodeURIComponent(build)}`;
  try {
    const content = await (await ask(`${path}/profile`, abort.signal)).blob();
    const account = (await (await ask(path, abort.signal)).json()) as BuildAccount;
    const role = account.kind === "timer" ? "times" : "profile";
    return { path: `build ${build}`, role, size: content.size, content, caveat: caveat(account) };
  } catch (error) {
    if (abort.signal.aborted) return undefined;
    throw error;
  } finally {
    if (fetching.value.abort === abort) fetching.value = undefined;
  }
}

function caveat({ build, rejected, rejections, mismatches }: BuildAccount): string | undefined {
  const lacks = [
    rejected > 0 &&
      `${plural(rejected, "upload")} that the service set aside (${rejections.at(-1)?.reason ?? ""})`,
    mismatches.length > 0 &&
      `records of another shape, in at least ${exact(mismatches.length)} of its functions`,
  ].filter(Boolean);
  return lacks.length > 0 ? `Build ${shortId(build)} lacks ${lacks.join(", and ")}.` : undefined;
}
