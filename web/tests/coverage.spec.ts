import { pathToFileURL } from "node:url";

import type { Page } from "@playwright/test";

import { expect, RUNS, type Sandbox, test } from "./fixtures";
import { COVERED } from "./programs";
import { audit } from "./viewer";

const SCRIPT = '/* <script>alert("naïve & 日本語")</script> */';
const LCOV = "profmill cov export --format lcov program shards";

const files = (page: Page) => page.locator(".tree a");
const file = (page: Page, name: string) => page.getByRole("link", { name, exact: true });
const line = (page: Page, number: number) => page.locator(`#L${number}`);

test.beforeAll(({ sandbox }) => void sandbox.run(COVERED));

async function expectMainSource(page: Page) {
  await file(page, "main.c").click();
  await expect(line(page, 8).locator("code")).toHaveText(SCRIPT);
  // The loop's body runs n² times in each shard.
  await expect(line(page, 14).locator("> b")).toHaveText(String(1 + 4 + 25 + 81));
  await expect(line(page, 29).locator(".branch i")).toHaveText(["true 0", "false 4"]);
}

for (const drops of [
  [["shards", "program", "checkout"]],
  [["checkout"], ["program"], ["shards"]],
  [["shards"], ["checkout"], ["program"]],
]) {
  test(`coverage from dropping ${drops.join(", then ")}`, async ({ viewer, sandbox, page }) => {
    await page.goto(viewer.site);
    for (const drop of drops) {
      await viewer.drop(drop);
      await viewer.settled();
      // A drop is lost if what it is over goes away.
      await expect(page.locator(".welcome, .scroller").first()).toBeVisible();
    }
    await expect(files(page)).toHaveText([
      "cases.inc",
      "inline.h",
      "macros.h",
      "decide.c",
      "main.c",
    ]);
    await expect(viewer.notices).toHaveCount(0);
    await viewer.expectDownload(sandbox.run(LCOV), "lcov");
    await viewer.expectDownload(sandbox.merge("shards"));
    await expectMainSource(page);
    await viewer.go("Inputs");
    await expect(viewer.rows).toHaveText([
      /Sourcecheckout8 files/,
      /Binaryprogram/,
      ...Array(4).fill(/Merged/),
    ]);
  });
}

test("the viewer has the command's exports, and the static report's markup", async ({
  viewer,
  sandbox,
  page,
}) => {
  sandbox.run("profmill cov html program shards -o same");
  await page.goto(viewer.site);
  await viewer.drop(["shards", "program", "checkout"]);
  const exported = (args: string) => sandbox.run(`profmill cov export program shards ${args}`);
  await viewer.expectDownload(exported("--format json"), "JSON");
  const timeless = (xml: Buffer) => xml.toString().replace(/timestamp="\d{10}"/, "");
  expect(timeless(await viewer.download("Cobertura"))).toBe(
    timeless(
      sandbox.run("cd ci/app; profmill cov export ../../program ../../shards --format cobertura"),
    ),
  );

  await viewer.search("INCLUDE .h");
  await expect(files(page)).toHaveText(["inline.h", "macros.h"]);
  await viewer.expectDownload(exported("--format lcov --include-filename-regex '\\.h$'"), "lcov");
  await viewer.search("");

  await file(page, "main.c").click();
  const written = sandbox.read(`same/coverage${sandbox.path("ci/app/main.c")}.html`).toString();
  const [shown, expected] = await page
    .getByRole("region", { name: "Source" })
    .evaluate(
      (host, innerHTML) => [
        host.shadowRoot?.firstElementChild?.innerHTML,
        Object.assign(document.createElement("div"), { innerHTML }).innerHTML,
      ],
      /<main>(.*)<\/main>/s.exec(written)?.[1],
    );
  expect(shown).toContain("Inside CLAMP");
  expect(shown).toBe(expected);
});

