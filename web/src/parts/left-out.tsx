import type { VNode } from "preact";

import type { Rejected } from "../account";
import { plural } from "../format";

/** A notice for a merge whose inputs have no table of their own. */
export function LeftOut({ by, inputs }: { by: string; inputs: Rejected[] }): VNode | null {
  if (!inputs[0]) return null;
  return (
    <p
      class="notice"
      title={inputs
        .slice(0, 30)
        .map((input) => input.path)
        .join("\n")}
    >
      {by} lacks {plural(inputs.length, "input")}. {inputs[0].path}: {inputs[0].reason}
    </p>
  );
}
