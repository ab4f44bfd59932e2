import { expect, OTHERS, RUNS, test, textProfile } from "./fixtures";

test("picked files download as the command's bytes, in each encoding", async ({
  viewer,
  sandbox,
  page,
}) => {
  await viewer.open(RUNS);
  await viewer.expectDownload(sandbox.merge("runs"));

  await viewer.button("Download options").click();
  await page.getByLabel("LLVM release").selectOption("14");
  await expect(page.getByText("Indexed v7, which LLVM 12 and later read")).toBeVisible();
  await viewer.expectDownload(sandbox.merge("--llvm 14 runs"));

  await viewer.button("Download options").click();
  await page.getByLabel("Format").selectOption("text");
  await viewer.expectDownload(sandbox.merge("--text runs"), "Download .proftext");
});

test("a dropped folder is walked to its end, past clutter", async ({ viewer, sandbox, page }) => {
  sandbox.run(`mkdir -p tree/deep/er; cp runs/7.profraw tree; echo x > tree/.DS_Store
    for n in $(seq 130); do cp runs/40.profraw tree/deep/er/$n.profraw; done`);
  await page.goto(viewer.site);
  await viewer.drop(["tree", "runs/300.profraw"]);
  await expect(page.getByRole("link", { name: "Inputs 132" })).toBeVisible();
  await expect(viewer.notices).toHaveCount(0);
  await viewer.expectDownload(sandbox.merge("tree runs/300.profraw"));
});

test("a folder can be picked, and more files added", async ({ viewer, sandbox, page }) => {
  await page.goto(viewer.site);
  await viewer.pick("Choose a folder", ["runs"]);
  await viewer.settled();
  await viewer.pick("Add files", ["runs/7.profraw"]);
  await expect(page.locator(".receipt")).toContainText("1 file came twice");
  // That started no merge, so the worker which listed the file is idle, and must stay open.
  await page.requestGC();
  await viewer.pick("Add files", ["others/b1.profraw"]);
  await expect(page.getByRole("link", { name: "Inputs 4" })).toBeVisible();
  await viewer.expectDownload(sandbox.merge("runs runs/7.profraw others/b1.profraw"));
});

test("indexed, text and gzipped profiles are read", async ({ viewer, sandbox }) => {
  sandbox.run(`llvm-profdata-22 merge runs/7.profraw -o 7.profdata
    llvm-profdata-22 merge --text runs/40.profraw -o 40.txt; gzip < runs/300.profraw > 300.gz`);
  await viewer.open(["7.profdata", "40.txt", "300.gz"], "#view=inputs");
  await expect(viewer.rows).toHaveText([/indexed v13/, /IRtext/, /raw v10aaaaaaaaaaaa/]);
  await viewer.expectDownload(sandbox.merge("7.profdata 40.txt 300.gz"));
});

test("correlated profiles are read with the binary beside them", async ({ viewer, sandbox }) => {
  sandbox.run(`clang++-22 -fprofile-instr-generate -fcoverage-mapping -mllvm -profile-correlate=binary shapes.cpp -o slim
    LLVM_PROFILE_FILE=slim.profraw ./slim 9`);
  await viewer.open(["slim.profraw"]);
  await expect(viewer.rows).toHaveText([/Left out/]);
  await viewer.pick("Add files", ["slim"]);
  await viewer.expectDownload(sandbox.merge("--binary-file slim slim.profraw"));
  await expect(viewer.notices).toHaveCount(0);
});

test("sample profiles are read and written", async ({ viewer, sandbox, page }) => {
  sandbox.write("one.prof", "parse:30:2\n 1: 10\n 2: 20 lex:20\nparse.part.0:5:1\n 3: 5\n");
  sandbox.write("two.prof", "lex:7:7\n 0: 7\n");
  sandbox.run("profmill merge --sample --gcc two.prof -o two.afdo");
  await viewer.open(["one.prof", "two.afdo"]);
  await expect(viewer.rows).toHaveText([/parse.*35/, /lex.*7/]);
  await expect(page.locator(".figures")).toContainText("sample");
  await viewer.expectDownload(sandbox.merge("--sample one.prof two.afdo"), "Download .prof");
  await viewer.names.first().click();
  await expect(viewer.detail.getByRole("row")).toHaveText(["lex20", "+110", "+220", "+35"]);

  await viewer.pick("Add files", RUNS);
  await expect(viewer.notices).toHaveText([/2 of 5 inputs were left out/]);
  await viewer.expectDownload(sandbox.merge("runs"));
});

for (const [name, pack] of [
  ["runs.zip", "zip -qr runs.zip runs"],
  ["runs.tar.gz", "tar czf runs.tar.gz runs"],
  ["nested.zip", "tar czf inner.tgz runs; zip -q nested.zip inner.tgz"],
  // Too large to be read whole.
  ["large.zip", "head -c 40M /dev/zero > .padding; zip -qr0 large.zip .padding runs"],
]) {
  test(`${name} is unpacked, and a member can be removed`, async ({ viewer, sandbox, page }) => {
    sandbox.run(pack);
    await viewer.open([name], "#view=inputs");
    await expect(viewer.rows).toHaveText([/runs\/7\.profraw/, /runs\/40\./, /runs\/300\./]);
    await viewer.expectDownload(sandbox.merge("runs"));
    await page.getByRole("button", { name: /Remove .*40/ }).click();
    await expect(viewer.rows).toHaveCount(2);
    await viewer.expectDownload(sandbox.merge("runs/7.profraw runs/300.profraw"));
  });
}

