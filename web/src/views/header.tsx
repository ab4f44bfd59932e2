import type { VNode } from "preact";

import { exact, plural } from "../format";
import { BuildOptions } from "../parts/build-options";
import { Picker } from "../parts/controls";
import { go, link } from "../state/address";
import { add, builds, everything, shown } from "../state/files";
import { Download } from "./download";
import { availableViews, currentView } from "./index";

export function Header(): VNode {
  const views = availableViews();
  const inputs = everything.done.value?.result.account.inputs.length ?? 0;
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
      {shown.value && (
        <div class="buttons">
          {builds.value.length > 1 && <BuildChoice chosen={shown.value.request[0].build} />}
          <Picker onPick={add}>Add files</Picker>
          {shown.value.result.account.summary.merged > 0 && <Download {...shown.value} />}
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
