import { execSync } from "node:child_process";

import { defineConfig } from "@playwright/test";

export default defineConfig({
  workers: 1,
  forbidOnly: true,
  reporter: "list",
  // Every wait is for an event, so these only end a test that has failed.
  timeout: 360_000,
  expect: { timeout: 90_000 },
  use: {
    actionTimeout: 90_000,
    viewport: { width: 1360, height: 760 },
    launchOptions: {
      args: ["--js-flags=--expose-gc"],
      executablePath: process.env.CHROMIUM ?? execSync("command -v chromium").toString().trim(),
    },
  },
  projects: [
    { name: "tests", testDir: "tests" },
    { name: "bench", testDir: "bench", timeout: 900_000, expect: { timeout: 120_000 } },
  ],
});
