// The views, in the order of their tabs.

import { signal } from "@preact/signals";
import type { FunctionComponent } from "preact";
import { useEffect } from "preact/hooks";

import { param } from "../state/address";
import { hasService } from "../state/host";
import { shown, type Shown } from "../state/merges";
import { attempt } from "../state/problem";
import { offersCoverage, times } from "../state/reports";
import { Builds } from "./builds";
import { Compare } from "./compare";
import { Functions } from "./functions";
import { inputRows, Inputs } from "./inputs";
import { Overview } from "./overview";
import { Welcome } from "./welcome";

export interface View {
  name: string;
  title: string;
  Content: FunctionComponent;
}

function ofProfile(name: string, title: string, Inner: FunctionComponent<Shown>): View {
  return { name, title, Content: () => shown.value && <Inner {...shown.value} /> };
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
const BUILDS: View = { name: "builds", title: "Builds", Content: Builds };
const WELCOME: View = { name: "open", title: "Open files", Content: Welcome };
const INPUTS: View = { name: "inputs", title: "Inputs", Content: Inputs };
const PROFILE_VIEWS = [
  ofProfile("functions", "Functions", Functions),
  ofProfile("overview", "Overview", Overview),
  INPUTS,
  ofProfile("compare", "Compare", Compare),
];

export function availableViews(): View[] {
  const service = hasService.value ? [BUILDS] : [];
  const timed = times.done.value?.result.account.summary.merged ? [TIMES] : [];
  if (shown.value?.result.account.summary.merged) {
    return [...PROFILE_VIEWS, ...(offersCoverage.value ? [COVERAGE] : []), ...timed, ...service];
  }
  if (shown.value ?? times.done.value) return [...timed, INPUTS, ...service];
  return [...service, WELCOME, ...(inputRows.value.length > 0 ? [INPUTS] : [])];
}

export function currentView(): View {
  const views = availableViews();
  return views.find((view) => view.name === param("view")) ?? views[0] ?? WELCOME;
}
