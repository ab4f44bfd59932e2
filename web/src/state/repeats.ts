// Finds the files that are open already. A browser does not say where a file is, so this goes by
// the part of its path that was dropped.

import type { Item } from "./items";

/** What two views of one file have in common, if the browser tells. */
function stamp({ source }: Item): string | undefined {
  const file = source?.content;
  return file instanceof File ? `${file.size} ${file.lastModified}` : undefined;
}

/**
 * Adds `added` to `old`. A file takes the place of an old one at its path. One that was reached
 * twice, by itself and through its folder or through two folders, keeps only its longer path.
 */
export function combine(old: Item[], added: Item[]): Item[] {
  const paths = new Set(added.map(({ path }) => path));
  const all = [...old.filter(({ path }) => !paths.has(path)), ...added];
  const inner = new Set<string>();
  for (const item of all) {
    const [own, steps] = [stamp(item), item.path.split("/")];
    while (own !== undefined && steps.shift() !== undefined) inner.add(`${own} ${steps.join("/")}`);
  }
  return all.filter((item) => !inner.has(`${stamp(item) ?? ""} ${item.path}`));
}
