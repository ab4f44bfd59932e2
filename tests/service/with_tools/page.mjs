// Opens a build in the service's page and saves its download: node page.mjs WEB URL TOKEN FILE.
// Prints the origins that the page asked anything of.

import { execSync } from "node:child_process";
import { createRequire } from "node:module";

const [web, url, token, file] = process.argv.slice(2);
const { chromium } = createRequire(`${web}/`)("@playwright/test");

const executablePath = process.env.CHROMIUM ?? execSync("command -v chromium").toString().trim();
const browser = await chromium.launch({ executablePath, timeout: 600_000 });
try {
  const context = await browser.newContext();
  context.setDefaultTimeout(600_000);
  const origins = new Set();
  context.on("request", (request) => {
    const { protocol, origin } = new URL(request.url());
    if (protocol === "http:") origins.add(origin);
  });
  const page = await context.newPage();
  await page.goto(url);
  await page.getByLabel("Read token").fill(token);
  await page.keyboard.press("Enter");
  const download = page.waitForEvent("download");
  await page.getByRole("button", { name: "Download .profdata", exact: true }).click();
  await (await download).saveAs(file);
  console.log([...origins].join("\n"));
} finally {
  await browser.close();
}
