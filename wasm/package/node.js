// Node cannot fetch a file, so the module is loaded here, and calling `init` is optional.
import { readFileSync } from "node:fs";
import { URL } from "node:url";

import { initSync } from "./dist/profmill.js";

initSync({ module: readFileSync(new URL("dist/profmill_bg.wasm", import.meta.url)) });

export * from "./dist/profmill.js";
export { default } from "./dist/profmill.js";
