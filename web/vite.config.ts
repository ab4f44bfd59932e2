import { readFileSync } from "node:fs";

import { defineConfig } from "vite";

const policy = readFileSync(new URL("content-security-policy.txt", import.meta.url), "utf8");

export default defineConfig({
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
