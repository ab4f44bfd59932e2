import type { VNode } from "preact";

import { exact, plural, shortId } from "../format";
import { BuildOptions } from "../parts/build-options";
import { Picker } from "../parts/controls";
import { go, link, param } from "../state/address";
import { open } from "../state/changes";
import { builds, shown } from "../state/merges";
import { record } from "../state/project";
import { keyOf } from "../state/service";
import { Download } from "./download";
import { availableViews, currentView } from "./index";
import { inputRows } from "./inputs";

export function Header(): VNode {
  const views = availableViews();
  const [inputs, service] = [inputRows.value.length, param("service")];
  const chosen = shown.value?.request.build;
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
      {(shown.value ?? record.value) && (
        <div class="buttons">
          {service && (
            <span class="open-build" title={service}>
              Build <code>{shortId(keyOf(service))}</code>
            </span>
          )}
          {(builds.value.length > 1 || chosen) && <BuildChoice chosen={chosen} />}
          <Picker onPick={open}>Add files</Picker>
          {shown.value?.result.hasCounts && <Download {...shown.value} />}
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
      <option value="">
        {builds.value.length > 1 ? `All ${plural(builds.value.length, "build")}` : "All inputs"}
      </option>
      <BuildOptions />
    </select>
  );
}
