import type { VNode } from "preact";

import { downloadName } from "../state/contents";
import { attempt } from "../state/problem";

/** Long enough for any browser to have started the download. */
const ADDRESS_LIFE_MS = 60_000;

export function saveAs(name: string, file: Blob): void {
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(file);
  anchor.download = name;
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), ADDRESS_LIFE_MS);
}

interface Props<Format> {
  label: string;
  formats: readonly { format: Format; title: string; file: string }[];
  disabled: boolean;
  write: (format: Format) => Promise<Blob>;
}

/** A button for each format that a view can be saved in. */
export function Exports<Format>({ label, formats, disabled, write }: Props<Format>): VNode {
  return (
    <div class="buttons exports" role="group" aria-label={label}>
      <span class="faint">{label}</span>
      {formats.map(({ format, title, file }) => (
        <button
          key={title}
          class="button"
          disabled={disabled}
          onClick={() =>
            attempt(
              `Cannot save ${file}`,
              write(format).then((made) =>
                saveAs(downloadName.value ? `${downloadName.value}.${file}` : file, made),
              ),
            )
          }
        >
          {title}
        </button>
      ))}
    </div>
  );
}
