// Merges the files in a folder with the npm package: node merge.mjs FOLDER OUTPUT
import { readdirSync, writeFileSync } from "node:fs";

import { Merger } from "../../wasm/package/node.js";

const [folder, output] = process.argv.slice(2);
const merger = new Merger();
for (const name of readdirSync(folder)) merger.addFile(`${folder}/${name}`);
writeFileSync(output, merger.finish().write());
