// The views, in the order of their tabs.

import { signal } from "@preact/signals";
import type { FunctionComponent } from "preact";
import { useEffect } from "preact/hooks";

import { param } from "../state/address";
import { entries, roleOf } from "../state/contents";
import { host } from "../state/files";
import { shown, type Shown } from "../state/merges";
import { attempt } from "../state/problem";
import { offersCoverage } from "../state/project";
import { refusal } from "../state/service";
import { Functions } from "./functions";
import { Inputs } from "./inputs";
import { Welcome } from "./welcome";

export interface View {
  name: string;
  title: string;
  Content: FunctionComponent;
}

function ofProfile(Inner: FunctionComponent<Shown>): FunctionComponent {
  return () => shown.value && <Inner {...shown.value} />;
}

/** A view that is not part of the first load. */
function lazy(name: string, title: string, load: () => Promise<FunctionComponent>): View {
  const loaded = signal<FunctionComponent>();
  const Content: FunctionComponent = () => {
    useEffect(() => {
      if (loaded.value) return;
      attempt(
        "Cannot load this view",
        load().then((Inner) => (loaded.value = Inner)),
      );
    }, []);
    return loaded.value ? <loaded.value /> : null;
  };
  return { name, title, Content };
}

const COVERAGE = lazy("coverage", "Coverage", async () => (await import("./coverage")).Coverage);
const TIMES = lazy("times", "Times", async () => (await import("./times")).Times);
const BUILDS = lazy("builds", "Builds", async () => (await import("./builds")).Builds);
const WELCOME: View = { name: "open", title: "Open files", Content: Welcome };
const INPUTS: View = { name: "inputs", title: "Inputs", Content: Inputs };
const PROFILE_VIEWS = [
  { name: "functions", title: "Functions", Content: ofProfile(Functions) },
  lazy("overview", "Overview", async () => ofProfile((await import("./overview")).Overview)),
  INPUTS,
  lazy("compare", "Compare", async () => ofProfile((await import("./compare")).Compare)),
];

export function availableViews(): View[] {
  const merged = shown.value?.result;
  const when = (isOffered: unknown, ...views: View[]): View[] => (isOffered ? views : []);
  const service = when(host.value.value?.hasService, BUILDS);
  const reports = [...when(offersCoverage.value, COVERAGE), ...when(merged?.times, TIMES)];
  if (merged?.hasCounts) return [...PROFILE_VIEWS, ...reports, ...service];
  const hasProfiles = entries.value.some((entry) => roleOf(entry) === "profile");
  if (hasProfiles || reports.length > 0) return [...reports, INPUTS, ...service];
  return [...service, WELCOME, ...when(entries.value.length > 0, INPUTS)];
}

/** The view of the address, or else the one that the open files seem to be for. */
export function currentView(): View {
  const views = availableViews();
  const asked = refusal.value !== undefined && param("baseline") ? "builds" : param("view");
  const likeliest = [TIMES, COVERAGE].find((view) => views.includes(view)) ?? views[0];
  return views.find((view) => view.name === asked) ?? likeliest ?? WELCOME;
}
