// What the server of this page offers: nothing if it is a static site.

import { signal } from "@preact/signals";

import { get } from "../http";
import { adjust } from "./address";
import { add, type NewSource, setBaseline } from "./files";
import { followLink } from "./service";

interface Host {
  /** The files given to `profmill view`. File N is at `files/N`. */
  files: { path: string; size: number }[];
  service: boolean;
}

export const hasService = signal(false);

export async function greetHost(): Promise<void> {
  const host = (await (await get("host.json")).json()) as Host;
  hasService.value = host.service;
  const address = (index: number): string => new URL(`files/${index}`, location.href).href;
  if (host.files.length > 0) {
    add(host.files.map((file, index) => ({ ...file, content: address(index) })));
  }
  if (host.service) await followLink();
}

export async function openExample(): Promise<void> {
  const download = async (path: string): Promise<NewSource[]> => {
    const content = await (await get(path)).blob();
    return [{ path, size: content.size, content }];
  };
  const [runs, other] = await Promise.all([
    download("example.tgz"),
    download("example-baseline.tgz"),
  ]);
  add(runs);
  setBaseline(other);
  adjust({ example: "1" });
}
