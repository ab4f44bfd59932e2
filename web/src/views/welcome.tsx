import type { VNode } from "preact";

import { Picker } from "../parts/controls";
import { isEmpty, opened } from "../state/files";
import { openExample } from "../state/host";
import { open } from "../state/intake";
import { attempt } from "../state/problem";

export function Welcome(): VNode {
  return (
    <div class="welcome">
      <div class="drop-zone">
        <img src="icon.svg" alt="" width={48} height={48} />
        <h2>Drop profiles here</h2>
        <p>
          <code>.profraw</code>, <code>.profdata</code> or text, from any LLVM release. Loose, in a
          folder, or in a <code>.zip</code> or <code>.tar.gz</code> from CI.
        </p>
        {!isEmpty.value && opened.value.every(({ role }) => role === "binary") ? (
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
          <button class="button" onClick={() => attempt("Cannot load the example", openExample())}>
            Load an example
          </button>
        </div>
      </div>
      <p class="faint">Files are read and merged in this tab. They never leave your browser.</p>
    </div>
  );
}
