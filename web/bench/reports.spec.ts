// The cases of `cargo xtask bench` for coverage and timers in the page.

import { availableParallelism } from "node:os";

import type { Page } from "@playwright/test";

import { expect, test } from "../tests/fixtures";
import { type CallPath, timerFile } from "../tests/programs";
import { report, ROUNDS, time } from "./measure";

const { RUNS = "", BINARY = "", SOURCES = "" } = process.env;

/** The largest of wasm-tools' own files. */
const FILE = "component.rs";

/**
 * The time from the next `event` until `selector` has been drawn, in the page or in a component.
 * The driver's own polling would add up to half a second, so the page is watched from inside.
 */
async function timeFrom(page: Page, event: string, selector: string, act: () => Promise<unknown>) {
  const watch = await page.evaluateHandle(
    ([event, selector]) => {
      const isThere = () =>
        [
          document,
          ...Array.from(document.querySelectorAll(".component"), (it) => it.shadowRoot),
        ].some((root) => root?.querySelector(selector));
      const elapsed = new Promise<number>((resolve) => {
        const start = () => {
          const started = performance.now();
          const observer = new MutationObserver(() => {
            if (!isThere()) return;
            observer.disconnect();
            requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - started)));
          });
          observer.observe(document.body, { subtree: true, childList: true, attributes: true });
        };
        addEventListener(event, start, { once: true, capture: true });
      });
      return { elapsed };
    },
    [event, selector],
  );
  await act();
  return Math.round(await watch.evaluate(({ elapsed }) => elapsed));
}

test("drop to coverage", async ({ viewer, sandbox, page }) => {
  const [trees, files, peers]: number[][] = [[], [], []];
  for (let round = 0; round < ROUNDS; round++) {
    await page.goto(viewer.site, { waitUntil: "networkidle" });
    trees.push(await timeFrom(page, "drop", ".tree", () => viewer.drop([RUNS, BINARY, SOURCES])));
    await page.getByRole("button", { name: "With source" }).click();
    const link = page.getByRole("link", { name: FILE, exact: true });
    files.push(await timeFrom(page, "click", ".source", () => link.click()));
    if (round === 0) {
      await viewer.button("All files").click();
      await page.getByRole("button", { name: /^All \d/ }).click();
      await viewer.expectDownload(
        sandbox.run(`profmill cov export --format lcov ${BINARY} ${RUNS}`),
        "lcov",
      );
    }

    await page.goto("about:blank");
    const merges = [];
    for (const threads of new Set([1, availableParallelism()])) {
      merges.push(
        await time(() =>
          sandbox.run(`llvm-profdata-22 merge -sparse -j ${threads} ${RUNS} -o peer.out`),
        ),
      );
    }
    // The page lists only the file that is opened, so the peer is asked only for this crate's.
    const show = `llvm-cov-22 show -format=html -o peer ${BINARY} -instr-profile peer.out ${SOURCES}`;
    peers.push(Math.min(...merges) + (await time(() => sandbox.run(show))));
  }
  await page.goto(viewer.site);
  const [tree, file, peer] = [trees, files, peers].map((times) => Math.min(...times));
  report("200 runs of wasm-tools to the coverage tree", { ours: tree, peer, target: 2 });
  report("200 runs of wasm-tools to an opened file", { ours: tree + file, peer, target: 2 });
});

/** A million paths through the functions of wasm-tools, each below an earlier one. */
function largeTree(symbols: string): CallPath[] {
  const offsets = Array.from(symbols.matchAll(/: (\w+) +\w+ FUNC +\w+ +\w+ +\d/g), (it) =>
    parseInt(it[1], 16),
  );
  let seed = 1;
  const random = (below: number) => (seed = (seed * 48271) % 2147483647) % below;
  return Array.from({ length: 1_000_000 }, (_, at) => ({
    parent: at === 0 ? -1 : (at >> 2) + random(at - (at >> 2)),
    offset: offsets[random(offsets.length)],
    calls: 1 + random(1000),
    selfNs: random(100_000),
  }));
}

test("a large flame graph", async ({ viewer, sandbox, page }) => {
  const id = /Build ID: (\w+)/.exec(sandbox.run(`readelf -n ${BINARY}`).toString())?.[1] ?? "";
  sandbox.write(
    "large.proftimes",
    timerFile(id, largeTree(sandbox.run(`readelf -sW ${BINARY}`).toString())),
  );
  const [opens, zooms, searches]: number[][] = [[], [], []];
  const drawn = ".frames[aria-busy=false]";
  for (let round = 0; round < ROUNDS; round++) {
    await page.goto("about:blank");
    await page.goto(viewer.site, { waitUntil: "networkidle" });
    opens.push(await timeFrom(page, "drop", drawn, () => viewer.drop(["large.proftimes", BINARY])));
    await expect(viewer.notices).toHaveCount(0);
    searches.push(await timeFrom(page, "input", drawn, () => viewer.search("wast lexer")));
    const frame = { position: { x: 5, y: 50 } };
    zooms.push(await timeFrom(page, "click", drawn, () => page.locator("canvas").click(frame)));
  }
  report("a million call paths to the flame graph", { ours: Math.min(...opens), target: 2000 });
  report("search that flame graph", { ours: Math.min(...searches), target: 100 });
  report("zoom in that flame graph", { ours: Math.min(...zooms), target: 100 });
});
