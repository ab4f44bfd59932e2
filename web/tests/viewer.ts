import { readFileSync } from "node:fs";

import { expect, type Page } from "@playwright/test";
import axe from "axe-core";

/** Checks that the page is accessible, and no wider than its window. */
export async function audit(page: Page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate<axe.AxeResults>("axe.run()");
  expect(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`)).toEqual([]);
  const width = await page.evaluate(() => document.documentElement.scrollWidth);
  expect(width).toBe(page.viewportSize()?.width);
}

/** The page, as a user works it. */
export class Viewer {
  constructor(
    readonly page: Page,
    readonly site: string,
    private readonly locate: (name: string) => string,
  ) {}

  get rows() {
    return this.page.locator(".rows").getByRole("row");
  }

  get names() {
    return this.rows.locator(".name");
  }

  get notices() {
    return this.page.locator(".notice");
  }

  get detail() {
    return this.page.getByRole("complementary", { name: "Function details" });
  }

  button(name: string | RegExp) {
    return this.page.getByRole("button", { name, exact: true });
  }

  /** Loads the page afresh, and picks `files`. */
  async open(files: string[], hash = "") {
    await this.page.goto("about:blank");
    await this.page.goto(this.site + hash);
    await this.pick("Choose files", files);
    await this.settled();
  }

  async pick(button: string, files: string[]) {
    const chooser = this.page.waitForEvent("filechooser");
    await this.button(button).click();
    await (await chooser).setFiles(files.map(this.locate));
  }

  /**
   * Drags files and folders in from outside the browser, which makes trusted events. They are let go
   * at `y` without resting there.
   */
  async drop(files: string[], { y } = { y: 400 }) {
    await expect(this.page.getByRole("main")).toBeVisible();
    const session = await this.page.context().newCDPSession(this.page);
    const data = { items: [], files: files.map(this.locate), dragOperationsMask: 1 };
    for (const type of ["dragEnter", "dragOver", "drop"] as const) {
      const place = { x: 200, y: type === "drop" ? y : 400 };
      await session.send("Input.dispatchDragEvent", { type, ...place, data });
    }
  }

  async settled() {
    await expect(this.page.getByRole("link", { name: "Inputs" })).toBeVisible();
    await expect(this.button("Cancel")).toBeHidden();
  }

  async go(view: string) {
    await this.page.getByRole("navigation").getByRole("link", { name: view }).click();
  }

  async search(text: string) {
    await this.page.getByRole("searchbox").fill(text);
  }

  async download(label = "Download .profdata") {
    const download = this.page.waitForEvent("download");
    await this.button(label).click();
    return readFileSync(await (await download).path());
  }

  async expectDownload(expected: Buffer, label?: string) {
    expect(expected.length).toBeGreaterThan(0);
    expect((await this.download(label)).equals(expected), "the bytes are equal").toBe(true);
  }
}
