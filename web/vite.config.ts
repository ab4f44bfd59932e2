import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";

import { defineConfig, type Plugin } from "vite";

const policy = readFileSync(new URL("content-security-policy.txt", import.meta.url), "utf8");

/** Puts NAME.gz beside each asset. Packing the module for each visit would take 50 ms. */
const gzipAssets: Plugin = {
  name: "gzip-assets",
  writeBundle({ dir = "" }, bundle) {
    for (const name of Object.keys(bundle).filter((name) => name.startsWith("assets/"))) {
      const path = join(dir, name);
      writeFileSync(`${path}.gz`, gzipSync(readFileSync(path), { level: 9 }));
    }
  },
};

export default defineConfig({
  plugins: [gzipAssets],
  // Relative addresses let the site live under any path.
  base: "./",
  define: { "import.meta.env.CONTENT_SECURITY_POLICY": JSON.stringify(policy.trim()) },
  worker: { format: "es" },
  build: {
    outDir: "build/site",
    // The policy allows no data: address.
    assetsInlineLimit: 0,
    modulePreload: false,
    license: { fileName: "licenses.md" },
  },
});
