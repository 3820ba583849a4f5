import { StringDecoder } from "node:string_decoder";
import { countOf, truncate } from "../../evidence/text.js";
import { NoReplyError, ToolUnavailableError } from "../../util/errors.js";
import { excerpt } from "../shared/format.js";
import { parseWindow } from "../shared/times.js";
import type { Output } from "../source.js";
import type { Engine } from "./engine.js";
import type { Container } from "./inspect.js";
import { maskOf } from "./inspect.js";

const HEADER_BYTES = 8;
const DAEMON_ERROR = 3;
const MAX_LINE_CHARS = 100_000;
/** Longer lines and more lines are read than are shown, so that masking still sees the name of a credential at a cut. */
const MAX_READ_LINE_CHARS = 2 * MAX_LINE_CHARS;
const EARLIER_LINES = 100;
const MAX_KEPT_CHARS = 8_000_000;
const TIMESTAMP = /^\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+) /;

interface Wanted {
  since?: string | undefined;
  until?: string | undefined;
  limit: number;
}

/** A piece of one stream. It can end anywhere, even inside a character. */
interface Piece {
  stream: number;
  bytes: Buffer;
  startsFrame: boolean;
}

/** The newest lines of both streams, each with the engine's timestamp. */
export async function readLogs(
  engine: Engine,
  container: Container,
  wanted: Wanted,
  signal: AbortSignal,
): Promise<Output> {
  const { since, until, limit } = wanted;
  const { start, end } = parseWindow(wanted);
  const query = {
    stdout: true,
    stderr: true,
    timestamps: true,
    since: since && Math.floor(start / 1000),
    until: until && Math.ceil(end / 1000),
    // The engine takes the tail before it applies `until`, which would leave nothing of an earlier window.
    tail: until ? "all" : limit + EARLIER_LINES,
  };
  const read = await engine.send(`/containers/${container.Id}/logs`, { signal, query }, (body) =>
    keepNewest(toLines(container.Config.Tty ? unframed(body) : demultiplex(body)), limit + EARLIER_LINES),
  );
  if (read.lines.length === 0)
    return { text: `${container.Name} has logged nothing${since || until ? " in that time" : ""}.` };
  const masked = maskOf(container)(read.lines.join("\n")).split("\n");
  const lines = masked.slice(-limit).map((line) => truncate(line, MAX_LINE_CHARS));
  if (!read.hasOlder && masked.length <= limit) return { text: lines.join("\n") };
  const newest = `the newest ${countOf(lines.length, "line")}`;
  return {
    text: [...lines, `[Shown: ${newest}. For older ones, raise limit or set until.]`].join("\n"),
    // Without `since` only the end was asked for, so older lines are no blind spot.
    records: since ? { problem: `Only ${newest} were read.`, isCapture: true } : undefined,
  };
}

async function* unframed(body: AsyncIterable<Buffer>): AsyncGenerator<Piece> {
  for await (const bytes of body) yield { stream: 1, bytes, startsFrame: false };
}

/** A frame is the stream's number, three zeros, a big-endian length and that many bytes. */
async function* demultiplex(body: AsyncIterable<Buffer>): AsyncGenerator<Piece> {
  let rest: Buffer = Buffer.alloc(0);
  let stream = 0;
  let left = 0;
  for await (const chunk of body) {
    rest = Buffer.concat([rest, chunk]);
    while (rest.length > 0) {
      const startsFrame = left === 0;
      if (startsFrame) {
        // The start of a frame is waited for, so that its timestamp comes in one piece.
        if (rest.length < HEADER_BYTES || rest.length < HEADER_BYTES + Math.min(rest.readUInt32BE(4), 1_000)) break;
        [stream, left] = [rest.readUInt8(0), rest.readUInt32BE(4)];
        rest = rest.subarray(HEADER_BYTES);
      }
      const bytes = rest.subarray(0, left);
      if (stream >= DAEMON_ERROR) {
        throw new ToolUnavailableError(`The engine cannot read this log: ${excerpt(bytes.toString(), 300)}`);
      }
      yield { stream, bytes, startsFrame };
      left -= bytes.length;
      rest = rest.subarray(bytes.length);
    }
  }
  if (left > 0 || rest.length > 0) throw new NoReplyError("The engine broke off the log in the middle of a line.");
}

/** Each stream has its own unfinished line, so one never cuts into the other's. */
async function* toLines(pieces: AsyncIterable<Piece>): AsyncGenerator<string> {
  const streams = new Map<number, { decoder: StringDecoder; open: string }>();
  for await (const { stream, bytes, startsFrame } of pieces) {
    const state = streams.get(stream) ?? { decoder: new StringDecoder(), open: "" };
    streams.set(stream, state);
    // A line of over 16 KB comes as several frames, and each has a timestamp.
    const stamp = startsFrame && state.open ? TIMESTAMP.exec(bytes.toString("latin1", 0, 40))?.[0] : undefined;
    const [first = "", ...others] = state.decoder.write(bytes.subarray(stamp?.length)).split("\n");
    const lines = [state.open + first, ...others].map((line) => truncate(line, MAX_READ_LINE_CHARS));
    state.open = lines.pop() ?? "";
    yield* lines.map((line) => line.replace(/\r$/, ""));
  }
  for (const { open } of streams.values()) if (open) yield open;
}

async function keepNewest(all: AsyncIterable<string>, limit: number) {
  const lines: string[] = [];
  let chars = 0;
  let hasOlder = false;
  for await (const line of all) {
    lines.push(line);
    chars += line.length;
    while (lines.length > limit || chars > MAX_KEPT_CHARS) {
      chars -= lines.shift()?.length ?? 0;
      hasOlder = true;
    }
  }
  return { lines, hasOlder };
}
