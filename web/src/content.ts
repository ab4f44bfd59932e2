import { get } from "./http";
import type { Content } from "./protocol";

/** Where `profmill view` has part of the file at `address`. */
export function pieceAddress(address: string, start: number, end: number): string {
  return `${address}/${start}/${end}`;
}

/** Up to `length` bytes. */
export async function readStart({ content }: Content, length: number): Promise<Uint8Array> {
  const start =
    typeof content === "string"
      ? await get(pieceAddress(content, 0, length))
      : content.slice(0, length);
  return new Uint8Array(await start.arrayBuffer());
}

/** All of a file, whatever its size is by now. */
export async function readAfresh({ content }: Content): Promise<Uint8Array> {
  const whole = typeof content === "string" ? await get(content) : content;
  return new Uint8Array(await whole.arrayBuffer());
}

/** The modules' types leave open whether their bytes are shared memory. They never are. */
export function blob(...pieces: Uint8Array[]): Blob {
  return new Blob(pieces as Uint8Array<ArrayBuffer>[]);
}
