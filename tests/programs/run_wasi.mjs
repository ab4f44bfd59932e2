import { readFileSync, writeFileSync } from "node:fs";
import { WASI } from "node:wasi";
import { capture } from "./profmill_capture.mjs";

const args = process.argv.slice(2);
const wasi = new WASI({ version: "preview1", args });
const { instance } = await WebAssembly.instantiate(readFileSync(args[0]), wasi.getImportObject());
try {
  process.exitCode = wasi.start(instance);
} finally {
  writeFileSync("node.profraw", capture(instance.exports));
}
