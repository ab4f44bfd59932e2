import type { Account, Input } from "profmill";

export type Rejected = Extract<Input, { fate: "rejected" }>;

export function rejected(account: Account): Rejected[] {
  return account.inputs.filter((input) => input.fate === "rejected");
}

/** Correlated profiles keep their records in a binary. */
export function lacksRecords(account: Account): boolean {
  return rejected(account).some(({ cause }) => cause === "needs_binary");
}

/** Whether it has counters or samples that were added. */
export function isCounted(input: Input): boolean {
  return input.fate === "merged" && input.format !== "times";
}
