import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import zopfli from "@gfx/zopfli";
import { defineConfig, type Plugin } from "vite";

const policy = readFileSync(new URL("content-security-policy.txt", import.meta.url), "utf8");

/** Puts NAME.gz beside each asset. Zopfli's are a twentieth smaller than zlib's best. */
const gzipAssets: Plugin = {
  name: "gzip-assets",
  async writeBundle({ dir = "" }, bundle) {
    for (const name of Object.keys(bundle).filter((name) => name.startsWith("assets/"))) {
      const path = join(dir, name);
      writeFileSync(`${path}.gz`, await zopfli.gzipAsync(readFileSync(path), { numiterations: 1 }));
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
