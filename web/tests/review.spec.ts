// Coverage by test, of a change, and against a baseline.

import type { Page } from "@playwright/test";

import { expect, type Sandbox, test } from "./fixtures";
import { audit } from "./viewer";

const GIT = "git -c user.name=test -c user.email=test@example.com";

const LIBRARY = `mod generated;
#[cfg(test)]
mod checks;
include!(concat!(env!("OUT_DIR"), "/built.rs"));

pub fn sign(n: i32) -> i32 {
    if n < 0 {
        return -1;
    }
    generated::one() * built()
}

/// \`\`\`
/// assert_eq!(calc::first(&[4]), 4);
/// \`\`\`
pub fn first<T: Copy>(all: &[T]) -> T {
    all[0]
}

pub fn unused() {}
`;

const ADDED = `
pub fn twice(n: i32) -> i32 {
    2 * n
}
`;

const CRATE = {
  "Cargo.toml": '[package]\nname = "calc"\nedition = "2024"\n[workspace]\n',
  "profmill.toml": "[coverage]\nignore-filename-regex = ['^src/generated']\n",
  ".gitignore": "target\n",
  "build.rs": `fn main() {
    std::fs::write(std::env::var("OUT_DIR").unwrap() + "/built.rs", "fn built() -> i32 { 1 }\\n").unwrap();
}\n`,
  "src/lib.rs": LIBRARY,
  "src/generated.rs": "pub fn one() -> i32 {\n    1\n}\n",
  "src/checks.rs": "fn helper() {}\n#[test]\nfn helps() {\n    helper()\n}\n",
  "tests/negative.rs": "#[test]\nfn it() {\n    assert_eq!(calc::sign(-5), -1);\n}\n",
  "tests/positive.rs": "#[test]\nfn it() {\n    assert_eq!(calc::sign(5), 1);\n}\n",
};

/** `calc`, which has been tested since a function was added to its last commit. */
function makeCrate(sandbox: Sandbox) {
  if (sandbox.has("calc")) return;
  for (const [name, text] of Object.entries(CRATE)) sandbox.write(`calc/${name}`, text);
  sandbox.run(`cd calc; git init -q; git add .; ${GIT} commit -qm first`);
  sandbox.write("calc/src/lib.rs", LIBRARY + ADDED);
  sandbox.run("cd calc; profmill test --runner cargo");
}

const lcov = (sandbox: Sandbox, args = "") =>
  sandbox.run(`cd calc; profmill cov export --format lcov ${args}`);
const tests = (page: Page) => page.getByRole("grid", { name: "Tests" }).locator(".path");
const line = (page: Page, number: number) => page.locator(`#L${number}`);

test("a record shows each line's tests and each test's lines", async ({
  viewer,
  sandbox,
  page,
  start,
}) => {
  makeCrate(sandbox);
  await page.goto(await start(["view", "--no-open"], { folder: "calc" }));
  await viewer.expectDownload(lcov(sandbox), "lcov");
  await expect(viewer.notices).toHaveCount(0);
  await expect(page.locator(".tree a")).toHaveText(["lib.rs"]);

  await page.getByRole("link", { name: "lib.rs", exact: true }).click();
  for (const [number, expected] of [
    [7, ["calc::negative", "calc::positive"]],
    [17, ["doc tests"]],
    [8, ["calc::negative"]],
  ] as const) {
    await line(page, number).locator("code").click();
    await expect(page.getByRole("heading", { name: `ran line ${number}` })).toBeVisible();
    await expect(tests(page)).toHaveText([...expected]);
    const who = sandbox.run(`cd calc; profmill cov who src/lib.rs:${number}`);
    expect(who.toString()).toBe(`${expected.join("\n")}\n`);
  }
  await audit(page);

  await tests(page).click();
  await expect(line(page, 10)).toHaveClass(/miss/);
  await expect(line(page, 8)).toHaveClass(/hit/);
  await viewer.button("All files").click();
  await viewer.expectDownload(lcov(sandbox, "--test calc::negative"), "lcov");
  await viewer.button(/^Only calc::negative/).click();
  await viewer.expectDownload(lcov(sandbox), "lcov");
});

test("the changed lines are shown alone, and a reload follows a new run", async ({
  viewer,
  sandbox,
  page,
  start,
}) => {
  makeCrate(sandbox);
  await page.goto(await start(["view", "--no-open"], { folder: "calc" }));
  await viewer.button("Changes").click();
  const files = page.getByRole("grid", { name: "Changed files" }).locator(".rows .row");
  await expect(files).toHaveText([/^src\/lib\.rs0% 0\/3/]);
  await audit(page);
  await files.click();
  await expect(page.locator(".line.changed")).toHaveText([/fn twice/, /2 \* n/, /}/]);
  await expect(line(page, 7)).toBeHidden();
  // The gap of `unused` is in sight, but is not the change's.
  await expect(page.getByText("1 gap")).toBeVisible();
  await page.keyboard.press("n");
  await expect(page.locator(".chosen")).toContainText("fn twice");
  await expect(page.getByText("1 of 1 gap")).toBeVisible();

  sandbox.write("calc/tests/twice.rs", "#[test]\nfn it() {\n    calc::twice(1);\n}\n");
  sandbox.run("cd calc; profmill test --runner cargo --tests");
  await page.reload();
  await expect(page.getByText("No gaps")).toBeVisible();
  await expect(tests(page)).toHaveText(["calc::twice"]);
  sandbox.run("rm -r calc");
});

