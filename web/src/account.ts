import type { Account, Input } from "profmill";

export type Rejected = Extract<Input, { fate: "rejected" }>;

export function rejected(account: Account): Rejected[] {
  return account.inputs.filter((input) => input.fate === "rejected");
}

/** Whether it has counters or samples that were added. */
export function isCounted(input: Input): boolean {
  return input.fate === "merged" && input.format !== "times";
}