test("one of an archive's namesakes can be removed", async ({ viewer, sandbox }) => {
  sandbox.run(
    `for n in 7 40 300; do cp runs/$n.profraw same.profraw; tar rf same.tar same.profraw; done`,
  );
  await viewer.open(["same.tar"], "#view=inputs");
  await viewer.button("Remove same.tar (2)/same.profraw").click();
  await expect(viewer.rows).toHaveCount(2);
  await viewer.expectDownload(sandbox.merge("runs/7.profraw runs/300.profraw"));
});

test("bad files are shown, left out and owned up to", async ({ viewer, sandbox, page }) => {
  sandbox.run("cp a a.profraw; : > empty.profraw; tar czf - others | head -c -6 > cut.tgz");
  await viewer.open([
    ...RUNS,
    "torn.profraw",
    "empty.profraw",
    "a.profraw",
    "front-end.profraw",
    "cut.tgz",
  ]);
  await expect(viewer.notices).toHaveText([/4 of 8 inputs were left out.*lacks their counts/]);
  await page.getByRole("link", { name: "See why" }).click();
  await expect(viewer.rows).toHaveText([
    /a\.profrawnot a profile: it is an ELF binary/,
    /cut\.tgztruncated/,
    /front-end\.profrawits front-end counters cannot be added to the IR counters/,
    /torn\.profrawtruncated/,
  ]);
  await viewer.expectDownload(sandbox.merge("runs"));

  await viewer.button("Remove these 4").click();
  await expect(viewer.rows).toHaveText([/Merged/, /Merged/, /Merged/, /Empty/]);
  await expect(viewer.notices).toHaveCount(0);
});

test("with no good file there is nothing to download", async ({ viewer }) => {
  await viewer.open(["torn.profraw"]);
  await expect(viewer.rows).toHaveText([/Left out/]);
  await expect(viewer.button("Download .profdata")).toBeHidden();
  await viewer.button("Close all").click();
  await expect(viewer.button("Choose files")).toBeVisible();
});

test("a file that changed since it was opened is left out of the next merge", async ({
  viewer,
  sandbox,
}) => {
  sandbox.run("cp runs/7.profraw live.profraw");
  await viewer.open(["live.profraw"]);
  sandbox.run("cat runs/40.profraw >> live.profraw; touch -d tomorrow live.profraw");
  await viewer.pick("Add files", ["runs/300.profraw"]);
  await expect(viewer.notices).toHaveText([/1 of 2 inputs was left out/]);
  await viewer.expectDownload(sandbox.merge("runs/300.profraw"));
});

test("builds are viewed together or apart, even one of another kind", async ({
  viewer,
  sandbox,
  page,
}) => {
  await viewer.open([...RUNS, ...OTHERS, "front-end.profraw"], "#search=_add");
  await expect(viewer.names).toHaveText(["newly_added(int)"]);
  await viewer.expectDownload(sandbox.merge("runs others"));

  await page.getByLabel("Build").selectOption("aaaaaaaaaaaaaaaa");
  await expect(viewer.names).toHaveCount(0);
  await viewer.expectDownload(sandbox.merge("runs"));
  await page.getByLabel("Build").selectOption("cccccccccccccccc");
  await viewer.expectDownload(sandbox.merge("front-end.profraw"));
});

test("a build's view owns up to an input that cannot be split", async ({ viewer, sandbox }) => {
  sandbox.run("profmill merge runs others -o both.profdata");
  await viewer.open([...RUNS, "both.profdata"], "#build=aaaaaaaaaaaaaaaa");
  await expect(viewer.notices).toHaveText([/1 of 4 inputs was left out/]);
  await viewer.go("Inputs");
  await expect(viewer.rows.first()).toContainText("both.profdatait is a merge of 2");
  await viewer.expectDownload(sandbox.merge("runs"));
});

test("reading outlives the garbage collector", async ({ viewer, sandbox, page }) => {
  sandbox.run(`mkdir padded; cp runs/7.profraw padded/0; truncate -s 8M padded/0
    for n in $(seq 15); do ln padded/0 padded/$n; done`);
  const worker = page.waitForEvent("worker");
  await page.goto(viewer.site);
  await (await worker).evaluate("setInterval(gc, 5)");
  await viewer.pick("Choose a folder", ["padded"]);
  await viewer.expectDownload(sandbox.merge("padded"));
});

test("a merge shows progress, and cancelling keeps what was open", async ({
  viewer,
  sandbox,
  page,
}) => {
  const functions = Array.from({ length: 20_000 }, (_, index) => [`f${index}`, [index]]);
  sandbox.write("slow/0", textProfile(Object.fromEntries(functions)));
  sandbox.run("for n in $(seq 1500); do ln slow/0 slow/$n; done");
  await viewer.open(RUNS, "#view=inputs");
  await viewer.pick("Add a folder", ["slow"]);
  await expect(page.getByRole("progressbar", { name: "Reading 1,504 files" })).toBeVisible();
  await expect(viewer.button("Download .profdata")).toBeDisabled();
  await viewer.button("Cancel").click();
  await viewer.expectDownload(sandbox.merge("runs"));
  await expect(viewer.rows).toHaveCount(3);
  await expect.poll(() => page.workers().length).toBeLessThanOrEqual(2);
});
