import { createReadStream } from "node:fs";
import type { Readable } from "node:stream";
import { type Alert, parseAlerts } from "../../diagnosis/alert.js";
import { explainReadError, inMemory, whyNotText } from "../../sources/files/content.js";
import { Decoder, encodingOf } from "../../sources/files/encoding.js";
import { type GivenPath, type GivenText, textOptionsSchema } from "../../sources/files/schema.js";
import { messageOf, UserFixableError } from "../../util/errors.js";
import type { FromFlags } from "../options.js";

export const STANDARD_INPUT = "-";
/** The name of the file that standard input is served as. */
export const PIPED_NAME = "stdin";
const MAX_MIB = 32;

/** The sources that the flags name, with standard input as a text. If they name none, the `configured` ones. */
export async function readSources(
  { from, timeZone, encoding }: FromFlags,
  configured: GivenPath[],
): Promise<(GivenPath | GivenText)[]> {
  const [issue] = textOptionsSchema.safeParse({ timeZone, encoding }).error?.issues ?? [];
  if (issue)
    throw new UserFixableError(`${issue.path[0] === "encoding" ? "--encoding" : "--time-zone"} ${issue.message}.`);
  if (!from && (timeZone || encoding)) {
    throw new UserFixableError(
      "--time-zone and --encoding apply to --from. In the config, write sources: [{ path: ./logs, timeZone: ZONE, encoding: NAME }].",
    );
  }
  async function read(path: string) {
    if (path !== STANDARD_INPUT) return { path, timeZone, encoding };
    return { name: PIPED_NAME, text: await readInput(path, MAX_MIB, encoding), timeZone, encoding };
  }
  return from ? Promise.all([...new Set(from)].map(read)) : configured;
}

export async function readAlerts(path: string | undefined): Promise<Alert[]> {
  if (path === undefined) return [];
  const text = await readText(path);
  try {
    return parseAlerts(text);
  } catch (cause) {
    throw new UserFixableError(`${nameOf(path)}: ${messageOf(cause)}`);
  }
}

export async function readText(path: string, maxMib = MAX_MIB): Promise<string> {
  const bytes = await readInput(path, maxMib);
  return new Decoder(encodingOf(bytes)).decode(bytes);
}

/** Refuses what is too large, or is not text. */
async function readInput(path: string, maxMib: number, encoding?: string): Promise<Buffer> {
  try {
    if (path === STANDARD_INPUT && process.stdin.isTTY) throw new Error("it is a terminal; pipe the text in");
    const bytes = await readAll(path === STANDARD_INPUT ? process.stdin : createReadStream(path), maxMib);
    const fault = await whyNotText({ name: path, encoding, ...inMemory(bytes) });
    if (fault) throw new Error("it is binary, compressed, or in UTF-16 with no byte-order mark; give text");
    return bytes;
  } catch (error) {
    const isFolder = (error as NodeJS.ErrnoException).code === "EISDIR";
    throw new UserFixableError(
      `Cannot read ${nameOf(path)}: ${isFolder ? "it is a folder" : explainReadError(error)}.`,
    );
  }
}

async function readAll(stream: Readable, maxMib: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    const advice = maxMib === MAX_MIB ? "; cut it with tail, or save it and give the file" : "";
    if (size > maxMib * 2 ** 20) throw new Error(`it is over ${maxMib} MiB${advice}`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

const nameOf = (path: string) => (path === STANDARD_INPUT ? "standard input" : JSON.stringify(path));
