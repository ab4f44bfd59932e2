// As node.js, for the second module.
import { readFileSync } from "node:fs";
import { URL } from "node:url";

import { initSync } from "./dist/reports.js";

initSync({ module: readFileSync(new URL("dist/reports_bg.wasm", import.meta.url)) });

export * from "./dist/reports.js";
export { default } from "./dist/reports.js";
