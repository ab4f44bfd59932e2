// The viewer's cases of `cargo xtask bench`, which makes their inputs and names them here.

import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";

import type { Page } from "@playwright/test";

import { expect, type Sandbox, test } from "../tests/fixtures";
import { report, ROUNDS, time } from "./measure";
import { fastestReading } from "./reading";

const { RUNS = "", MILLION = "", MERGES = "[]" } = process.env;
const SEARCHES = ["e", "parse", "wast lexer", "core::ops::function", "matches nothing at all", ""];
const SORTS = ["Function", "Function", "Calls", "Largest counter", "Share"];

const runs = (folder = RUNS) => readdirSync(folder).map((name) => join(folder, name));

test("first load", async ({ page, context, start }) => {
  const sizes: Promise<{ responseBodySize: number }>[] = [];
  context.on("request", (request) => sizes.push(request.sizes()));
  const module = context.waitForEvent("requestfinished", (request) =>
    request.url().endsWith(".wasm"),
  );
  await page.goto(await start(["view", "--no-open"]));
  await module;
  const bytes = (await Promise.all(sizes)).reduce((sum, size) => sum + size.responseBodySize, 0);
  report("first load, gzipped", { ours: bytes / 1000, unit: "KB", target: 600 });
});

/** The driver's own polling would add up to half a second, so the page is watched from inside. */
function saveAtOnce() {
  const observer = new MutationObserver(() => {
    const button = document.querySelector<HTMLElement>(".split button:enabled");
    if (!button?.textContent.startsWith("Download")) return;
    observer.disconnect();
    button.click();
  });
  observer.observe(document, { subtree: true, childList: true, attributes: true });
}

async function peerTime(sandbox: Sandbox, folder: string) {
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    for (const threads of new Set([1, availableParallelism()])) {
      const args = ["merge", "-j", `${threads}`, folder, "-o", sandbox.path("peer.out")];
      times.push(await time(() => execFileSync("llvm-profdata-22", args)));
    }
  }
  return Math.min(...times);
}

for (const [title, folder] of JSON.parse(MERGES) as [string, string][]) {
  test(`merge ${title}`, async ({ site, sandbox, page, start }) => {
    const [expected, peer] = [sandbox.merge(folder), await peerTime(sandbox, folder)];
    await page.addInitScript(saveAtOnce);
    const race = async (
      name: string,
      target: number,
      from: string,
      act: () => Promise<unknown>,
    ) => {
      const times = [];
      for (let round = 0; round < ROUNDS; round++) {
        await page.goto("about:blank");
        await page.goto(from, { waitUntil: "networkidle" });
        const saving = page.waitForEvent("download").then((download) => download.path());
        times.push(await time(() => Promise.all([act(), saving])));
        expect(sandbox.read(await saving).equals(expected)).toBe(true);
      }
      report(`merge ${title}, ${name}`, { ours: Math.min(...times), peer, target });
    };
    const pick = (files: string[]) => () =>
      page.locator("input[type=file]").first().setInputFiles(files);

    await race("picked as files", 3, site, pick(runs(folder)));
    const [way, floor] = await fastestReading(page, runs(folder));
    report(`only read ${title}`, { ours: floor, peer, note: way });
    for (const [name, pack] of [
      ["tar", "tar cf"],
      ["tar.zst", "tar --zstd -cf"],
      ["zip", "zip -qr1"],
    ]) {
      const archive = sandbox.path(`runs.${name}`);
      sandbox.run(`cd ${folder}; ${pack} ${archive} .`);
      await race(`picked as one .${name}`, 5, site, pick([archive]));
      sandbox.run(`rm ${archive}`);
    }
    const url = await start(["view", "--no-open", folder]);
    await race("under `profmill view`", 15, "about:blank", () => page.goto(url));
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
    const earliest = [];
    for (let round = 0; round < ROUNDS; round++) {
      await viewer.open(files());
      await expect(viewer.rows.first()).toBeVisible();
      earliest.push(await answer(page, actions[0]));
      // By the end of these, the names are indexed.
      for (const action of actions.slice(1)) await answer(page, action);
      for (const [index, action] of actions.entries()) {
        best[index] = Math.min(best[index], await answer(page, action));
      }
    }
    report(`search as soon as the rows show, ${size} functions`, { ours: Math.min(...earliest) });
    const slowest = { search: best.slice(0, SEARCHES.length), sort: best.slice(SEARCHES.length) };
    for (const [name, times] of Object.entries(slowest)) {
      report(`slowest ${name}, ${size} functions`, { ours: Math.max(...times), target });
    }
  });
}
