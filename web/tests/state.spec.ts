// The screen and the download are always those of the address.

import type { Page } from "@playwright/test";

import { expect, OTHERS, RUNS, test, textProfile } from "./fixtures";
import { COVERED } from "./programs";

const SERVE = ["serve", "--listen", "127.0.0.1:0", "--store"];
const [A, B] = ["a".repeat(16), "b".repeat(16)];

const overlap = (diff: { overlap: number }) => `${(100 * diff.overlap).toFixed(2)}%`;
const receipt = (page: Page) => page.locator(".receipt");

test("a folder that is dropped again replaces its files", async ({ viewer, sandbox, page }) => {
  sandbox.run("cp -r runs again");
  await page.goto(viewer.site);
  await viewer.drop(["again"]);
  await viewer.expectDownload(sandbox.merge("again"));
  sandbox.run("cp others/b1.profraw again; cp runs/300.profraw again/7.profraw");
  await viewer.drop(["again"]);
  await expect(receipt(page)).toContainText("3 files came twice");
  await viewer.expectDownload(sandbox.merge("again"));
  await expect(viewer.notices).toHaveCount(0);
});

test("namesakes from two folders can both be kept", async ({ viewer, sandbox }) => {
  sandbox.run("mkdir -p elsewhere; cp runs/40.profraw elsewhere/7.profraw");
  await viewer.open(["runs/7.profraw"]);
  await viewer.pick("Add files", ["elsewhere/7.profraw"]);
  await viewer.button("Keep both").click();
  await viewer.expectDownload(sandbox.merge("runs/7.profraw runs/40.profraw"));
});

test("an example counts once, and gives way to the user's files", async ({
  viewer,
  sandbox,
  page,
}) => {
  await page.goto(viewer.site);
  await viewer.button(/^PGO example/).dblclick();
  await expect(page.getByRole("link", { name: "Inputs 3" })).toBeVisible();
  await viewer.drop(["front-end.profraw"]);
  await expect(page.getByRole("link", { name: "Inputs 1" })).toBeVisible();
  await viewer.expectDownload(sandbox.merge("front-end.profraw"));
});

test("the examples of coverage and timers open on their views", async ({ viewer, page }) => {
  await page.goto(viewer.site);
  await viewer.button(/^Coverage example/).click();
  await page.getByRole("link", { name: "calc.rs" }).last().click();
  await expect(page.locator(".line.miss").filter({ hasText: "fn fibonacci" })).toBeVisible();
  await expect(viewer.notices).toHaveCount(0);
  await page.goto(viewer.site);
  await viewer.button(/^Timers example/).click();
  await expect(viewer.rows.filter({ hasText: "is_prime" })).toContainText("200,000");
  await expect(viewer.notices).toHaveCount(0);
});

test("a baseline dropped on the header is compared with the counts on screen", async ({
  viewer,
  sandbox,
  page,
}) => {
  sandbox.run("cp -r runs rewritten");
  await viewer.open(
    RUNS.map((run) => run.replace("runs", "rewritten")),
    "#view=compare",
  );
  sandbox.run("echo > rewritten/300.profraw; touch -d tomorrow rewritten/300.profraw");
  await viewer.drop(["others"], { y: 20 });
  await expect(page.locator(".stats")).toContainText(
    overlap(sandbox.json("profmill diff --json others runs")),
  );
  await expect(page.getByRole("combobox", { name: "Base" })).toContainText("Baseline: others");
  await viewer.expectDownload(sandbox.merge("runs"));
  await viewer.button(/^Vanished/).click();
  await expect(page.locator(".choosable")).toHaveCount(0);
});

test("Inputs and Compare follow the chosen build", async ({ viewer, sandbox, page }) => {
  await viewer.open([...RUNS, ...OTHERS], "#view=inputs");
  await page.getByLabel("Build").selectOption(B);
  await expect(viewer.rows).toHaveText([
    ...Array(3).fill(/^Other build/),
    ...Array(3).fill(/^Mergedb/),
  ]);
  await viewer.go("Compare");
  await expect(page.getByRole("combobox", { name: "New" })).toHaveValue(B);
  await viewer.drop([RUNS[0]]);
  await expect(page.locator(".stats")).toContainText(
    overlap(sandbox.json(`profmill diff --json ${RUNS[0]} others`)),
  );
});

test("a merge of two builds offers neither", async ({ viewer, sandbox, page }) => {
  sandbox.run("profmill merge runs others -o two.profdata");
  await viewer.open(["two.profdata"], "#view=compare");
  await expect(page.getByText("Drop a baseline here")).toBeVisible();
  await expect(page.getByLabel("Build")).toHaveCount(0);
});