/** `filtered`, a repository of two C files, of which its `profmill.toml` leaves out one. */
const FILTERED = `[ -d filtered ] || (mkdir -p filtered/src; cd filtered; git init -q
  printf 'int one(void) {\\n  return 1; // LCOV_EXCL_LINE\\n}\\n' > src/one.c
  printf 'int one(void);\\nint main(int count, char **words) {\\n  if (count > 1)\\n    return one() - 1;\\n  return 0;\\n}\\n' > src/main.c
  printf 'int table(void) { return 2; }\\n' > src/table.c
  printf '[coverage]\\nignore-filename-regex = ["^src/table"]\\nkeep = ["marked"]\\n' > profmill.toml
  clang-22 -fprofile-instr-generate -fcoverage-mapping -Wl,--build-id src/*.c -o app
  LLVM_PROFILE_FILE=runs/1.profraw ./app x)`;

test("a project's profmill.toml applies, dropped or served", async ({
  viewer,
  sandbox,
  page,
  start,
}) => {
  sandbox.run(FILTERED);
  const expected = sandbox.run("cd filtered; profmill cov export --format lcov app runs");
  expect(expected.toString()).toMatch(/SF:src\/main\.c.*SF:src\/one\.c.*DA:2,1/s);
  expect(expected.toString()).not.toContain("table");
  await page.goto(await start(["view", "--no-open", "app", "runs"], { folder: "filtered" }));
  await viewer.expectDownload(expected, "lcov");

  await viewer.go("Inputs");
  await viewer.button("Close all").click();
  await viewer.drop(["filtered"]);
  await viewer.expectDownload(expected, "lcov");
  sandbox.write("typo/profmill.toml", "[coverage]\nkept = ['all']\n");
  await viewer.pick("Add files", ["typo/profmill.toml"]);
  await expect(page.locator(".lack")).toContainText("unknown field `kept`");
});

test("a dropped record, patch and baseline need no repository", async ({
  viewer,
  sandbox,
  page,
}) => {
  sandbox.run(`${FILTERED}; cp -r filtered loose; cd loose; rm -r runs profmill.toml
    clang-22 -fprofile-instr-generate -fcoverage-mapping -Wl,--build-id src/*.c -o app
    profmill test -o before.info -- ./app x; profmill test -o after.info -- ./app
    cp $(find . -name tests.record) ..; diff -u /dev/null src/main.c > ../new.patch || true`);
  await page.goto(viewer.site);
  await viewer.drop(["tests.record", "loose/src", "new.patch"]);
  await expect(viewer.rows.first()).toHaveText(/^src\/main\.c80\.00% 4\/5/);
  await viewer.pick("Compare with an lcov file", ["loose/before.info"]);
  await expect(page.locator(".stats")).toContainText("Baseline: before.info");
  await expect(viewer.rows.filter({ hasText: "src/one.c" })).toHaveText(/\+2$/);
  await viewer.rows.getByText("src/one.c").click();
  await expect(page.locator(".line.lost")).toHaveText([/int one/, /}/]);
});

test("a service's commit is compared with its base, down to the lines", async ({
  viewer,
  sandbox,
  page,
  start,
}) => {
  const url = await start(["serve", "--listen", "127.0.0.1:0", "--store", "commit-store"]);
  const commit = (source: string[], counts: number[]) => {
    sandbox.write("commits/src/app.c", source.map((text) => `${text}();\n`).join(""));
    const lines = counts.map((count, index) => `DA:${index + 1},${count}\n`).join("");
    sandbox.write("lines.info", `SF:src/app.c\n${lines}end_of_record\n`);
    sandbox.run(`cd commits; git init -qb main; git add .; ${GIT} commit -qm next
      profmill upload --url ${url} --journal $(mktemp -dp ..) --with-source ../lines.info`);
  };
  commit(["kept", "lost", "gained"], [1, 1, 0]);
  commit(["added", "kept", "lost", "gained"], [0, 1, 0, 1]);

  await page.goto(url);
  await viewer.rows.first().getByText("Against its base").click();
  await expect(viewer.rows).toHaveText(["src/app.c66.67% 2/350.00% 2/4+1"]);
  await viewer.rows.click();
  for (const reloads of [false, true]) {
    if (reloads) await page.reload();
    await expect(page.locator(".line.changed")).toHaveText([/added/]);
    await expect(page.locator(".line.lost")).toHaveText([/lost/]);
    await expect(page.locator(".line.gained")).toHaveText([/gained/]);
  }
  await expect(viewer.notices).toHaveCount(0);
});
