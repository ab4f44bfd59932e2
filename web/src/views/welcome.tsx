import type { VNode } from "preact";

import { Picker } from "../parts/controls";
import { open, openExample } from "../state/changes";
import { entries } from "../state/contents";
import { EXAMPLES } from "../state/files";

const OFFERS: Record<(typeof EXAMPLES)[number], [title: string, shows: string]> = {
  pgo: ["PGO", "Hot functions, and how two workloads differ"],
  coverage: ["Coverage", "Which lines and branches ran"],
  timers: ["Timers", "A flame graph of every call"],
};

/** The timers do not run on every machine that can build the page. */
const BUILT = String(import.meta.env.VITE_EXAMPLES);

export function Welcome(): VNode {
  return (
    <div class="welcome">
      <div class="drop-zone">
        <img src="icon.svg" alt="" width={48} height={48} />
        <h2>See what your program ran</h2>
        <p>
          Drop the <code>.profraw</code> or <code>.profdata</code> files of a clang or rustc build:
          loose, in a folder, or in an archive from CI. Explore them, compare them, and download
          their merge.
        </p>
        {entries.value.length > 0 ? (
          <p role="status">
            <b>What is open so far has no counts.</b> Add the profiles or timer files of its runs.
          </p>
        ) : (
          <p>Add the binary and the source folder for coverage. Timer files make a flame graph.</p>
        )}
        <div class="buttons">
          <Picker look="primary" onPick={open}>
            Choose files
          </Picker>
          <Picker folder onPick={open}>
            Choose a folder
          </Picker>
        </div>
      </div>
      <div class="examples">
        {EXAMPLES.filter((name) => BUILT.includes(name)).map((name) => (
          <button key={name} class="button" onClick={() => openExample(name)}>
            <b>{OFFERS[name][0]} example</b> <span class="faint">{OFFERS[name][1]}</span>
          </button>
        ))}
      </div>
      <p class="faint">Files are read and merged in this tab. They never leave your browser.</p>
    </div>
  );
}
