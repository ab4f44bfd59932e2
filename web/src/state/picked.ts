// Turns what was dropped or picked into a list of files, and opens none of them.

import type { Content } from "../protocol";

export interface Picked {
  path: string;
  /** A browser does not tell this, but `profmill view` does. */
  absolute?: string;
  /** The folder that it was found in, unless it was named. */
  folder?: string;
  /** The repository that it is in, as a start of its absolute path or else of its path. */
  repository?: string;
  open(): Promise<Content>;
}

/** Lists files, and goes into no folder of which `isSkipped` says so. */
export type Listing = (isSkipped: IsSkipped) => Promise<Picked[]>;

type IsSkipped = (folder: string) => Promise<boolean>;

export function fromPicker(files: FileList): Listing {
  const picked = Array.from(files, (file) => {
    const path = file.webkitRelativePath;
    return path ? { ...named(file), path, folder: path.split("/", 1)[0] } : named(file);
  });
  return () => Promise.resolve(picked);
}

export function fromDrop(transfer: DataTransfer): Listing {
  // The items are gone once the event is over, so all are taken before anything is awaited.
  const items = Array.from(
    transfer.items,
    (item) => [item.webkitGetAsEntry(), item.getAsFile()] as const,
  );
  return async (isSkipped) => {
    const found = items.map(async ([entry, file]) => {
      if (entry?.isDirectory) return walk(entry, entry.name, isSkipped);
      return file ? [named(file)] : [];
    });
    return (await Promise.all(found)).flat();
  };
}

async function walk(
  entry: FileSystemEntry,
  folder: string,
  isSkipped: IsSkipped,
): Promise<Picked[]> {
  const path = entry.fullPath.slice(1);
  if (entry.isFile) {
    const file = (): Promise<File> =>
      new Promise((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
    return [{ path, folder, open: async () => named(await file()).open() }];
  }
  if (path !== folder && (await isSkipped(entry.name))) {
    // Nothing in it is wanted, but a `.git` tells what its folder is.
    return [{ ...inMemory(`${path}/`, new Blob()), folder }];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const found: Promise<Picked[]>[] = [];
  // Chromium gives a folder's entries a hundred at a time.
  for (;;) {
    const entries = await new Promise<FileSystemEntry[]>((resolve, reject) =>
      reader.readEntries(resolve, reject),
    );
    if (entries.length === 0) return (await Promise.all(found)).flat();
    found.push(...entries.map((inner) => walk(inner, folder, isSkipped)));
  }
}

function named(file: File): Picked {
  return inMemory(file.name, file);
}

export function inMemory(path: string, content: Blob): Picked {
  return { path, open: () => Promise.resolve({ size: content.size, content }) };
}