test("a PGO folder with its program opens on the functions", async ({ viewer, sandbox, page }) => {
  sandbox.run("cp -r runs pgo; cp a shapes.cpp pgo");
  await page.goto(viewer.site);
  await viewer.drop(["pgo"]);
  await expect(page.getByRole("main", { name: "Functions" })).toBeVisible();
  const download = page.waitForEvent("download");
  await viewer.button("Download .profdata").click();
  expect((await download).suggestedFilename()).toBe("pgo.profdata");
});

test("a double click removes one input, and that can be undone", async ({ viewer, sandbox }) => {
  await viewer.open(RUNS, "#view=inputs");
  await viewer.button("Remove 7.profraw").dblclick({ delay: 100 });
  await viewer.expectDownload(sandbox.merge(RUNS.slice(1).join(" ")));
  await viewer.button("Undo").click();
  await expect(viewer.rows).toHaveCount(3);
  await viewer.expectDownload(sandbox.merge("runs"));
});

test("`profmill view` shows a new run after a reload", async ({ viewer, sandbox, page, start }) => {
  sandbox.run(
    `${COVERED}; mkdir growing; cp shards/1.profraw growing; cp -r checkout/include headers`,
  );
  const lcov = () =>
    sandbox.run(`profmill cov export --format lcov program growing ci/app/include`);
  await page.goto(await start(["view", "--no-open", "program", "growing", "headers"]));
  await viewer.expectDownload(lcov(), "lcov");
  sandbox.run("cp shards/9.profraw growing");
  await page.reload();
  await viewer.expectDownload(lcov(), "lcov");
});

test("dropped files wait while builds are opened", async ({ viewer, sandbox, page, start }) => {
  const url = await start([...SERVE, "aside-store"]);
  sandbox.run(`profmill upload --url ${url} --journal $(mktemp -dp .) runs others`);
  await page.goto(url);
  await viewer.drop(["front-end.profraw"]);
  await viewer.settled();
  for (const [build, folder] of [
    [A, "runs"],
    [B, "others"],
  ]) {
    await viewer.go("Builds");
    await viewer.rows.getByText(build.slice(0, 12)).click();
    await viewer.expectDownload(sandbox.merge(folder));
  }
  await viewer.button("Show them").click();
  await viewer.expectDownload(sandbox.merge("front-end.profraw"));
  await expect(receipt(page)).toHaveCount(0);
});

test("a comparison of two builds can be shared", async ({ viewer, sandbox, page, start }) => {
  const url = await start([...SERVE, "shared-store"]);
  sandbox.run(`profmill upload --url ${url} --journal $(mktemp -dp .) runs others`);
  await page.goto(`${url}#service=${A}&baseline=${B}&view=compare`);
  await expect(page.locator(".stats")).toContainText(
    overlap(sandbox.json("profmill diff --json others runs")),
  );
  await expect(page.locator(".open-build")).toHaveText("Build aaaaaaaaaaaa…");
  await page.goto(`${url}#service=${B}`);
  await expect(page.locator(".open-build")).toHaveText("Build bbbbbbbbbbbb…");
  await viewer.expectDownload(sandbox.merge("others"));
});

test("builds are listed newest first, and found by key or labels", async ({
  viewer,
  page,
  start,
}) => {
  const url = await start([...SERVE, "long-store"]);
  for (let index = 0; index < 105; index++) {
    const query = `build=key-${index}&label=n%3D${index % 50}&label=os%3DDebian%20${index % 3}`;
    const body = Buffer.from(textProfile({ main: [index + 1] }));
    const headers = { "content-type": "application/octet-stream", "idempotency-key": `${index}` };
    expect(
      (await fetch(new URL(`v1/uploads?${query}`, url), { method: "POST", headers, body })).ok,
    ).toBe(true);
  }
  await page.goto(url);
  await expect(viewer.rows.first()).toContainText("key-104");
  await page.route(/after=/, (route) => route.abort(), { times: 1 });
  await viewer.button("Load more").click();
  await expect(viewer.notices).toHaveText([/the service cannot be reached/]);
  await expect(viewer.rows.first()).toContainText("key-104");
  await page.route(/after=/, (route) => route.fulfill({ status: 503 }), { times: 1 });
  await viewer.button("Load more").click();
  await expect(page.locator(".table-foot")).toContainText("105 builds");
  for (const [search, keys] of [
    ["key-77", [77]],
    ["n=3,os=Debian 0", [3]],
    ["key-10 n=1", [101]],
  ] as const) {
    await viewer.search(search);
    await expect(viewer.rows.locator("code")).toHaveText(keys.map((key) => `key-${key}`));
  }
});

