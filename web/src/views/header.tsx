import type { VNode } from "preact";

import { exact, plural } from "../format";
import { BuildOptions } from "../parts/build-options";
import { Picker } from "../parts/controls";
import { go, link } from "../state/address";
import { open } from "../state/intake";
import { builds, shown } from "../state/merges";
import { times } from "../state/reports";
import { Download } from "./download";
import { availableViews, currentView } from "./index";
import { inputRows } from "./inputs";

export function Header(): VNode {
  const views = availableViews();
  const inputs = inputRows.value.length;
  return (
    <header>
      <h1>
        <img src="icon.svg" alt="" width={20} height={20} />
        profmill
      </h1>
      <nav aria-label="Views">
        {(views.length > 1 || shown.value) &&
          views.map((view, index) => (
            <a
              key={view.name}
              href={link({ view: view.name })}
              aria-current={view === currentView() ? "page" : undefined}
              aria-keyshortcuts={String(index + 1)}
            >
              {view.title}
              {view.name === "inputs" && <span class="badge">{exact(inputs)}</span>}
            </a>
          ))}
      </nav>
      {(shown.value ?? times.done.value) && (
        <div class="buttons">
          {builds.value.length > 1 && <BuildChoice chosen={shown.value?.request[0].build} />}
          <Picker onPick={open}>Add files</Picker>
          {!!shown.value?.result.account.summary.merged && <Download {...shown.value} />}
        </div>
      )}
    </header>
  );
}

function BuildChoice({ chosen }: { chosen: string | undefined }): VNode {
  return (
    <select
      aria-label="Build"
      value={chosen ?? ""}
      onChange={(event) => go({ build: event.currentTarget.value || null })}
    >
      <option value="">All {plural(builds.value.length, "build")}</option>
      <BuildOptions />
    </select>
  );
}
