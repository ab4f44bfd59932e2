import { appendFileSync } from "node:fs";

export const ROUNDS = 3;

interface Measured {
  ours: number;
  peer?: number;
  unit?: string;
  /** The least ratio to the peer or, without a peer, the most that ours may be. */
  target?: number;
  note?: string;
}

/** Hands a row to `xtask/src/bench/table.rs`. */
export function report(name: string, { ours, peer, unit = "ms", ...rest }: Measured) {
  const figure = (amount?: number) => (amount === undefined ? null : { amount, unit });
  const row = { name: `viewer: ${name}`, ours: figure(ours), peer: figure(peer), ...rest };
  appendFileSync(process.env.ROWS ?? "", `${JSON.stringify(row)}\n`);
}

export async function time(work: () => unknown) {
  const start = performance.now();
  await work();
  return Math.round(performance.now() - start);
}
