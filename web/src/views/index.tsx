// The views, in the order of their tabs.

import type { FunctionComponent } from "preact";

import { param } from "../state/address";
import { shown, type Shown } from "../state/files";
import { hasService } from "../state/host";
import { Builds } from "./builds";
import { Compare } from "./compare";
import { Functions } from "./functions";
import { Inputs } from "./inputs";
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

const BUILDS: View = { name: "builds", title: "Builds", Content: Builds };
const WELCOME: View = { name: "open", title: "Open files", Content: Welcome };
const INPUTS = ofProfile("inputs", "Inputs", Inputs);
const PROFILE_VIEWS = [
  ofProfile("functions", "Functions", Functions),
  ofProfile("overview", "Overview", Overview),
  INPUTS,
  ofProfile("compare", "Compare", Compare),
];

export function availableViews(): View[] {
  const service = hasService.value ? [BUILDS] : [];
  if (!shown.value) return [...service, WELCOME];
  const hasCounts = shown.value.result.account.summary.merged > 0;
  return [...(hasCounts ? PROFILE_VIEWS : [INPUTS]), ...service];
}

export function currentView(): View {
  const views = availableViews();
  return views.find((view) => view.name === param("view")) ?? views[0] ?? WELCOME;
}
