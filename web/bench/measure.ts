import { writeFileSync } from "node:fs";

export const ROUNDS = 3;

export function report(name: string, figure: string, target: string, isMet: boolean) {
  writeFileSync(
    process.env.TABLE ?? "",
    `| ${name} | ${figure} | ${target}${isMet ? "" : ", missed"} |\n`,
    {
      flag: "a",
    },
  );
}

export async function time(work: () => unknown) {
  const start = performance.now();
  await work();
  return Math.round(performance.now() - start);
}
