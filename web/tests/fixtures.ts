// Every test gets real profiles, the built site, and a page that is watched for misbehaviour.

import { execFileSync, spawn } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";

import { test as base, expect } from "@playwright/test";
import { preview } from "vite";

import { Viewer } from "./viewer";

export { expect };

export const WEB = resolve(import.meta.dirname, "..");
const PROFMILL = process.env.PROFMILL ?? join(WEB, "../target/debug/profmill");

/** A scratch folder in which commands run as a user would type them. */
export class Sandbox {
  readonly folder = mkdtempSync(join(tmpdir(), "profmill-"));
  readonly options = {
    cwd: this.folder,
    env: {
      PATH: `${dirname(PROFMILL)}:${process.env.PATH}`,
      CARGO_HOME: process.env.CARGO_HOME,
      RUSTUP_HOME: process.env.RUSTUP_HOME,
      PROGRAMS: join(WEB, "../tests/programs"),
      AWS_ACCESS_KEY_ID: "dummy",
      AWS_SECRET_ACCESS_KEY: "dummy",
    },
  };

  path = (name: string) => resolve(this.folder, name);
  has = (name: string) => existsSync(this.path(name));
  read = (name: string) => readFileSync(this.path(name));

  write(name: string, contents: string | Uint8Array) {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), contents);
  }

  run(script: string) {
    return execFileSync("bash", ["--norc", "-ec", script], {
      ...this.options,
      stdio: "pipe",
      maxBuffer: Infinity,
    });
  }

  json = (script: string) => JSON.parse(this.run(script).toString());

  /** What the command writes for these arguments. */
  merge = (args: string) => this.run(`profmill merge ${args} -o -`);
}

/** Three runs of each of two IR builds, and one run of a front-end build. */
const MAKE_PROFILES = `
  cp $PROGRAMS/shapes.cpp .
  sed 's/never_called/newly_added/' shapes.cpp > changed.cpp
  clang++-22 -O1 -fprofile-generate -Wl,--build-id=0xaaaaaaaaaaaaaaaa shapes.cpp -o a
  clang++-22 -O1 -fprofile-generate -Wl,--build-id=0xbbbbbbbbbbbbbbbb changed.cpp -o b
  clang++-22 -fprofile-instr-generate -Wl,--build-id=0xcccccccccccccccc shapes.cpp -o c
  for n in 7 40 300; do LLVM_PROFILE_FILE=runs/$n.profraw ./a $n; done
  for n in 1 2 3; do LLVM_PROFILE_FILE=others/b$n.profraw ./b $n; done
  LLVM_PROFILE_FILE=front-end.profraw ./c 50
  head -c 300 runs/7.profraw > torn.profraw`;

export const RUNS = ["runs/7.profraw", "runs/40.profraw", "runs/300.profraw"];
export const OTHERS = ["others/b1.profraw", "others/b2.profraw", "others/b3.profraw"];

/** A front-end text profile, from each function's name and counters. */
export function textProfile(functions: Record<string, number[]>) {
  const record = ([name, counters]: [string, number[]]) =>
    `${name}\n1\n${counters.length}\n${counters.join("\n")}\n\n`;
  return Object.entries(functions).map(record).join("");
}

interface Fixtures {
  viewer: Viewer;
  /** Starts `profmill` with these arguments, and returns the address that it prints. */
  start: (
    args: string[],
    options?: { env?: Record<string, string>; folder?: string },
  ) => Promise<string>;
}

export const test = base.extend<Fixtures, { site: string; sandbox: Sandbox }>({
  site: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads this pattern.
    async ({}, use) => {
      const server = await preview({
        root: WEB,
        base: "/some/folder/",
        appType: "mpa",
        preview: { host: "127.0.0.1", port: 0 },
      });
      await use(server.resolvedUrls?.local[0] ?? "");
      await server.close();
    },
    { scope: "worker" },
  ],

  sandbox: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads this pattern.
    async ({}, use) => {
      const sandbox = new Sandbox();
      sandbox.run(MAKE_PROFILES);
      await use(sandbox);
      rmSync(sandbox.folder, { recursive: true });
    },
    { scope: "worker" },
  ],

  viewer: async ({ page, context, site, sandbox }, use) => {
    const faults: string[] = [];
    const requests: string[] = [];
    context.on("request", (request) => {
      requests.push(request.url());
      if (request.method() !== "GET") faults.push(`${request.method()} ${request.url()}`);
    });
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => {
      if (message.text().includes("Content Security Policy")) faults.push(message.text());
    });
    const viewer = new Viewer(page, site, sandbox.path);
    await use(viewer);
    expect(faults).toEqual([]);
    // The module is fetched by a worker, so this shows that workers' requests were seen too.
    expect(requests.some((url) => url.endsWith(".wasm"))).toBe(true);
    const origins = new Set(requests.map((url) => new URL(url).origin));
    expect([...origins]).toEqual([new URL(page.url()).origin]);
  },

  start: async ({ sandbox }, use) => {
    const children: ReturnType<typeof spawn>[] = [];
    await use((args, { env, folder = "." } = {}) => {
      const child = spawn(PROFMILL, args, {
        cwd: sandbox.path(folder),
        env: { ...sandbox.options.env, ...env },
      });
      children.push(child);
      return new Promise((resolve, reject) => {
        let said = "";
        const listen = (text: Buffer) => {
          said += text.toString();
          const address = /(http:\/\/127\.0\.0\.1:\S+?)[,;]?\s/.exec(said);
          if (address) resolve(address[1]);
        };
        child.stdout.on("data", listen);
        child.stderr.on("data", listen);
        child.on("exit", () => reject(new Error(said)));
      });
    });
    children.forEach((child) => child.kill());
  },
});