test("after any actions, the page has the command's merge of what its address says", async ({
  viewer,
  sandbox,
  page,
  start,
}) => {
  const url = await start([...SERVE, "random-store"]);
  sandbox.run(`profmill upload --url ${url} --journal $(mktemp -dp .) runs others`);
  const folders = { [A]: "runs", [B]: "others" };
  let seed = 7;
  const choose = <T>(options: T[]) =>
    options[(seed = (seed * 48271) % 2147483647) % options.length];
  const place = () => page.evaluate<number>("navigation.currentEntry.index");

  /** What is open at each step of the browser's history. */
  let history: { build?: string; files: string[] }[] = [];
  let state: (typeof history)[number] = { files: [] };
  const step = async (next: typeof state, act: () => Promise<unknown>) => {
    const before = await place();
    await act();
    await expect.poll(place).toBe(before + 1);
    history = [...history.slice(0, before + 1), (state = next)];
  };
  const visit = async (view: string) => {
    if (!(await page.getByRole("main", { name: view }).isVisible()))
      await step(state, () => viewer.go(view));
  };
  const travel = async (distance: number) => {
    const to = (await place()) + distance;
    if (!history[to]) return;
    await page.evaluate(`history.go(${distance})`);
    await expect.poll(place).toBe(to);
    state = history[to];
  };
  const actions: Record<string, () => Promise<unknown>> = {
    async drop() {
      const file = choose([...RUNS, ...OTHERS]);
      await step({ ...state, files: [...new Set([...state.files, file])] }, () =>
        viewer.drop([file]),
      );
    },
    async remove() {
      const file = choose(state.files);
      if (!file) return;
      await visit("Inputs");
      const files = state.files.filter((other) => other !== file);
      await step({ ...state, files }, () => viewer.button(`Remove ${file.split("/")[1]}`).click());
    },
    async open() {
      const build = choose([A, B]);
      await visit("Builds");
      await step({ build, files: [] }, () =>
        viewer.rows.getByText(build.slice(0, 12)).first().click(),
      );
    },
    back: () => travel(-choose([1, 1, 2])),
    forward: () => travel(1),
    async reload() {
      await page.reload();
      history = history.map((entry) => entry && { ...entry, files: [] });
      state = { ...state, files: [] };
    },
  };

  await page.goto(url);
  history[await place()] = state;
  const taken = new Set<string>();
  for (let count = 0; count < 40; count++) {
    const name = choose([...Object.keys(actions), "drop", "back"]);
    taken.add(name);
    await test.step(name, actions[name]);
    const inputs = [...(state.build ? [folders[state.build]] : []), ...state.files];
    if (inputs.length === 0) {
      await expect(viewer.button("Download .profdata")).toBeHidden();
      continue;
    }
    await expect(page.getByRole("link", { name: `Inputs ${inputs.length}` })).toBeVisible();
    // Each is merged first, since the command counts a folder's file once even if it is named too.
    const each = inputs.map((input) => `<(profmill merge ${input} -o -)`);
    await viewer.expectDownload(sandbox.merge(each.join(" ")));
  }
  expect(taken.size).toBe(Object.keys(actions).length);
});

test("a branch's coverage is a chart, whose points open their commits", async ({
  viewer,
  sandbox,
  page,
  start,
}) => {
  const url = await start([...SERVE, "history-store"]);
  for (const [commit, counts] of [
    ["c1", [1, 0, 0, 0]],
    ["c2", [1, 1, 1, 0]],
  ] as const) {
    const lines = counts.map((count, index) => `DA:${index + 1},${count}\n`).join("");
    sandbox.write(`${commit}.info`, `SF:src/app.c\n${lines}end_of_record\n`);
    const address = new URL(`v1/uploads?label=commit%3D${commit}&label=branch%3Dmain`, url);
    const headers = { "content-type": "application/octet-stream", "idempotency-key": commit };
    const body = sandbox.read(`${commit}.info`);
    expect((await fetch(address, { method: "POST", headers, body })).ok).toBe(true);
  }
  await page.goto(`${url}#label=branch%3Dmain`);
  const points = page.locator(".history .commit");
  await expect(points).toHaveText([/c1: 25\.00%, 1 of 4 lines/, /c2: 75\.00%, 3 of 4 lines/]);
  await points.last().locator("circle").click();
  await viewer.expectDownload(sandbox.run("profmill cov export --format lcov c2.info"), "lcov");
});
