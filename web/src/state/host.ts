// What the server of this page offers: nothing if it is a static site.

import { signal } from "@preact/signals";

import { get } from "../http";
import type { NewSource } from "../protocol";
import { adjust } from "./address";
import { add, setBaseline } from "./files";
import { open } from "./intake";
import type { Picked } from "./picked";
import { followLink } from "./service";

interface Host {
  /** The files given to `profmill view`. File N is at `files/N`. */
  files: { path: string; absolute: string; size: number; folder: string | null }[];
  service: boolean;
}

export const hasService = signal(false);

export async function greetHost(): Promise<void> {
  const host = (await (await get("host.json")).json()) as Host;
  hasService.value = host.service;
  const files = host.files.map(({ path, absolute, size, folder }, index): Picked => ({
    path,
    absolute,
    folder: folder ?? undefined,
    open: () => Promise.resolve({ size, content: new URL(`files/${index}`, location.href).href }),
  }));
  if (files.length > 0) open(files);
  if (host.service) await followLink();
}

export async function openExample(): Promise<void> {
  const download = async (path: string): Promise<NewSource[]> => {
    const content = await (await get(path)).blob();
    return [{ path, role: "profile", size: content.size, content }];
  };
  const [runs, other] = await Promise.all([
    download("example.tgz"),
    download("example-baseline.tgz"),
  ]);
  add(runs);
  setBaseline(other);
  adjust({ example: "1" });
}
