// Numbers and errors as the page words them.

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** Every digit, unless JavaScript has lost some. */
export function exact(value: number): string {
  return Number.isSafeInteger(value) ? whole.format(value) : value.toExponential(3);
}

export function short(value: number): string {
  return value < 1e15 ? compact.format(value) : value.toExponential(2);
}

/** Only nothing shows as 0%, and only everything as 100%. */
export function percent(share: number): string {
  if (share === 0) return "0%";
  if (share < 0.00005) return "<0.01%";
  if (share >= 1 - 1e-9) return "100%";
  return share >= 0.99995 ? ">99.99%" : `${(100 * share).toFixed(2)}%`;
}

export function plural(count: number, noun: string): string {
  return `${exact(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Cuts a long run of hex digits, and keeps any name around it. */
export function shortId(build: string): string {
  return build.replace(/\b([0-9a-f]{12})[0-9a-f]{4,}/, "$1…");
}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // This is how a wasm module fails when its memory runs out.
  return error.name === "RuntimeError"
    ? "it needs more than the 4 GiB that a page may use; use the profmill command"
    : error.message;
}

/** Browsers refuse a file that has changed since it was picked, some with "network error". */
export function unreadable(error: unknown): string {
  return `cannot read it, as when it has changed or moved since it was opened: add it again (${messageOf(error)})`;
}

/** A message of the analyzer, which may start with a path, and so keeps its case. */
export function sentence(message: string): string {
  return `${message.replace(/^(the|none) /, (word) => word.charAt(0).toUpperCase() + word.slice(1))}.`;
}

/** Three digits, in the unit that suits them. */
export function duration(nanoseconds: number): string {
  const units = [
    [999.5e6, 1e9, "s"],
    [999.5e3, 1e6, "ms"],
    [999.5, 1e3, "µs"],
  ] as const;
  const [, size, unit] = units.find(([from]) => nanoseconds >= from) ?? [0, 1, "ns"];
  const value = nanoseconds / size;
  return `${size === 1 || value >= 999.5 ? exact(Math.round(value)) : value.toPrecision(3)} ${unit}`;
}
