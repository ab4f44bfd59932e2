import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import type { Encoding, Preview } from "profmill";

import { useAnswer } from "../parts/hooks";
import { saveAs } from "../parts/save";
import { downloadName } from "../state/contents";
import { isMerging, type Shown } from "../state/merges";
import { attempt } from "../state/problem";

export function Download({ engine, result }: Shown): VNode {
  const [encoding, setEncoding] = useState<Encoding>({});
  const [isOpen, setOpen] = useState(false);
  const releases = useAnswer(() => engine.llvmReleases(), [engine]);
  const preview = useAnswer(() => engine.preview(encoding), [engine, encoding]);
  const options = useRef<HTMLDivElement>(null);

  const save = async (): Promise<void> => {
    const { extension, is_a_guess, losses } = await engine.preview(encoding);
    saveAs((downloadName.value ?? "merged") + extension, await engine.write(encoding));
    // What the user should know of this file is in the options.
    if (is_a_guess || losses.length > 0) options.current?.showPopover();
  };

  return (
    <div class="split">
      <button
        class="button primary"
        // What is on screen is about to be replaced.
        disabled={isMerging.value}
        onClick={() => attempt("Cannot save the merge", save())}
      >
        Download {preview?.extension ?? ".profdata"}
      </button>
      <button
        class="button primary"
        aria-label="Download options"
        aria-expanded={isOpen}
        popovertarget="download-options"
      >
        <span class="chevron down" />
      </button>
      <div
        ref={options}
        id="download-options"
        class="popover"
        popover="auto"
        onToggle={(event) => setOpen(event.newState === "open")}
      >
        <label>
          Format
          <select
            onChange={({ currentTarget }) =>
              setEncoding({ ...encoding, text: currentTarget.value === "text" })
            }
          >
            <option value="indexed">For the compiler</option>
            <option value="text">Text</option>
          </select>
        </label>
        <label>
          LLVM release
          <select
            disabled={encoding.text || result.outline.kind === null}
            onChange={({ currentTarget }) =>
              setEncoding({ ...encoding, llvm: Number(currentTarget.value) || undefined })
            }
          >
            <option value="">That of the inputs</option>
            {releases?.toReversed().map((release) => (
              <option key={release} value={release}>
                LLVM {release}
              </option>
            ))}
          </select>
        </label>
        <div role="status">{preview && <Consequences {...preview} />}</div>
      </div>
    </div>
  );
}

function Consequences({ description, is_a_guess, losses }: Preview): VNode {
  return (
    <>
      <p class="faint">{description}</p>
      {is_a_guess && (
        <p class="caution">
          So small a program hardly shows its clang. For clang 19 to 21, choose that release.
        </p>
      )}
      {losses.length > 0 && (
        <p class="caution">This version has no room for the inputs' {losses.join(" and ")}.</p>
      )}
    </>
  );
}
