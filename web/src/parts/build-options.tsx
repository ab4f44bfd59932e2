import type { VNode } from "preact";

import { plural, shortId } from "../format";
import { builds } from "../state/merges";

export function BuildOptions(): VNode {
  return (
    <>
      {builds.value.map(({ id, inputs }) => (
        <option key={id} value={id}>
          Build {shortId(id)} ({plural(inputs.length, "input")})
        </option>
      ))}
    </>
  );
}
