// The page takes files by the command's rules.

import { readdirSync } from "node:fs";

import { expect, type Sandbox, test } from "./fixtures";
import { COVERED, TIMED } from "./programs";
import type { Viewer } from "./viewer";

const TITLES: Record<string, string> = {
  merged: "Merged",
  rejected: "Left out",
  empty: "Empty",
  may_repeat: "Repeat",
};

/** How to make one file of each kind, and the button that saves a merge of them. */
const KINDS = {
  "a.profraw": ["cp runs/7.profraw", "Download .profdata"],
  "a.profdata": ["profmill merge runs -o", "Download .profdata"],
  "a.proftext": ["profmill merge --text runs -o", "Download .profdata"],
  "a.prof": [`printf 'f:30:2\\n 1: 30\\n' >`, "Download .prof"],
  "a.afdo": [`printf 'f:7:7\\n 0: 7\\n' | profmill merge --sample --gcc - -o`, "Download .afdo"],
  "a.proftimes": ["cp timed/1.proftimes", "Folded stacks"],
};

/** Packs the file `$F` of the folder `in` in each way, with what else a CI job leaves. */
const PACK = `echo 'all tests passed' > in/test.log; : > in/killed.profraw; echo x > in/.DS_Store
  mkdir all; cp in/$F all; gzip < in/$F > all/g$F.gz; zstd -q < in/$F > all/z$F.zst
  tar cf all/t.tar in; tar czf all/g.tgz in; tar --zstd -cf all/z.tar.zst in; zip -qr all/p.zip in
  tar czf inner.tgz in; zip -q all/nested.zip inner.tgz
  head -c 99 /bin/ls > all/lost.profraw; tar czf - in | head -c -6 > all/cut.tgz`;

test.use({ viewport: { width: 1360, height: 1400 } });
test.beforeAll(({ sandbox }) => void sandbox.run(`${TIMED}; ${COVERED}`));

async function expectFates(viewer: Viewer, sandbox: Sandbox, report: string) {
  const inputs: { path: string; fate: string }[] = JSON.parse(
    sandbox.read(report).toString(),
  ).inputs;
  const expected = inputs.filter(({ fate }) => fate in TITLES);
  await viewer.go("Inputs");
  const shown = () =>
    viewer.rows.evaluateAll((rows) =>
      rows.map((row) =>
        [".dot", ".path"].map((it) => row.querySelector(it)?.textContent).join(" "),
      ),
    );
  await expect
    .poll(async () => (await shown()).filter((row) => !/^(Other|Binary)/.test(row)).sort())
    .toEqual(expected.map(({ path, fate }) => `${TITLES[fate]} ${path}`).sort());
  return expected.filter(({ fate }) => fate === "merged").length;
}

for (const [file, [make, button]] of Object.entries(KINDS)) {
  test(`${file}, packed in each way, has the command's result and fates`, async ({
    viewer,
    sandbox,
    page,
  }) => {
    const home = `kind-${file}`;
    sandbox.run(`F=${file}; mkdir -p ${home}/in; ${make} ${home}/in/$F; cd ${home}; ${PACK}`);
    const named = readdirSync(sandbox.path(`${home}/all`));
    for (const [from, given] of [
      [home, ["all"]],
      [`${home}/all`, named],
    ] as const) {
      const merge = `cd ${from}; profmill merge --failure-mode=all --report ${sandbox.path("fates.json")} ${given.join(" ")} -o -`;
      const fold = button === "Folded stacks" ? " | profmill times - --format folded" : "";
      await page.goto(viewer.site);
      await viewer.drop([
        ...given.map((name) => `${from}/${name}`),
        ...(fold ? ["timed/app", "timed/libstore.so"] : []),
      ]);
      await viewer.expectDownload(sandbox.run(merge + fold), button);
      expect(await expectFates(viewer, sandbox, "fates.json")).toBe(8);
    }
  });
}

test("a folder's merge is not added to its runs", async ({ viewer, sandbox, page }) => {
  sandbox.run(`mkdir both; profmill merge shards/1.profraw -o both/0.profdata; cp -r shards both`);
  await page.goto(viewer.site);
  await viewer.drop(["both", "program", "checkout"]);
  await viewer.expectDownload(
    sandbox.run("profmill cov export --format lcov program both"),
    "lcov",
  );
  await viewer.expectDownload(sandbox.merge("shards"));
  await expect(viewer.notices).toHaveText([/both\/0\.profdata is left out, because it is a merge/]);
});

for (const pack of ["zip -qr artifact.zip", "tar --zstd -cf artifact.tar.zst"]) {
  test(`${pack}: runs, binary and source open from one archive`, async ({
    viewer,
    sandbox,
    page,
  }) => {
    sandbox.run(`${pack} checkout program shards`);
    const archive = pack.split(" ").at(-1) ?? "";
    await viewer.open([archive]);
    await viewer.expectDownload(
      sandbox.run(`profmill cov export --format lcov ${archive}`),
      "lcov",
    );
    await page.getByRole("link", { name: "main.c", exact: true }).click();
    await expect(page.locator("#L9")).toContainText("static int walk(");
    await expect(viewer.notices).toHaveCount(0);
  });
}

test("`profmill view` lists as the command does, and takes a pipe", async ({
  viewer,
  sandbox,
  page,
  start,
}) => {
  sandbox.run(`mkdir linked; cp -r runs linked; ln -s runs linked/again; ln -s nowhere 'linked/.#a.c'
    mkfifo pipe; (tar czf - others > pipe) > /dev/null 2>&1 &`);
  await page.goto(await start(["view", "--no-open", "linked", "linked/runs", "pipe"]));
  await viewer.expectDownload(sandbox.merge("runs others"));
  await page.reload();
  await viewer.expectDownload(sandbox.merge("runs others"));
});

test("an lcov file opens, with no binary", async ({ viewer, sandbox, page }) => {
  sandbox.run("profmill cov export --format lcov program shards > lcov.info");
  await page.goto(viewer.site);
  await viewer.drop(["lcov.info", "checkout"]);
  await viewer.expectDownload(sandbox.run("profmill cov export --format lcov lcov.info"), "lcov");
});

test("two programs in a repository have the command's coverage", async ({
  viewer,
  sandbox,
  page,
}) => {
  sandbox.run(`mkdir -p repository/.git; cd repository; touch .git/HEAD
    for name in one two; do
      printf 'int main(int count, char **words) {\\n  if (count > 1)\\n    return 0;\\n  return 0; // LCOV_EXCL_LINE\\n}\\n' > $name.c
      clang-22 -fprofile-instr-generate -fcoverage-mapping -Wl,--build-id $name.c -o $name
    done
    LLVM_PROFILE_FILE=one.profraw ./one; LLVM_PROFILE_FILE=two.profraw ./two x`);
  await page.goto(viewer.site);
  await viewer.drop(["repository"]);
  const lcov = sandbox.run("cd repository; profmill cov export --format lcov .");
  expect(lcov.toString()).toMatch(/SF:one\.c.*DA:3,0.*SF:two\.c.*DA:3,1/s);
  await viewer.expectDownload(lcov, "lcov");
});
