import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { messageOf } from "../format";
import { baselineBuild, serviceBuild } from "../state/files";
import { listBuilds, token } from "../state/service";

/** It stays until the service has taken a token. */
export function TokenForm(): VNode {
  const input = useRef<HTMLInputElement>(null);
  const [failure, setFailure] = useState<string>();
  useLayoutEffect(() => input.current?.focus(), []);

  const submit = async (text: string): Promise<void> => {
    // A header can hold nothing else.
    const odd = /[^ -~]/u.exec(text)?.[0];
    if (odd) throw new Error(`it has the character “${odd}”, which no token has`);
    token.value = text;
    await listBuilds({ labels: [] }, null, new AbortController().signal);
    [serviceBuild, baselineBuild].forEach((build) => build.retry());
  };
  return (
    <div class="welcome">
      <form
        class="drop-zone solid"
        onSubmit={(event) => {
          event.preventDefault();
          setFailure(undefined);
          submit(input.current?.value.trim() ?? "").catch((error: unknown) =>
            setFailure(messageOf(error)),
          );
        }}
      >
        <h2>Enter the read token</h2>
        <p role="status">
          {failure ? `That did not work: ${failure}.` : "It is forgotten when you leave this page."}
        </p>
        <div class="buttons">
          <input
            ref={input}
            type="password"
            aria-label="Read token"
            autocomplete="current-password"
          />
          <button class="button primary">Show builds</button>
        </div>
      </form>
    </div>
  );
}
