import { createHash } from "node:crypto";

import { expect, test } from "./fixtures";

/** A raw v11 profile of `kernel`, which ran 400 times: 300 with whole waves, if on a GPU. */
function raw(architecture?: string) {
  const words = (...values: (number | bigint)[]) =>
    Buffer.from(new BigUint64Array(values.map(BigInt)).buffer);
  const padded = (text: string) => Buffer.from(text.padEnd(Math.ceil(text.length / 8) * 8, "\0"));
  const names = ["hostid00", ...(architecture ? [`hip:${architecture}`] : [])];
  const ids = Buffer.concat(names.flatMap((id) => [words(id.length), padded(id)]));
  const uniform = architecture ? [300] : [];
  const sizes = [ids.length, 1, 0, 1, 0, 0, 0, uniform.length, 0, 0, 8];
  return Buffer.concat([
    words(0xff6c70726f667281n, 11, ...sizes, 0, 0, 0, 0, 0, 2),
    ids,
    createHash("md5").update("kernel").digest().subarray(0, 8),
    words(1, 0, 0, 0, 0, 0, 1, 0),
    words(400, ...uniform),
    padded("\x06\0kernel"),
  ]);
}

test("each GPU architecture is a build, shown with its divergence", async ({
  viewer,
  sandbox,
  page,
}) => {
  sandbox.write("host", raw());
  sandbox.write("first", raw("gfx90a"));
  sandbox.write("second", raw("gfx1100"));
  await viewer.open(["host", "first", "second"]);
  await expect(viewer.notices).toHaveText([/2 of 3 inputs were left out/]);
  await viewer.expectDownload(sandbox.merge("host"));

  await page.getByLabel("Build").selectOption(`${Buffer.from("hostid00").toString("hex")}-gfx90a`);
  await expect(viewer.notices).toHaveText([/1 block in 8/]);
  await expect(viewer.rows.first()).toContainText(/75(\.0+)?%/);
  await viewer.expectDownload(sandbox.merge("first"));
});
