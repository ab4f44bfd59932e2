import type { ComponentChildren, VNode } from "preact";
import { useRef } from "preact/hooks";

import { adjust, type Key, param } from "../state/address";
import { fromPicker, type Listing } from "../state/picked";

/** A search box whose text is in the address under `name`. */
export function Search({ name, label }: { name: Key; label: string }): VNode {
  return (
    <span class="search">
      <input
        type="search"
        aria-label={label}
        aria-keyshortcuts="/"
        placeholder={label}
        spellcheck={false}
        autocomplete="off"
        value={param(name) ?? ""}
        onInput={(event) => adjust({ [name]: event.currentTarget.value || null })}
        onKeyDown={(event) => {
          if (event.key !== "ArrowDown" && event.key !== "Enter") return;
          event.preventDefault();
          document.querySelector<HTMLElement>(".scroller")?.focus();
        }}
      />
      <kbd aria-hidden="true">/</kbd>
    </span>
  );
}

interface ChoicesProps<T> {
  label: string;
  options: readonly T[];
  chosen: T;
  draw: (option: T) => ComponentChildren;
  onChoose: (option: T) => void;
}

/** A row of buttons, of which one is down. */
export function Choices<T extends string>(props: ChoicesProps<T>): VNode {
  return (
    <div class="choices" role="group" aria-label={props.label}>
      {props.options.map((option) => (
        <button
          key={option}
          aria-pressed={option === props.chosen}
          onClick={() => props.onChoose(option)}
        >
          {props.draw(option)}
        </button>
      ))}
    </div>
  );
}

interface PickerProps {
  folder?: boolean;
  look?: string;
  onPick: (files: Listing) => void;
  children: string;
}

/** A button that opens the system's file dialog. */
export function Picker({ folder, look, onPick, children }: PickerProps): VNode {
  const input = useRef<HTMLInputElement>(null);
  return (
    <>
      <button class={`button ${look ?? ""}`} onClick={() => input.current?.click()}>
        {children}
      </button>
      <input
        ref={input}
        type="file"
        hidden
        multiple
        {...(folder && { webkitdirectory: true })}
        onChange={({ currentTarget }) => {
          if (currentTarget.files?.length) onPick(fromPicker(currentTarget.files));
          // Otherwise picking the same files again would be no change.
          currentTarget.value = "";
        }}
      />
    </>
  );
}
