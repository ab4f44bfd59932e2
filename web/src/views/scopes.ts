// The words for the ways of grouping functions, which the treemap and the table share.

import type { Scoping } from "profmill";

import { choice } from "../state/address";
import { shown } from "../state/merges";

export const SCOPINGS = ["crate", "namespace", "file"] as const;

export function currentScoping(): Scoping {
  return choice("by", SCOPINGS);
}

export function scopingTitle(scoping: Scoping): string {
  const crate = shown.value?.result.outline.has_rust ? "Crate" : "Outer namespace";
  return { crate, namespace: "Namespace", file: "File" }[scoping];
}

export function scopeNoun(): string {
  return scopingTitle(currentScoping()).toLowerCase().replace("outer ", "");
}

export function scopeTitle(scope: string): string {
  return scope || `(no ${scopeNoun()})`;
}
