// The words for the ways of grouping functions, which the treemap and the table share.

import type { Scoping } from "profmill";

import { choice } from "../state/address";

export const SCOPINGS = ["crate", "namespace", "file"] as const;

export function currentScoping(): Scoping {
  return choice("by", SCOPINGS);
}

export function scopeTitle(scope: string): string {
  return scope || `(no ${currentScoping()})`;
}
