// Turns what was dropped or picked into a list of files, and opens none of them.

import skippedFolders from "../../skipped-folders.txt?raw";
import type { Content } from "../protocol";

export interface Picked {
  path: string;
  /** A browser does not tell this, but `profmill view` does. */
  absolute?: string;
  /** The folder that it was found in, unless it was named. */
  folder?: string;
  open(): Promise<Content>;
}

/** Folders with a great many files, none of which is a profile, a program or its source. */
const SKIPPED = new Set(skippedFolders.trim().split("\n"));

/** Whether a file or folder is in, or is, one of those. The folder that was named is never one. */
export function isSkipped(path: string, folder: string | undefined): boolean {
  return (
    folder !== undefined &&
    path
      .slice(folder.length)
      .split("/")
      .some((step) => SKIPPED.has(step))
  );
}

export function fromPicker(files: FileList): Picked[] {
  return Array.from(files, (file) => {
    const path = file.webkitRelativePath;
    return path ? { ...named(file), path, folder: path.split("/", 1)[0] } : named(file);
  });
}

export async function fromDrop(transfer: DataTransfer): Promise<Picked[]> {
  // The items are gone once the event is over, so all are taken before anything is awaited.
  const items = Array.from(
    transfer.items,
    (item) => [item.webkitGetAsEntry(), item.getAsFile()] as const,
  );
  const found = items.map(async ([entry, file]) => {
    if (entry?.isDirectory) return walk(entry, entry.name);
    return file ? [named(file)] : [];
  });
  return (await Promise.all(found)).flat();
}

async function walk(entry: FileSystemEntry, folder: string): Promise<Picked[]> {
  const path = entry.fullPath.slice(1);
  if (entry.isFile) {
    const file = (): Promise<File> =>
      new Promise((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
    return [{ path, folder, open: async () => named(await file()).open() }];
  }
  if (isSkipped(path, folder)) return [];
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const found: Promise<Picked[]>[] = [];
  // Chromium gives a folder's entries a hundred at a time.
  for (;;) {
    const entries = await new Promise<FileSystemEntry[]>((resolve, reject) =>
      reader.readEntries(resolve, reject),
    );
    if (entries.length === 0) return (await Promise.all(found)).flat();
    found.push(...entries.map((inner) => walk(inner, folder)));
  }
}

function named(file: File): Picked {
  return { path: file.name, open: () => Promise.resolve({ size: file.size, content: file }) };
}
