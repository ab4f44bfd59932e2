import { get } from "node:http";

import { expect, test } from "./fixtures";

const SERVE = ["serve", "--listen", "127.0.0.1:0", "--store"];

function status(url: string, headers: Record<string, string> = {}) {
  return new Promise((resolve, reject) => {
    get(url, { headers }, (response) => resolve(response.resume().statusCode)).on("error", reject);
  });
}

test("`profmill view` opens its files, archives too", async ({ viewer, sandbox, page, start }) => {
  sandbox.run("head -c 40M /dev/zero > .padding; zip -qr0 others.zip .padding others");
  const module = page.waitForResponse(/\.wasm$/);
  const response = await page.goto(await start(["view", "--no-open", "runs", "others.zip"]));
  await expect(page.getByRole("link", { name: "Inputs 6" })).toBeVisible();
  await viewer.expectDownload(sandbox.merge("runs others"));
  expect((await module).headers()["content-encoding"]).toBe("gzip");
  expect(response?.headers()).toMatchObject({
    "content-security-policy": expect.stringMatching(/^default-src 'none';.*frame-ancestors/),
  });
});

test("`profmill view` merges for the page, which reads the files only after a change", async ({
  viewer,
  sandbox,
  page,
  context,
  start,
}) => {
  const inputs = ["runs", "others", "torn.profraw", "front-end.profraw"];
  const read: string[] = [];
  context.on("request", (request) => read.push(request.url()));
  await page.goto(`${await start(["view", "--no-open", ...inputs])}#view=inputs`);
  await viewer.expectDownload(sandbox.merge("runs others"));
  await viewer.button("Download options").click();
  await page.getByLabel("LLVM release").selectOption("14");
  await viewer.expectDownload(sandbox.merge("--llvm 14 runs others"));
  await viewer.button("Download options").click();
  await page.getByLabel("LLVM release").selectOption("");
  const rows = await viewer.rows.allTextContents();
  expect(read.filter((url) => url.includes("/files/"))).toEqual([]);

  // An empty file changes no share, and makes the page merge all of them itself.
  sandbox.write("zero.profraw", "");
  await viewer.pick("Add files", ["zero.profraw"]);
  await expect(viewer.rows).toHaveText([...rows, /^Empty/]);
  await page.getByLabel("Build").selectOption("b".repeat(16));
  await viewer.expectDownload(sandbox.merge("others"));
});

test("`profmill view` gives its files to no other site or path", async ({ start }) => {
  const url = await start(["view", "--no-open", "runs/7.profraw"]);
  const [{ address }] = (await (await fetch(`${url}host.json`)).json()).files;
  expect(await status(url + address)).toBe(200);
  expect(await status(`${url}files/1`)).toBe(404);
  expect(await status(new URL(`/${address}`, url).href)).toBe(404);
  expect(await status(url + address, { host: "example.com" })).toBe(403);
  expect(await status(url + address, { origin: "http://example.com" })).toBe(403);
});

test("`profmill serve` lists, opens and compares builds", async ({
  viewer,
  sandbox,
  page,
  start,
}) => {
  const url = await start([...SERVE, "open-store"]);
  sandbox.run(`profmill upload --url ${url} --label branch=main runs
    profmill upload --url ${url} --label 'branch=<b>new' others`);
  await page.goto(url);
  await expect(viewer.rows).toHaveText([/b…branch=<b>new/, /a…branch=main/]);
  await viewer.search("branch=main");
  await expect(viewer.rows).toHaveCount(1);
  await viewer.rows.getByText("aaaaaaaaaaaa").click();
  await viewer.settled();
  await page.reload();
  await viewer.expectDownload(sandbox.merge("runs"));

  await viewer.go("Builds");
  await viewer.search("");
  await viewer.rows.filter({ hasText: "bbbb" }).getByText("Use as baseline").click();
  const { overlap } = sandbox.json("profmill diff --json others runs");
  await expect(page.locator(".stats")).toContainText(`${(100 * overlap).toFixed(2)}%`);
});

test("a closed service asks for its token, then follows the link", async ({
  viewer,
  sandbox,
  page,
  start,
}) => {
  const token = "a-token-for-this-test";
  const url = await start([...SERVE, "closed-store"], { env: { PROFMILL_ADMIN_TOKEN: token } });
  sandbox.run(`PROFMILL_TOKEN=${token} profmill upload --url ${url} runs`);
  await page.goto(`${url}#service=aaaaaaaaaaaaaaaa`);
  await expect(page.getByLabel("Read token")).toBeFocused();
  await page.getByLabel("Read token").fill("“quoted”");
  await viewer.button("Show builds").click();
  await expect(page.locator("form")).toContainText("which no token has");
  await page.getByLabel("Read token").fill("wrong");
  await viewer.button("Show builds").click();
  await expect(page.locator("form")).toContainText("the token is not valid here");
  await page.getByLabel("Read token").fill(token);
  await viewer.button("Show builds").click();
  await viewer.expectDownload(sandbox.merge("runs"));
  expect(page.url()).not.toContain(token);
});
