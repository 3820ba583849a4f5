import { mkdtemp, readdir, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { redact, redactStream } from "../../evidence/redact.js";
import { countOf, truncate } from "../../evidence/text.js";
import { isBundle, isClutter } from "../../sources/files/bundles.js";
import { decode, explainReadError, type TextFile } from "../../sources/files/content.js";
import type { TextOptions } from "../../sources/files/schema.js";
import { filesServer, type Inventory } from "../../sources/files/server.js";
import { unpackedSizes } from "../../sources/files/sizes.js";
import type { BlindSpot } from "../../sources/source.js";
import { UserFixableError } from "../../util/errors.js";
import { MB, UPLOAD_LIMITS } from "./limits.js";

/** What an upload holds, decoded and with its credentials masked. */
export interface Unpacked {
  texts: { name: string; text: string }[];
  /** What could not be read. */
  gaps: BlindSpot[];
}

export class TooLargeError extends UserFixableError {
  override name = "TooLargeError";
}

const FOLDER_PREFIX = "oncall-upload-";
/** No upload takes this long, so an older folder is one that a killed process has left. */
const LEFT_AFTER_MS = 600_000;
const MAX_NAME_CHARS = 300;
/** The part of a name that says how a file is packed. Nothing else of it reaches the file system. */
const ENDING = /(?:\.tar)?\.[a-z\d]{1,8}$/i;

/** Reads the files as `oncall diagnose --from` would. The originals are on disk only until this returns. */
export async function unpack(given: readonly File[], options: TextOptions, signal: AbortSignal): Promise<Unpacked> {
  const files = given.filter(({ name }) => !stepsOf(name).some(isClutter));
  const folder = await mkdtemp(join(tmpdir(), FOLDER_PREFIX));
  try {
    for (const [index, file] of files.entries()) {
      const name = String(index).padStart(4, "0") + (ENDING.exec(file.name)?.[0] ?? "");
      await writeFile(join(folder, name), new Uint8Array(await file.arrayBuffer()));
    }
    const found = await filesServer({ paths: [{ path: folder, ...options }] }).inventory();
    await assertFits(found);
    const nameOf = (stored: string) => givenName(stored, files);
    const texts: Unpacked["texts"] = [];
    const gaps = found.skipped.map(({ name, reason }) => ({
      source: nameOf(name),
      reason: `It was skipped: ${redact(reason)}.`,
    }));
    for (const file of found.files) {
      const { text, fault } = await readMasked(file, signal);
      if (text || !fault) texts.push({ name: nameOf(file.name), text });
      if (fault) gaps.push({ source: nameOf(file.name), reason: `It could not be read to its end: ${fault}.` });
    }
    return { texts, gaps };
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** Measuring is much quicker than masking, so it comes first. */
async function assertFits({ files, skipped }: Inventory): Promise<void> {
  const { unpackedFiles, unpackedMb } = UPLOAD_LIMITS;
  if (files.length + skipped.length > unpackedFiles) {
    throw new TooLargeError(`An upload takes up to ${countOf(unpackedFiles, "file")} once unpacked. Give fewer.`);
  }
  const sizes = await unpackedSizes(files, unpackedMb * MB);
  if (sizes.reduce((sum, bytes) => sum + bytes, 0) <= unpackedMb * MB) return;
  const advice = "Cut the files to the time of the incident, or use oncall diagnose --from.";
  throw new TooLargeError(`An upload takes up to ${unpackedMb} MB of text once unpacked. ${advice}`);
}

const stepsOf = (name: string) => name.split(/[/\\]/).filter((step) => !/^\.{0,2}$/.test(step));

/** The name that the sender knows a stored file, or an entry of it, by. Its folders stay, as they may name its service. */
function givenName(stored: string, files: readonly File[]): string {
  const [top = "", ...inside] = stored.split("/");
  const given = files[Number.parseInt(top, 10)]?.name ?? "";
  const isLoneBundle = files.length === 1 && isBundle(given) && inside.length > 0;
  const name = [...(isLoneBundle ? [] : stepsOf(given)), ...inside].join("/") || "unnamed";
  return truncate(redact(name), MAX_NAME_CHARS).replace(/\p{Cc}/gu, "?");
}

/** What lies before the damage in a file is kept. */
async function readMasked(file: TextFile, signal: AbortSignal) {
  async function* chunks() {
    let endsInReturns: boolean | undefined;
    for await (const chunk of decode(file, signal)) {
      // Masking takes carriage returns out, which would make one line of a file that has no other line ends.
      endsInReturns ??= chunk.includes("\r") && !chunk.trimEnd().includes("\n");
      yield endsInReturns ? chunk.replace(/\r\n?/g, "\n") : chunk;
    }
  }
  let text = "";
  try {
    for await (const block of redactStream(chunks())) text += block;
    return { text };
  } catch (error) {
    if (signal.aborted) throw error;
    return { text, fault: explainReadError(error) };
  }
}

/** Deletes the originals that were on disk when a process was killed. Those of another user cannot be, and stay. */
export async function removeLeftovers(): Promise<void> {
  const names = await readdir(tmpdir()).catch(() => []);
  for (const path of names.filter((name) => name.startsWith(FOLDER_PREFIX)).map((name) => join(tmpdir(), name))) {
    const remove = async () => Date.now() - (await stat(path)).mtimeMs > LEFT_AFTER_MS && rm(path, { recursive: true });
    await remove().catch(() => {});
  }
}
