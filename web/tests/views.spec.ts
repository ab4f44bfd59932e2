import { expect, OTHERS, RUNS, test, textProfile } from "./fixtures";
import { audit } from "./viewer";

const PROFILE = textProfile({
  _ZN3geo5Shape4areaEv: [10, 490],
  _ZN3geo4walkEi: [50, 50],
  "parse.part.0": [30, 70],
  parse: [1, 199],
  "util.c;helper": [100],
  unused: [0],
});

test("the table agrees with `profmill top`", async ({ viewer, sandbox }) => {
  await viewer.open(["front-end.profraw"]);
  const top = sandbox.json("profmill top --json front-end.profraw").functions;
  expect(top.length).toBeGreaterThan(5);
  for (const [index, { counts, calls, demangled }] of top.entries()) {
    const cells = viewer.rows.nth(index).getByRole("gridcell");
    await expect(cells.nth(1)).toContainText(demangled.replace(/ \[.*/, ""));
    await expect(cells.nth(3)).toHaveText(counts.toLocaleString("en"));
    await expect(cells.nth(4)).toHaveText(calls.toLocaleString("en"));
  }
});

test("search, sort and selection live in the address", async ({ viewer, sandbox, page }) => {
  sandbox.write("small.txt", PROFILE);
  await viewer.open(["small.txt"]);
  await viewer.button("Calls").click();
  await expect(viewer.names).toHaveText([/helper/, /walk/, /area/, /parse/, /unused/]);
  await viewer.search("GEO");
  await viewer.button("Function").click();
  await viewer.button("Function").click();
  await expect(viewer.names).toHaveText(["geo::walk(int)", "geo::Shape::area()"]);
  await viewer.names.last().click();

  await viewer.open(["small.txt"], new URL(page.url()).hash);
  await expect(viewer.names).toHaveText(["geo::walk(int)", "geo::Shape::area()"]);
  await expect(viewer.detail.getByRole("row")).toHaveText(["010", "1490"]);
  await viewer.go("Overview");
  await page.goBack();
  await expect(viewer.detail).toBeVisible();
});

test("the keyboard reaches search, rows, clones, details and views", async ({
  viewer,
  sandbox,
  page,
}) => {
  sandbox.write("small.txt", PROFILE);
  await viewer.open(["small.txt"]);
  await page.keyboard.press("/");
  await page.keyboard.type("pars");
  await expect(viewer.rows).toHaveText([/parse2 clones30\.00%/]);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("ArrowRight");
  await expect(viewer.rows).toHaveText([/2 clones/, /parse20\.00%/, /parse\.part\.010\.00%/]);
  await page.keyboard.press("Enter");
  await expect(viewer.detail.getByRole("table", { name: "Counters" })).toHaveCount(2);
  await page.keyboard.press("Escape");
  await expect(viewer.detail).toBeHidden();
  await page.keyboard.press("2");
  await expect(page.getByRole("main", { name: "Overview" })).toBeVisible();
});

test("a very long table draws few rows, and scrolls to its last", async ({
  viewer,
  sandbox,
  page,
}) => {
  const functions = Array.from({ length: 400_000 }, (_, index) => [`f${index}`, [index]]);
  sandbox.write("long.txt", textProfile(Object.fromEntries(functions)));
  await viewer.open(["long.txt"]);
  const table = page.getByRole("treegrid");
  const named = (name: string) => viewer.names.getByText(name, { exact: true });
  await table.evaluate((element) => element.scrollTo(0, element.scrollHeight));
  await expect(named("f0")).toBeInViewport();
  expect(await viewer.rows.count()).toBeLessThan(100);
  await table.press("Home");
  await expect(named("f399999")).toBeInViewport();
  await table.press("End");
  await expect(named("f0")).toBeInViewport();
});

test("details show real call targets and sizes", async ({ viewer, page }) => {
  await viewer.open(["runs/40.profraw"], "#function=main");
  await expect(page.getByRole("columnheader", { name: "Calls" })).toBeHidden();
  // shapes.cpp copies the square of each number below 40, from 1 to 600 bytes.
  await expect(viewer.detail.getByRole("table", { name: "Sizes" }).getByRole("row")).toHaveText([
    "1 B2",
    "4 B1",
    "9–15 B1",
    "16 B1",
    "17–31 B1",
    "33–63 B2",
    "64 B1",
    "65–127 B3",
    "129–255 B4",
    "256 B1",
    "257–511 B6",
    "513+ B17",
  ]);
  const targets = viewer.detail.getByRole("table", { name: "Indirect call targets" });
  await expect(targets).toContainText(/twice\(int\).*17/);
  await targets.getByRole("link", { name: "twice" }).click();
  await expect(viewer.detail.getByRole("heading")).toHaveText("twice");
});

test("operators and names that are not ASCII are shown whole", async ({ viewer, sandbox }) => {
  const names = ["_ZN3geo4GridixEm", "_ZN3geo4GridclEi", "_ZlsR1Si", "_Z7größei"];
  sandbox.write(
    "names.txt",
    textProfile(Object.fromEntries(names.map((it, at) => [it, [9 - at]]))),
  );
  await viewer.open(["names.txt"]);
  await expect(viewer.names.locator(".own")).toHaveText([
    "operator[]",
    "operator()",
    "operator<<",
    "größe",
  ]);
});

test("the overview groups functions, and has LLVM's cut-offs", async ({
  viewer,
  sandbox,
  page,
}) => {
  sandbox.write("small.txt", PROFILE);
  await viewer.open(["small.txt"], "#view=overview");
  const groups = page.locator(".treemap").getByRole("link");
  await expect(groups).toHaveText(["geo60.00%", "(no namespace)40.00%"]);
  await viewer.button("File").click();
  await expect(groups).toHaveText([/no file/, /util\.c/]);
  await viewer.button("Namespace").click();
  await groups.getByText("geo::Shape").click();
  await expect(viewer.names).toHaveText(["geo::Shape::area()"]);

  await viewer.open(RUNS, "#view=overview");
  const summary = sandbox.run(
    "llvm-profdata-22 merge runs -o all; llvm-profdata-22 show --detailed-summary all",
  );
  const [, counters, least] =
    /(\d+) blocks \S+ with count >= (\d+) account for 99%/.exec(summary.toString()) ?? [];
  await expect(page.locator(".cutoffs")).toContainText(
    `A count of ${least} or more. ${counters} counters`,
  );
});

test("two sets of files are compared", async ({ viewer, sandbox, page }) => {
  sandbox.write("old.txt", textProfile({ rises: [10], falls: [80], goes: [10] }));
  sandbox.write("new.txt", textProfile({ rises: [120], falls: [60], comes: [20] }));
  await viewer.open(["new.txt"], "#view=compare");
  await viewer.drop(["old.txt", "torn.profraw"]);
  await expect(page.locator(".stats")).toContainText("Overlap40.00%");
  await expect(viewer.notices).toHaveText([/The base lacks 1 input\. torn\.profraw/]);
  await expect(viewer.rows).toHaveText([/rises\+50\.00%10\.00%60\.00%/]);
  for (const [section, row] of [
    ["Colder", /falls−50/],
    ["Appeared", /comes/],
    ["Vanished", /goes/],
  ] as const) {
    await viewer.button(`${section} 1`).click();
    await expect(viewer.rows).toHaveText([row]);
  }
  await viewer.button("Swap sides").click();
  await expect(viewer.rows).toHaveText([/comes/]);
  await viewer.expectDownload(sandbox.merge("new.txt"));
});

test("two builds are compared as `profmill diff` does, unless their kinds differ", async ({
  viewer,
  sandbox,
  page,
}) => {
  await viewer.open(
    [...RUNS, ...OTHERS, "front-end.profraw"],
    "#view=compare&base=bbbbbbbbbbbbbbbb",
  );
  const diff = sandbox.json("profmill diff --json others runs");
  await expect(page.locator(".stats")).toContainText(`${(100 * diff.overlap).toFixed(2)}%`);
  await expect(viewer.names).toHaveText(
    diff.hotter.functions.map((change: { demangled: string }) => change.demangled),
  );
  await page.getByRole("combobox", { name: "Base" }).selectOption("cccccccccccccccc");
  await expect(viewer.notices.first()).toContainText("front-end counts cannot be compared with IR");
  await expect(viewer.rows).toHaveCount(0);
});

test("names that look like markup stay text in every view", async ({ viewer, sandbox, page }) => {
  const markup = "<img src=x onerror=alert(1)>";
  sandbox.write(`${markup}.txt`, textProfile({ [markup]: [9], other: [1] }));
  sandbox.write("<b>bad.profraw", "<i>not a profile");
  sandbox.write("flat.txt", textProfile({ [markup]: [1], other: [1] }));
  await viewer.open([`${markup}.txt`, "<b>bad.profraw"]);
  const injected = page.locator("main img, main i");
  await viewer.names.getByText("onerror").click();
  await expect(viewer.names.first()).toHaveText(markup);
  await expect(viewer.detail).toContainText(markup);
  await expect(injected).toHaveCount(0);
  await viewer.go("Overview");
  await page.locator(".tile").first().hover();
  await expect(page.locator(".caption").first()).toContainText(markup);
  await expect(injected).toHaveCount(0);
  await viewer.go("Inputs");
  await expect(viewer.rows.locator(".path")).toHaveText(["<b>bad.profraw", `${markup}.txt`]);
  await expect(injected).toHaveCount(0);
  await viewer.go("Compare");
  await viewer.pick("Choose baseline files", ["flat.txt"]);
  await expect(viewer.names).toHaveText([markup]);
  await expect(injected).toHaveCount(0);
});

test("the policy stops inline script and other origins", async ({ page, site }) => {
  await page.goto(site);
  const violated = await page.evaluate(async () => {
    const next = () =>
      new Promise((resolve) =>
        document.addEventListener(
          "securitypolicyviolation",
          (event) => resolve(event.effectiveDirective),
          { once: true },
        ),
      );
    const script = next();
    document.body.append(Object.assign(document.createElement("script"), { text: "1" }));
    const first = await script;
    const connection = next();
    // The test's own server, under its other name.
    await fetch(location.href.replace("127.0.0.1", "localhost")).catch(() => undefined);
    return [first, await connection];
  });
  expect(violated).toEqual(["script-src-elem", "connect-src"]);
});

for (const [colorScheme, width] of [
  ["light", 1360],
  ["dark", 380],
] as const) {
  test(`the example passes axe and fits: ${colorScheme}, ${width} wide`, async ({
    viewer,
    page,
  }) => {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 760 });
    await page.goto(viewer.site);
    await audit(page);
    await viewer.button(/^PGO example/).click();
    await viewer.names.filter({ hasText: "calc::" }).first().click();
    await expect(viewer.detail).toContainText("Counters");
    await audit(page);
    for (const view of ["Overview", "Inputs", "Compare"]) {
      await viewer.go(view);
      await expect(page.locator(".rows .row, .tile").first()).toBeVisible();
      await audit(page);
    }
    await page.reload();
    await expect(page.locator(".stats")).toContainText("Overlap");
  });
}