test("keys and the address lead through tree and source", async ({ viewer, page }) => {
  await page.goto(viewer.site);
  await viewer.drop(["shards", "program", "checkout"]);
  await expect(files(page)).toHaveCount(5);
  for (const key of ["/", "ArrowDown", "ArrowDown", "ArrowLeft"]) await page.keyboard.press(key);
  await expect(file(page, "inline.h")).toBeHidden();
  for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await expect(page.getByRole("heading", { name: "checkout/main.c" })).toBeVisible();
  await expect(page.getByText(/^\d+ gaps$/)).toBeVisible();

  const chosen = page.locator(".chosen");
  await line(page, 22).getByRole("link").click();
  await page.keyboard.press("n");
  await expect(chosen).toContainText("if (sum < 0)");
  await page.keyboard.press("n");
  await expect(chosen).toContainText("fail:");
  await expect(chosen).toBeInViewport();
  await page.keyboard.press("p");
  await expect(page).toHaveURL(/file=.*main\.c&line=29/);

  await page.keyboard.press("Escape");
  await expect(file(page, "main.c")).toBeFocused();
  await expect(file(page, "inline.h")).toBeHidden();
  await page.goBack();
  await expect(chosen).toContainText("if (sum < 0)");
});

test("`n` stops at a gap inside a macro, and lcov has one order", async ({
  viewer,
  sandbox,
  page,
}) => {
  sandbox.run(`mkdir macro; cd macro
    printf '#define STOP(n) do { if (n > 5) return 1; } while (0)\nstatic int shared(int n) { return n; }\n' > stop.h
    for name in one two; do
      printf '#include "stop.h"\nint main(int n, char **words) {\n  shared(n);\n  STOP(n);\n  return 0;\n}\n' > $name.c
      clang-22 -fprofile-instr-generate -fcoverage-mapping -Wl,--build-id $name.c -o $name
      LLVM_PROFILE_FILE=$name.profraw ./$name
    done`);
  const inputs = ["one", "two", "one.profraw", "two.profraw", "one.c", "two.c", "stop.h"].map(
    (name) => `macro/${name}`,
  );
  const expected = sandbox.run(`profmill cov export --format lcov ${inputs.join(" ")}`);
  for (const order of [inputs, inputs.toReversed()]) {
    await viewer.open(order);
    await viewer.expectDownload(expected, "lcov");
  }
  await file(page, "one.c").click();
  await expect(page.getByText("1 gap")).toBeVisible();
  await page.keyboard.press("n");
  await expect(page.locator(".chosen")).toContainText("STOP(n);");
});

test("a function's row and its details lead to its source", async ({ viewer, page }) => {
  await page.goto(`${viewer.site}#view=functions&search=vote`);
  await viewer.drop(["shards", "program", "checkout"]);
  await viewer.rows.hover();
  await viewer.button("Source").click();
  await expect(page.locator(".chosen")).toContainText("static int vote(");
  await viewer.go("Functions");
  await viewer.search("walk");
  await viewer.names.getByText("walk").click();
  await viewer.detail.getByRole("link", { name: "main.c:9" }).click();
  await expect(page.locator(".chosen")).toContainText("static int walk(");
});

test("a binary that gives no coverage says why", async ({ viewer, sandbox, page }) => {
  sandbox.run(`echo 'int main() {}' > bare.c; clang-22 bare.c -o bare; head -c 5000 program > cut
    echo 'int f() { return 1; }' > alien.c
    clang-22 -fprofile-instr-generate -fcoverage-mapping -shared alien.c -o alien.so`);
  for (const [inputs, cause] of [
    [["shards/1.profraw", "bare"], /bare: it has no coverage mapping: build it with/],
    [["shards/1.profraw", "cut"], /cut: it is not an ELF/],
    [["shards/1.profraw", "alien.so"], /profile is not from alien\.so but from build d+/],
    [[...RUNS, "program"], /profile is from a PGO build/],
    [["shards/1.profraw", "bare.c"], /Add the instrumented binary/],
  ] as const) {
    await viewer.open([...inputs]);
    await expect(page.locator(".lack")).toContainText(cause);
  }
  await viewer.open(["shards/1.profraw", "bare", "program"]);
  await expect(viewer.notices).toHaveText([/bare: it has no coverage mapping/]);
  await viewer.go("Inputs");
  await viewer.button("Remove bare").click();
  await viewer.go("Coverage");
  await expect(files(page)).toHaveCount(5);
  await expect(viewer.notices).toHaveCount(0);
});

