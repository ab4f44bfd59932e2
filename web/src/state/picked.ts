// Turns what was dropped or picked into a list of files.

import type { NewSource } from "./files";

export function fromPicker(files: FileList): NewSource[] {
  return Array.from(files, (file) => toSource(file, file.webkitRelativePath || file.name));
}

export async function fromDrop(transfer: DataTransfer): Promise<NewSource[]> {
  // The items are gone once the event is over, so all are taken before anything is awaited.
  const items = Array.from(
    transfer.items,
    (item) => [item.webkitGetAsEntry(), item.getAsFile()] as const,
  );
  const found = items.map(async ([entry, file]) => {
    if (entry?.isDirectory) return walk(entry);
    return file ? [toSource(file, file.name)] : [];
  });
  return (await Promise.all(found)).flat();
}

async function walk(entry: FileSystemEntry): Promise<NewSource[]> {
  if (entry.isFile) {
    const file = await new Promise<File>((resolve, reject) =>
      (entry as FileSystemFileEntry).file(resolve, reject),
    );
    return [toSource(file, entry.fullPath.slice(1))];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const found: NewSource[][] = [];
  // Chromium gives a folder's entries a hundred at a time.
  for (;;) {
    const entries = await new Promise<FileSystemEntry[]>((resolve, reject) =>
      reader.readEntries(resolve, reject),
    );
    if (entries.length === 0) return found.flat();
    found.push(...(await Promise.all(entries.map(walk))));
  }
}

function toSource(file: File, path: string): NewSource {
  return { path, size: file.size, content: file, found: path.includes("/") };
}
