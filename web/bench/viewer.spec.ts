// The viewer's cases of `cargo xtask bench`, which makes their inputs and names them here.

import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";

import type { Page } from "@playwright/test";

import { expect, test } from "../tests/fixtures";
import { report, ROUNDS, time } from "./measure";

const { RUNS = "", MILLION = "", UNTUNED = "[]" } = process.env;
const SEARCHES = ["e", "parse", "wast lexer", "core::ops::function", "matches nothing at all", ""];
const SORTS = ["Function", "Function", "Calls", "Largest counter", "Share"];

const runs = (folder = RUNS) => readdirSync(folder).map((name) => join(folder, name));

const untuned = JSON.parse(UNTUNED) as [title: string, folder: string][];
const MERGES = [
  { title: "200 coverage runs of wasm-tools", folder: RUNS, target: 4 },
  ...untuned.map(([title, folder]) => ({ title, folder, target: 2 })),
];

test("first load", async ({ page, context, start }) => {
  const sizes: Promise<{ responseBodySize: number }>[] = [];
  context.on("request", (request) => sizes.push(request.sizes()));
  const module = context.waitForEvent("requestfinished", (request) =>
    request.url().endsWith(".wasm"),
  );
  await page.goto(await start(["view", "--no-open"]));
  await module;
  const bytes = (await Promise.all(sizes)).reduce((sum, size) => sum + size.responseBodySize, 0);
  report("First load, gzipped", `${Math.round(bytes / 1000)} KB`, "600 KB", bytes < 600_000);
});

/** What the browser and its driver cost: this asks for the files' sizes, and saves an empty one. */
const IDLE_PAGE = `<a download></a><input type="file" multiple onchange="
  for (const file of this.files) file.size;
  Object.assign(this.previousSibling, { href: window.URL.createObjectURL(new Blob()) }).click()">`;

async function pickAndSave(page: Page, folder: string) {
  const saving = page.waitForEvent("download").then((download) => download.path());
  const input = page.locator("input[type=file]").first();
  const took = await time(() => input.setInputFiles(runs(folder)).then(() => saving));
  return { took, saved: await saving };
}

for (const { title, folder, target } of MERGES) {
  test(`pick to download ${title}`, async ({ viewer, sandbox, page }) => {
    const [ours, floors, peers]: number[][] = [[], [], []];
    const expected = sandbox.merge(folder);
    for (let round = 0; round < ROUNDS; round++) {
      await page.goto(viewer.site, { waitUntil: "networkidle" });
      // The driver's own polling would add up to half a second, so the page is watched from inside.
      await page.evaluate(() => {
        const observer = new MutationObserver(() => {
          const button = document.querySelector<HTMLElement>(".split button:enabled");
          if (!button?.textContent.startsWith("Download")) return;
          observer.disconnect();
          button.click();
        });
        observer.observe(document.body, { subtree: true, childList: true, attributes: true });
      });
      const { took, saved } = await pickAndSave(page, folder);
      ours.push(took);
      expect(sandbox.read(saved).equals(expected)).toBe(true);

      await page.goto("about:blank");
      await page.setContent(IDLE_PAGE);
      floors.push((await pickAndSave(page, folder)).took);
      for (const threads of new Set([1, availableParallelism()])) {
        const args = ["merge", "-j", `${threads}`, folder, "-o", sandbox.path("peer.out")];
        peers.push(await time(() => execFileSync("llvm-profdata-22", args)));
      }
    }
    await page.goto(viewer.site);
    const [best, peer] = [Math.min(...ours), Math.min(...peers)];
    const figure = `${best} ms against llvm-profdata's ${peer} ms: ${(peer / best).toFixed(1)}x; idle page ${Math.min(...floors)} ms`;
    report(
      `From picking ${title} to the saved download`,
      figure,
      `${target}x`,
      peer >= target * best,
    );
  });
}

/** The time from typing a search or clicking a heading until the new rows have been drawn. */
function answer(page: Page, action: { search: string } | { sort: string }) {
  return page.evaluate(async (action) => {
    const table = document.querySelector("[role=treegrid]") as HTMLElement;
    const answered = new Promise((resolve) => {
      const observer = new MutationObserver(() => {
        if (table.ariaBusy === "true") return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(resolve));
      });
      observer.observe(table, { attributeFilter: ["aria-busy"] });
    });
    const start = performance.now();
    if ("sort" in action) {
      [...table.querySelectorAll("button")].find((it) => it.textContent === action.sort)?.click();
    } else {
      const box = document.querySelector("[type=search]") as HTMLInputElement;
      box.value = action.search;
      box.dispatchEvent(new Event("input"));
    }
    await answered;
    return Math.round(performance.now() - start);
  }, action);
}

for (const [size, files, target] of [
  ["46,000", runs, 50],
  ["a million", () => [MILLION], 200],
] as const) {
  test(`search and sort ${size}`, async ({ viewer, page }) => {
    const actions = [...SEARCHES.map((search) => ({ search })), ...SORTS.map((sort) => ({ sort }))];
    const best = actions.map(() => Infinity);
    for (let round = 0; round < ROUNDS; round++) {
      await viewer.open(files());
      await expect(viewer.rows.first()).toBeVisible();
      for (const [index, action] of actions.entries()) {
        best[index] = Math.min(best[index], await answer(page, action));
      }
    }
    const slowest = { search: best.slice(0, SEARCHES.length), sort: best.slice(SEARCHES.length) };
    for (const [name, times] of Object.entries(slowest)) {
      const most = Math.max(...times);
      report(`Slowest ${name}, ${size} functions`, `${most} ms`, `${target} ms`, most <= target);
    }
  });
}
