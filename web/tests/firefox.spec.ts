// The page's main jobs in Debian's Firefox. Playwright needs a patched build, so Puppeteer drives it.

import { execSync } from "node:child_process";
import { mkdirSync, readdirSync } from "node:fs";

import { type Browser, type ElementHandle, launch, type Page } from "puppeteer-core";

import { expect, RUNS, type Sandbox, test } from "./fixtures";
import { COVERED, TIMED } from "./programs";

let browser: Browser;
let tab: Page;
let sandbox: Sandbox;
let faults: unknown[];

test.beforeAll(async ({ sandbox: own }) => {
  sandbox = own;
  sandbox.run(`${COVERED}; ${TIMED}`);
  mkdirSync(sandbox.path("saved"));
  browser = await launch({
    browser: "firefox",
    executablePath: process.env.FIREFOX ?? execSync("command -v firefox-esr").toString().trim(),
    timeout: 0,
    defaultViewport: { width: 1360, height: 760 },
    extraPrefsFirefox: {
      "browser.download.folderList": 2,
      "browser.download.dir": sandbox.path("saved"),
      "browser.download.alwaysOpenPanel": false,
    },
  });
});
test.afterAll(() => browser.close());

test.beforeEach(async () => {
  tab = await browser.newPage();
  tab.setDefaultTimeout(0);
  faults = [];
  tab.on("pageerror", (error) => faults.push(error));
});
test.afterEach(async () => {
  await tab.close();
  expect(faults).toEqual([]);
});

/** Runs in the page, and looks into its components too. */
function findAll(selector: string) {
  const components = Array.from(document.querySelectorAll(".component"), (it) => it.shadowRoot);
  return [document, ...components].flatMap((root) => [...(root?.querySelectorAll(selector) ?? [])]);
}

const matches = (selector: string) => `(${findAll})(${JSON.stringify(selector)})`;
const texts = (selector: string) =>
  tab.evaluate(`${matches(selector)}.map((it) => it.textContent)`);

async function expectTexts(selector: string, expected: unknown[]) {
  await expect.poll(() => texts(selector)).toEqual(expected);
}

async function click(selector: string, text: string) {
  await expect(async () => {
    const found = await tab.evaluateHandle(
      `${matches(selector)}.find((it) => it.textContent.startsWith(${JSON.stringify(text)}))`,
    );
    await (found as ElementHandle).click();
  }).toPass();
}

async function pick(paths: string[]) {
  const input = await tab.waitForSelector("input[type=file]");
  await input?.uploadFile(...paths.map(sandbox.path));
}

/** WebDriver cannot drag from outside the browser, so these events are made in the page. */
async function drop(paths: string[]) {
  await tab.waitForSelector("main");
  const input = (await tab.evaluateHandle(() =>
    Object.assign(document.createElement("input"), { type: "file", multiple: true }),
  )) as ElementHandle<HTMLInputElement>;
  await input.uploadFile(...paths.map(sandbox.path));
  await input.evaluate(({ files }) => {
    const dataTransfer = new DataTransfer();
    for (const file of files ?? []) dataTransfer.items.add(file);
    for (const type of ["dragenter", "dragover", "drop"]) {
      const event = new DragEvent(type, { dataTransfer, bubbles: true, cancelable: true });
      document.querySelector("main")?.dispatchEvent(event);
    }
  });
}

/** The file has its name before it has all its bytes. */
async function expectDownload(label: string, expected: Buffer) {
  const earlier = readdirSync(sandbox.path("saved"));
  await click("button:enabled", label);
  const saved = () =>
    readdirSync(sandbox.path("saved"))
      .filter((name) => !earlier.includes(name) && !name.endsWith(".part"))
      .map((name) => sandbox.read(`saved/${name}`).equals(expected));
  await expect(() => expect(saved()).toEqual([true])).toPass();
}

test("Firefox merges, searches, compares and goes back", async ({ site }) => {
  await tab.goto(site);
  await pick(RUNS);
  await expectDownload("Download .profdata", sandbox.merge("runs"));
  await tab.type("[type=search]", "twice");
  await expectTexts(".rows .own", ["twice"]);

  sandbox.run("tar czf others.tgz others");
  await drop(["others.tgz"]);
  await expectTexts("nav .badge", ["6"]);
  await expectDownload("Download .profdata", sandbox.merge("runs others"));
  await tab.evaluate("history.back()");
  await expectTexts("nav .badge", ["3"]);

  await click("nav a", "Compare");
  await tab.waitForSelector("[aria-label=Compare] .drop-zone");
  await drop(["others.tgz"]);
  const { overlap } = sandbox.json("profmill diff --json others runs");
  await expectTexts(".stats div:first-child dd", [`${(100 * overlap).toFixed(2)}%`]);
});

test("Firefox shows coverage from `profmill view`", async ({ start }) => {
  await tab.goto(await start(["view", "--no-open", "program", "shards", "checkout"]));
  await expectDownload("lcov", sandbox.run("profmill cov export --format lcov program shards"));
  await click(".tree a", "main.c");
  await expectTexts("#L14 > b", [String(1 + 4 + 25 + 81)]);
  await expectTexts(".exports [role=status]", [expect.stringMatching(/gaps$/)]);
  await tab.keyboard.press("p");
  await expectTexts(".chosen > code", [expect.stringContaining("atoi(words[1])")]);
});

test("Firefox draws and saves times", async ({ site }) => {
  await tab.goto(site);
  await drop(["timed/1.proftimes", "timed/app", "timed/libstore.so"]);
  const folded = sandbox.run("profmill times timed/1.proftimes --format folded");
  await expectDownload("Folded stacks", folded);
  const isPainted = () =>
    tab.$eval("canvas", (it) => it.getContext("2d")?.getImageData(5, 10, 1, 1).data[3] === 255);
  await expect.poll(isPainted).toBe(true);
});

test("Firefox opens a service's build", async ({ start }) => {
  const url = await start(["serve", "--listen", "127.0.0.1:0", "--store", "firefox-store"]);
  sandbox.run(`profmill upload --url ${url} --journal $(mktemp -dp .) runs`);
  await tab.goto(url);
  await click(".rows code", "aaaaaaaaaaaa");
  await expectDownload("Download .profdata", sandbox.merge("runs"));
});
