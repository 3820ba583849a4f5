import { UserFixableError } from "../util/errors.js";
import { digestBlocks } from "./blocks.js";
import { digestEvents } from "./events.js";
import { digestJson } from "./json/digest.js";
import { isJson } from "./json/tokens.js";
import { createLogMiner, digestLog } from "./logs/digest.js";
import { isLog } from "./logs/is-log.js";
import type { LogMiner } from "./logs/miner.js";
import { digestNumbered } from "./logs/numbered.js";
import { digestProse } from "./prose.js";
import { MAX_HELD_CHARS, type Room } from "./room.js";
import { digestSeries } from "./series/digest.js";
import { condense, shorten } from "./shorten.js";
import { digestDelimited, digestTable } from "./tables/digest.js";
import { splitLines, stripControls } from "./text.js";

export interface DigestOptions {
  /** The most characters, the notice of what was left out included. Default: 16,000. */
  maxChars?: number;
  /** The most lines, the notice included. Default: no limit. */
  maxLines?: number;
  /** The id under which `read_evidence` finds the whole text. The notice names it. */
  evidenceId?: string;
}

const MAX_PENDING_CHARS = 1_000_000;
/** Longer text is digested as a log, the only shape whose memory use does not grow with each line. */
const MAX_SHAPED_LINES = 250_000;
/** A few lines above JSON, such as the command that printed it or a warning. */
const LEAD_OF_JSON = /^(?:(?![{[])[^\n]{0,300}\n){1,5}(?=[{[])/;

/**
 * Shrinks a tool's output by its shape, keeping what is severe, rare or different, and says what it left out.
 * Text that fits is returned unchanged, and JSON stays JSON.
 */
export function digest(text: string, options: DigestOptions = {}): string {
  const room = roomFor(options);
  if (fits(text, room)) return text;
  return room.maxLines < 1 ? "" : digestByShape(text, room).toWellFormed();
}

/** Whether `digest` would leave the text as it is. */
export const fits = (text: string, { maxChars, maxLines }: Pick<Room, "maxChars" | "maxLines">): boolean =>
  text.length <= maxChars && (maxLines > text.length || splitLines(text).length <= maxLines);

function digestByShape(text: string, room: Room): string {
  if (isJson(text)) return digestSeries(text, room) ?? digestJson(text, room, shrinkString);
  const [lead = ""] = LEAD_OF_JSON.exec(text) ?? [];
  if (lead && lead.length < room.maxChars / 3 && room.maxLines > 10 && isJson(text.slice(lead.length))) {
    const shown = stripControls(lead);
    const rest = { ...room, maxChars: room.maxChars - shown.length, maxLines: room.maxLines - splitLines(lead).length };
    return shown + digestByShape(text.slice(lead.length), rest);
  }
  const lines = splitLines(text);
  const isTooLong = lines.length > MAX_SHAPED_LINES;
  const shaped = isTooLong ? undefined : digestUnlessLog(text, lines, room);
  if (shaped !== undefined) return shaped;
  const miner = createLogMiner();
  for (const line of lines) miner.add(line);
  return digestLog(
    miner.finish(),
    room,
    isTooLong && !isLog(text.slice(0, 20_000)) ? "Too many lines for any other shape. " : "",
  );
}

function digestUnlessLog(text: string, lines: readonly string[], room: Room): string | undefined {
  const shaped =
    digestNumbered(lines, room) ??
    digestEvents(lines, room) ??
    digestTable(text, room) ??
    digestSeries(text, room) ??
    digestBlocks(lines, room);
  if (shaped !== undefined || (lines.length >= 4 && isLog(text))) return shaped;
  return digestDelimited(lines, room) ?? digestProse(lines, room);
}

function shrinkString(text: string, maxChars: number): string {
  if (text.length <= maxChars || maxChars < 300 || !(text.includes("\n") || isJson(text)))
    return shorten(text, maxChars);
  return digestByShape(text, { maxChars, maxLines: Infinity, howToRead: "Numbers count within this string." });
}

function roomFor({ maxChars = 16_000, maxLines = Infinity, evidenceId }: DigestOptions): Room {
  for (const [name, limit] of Object.entries({ maxChars, maxLines })) {
    if (!(limit >= 0)) throw new UserFixableError(`${name} must be a number of at least 0, not ${limit}.`);
  }
  const howToRead = evidenceId ? `Read more with read_evidence, id ${evidenceId}.` : "Look up the rest by line number.";
  return { maxChars: Math.floor(maxChars), maxLines: Math.floor(maxLines), howToRead };
}

/** `digest` for text that comes in chunks, in bounded memory. */
export function createDigester(options: DigestOptions = {}): { push(chunk: string): void; finish(): string } {
  const room = roomFor(options);
  let miner: LogMiner | undefined;
  let remark = "";
  /** All the text while it is held; after that, the line that has not ended yet. */
  let pending = "";
  return {
    push(chunk) {
      if (!miner) {
        pending += chunk;
        if (pending.length <= Math.max(MAX_HELD_CHARS, room.maxChars)) return;
        miner = createLogMiner();
        if (/^\s*(?:[[{]\s*\n|\[\s*[[{"]|\{[^\n]{20000})/.test(pending))
          remark = "JSON of over 8 MB is read as lines. ";
        [chunk, pending] = [pending, ""];
      }
      let start = 0;
      for (let end = chunk.indexOf("\n"); end >= 0; end = chunk.indexOf("\n", start)) {
        miner.add(pending + chunk.slice(start, end));
        pending = "";
        start = end + 1;
      }
      pending += chunk.slice(start);
      if (pending.length > MAX_PENDING_CHARS) pending = condense(pending);
    },
    finish() {
      if (!miner) return digest(pending, options);
      if (pending) miner.add(pending);
      return room.maxLines < 1 ? "" : digestLog(miner.finish(), room, remark).toWellFormed();
    },
  };
}
