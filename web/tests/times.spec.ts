import type { Page } from "@playwright/test";
import { TimesMerger } from "profmill/reports";

import { expect, RUNS, test } from "./fixtures";
import { type CallPath, TIMED, timerFile } from "./programs";
import { audit } from "./viewer";

const FILES = ["timed/1.proftimes", "timed/2.proftimes"];
const BINARIES = ["timed/app", "timed/libstore.so"];
const times = (format: string) => `profmill times ${FILES.join(" ")} --format ${format}`;

const graph = (page: Page) => page.getByRole("application");
const foot = (page: Page) => page.locator(".flame-foot");

test.beforeAll(({ sandbox }) => void sandbox.run(TIMED));

test("timer files have the command's functions and exports", async ({ viewer, sandbox, page }) => {
  await page.goto(viewer.site);
  await viewer.drop(["timed"]);
  const { functions } = sandbox.json(times("json"));
  await page.setViewportSize({ width: 1360, height: 1200 });
  await expect(viewer.names).toHaveText(functions.map((it: { demangled: string }) => it.demangled));
  await expect(viewer.notices).toHaveCount(0);
  await viewer.expectDownload(sandbox.run(times("folded")), "Folded stacks");
  await viewer.expectDownload(sandbox.run(times("speedscope")), "speedscope");

  await viewer.button("Calls").click();
  // Two runs of ten requests, each of which parses a tree of seven.
  await expect(viewer.rows.first()).toHaveText(/^parser::parse.*140$/);
});

test("the graph zooms and searches, by mouse and by keys", async ({ viewer, sandbox, page }) => {
  const symbols = sandbox.run("nm -C timed/app").toString();
  const offset = (name: string) =>
    parseInt(new RegExp(`(\\w+) [tT] ${name}\\b`).exec(symbols)?.[1] ?? "", 16);
  const path = (parent: number, name: string, calls: number, ms: number) => ({
    parent,
    offset: offset(name),
    calls,
    selfNs: ms * 1e6,
  });
  const id = /Build ID: (\w+)/.exec(sandbox.run("readelf -n timed/app").toString())?.[1] ?? "";
  sandbox.write(
    "exact",
    timerFile(id, [
      path(-1, "main", 1, 10),
      path(0, "token", 5, 30),
      path(0, "handle", 2, 20),
      path(2, "token", 3, 15),
      path(3, "token", 4, 25),
    ]),
  );
  await viewer.open(["exact", "timed/app"]);
  await expect(foot(page)).toHaveText("main 100 ms total (100%), 10.0 ms self, 1 call");

  const canvas = page.locator("canvas");
  const width = (await canvas.boundingBox())?.width ?? 0;
  const at = (share: number, row: number) => ({ position: { x: share * width, y: 20 * row + 10 } });
  const isPainted = (share: number, row: number) =>
    canvas.evaluate(
      (it: HTMLCanvasElement, { x, y }) =>
        it.getContext("2d")?.getImageData(x, y, 1, 1).data[3] === 255,
      at(share, row).position,
    );
  expect(await Promise.all([isPainted(0.39, 2), isPainted(0.41, 2)])).toEqual([true, false]);
  await canvas.hover(at(0.61, 1));
  await expect(page.getByRole("tooltip")).toHaveText(
    "token(long) 30.0 ms total (30.00%), 30.0 ms self, 5 calls",
  );

  await viewer.search("TOKEN");
  await expect(foot(page)).toContainText("Matches: 70.0 ms (70.00%)");
  await expect(viewer.rows).toHaveText([/token.*70\.0 ms.*70\.0 ms.*12$/]);
  await canvas.click(at(0.59, 1));
  await expect(foot(page)).toContainText("Matches: 40.0 ms (66.67%)");
  expect(await isPainted(0.41, 2)).toBe(true);
  await page.goBack();
  await expect(foot(page)).toContainText("(70.00%)");

  await graph(page).focus();
  for (const [key, said] of [
    ["ArrowDown", /^handle/],
    ["ArrowRight", /^token.*5 calls/],
    ["Enter", /Matches: 30\.0 ms \(100%\)/],
    ["ArrowUp", /^main/],
    ["Escape", /\(70\.00%\)$/],
  ] as const) {
    await page.keyboard.press(key);
    await expect(foot(page)).toHaveText(said);
  }
  await viewer.rows.click();
  await expect(foot(page)).toHaveText(/^token.*40\.0 ms total.*3 calls.*Zoom out/);
});

test("what the times lack is said", async ({ viewer, sandbox, page }) => {
  sandbox.run(`clang++-22 -w -finstrument-functions $PROGRAMS/../runtime/programs/timers/cases.cpp \\
      $(profmill flags clang) -o cases
    PROFMILL_TIMES_MAX_PATHS=500 PROFMILL_TIMES_FILE=few.proftimes ./cases recursion 5000
    head -c 100 timed/1.proftimes > torn.proftimes`);
  await viewer.open(["few.proftimes", "torn.proftimes", "a"]);
  await expect(viewer.notices).toContainText([
    "1 of 2 inputs was left out",
    "a: it is build aaaaaaaaaaaaaaaa, but the times are of",
    "reached its limit on call paths",
    "cases has no name for",
  ]);
  await expect(viewer.names.first()).toHaveText(/\+0x/);
  await expect(foot(page)).toContainText("Zoom in for deeper calls");
  await viewer.pick("Add files", ["cases"]);
  await expect(foot(page)).toContainText("recursion");
  await expect(viewer.rows.getByText("unlisted call").first()).toBeVisible();
  await page.getByRole("link", { name: "See why" }).click();
  await expect(viewer.rows).toHaveText([/torn\.proftimestruncated/]);
});

