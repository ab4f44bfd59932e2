// What it costs a page to get the bytes of picked files, with nothing done to them.

import { availableParallelism } from "node:os";

import type { Page } from "@playwright/test";

/** The ways in which a worker can read `file`. `lane` lasts from one file to the next. */
const WAYS = {
  "arrayBuffer()": "await file.arrayBuffer()",
  FileReaderSync: "new FileReaderSync().readAsArrayBuffer(file)",
  "fetch()": "await (await fetch(URL.createObjectURL(file))).arrayBuffer()",
  "stream()": "for await (const piece of file.stream());",
  "stream() into one buffer": `const reader = (lane.reader = file.stream().getReader({ mode: "byob" }));
    for (let read = { value: new Uint8Array(lane.buffer ?? 4 << 20) }; !read.done; lane.buffer = read.value.buffer)
      read = await reader.read(new Uint8Array(read.value.buffer));`,
};

const LANES = 8;

const program = (way: string) => `onmessage = async ({ data }) => {
  const files = data.values();
  self.lanes = Array.from({ length: ${LANES} }, () => ({}));
  await Promise.all(lanes.map(async (lane) => { for (const file of files) { ${way} } }));
  postMessage("");
}`;

/** The fastest way, on one worker or on one for each core, and its time in milliseconds. */
export async function fastestReading(page: Page, paths: string[]) {
  const times: [string, number][] = [];
  for (const [name, way] of Object.entries(WAYS)) {
    for (const workers of new Set([1, availableParallelism()])) {
      await page.goto("about:blank");
      await page.setContent('<input type="file" multiple>');
      await page.locator("input").setInputFiles(paths);
      const took = await page.evaluate(
        async ([source, workers]) => {
          const files = [...(document.querySelector("input")?.files ?? [])];
          const start = performance.now();
          const read = (_: unknown, own: number) =>
            new Promise((onmessage, onerror) => {
              const worker = new Worker(URL.createObjectURL(new Blob([source])));
              Object.assign(worker, { onmessage, onerror });
              worker.postMessage(files.filter((_, index) => index % workers === own));
            });
          await Promise.all(Array.from({ length: workers }, read));
          return Math.round(performance.now() - start);
        },
        [program(way), workers] as const,
      );
      times.push([`${name} on ${workers} worker${workers > 1 ? "s" : ""}`, took]);
    }
  }
  console.log(times.map(([name, took]) => `${took} ms: ${name}`).join("\n"));
  return times.reduce((best, next) => (next[1] < best[1] ? next : best));
}
