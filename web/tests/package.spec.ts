import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";

import { Merger } from "profmill";

import { expect, RUNS, test, textProfile, WEB } from "./fixtures";
import { COVERED, TIMED } from "./programs";

test("the packed npm package has types, and runs its README in Node", ({ sandbox }) => {
  const readme = readFileSync(join(WEB, "../wasm/package/README.md"), "utf8");
  const [example, ...others] = Array.from(readme.matchAll(/```js\n(.*?)```/gs), (it) => it[1]);
  sandbox.write("user/package.json", `{ "type": "module" }`);
  sandbox.write("user/good.ts", example);
  sandbox.write("user/good.js", example);
  sandbox.write("user/bad.ts", example.replace("search:", "serch:"));
  const printed = sandbox.run(`cd user; cp -r ../runs .; export npm_config_cache=$PWD/cache
    npm install --silent --offline ./$(npm pack --silent ${WEB}/../wasm/package); node good.js`);
  expect(printed.toString()).toContain("collatz(int)");
  expect(sandbox.read("user/merged.profdata").equals(sandbox.merge("runs"))).toBe(true);

  for (const [index, name] of ["coverage", "times"].entries()) {
    for (const extension of ["js", "ts"]) sandbox.write(`user/${name}.${extension}`, others[index]);
  }
  sandbox.run(`${COVERED}; ${TIMED}; cd user; cp ../program ../timed/{app,libstore.so} .
    profmill merge ../shards -o merged.profdata; cp ../timed/1.proftimes default.proftimes
    node coverage.js; profmill cov export program merged.profdata --format lcov | cmp - lcov.info
    node times.js; profmill times default.proftimes --binary app --format folded | cmp - times.folded`);
  expect(sandbox.read("user/main.html").toString()).toContain("&lt;script&gt;alert(");

  const errors =
    sandbox.run(`cd user; ${WEB}/node_modules/.bin/tsc --noEmit --strict --module nodenext \
    --target esnext --typeRoots ${WEB}/node_modules/@types --types node good.ts coverage.ts times.ts bad.ts || true`);
  expect(errors.toString().trim().split("\n")).toEqual([expect.stringMatching(/^bad\.ts.*serch/)]);
});

test("`addFile` takes archives of several pieces and pipes, and throws for no file", ({
  sandbox,
}) => {
  sandbox.run(
    `head -c 9M /dev/urandom > .noise; tar -cf long.tar runs/7.profraw .noise runs/40.profraw`,
  );
  sandbox.write(
    "add.mjs",
    `import { Merger } from "${WEB}/../wasm/package/node.js";
    const merger = new Merger();
    for (const path of ["long.tar", "torn.profraw", "/dev/stdin"]) merger.addFile(path);
    process.stdout.write(merger.finish().write());`,
  );
  expect(sandbox.run("cat runs/300.profraw | node add.mjs").equals(sandbox.merge("runs"))).toBe(
    true,
  );
  expect(() => new Merger().addFile(sandbox.path("missing"))).toThrow("ENOENT");
});

test("the module orders and tells apart names that differ at any byte", ({ sandbox }) => {
  const stem = "m".repeat(40);
  const names = [...stem].flatMap((_, at) => [
    stem.slice(0, at + 1),
    ...["a", "z", "é"].map((letter) => stem.slice(0, at) + letter + stem.slice(at + 1)),
  ]);
  sandbox.write("alike.txt", textProfile(Object.fromEntries(names.map((name) => [name, [1]]))));
  const merger = new Merger();
  merger.add("alike.txt", sandbox.read("alike.txt"));
  const profile = merger.finish();
  const { rows } = profile.functions({ sort: "name" }, 0, 1000);
  expect(rows.map((row) => row.name)).toEqual(names.toSorted());
  expect(sandbox.merge("--text alike.txt").equals(profile.write({ text: true }))).toBe(true);
});

test("the module tells apart layouts that differ at any byte, as the command does", ({
  sandbox,
}) => {
  const original = sandbox.read("front-end.profraw");
  const merger = new Merger();
  const add = (name: string, bytes: Uint8Array) => {
    sandbox.write(name, bytes);
    merger.add(name, bytes);
  };
  add("layouts/original", original);
  // The function records follow the header and the build ID.
  for (let at = 144; at < 144 + 8 * 64; at++)
    add(`layouts/${at}`, original.with(at, original[at] ^ 1));
  const expected = sandbox.merge("--failure-mode=all layouts");
  expect(expected.equals(merger.finish().write())).toBe(true);
});

test("the site names no folder of the machine that built it", () => {
  const site = join(WEB, "build/site");
  const files = readdirSync(site, { recursive: true, encoding: "utf8" })
    .filter((name) => statSync(join(site, name)).isFile() && !/\.(tgz|md)$/.test(name))
    .map((name) => readFileSync(join(site, name)));
  for (const folder of [join(WEB, ".."), ".cargo/registry"]) {
    expect(
      files.some((bytes) => bytes.includes(folder)),
      folder,
    ).toBe(false);
  }
});

test("the first load is small, and is all that profiles need", async ({ viewer, context }) => {
  const names = new Set(["index.html"]);
  context.on("request", (request) =>
    names.add(request.url().slice(viewer.site.length) || "index.html"),
  );
  await viewer.open(RUNS);
  expect([...names].filter((name) => name.endsWith(".wasm"))).toHaveLength(1);
  // What a server sends: the asset's `.gz`, or the file itself if it has none.
  const sizes = [...names].map((name) => {
    const path = join(WEB, "build/site", name);
    if (!name.startsWith("assets/")) return statSync(path).size;
    expect(gunzipSync(readFileSync(`${path}.gz`)).equals(readFileSync(path))).toBe(true);
    return statSync(`${path}.gz`).size;
  });
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(600_000);
});