test("times and counts are open side by side", async ({ viewer, sandbox }) => {
  await viewer.open([...FILES, ...BINARIES, ...RUNS]);
  await viewer.expectDownload(sandbox.run(times("folded")), "Folded stacks");
  await viewer.expectDownload(sandbox.merge("runs"));
  await expect(viewer.notices).toHaveCount(0);
});

test("adding binaries reads no run again", async ({ viewer, sandbox }) => {
  sandbox.run(`mkdir gone; cp ${FILES.join(" ")} ${RUNS[0]} gone`);
  await viewer.open(["gone/1.proftimes", "gone/2.proftimes", "gone/7.profraw"]);
  sandbox.run("rm -r gone");
  await viewer.pick("Add files", BINARIES);
  await expect(viewer.notices).toHaveCount(0);
  await viewer.expectDownload(sandbox.run(times("folded")), "Folded stacks");
  await viewer.expectDownload(sandbox.merge(RUNS[0]));
});

test("a damaged pool is not added, and removing an input ends the zoom", async ({
  viewer,
  sandbox,
  page,
}) => {
  sandbox.run("cp -r timed pooled; cp timed/1.proftimes pooled/old.proftimes.damaged");
  await page.goto(viewer.site);
  await viewer.drop(["pooled"]);
  await viewer.expectDownload(sandbox.run(times("folded")), "Folded stacks");
  await viewer.names.first().click();
  await expect(foot(page)).toContainText("Zoom out");
  await viewer.go("Inputs");
  await expect(viewer.rows.filter({ hasText: ".damaged" })).toContainText("set it aside");
  await viewer.button("Remove pooled/1.proftimes").click();
  await viewer.go("Times");
  await expect(page.locator(".totals")).toContainText("in 1 run");
  await expect(foot(page)).toContainText("(100%)");
  await expect(foot(page)).not.toContainText("Zoom out");
});

test("a timer build opens from the service", async ({ viewer, sandbox, page, start }) => {
  const url = await start(["serve", "--listen", "127.0.0.1:0", "--store", "timer-store"]);
  sandbox.run(`profmill upload --url ${url} ${FILES.join(" ")}`);
  await page.goto(url);
  await viewer.rows.locator("code").click();
  await expect(viewer.notices).toContainText(["has no name for"]);
  await viewer.drop(BINARIES);
  await expect(viewer.notices).toHaveCount(0);
  await viewer.expectDownload(sandbox.run(times("folded")), "Folded stacks");
});

test("frames are those of the whole tree that are wide enough, in their places", () => {
  let seed = 1;
  const random = (below: number) => (seed = (seed * 48271) % 2147483647) % below;
  const paths = Array.from({ length: 3000 }, (_, at): CallPath => ({
    parent: at < 300 ? at - 1 : random(at + 1) - 1,
    offset: 1 + random(40),
    calls: 1,
    selfNs: random(3) * random(1000),
  }));
  const merger = new TimesMerger();
  merger.add("random", timerFile("ab", paths));
  const tree = merger.finish();
  type Node = { parent: number | null; depth: number; total_ns: number };
  const { nodes }: { nodes: Node[] } = JSON.parse(Buffer.from(tree.write("json")).toString());
  const starts: number[] = [];
  const used = new Map<number | null, number>();
  for (const { parent, total_ns } of nodes) {
    starts.push((starts[parent ?? -1] ?? 0) + (used.get(parent) ?? 0));
    used.set(parent, (used.get(parent) ?? 0) + total_ns);
  }

  for (const focus of [0, 150, ...Array.from({ length: 30 }, () => random(nodes.length))]) {
    const narrowest = [0, 0.001, 0.05][focus % 3];
    const { depth, total_ns } = nodes[focus];
    const end = nodes.findIndex((node, at) => at > focus && node.depth <= depth);
    const wide = [...nodes.keys()]
      .slice(focus, end < 0 ? undefined : end)
      .filter((at) => nodes[at].total_ns >= narrowest * total_ns);
    const seen = wide.filter((at) => nodes[at].depth - depth < 200);
    const { frames, callers, is_cut } = tree.flame({ focus, narrowest });
    expect([callers, is_cut]).toEqual([Math.min(depth, 8), seen.length < wide.length]);
    expect(
      frames.slice(callers).map(({ node, row, start_ns }) => [node, row - callers, start_ns]),
    ).toEqual(seen.map((at) => [at, nodes[at].depth - depth, starts[at] - starts[focus]]));
  }
});

for (const [colorScheme, width] of [
  ["light", 1360],
  ["dark", 380],
] as const) {
  test(`the times view passes axe and fits: ${colorScheme}, ${width} wide`, async ({
    viewer,
    page,
  }) => {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 760 });
    await viewer.open([...FILES, ...BINARIES]);
    await viewer.names.first().click();
    await expect(viewer.button("Zoom out")).toBeVisible();
    await audit(page);
  });
}
