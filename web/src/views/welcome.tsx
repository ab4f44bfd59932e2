import type { VNode } from "preact";

import { Picker } from "../parts/controls";
import { add, attempt } from "../state/files";
import { openExample } from "../state/host";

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
        <div class="buttons">
          <Picker look="primary" onPick={add}>
            Choose files
          </Picker>
          <Picker folder onPick={add}>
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