test("a binary that ran but has no mapping is not also called missing", async ({
  viewer,
  sandbox,
}) => {
  sandbox.run(`echo 'int main() {}' > plain.c
    clang-22 -fprofile-instr-generate -Wl,--build-id plain.c -o plain
    LLVM_PROFILE_FILE=plain.profraw ./plain`);
  await viewer.open(["shards/1.profraw", "plain.profraw", "program"]);
  await expect(viewer.notices).toHaveText([/The runs of 1 other build .* were left out/]);
  await viewer.open(["shards/1.profraw", "plain.profraw", "program", "plain"]);
  await expect(viewer.notices).toHaveText([/plain: it has counters but no coverage mapping/]);
});

test("a stale binary's functions are named, in the command's words", async ({
  viewer,
  sandbox,
  page,
}) => {
  const said = sandbox
    .run(
      `cp -r ci/app edited; cd edited; sed -i 's/if (sum < 0)/while (sum < -5) sum++; &/' main.c
    clang-22 -fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc -Wl,--build-id=0xdddddddddddddddd \\
      main.c decide.c -o ../stale
    cd ..; profmill cov report stale shards 2>&1 > /dev/null`,
    )
    .toString();
  await viewer.open(["shards/1.profraw", "stale"]);
  const summary = page.getByText(/^stale: 1 function changed after the run/);
  expect(said).toContain((await summary.innerText()).slice(0, -1));
  await summary.click();
  await expect(page.locator(".mismatch").getByRole("listitem")).toHaveText([/walk/]);
});

test("source that is missing, tied or shorter says so", async ({ viewer, sandbox, page }) => {
  sandbox.run(`mkdir -p part/one part/two; head -5 checkout/main.c > part/main.c
    cp checkout/include/inline.h part/one; cp checkout/include/inline.h part/two`);
  await page.goto(viewer.site);
  await viewer.drop(["shards", "program", "part"]);
  await viewer.button("All 5").click();
  for (const [name, cause] of [
    ["decide.c", /decide\.c: it is not among the source files/],
    ["inline.h", /part\/one\/inline\.h, part\/two\/inline\.h fit it equally well/],
    ["main.c", /has changed since it was compiled/],
  ] as const) {
    await file(page, name).click();
    await expect(page.locator(".problem")).toContainText(cause);
    await viewer.button("All files").click();
  }
  await viewer.button("With source 1").click();
  await expect(files(page)).toHaveText(["main.c"]);

  await viewer.drop(["checkout/include"]);
  await file(page, "inline.h").click();
  await expect(line(page, 1)).toContainText("static inline int twice");

  await viewer.open(["shards/1.profraw", "program", "checkout/main.c"]);
  await file(page, "main.c").click();
  await page.getByText("Inside CHECK").click();
  await expect(page.locator("[open] .problem")).toHaveText(/macros\.h: it is not among/);
});

/** Source, runs and binaries in one folder, among much that is none of those. */
function makeProject(sandbox: Sandbox) {
  sandbox.run(`[ -d project ] && exit; cp -r checkout project; cd project
    mkdir -p target/deps node_modules/x .git; cp -r ../shards target; cp ../program target/deps/app-1f
    cp ../c target/deps/old-2e; echo 1 > node_modules/x/a.js; cp ../runs/7.profraw .git/object
    ln -s nowhere compile_commands.json; ln -s .. target/up
    echo text | tee Makefile README.md notes.txt .gitignore target/deps/{a.d,a.o}; tar czf data.tgz Makefile`);
}

