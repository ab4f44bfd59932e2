import type { ComponentChildren, VNode } from "preact";
import type { Segments } from "profmill";

import { exact } from "../format";

/** A value with a bar beside it. `part` is of the column's largest value. */
export function Bar(props: { part: number; tone?: string; children: ComponentChildren }): VNode {
  const part = props.part > 0 ? Math.min(props.part, 1) : 0;
  return (
    <span class={`bar ${props.tone ?? ""}`}>
      <span class="track">
        {part > 0 && <span class="fill" style={{ width: `${100 * part}%` }} />}
      </span>
      <span class={part > 0 ? "value" : "value faint"}>{props.children}</span>
    </span>
  );
}

export function Count({ value }: { value: number }): VNode {
  return <span class={value === 0 ? "faint" : undefined}>{exact(value)}</span>;
}

/** A long name gives up its arguments and then its path, so that its own part stays in sight. */
export function Name({ segments }: { segments: Segments }): VNode {
  const [before, own, after] = segments;
  return (
    <span class="name" title={segments.join("")}>
      <span class="before">{before}</span>
      <span class="own">{own}</span>
      <span class="after">{after}</span>
    </span>
  );
}

/** One figure of a `dl.stats`. */
export function Stat({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <div>
      <dt>{title}</dt>
      <dd>{children}</dd>
    </div>
  );
}

interface RowButtonProps {
  look: string;
  onPress: () => void;
  children: ComponentChildren;
}

/** Pressing it does not choose its row. The keyboard has the table's own keys instead. */
export function RowButton({ look, onPress, children }: RowButtonProps): VNode {
  const onClick = (event: MouseEvent): void => {
    event.stopPropagation();
    onPress();
  };
  return (
    <button class={look} tabIndex={-1} onClick={onClick}>
      {children}
    </button>
  );
}
