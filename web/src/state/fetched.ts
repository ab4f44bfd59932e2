import { batch, computed, effect, type ReadonlySignal, signal, untracked } from "@preact/signals";

import { messageOf } from "../format";

/** Keeps `value` up with the key that `wanted` returns. It is never that of another key. */
export class Fetched<T> {
  readonly value: ReadonlySignal<T | undefined>;
  readonly isOnItsWay: ReadonlySignal<boolean>;
  readonly error = signal<string>();
  private readonly arrived = signal<{ key: string; value?: T }>();
  private readonly attempts = signal(0);

  constructor(wanted: () => string | null, load: (key: string, signal: AbortSignal) => Promise<T>) {
    const key = computed(wanted);
    const current = computed(() =>
      this.arrived.value?.key === key.value ? this.arrived.value : undefined,
    );
    this.value = computed(() => current.value?.value);
    this.isOnItsWay = computed(() => key.value !== null && !current.value);
    effect(() => {
      const [asked, abort] = [key.value, new AbortController(), this.attempts.value];
      const arrive = (key: string, value?: T, error?: string): void =>
        batch(() => {
          if (abort.signal.aborted) return;
          [this.arrived.value, this.error.value] = [{ key, value }, error];
        });
      [this.arrived.value, this.error.value] = [undefined, undefined];
      if (asked !== null) {
        untracked(() => load(asked, abort.signal)).then(
          (value) => arrive(asked, value),
          (error: unknown) => arrive(asked, undefined, messageOf(error)),
        );
      }
      return () => abort.abort();
    });
  }

  /** Loads it again, unless it is there or on its way. */
  retry(): void {
    if (this.value.value === undefined && !this.isOnItsWay.value) this.attempts.value++;
  }
}