test("in a project's folder, the binary is found and source waits to be opened", async ({
  viewer,
  sandbox,
  page,
}) => {
  makeProject(sandbox);
  await page.goto(viewer.site);
  await viewer.drop(["project"]);
  // It is a repository, so the paths are from there.
  const lcov = "cd ci/app; profmill cov export --format lcov --root . ../../program ../../shards";
  await viewer.expectDownload(sandbox.run(lcov), "lcov");
  await expect(viewer.notices).toHaveCount(0);
  // Had the file been opened on the drop, the browser would now refuse to read it.
  sandbox.run("echo '// later' >> project/main.c");
  await expectMainSource(page);
  await expect(page.locator(".line").last()).toContainText("// later");
  sandbox.run("cp checkout/main.c project");
  await viewer.go("Inputs");
  await viewer.rows.filter({ hasText: "2 binaries" }).getByRole("button").click();
  await viewer.go("Coverage");
  await expect(page.locator(".lack")).toContainText("Add the instrumented binary");
});

test("a folder whose binaries did not run says so", async ({ viewer, sandbox, page }) => {
  sandbox.run("mkdir rebuilt; cp a c rebuilt");
  await page.goto(viewer.site);
  await viewer.drop(["shards", "rebuilt"]);
  await expect(page.locator(".lack")).toContainText("it has counters but no coverage mapping");
});

for (const inputs of [["program", "shards", "checkout/"], ["project"]]) {
  test(`profmill view ${inputs.join(" ")}`, async ({ viewer, sandbox, page, context, start }) => {
    makeProject(sandbox);
    const url = await start(["view", "--no-open", ...inputs]);
    const { files } = await (await context.request.get(`${url}host.json`)).json();
    expect(JSON.stringify(files)).not.toMatch(/\.git\//);
    const asked: string[] = [];
    context.on("request", (request) =>
      asked.push(files.find((it: { address: string }) => request.url() === url + it.address)?.path),
    );
    await page.goto(url);
    await viewer.expectDownload(sandbox.run(LCOV), "lcov");
    await expect(viewer.notices).toHaveCount(0);
    // The command has merged the runs, and no binary and no source has been read whole.
    expect(asked.filter((path) => path && !path.endsWith(".tgz"))).toEqual([]);
    await expectMainSource(page);
  });
}

test("four shards go through the service into the viewer", async ({
  viewer,
  sandbox,
  page,
  start,
}) => {
  const url = await start(["serve", "--listen", "127.0.0.1:0", "--store", "coverage-store"]);
  sandbox.run(`for shard in shards/*; do profmill upload --url ${url} $shard; done`);
  await page.goto(url);
  await viewer.rows.getByText("dddddddddddd").click();
  await viewer.settled();
  await viewer.drop(["program", "checkout"]);
  await viewer.expectDownload(sandbox.run(LCOV), "lcov");
  await expect(viewer.notices).toHaveCount(0);
  await expectMainSource(page);
  await expect(page).toHaveURL(/service=dddddddddddddddd/);
});

for (const [colorScheme, width] of [
  ["light", 1360],
  ["dark", 380],
] as const) {
  test.describe(`${colorScheme}, ${width} wide`, () => {
    test.use({ colorScheme, viewport: { width, height: 760 } });

    async function auditBoth(page: Page) {
      await expect(files(page)).toHaveCount(5);
      await audit(page);
      await expectMainSource(page);
      await page
        .locator("details")
        .evaluateAll((all) => all.forEach((it) => it.setAttribute("open", "")));
      await audit(page);
    }

    test("the coverage view passes axe and fits", async ({ viewer, page }) => {
      await page.goto(viewer.site);
      await viewer.drop(["shards", "program", "checkout"]);
      await auditBoth(page);
    });

    test("the static report works from a disk, and runs no script", async ({ sandbox, page }) => {
      sandbox.run("profmill cov html program shards -o 'static #1'");
      const requests: string[] = [];
      page.on("request", (request) => requests.push(request.url()));
      const index = pathToFileURL(sandbox.path("static #1/index.html")).href;
      await page.goto(index);
      await auditBoth(page);
      await expect(page.locator("script")).toHaveCount(0);
      await expect(page.locator(".source").first()).toHaveCSS("font-size", "12px");
      await page.getByRole("link", { name: "unreached" }).click();
      await expect(page.locator(":target")).toContainText("void unreached(void)");
      await page.getByRole("link", { name: "Coverage" }).click();
      await expect(page).toHaveURL(index);
      expect(requests.filter((url) => !url.startsWith("file:"))).toEqual([]);
    });
  });
}
