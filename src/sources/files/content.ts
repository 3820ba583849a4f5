import { constants, type Stats } from "node:fs";
import { type FileHandle, open, realpath, stat } from "node:fs/promises";
import { pipeline, type Transform } from "node:stream";
import { createGunzip } from "node:zlib";
import { type IsNeeded, redactStream } from "../../evidence/redact.js";
import { messageOf } from "../../util/errors.js";
import { Decoder, ENCODING_FIX, encodingOf } from "./encoding.js";
import type { TextOptions } from "./schema.js";

export const CHUNK_BYTES = 2 ** 18;
const HEAD_BYTES = 8_192;
const MAX_LINE_CHARS = 2 ** 20;

/** The pieces of an overlong line overlap by this much, so a search for text up to this length misses nothing. */
export const MAX_SEARCH_CHARS = 1_000;

const BINARY_KINDS = [
  [/\.(?:xz|zst|bz2|7z|rar|lz4)$/i, "it is compressed in a format that is not read. Unpack it first"],
  [/\.(?:xlsx?|ods)$/i, "it is a spreadsheet. Save it as CSV"],
  [/\.journal~?$/, "it is a binary journal. Save the output of journalctl --file on it"],
] as const;

export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** Bytes on disk, in a bundle or in memory. */
export interface Content {
  /** Its size, before gunzip if it is a .gz file. */
  bytes: number;
  /** It is compressed, so it can only be read from its start. */
  isPacked?: boolean;
  read(start?: number, chunkBytes?: number): Chunks;
}

/** Something that is served: a file, an entry of a bundle, or text that was handed over. */
export interface TextFile extends Content, TextOptions {
  name: string;
  isGzip?: boolean;
  /** When a file on disk was last written, in epoch milliseconds. */
  modifiedAt?: number | undefined;
}

export interface Line {
  number: number;
  text: string;
}

/** Reads the file at `realPath`, unless a link or anything but a regular file has taken its place by then. */
export async function* readBytes(
  realPath: string,
  start = 0,
  end = Infinity,
  chunkBytes = CHUNK_BYTES,
): AsyncGenerator<Buffer> {
  if (start >= end) return;
  const { file, size } = await openInPlace(realPath);
  // The stream closes the file, also when the reader stops early. A small file gets a small buffer.
  yield* file.createReadStream({
    start,
    end: end - 1,
    highWaterMark: Math.min(chunkBytes, Math.max(size, HEAD_BYTES)),
  });
}

/** The last stream gets the error of any before it, and its reader reports that. */
export const through = (chunks: Chunks, transform: Transform): AsyncIterable<Buffer> =>
  pipeline(chunks, transform, () => {});

export const gunzipped = ({ bytes, read }: Content): Content & { isGzip: true } => ({
  bytes,
  isGzip: true,
  isPacked: true,
  read: (_, chunkSize = CHUNK_BYTES) => through(read(0, chunkSize), createGunzip({ chunkSize })),
});

export const inMemory = (buffer: Buffer): Content => ({
  bytes: buffer.length,
  *read(start = 0, chunkBytes = CHUNK_BYTES) {
    for (let at = start; at < buffer.length; at += chunkBytes) yield buffer.subarray(at, at + chunkBytes);
  },
});

export function onDisk(name: string, realPath: string, { size, mtimeMs }: Stats): Omit<TextFile, "name"> {
  const stored: Content = {
    bytes: size,
    read: (start, chunkBytes) => readBytes(realPath, start, Infinity, chunkBytes),
  };
  return [name, realPath].some((path) => /\.gz$/i.test(path)) ? gunzipped(stored) : { ...stored, modifiedAt: mtimeMs };
}

export async function openInPlace(realPath: string): Promise<{ file: FileHandle; size: number }> {
  async function statInPlace() {
    const stats = (await realpath(realPath)) === realPath ? await stat(realPath) : undefined;
    if (!stats?.isFile()) throw new Error("it has been replaced by a link or something else that is not served");
    return stats;
  }
  await statInPlace();
  const file = await open(realPath, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    // Again, because a folder above it may have been swapped between the check and the opening.
    const [opened, named] = await Promise.all([file.stat(), statInPlace()]);
    if (opened.ino !== named.ino || opened.dev !== named.dev) throw new Error("it was replaced while being opened");
    return { file, size: opened.size };
  } catch (error) {
    await file.close();
    throw error;
  }
}

/** The text at the start of a file, which is not masked, and the encoding of the whole. */
export async function headOf(source: TextFile): Promise<{ text: string; encoding: string }> {
  let head: Uint8Array = new Uint8Array();
  for await (const chunk of source.read(0, HEAD_BYTES)) {
    head = chunk.subarray(0, HEAD_BYTES);
    break;
  }
  const encoding = encodingOf(head, source.encoding);
  return { text: new Decoder(encoding).decode(head), encoding };
}

/** Why `source` cannot be served as text, judged by its start. A stray NUL, as a crash leaves in a log, is let pass. */
export async function whyNotText(source: TextFile): Promise<string | undefined> {
  try {
    const { text } = await headOf(source);
    const controls = text.match(/[^\P{Cc}\b-\r\x7f-\x9f]/gu)?.filter((char) => char !== "\x1b").length ?? 0;
    const isBinary = text.includes("\0") && controls > text.length / 100;
    if (!isBinary) return undefined;
    const known = BINARY_KINDS.find(([ending]) => ending.test(source.name))?.[1];
    return known ?? `it is binary, or text in UTF-16 with no byte-order mark. ${ENCODING_FIX}`;
  } catch (error) {
    return explainReadError(error);
  }
}

/** The cause as a clause, without the full path that Node's messages hold. */
export function explainReadError(error: unknown): string {
  const { code = "" } = error as NodeJS.ErrnoException;
  if (code === "ENOENT" || code === "ENOTDIR") return "it does not exist";
  if (code === "EACCES" || code === "EPERM") return "permission denied";
  if (code === "ELOOP") return "it is a link that leads in a circle";
  if (code.startsWith("Z_")) return `it is damaged or not gzip (${messageOf(error)})`;
  return code || messageOf(error);
}

export async function* decode(source: TextFile, signal: AbortSignal): AsyncGenerator<string> {
  let decoder: Decoder | undefined;
  for await (const chunk of source.read()) {
    signal.throwIfAborted();
    decoder ??= new Decoder(encodingOf(chunk, source.encoding));
    yield decoder.decode(chunk);
  }
}

/** The masked lines of `source`, in batches and in bounded memory. An overlong line comes in pieces with the same number. */
export async function* readLines(source: TextFile, signal: AbortSignal, isNeeded: IsNeeded): AsyncGenerator<Line[]> {
  let number = 1;
  let rest = "";
  for await (const block of redactStream(decode(source, signal), isNeeded)) {
    for (let at = 0; at < block.length; at += CHUNK_BYTES) {
      const texts = (rest + block.slice(at, at + CHUNK_BYTES)).split("\n");
      rest = texts.pop() ?? "";
      const lines = texts.map((text) => ({ number: number++, text }));
      if (rest.length > MAX_LINE_CHARS) {
        lines.push({ number, text: rest });
        rest = rest.slice(-MAX_SEARCH_CHARS);
      }
      yield lines;
    }
  }
  if (rest) yield [{ number, text: rest }];
}
