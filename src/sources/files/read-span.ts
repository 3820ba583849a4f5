import { formatTime } from "../../evidence/clock.js";
import { type Clock, stampOf } from "../../evidence/logs/times.js";
import { redact } from "../../evidence/redact.js";
import { countOf, splitLines } from "../../evidence/text.js";
import { LlmRecoverableError } from "../../util/errors.js";
import { parseWindow } from "../shared/times.js";
import type { Output } from "../source.js";
import { headOf, type TextFile } from "./content.js";
import { outputOf } from "./output.js";
import { SAMPLE_BYTES, survey } from "./samples.js";
import { type Part, type Request, type Span, seek } from "./seek.js";
import { cannotRead, readText } from "./text.js";

/** The first line of a CSV: names with separators between them, and no time. */
const HEADER = /^(?!.*\d\d)(?![{[]).+[,;\t].+$/;
/** A part that starts within a stack trace has a line with a time no further down than this. */
const MAX_ORPHANS = 500;

/** An end that is not given is open. */
export function spanOf(since: string | undefined, until: string | undefined): Span {
  const { start, end } = parseWindow({ since, until });
  return { since: since ? start : -Infinity, until: until ? end : Infinity };
}

/** The lines of a log in a span of time, found without reading the rest. */
export async function readSpan(file: TextFile, request: Request, signal: AbortSignal): Promise<Output> {
  const reference = [request.until, request.since].find((time) => Number.isFinite(time) && time > 0);
  const clock = { reference: reference ?? file.modifiedAt ?? Date.now(), timeZone: file.timeZone };
  const refuse = (error: unknown) => Promise.reject(cannotRead(file, error));
  const log = await survey(file, clock, Math.max(Math.floor(request.maxBytes / 32), SAMPLE_BYTES), signal).catch(
    refuse,
  );
  const part = await seek(log, request).catch(refuse);
  const read = await readText(file, part, signal);
  const all = splitLines(read.text);
  if (all.length === 0 && log.bytes > request.maxBytes) {
    throw new LlmRecoverableError(
      `${file.name} is too large to read whole, and has no lines to read a part of. Split it, or export less.`,
    );
  }

  const { from, to } = request.baseline
    ? { from: orphansIn(all, part, clock), to: all.length }
    : trim(all, request, clock);
  const lines = all.slice(from, to);
  const [top = ""] = splitLines((await headOf(file)).text);
  const header = lines.length > 0 && (part.start > 0 || from > 0) && HEADER.test(top) ? [redact(top)] : [];
  const firstLine = read.firstLine && read.firstLine + from;
  const times = log.samples
    .flatMap(({ time }) => time ?? [])
    .concat(log.last?.time ?? [])
    .sort((a, b) => a - b);
  const [since, until] = [times[0], times.at(-1)];
  const span = since === undefined || until === undefined ? undefined : { since, until };
  const problems = [...new Set([log.problem ?? [], read.problems, describeLack(part, lines, request, clock)].flat())];
  if (part.start === 0 && !read.hasMore && !read.isCut && lines.length === all.length)
    return outputOf(file, read.text, { last: log.last, problems });

  const what = lines.length === 0 ? "No line is in that time" : `That is ${countOf(lines.length, "line")}`;
  const where = lines.length > 0 && firstLine ? `, from line ${firstLine} on` : "";
  const whole = span ? ` ${file.name} runs from about ${formatTime(span.since)} to ${formatTime(span.until)}.` : "";
  const holds = read.isCut || part.endsEarly ? undefined : part.lacks ? "end" : "window";
  return outputOf(file, [...header, ...lines].join("\n"), {
    last: log.last,
    part: { firstLine, hasHeader: header.length > 0, holds, span },
    note: `${what}${where}.${whole}`,
    problems,
  });
}

/** How many lines at the start of a part belong to an event that began before it. */
function orphansIn(lines: readonly string[], { start }: Part, clock: Clock): number {
  return start === 0
    ? 0
    : Math.max(
        lines.slice(0, MAX_ORPHANS).findIndex((line) => stampOf(line, clock)),
        0,
      );
}

/** From the first event in the span to the end of the last. Lines with no times are all kept. */
function trim(lines: readonly string[], { since, until }: Request, clock: Clock): { from: number; to: number } {
  const isInside = (line: string) => {
    const { time = Number.NaN } = stampOf(line, clock) ?? {};
    return time >= since && time <= until;
  };
  const from = lines.findIndex(isInside);
  if (from < 0) return { from: 0, to: lines.some((line) => stampOf(line, clock)) ? 0 : lines.length };
  const last = lines.findLastIndex(isInside);
  const next = lines.findIndex((line, at) => at > last && stampOf(line, clock));
  return { from, to: next < 0 ? lines.length : next };
}

function describeLack({ lacks }: Part, lines: readonly string[], { since, until }: Request, clock: Clock): string[] {
  if (!lacks) return [];
  if (lacks === "order") {
    return [
      "It is too large to read whole, and its lines are not in order of time, so some of the window may be unread. Sort it, or give its parts one by one.",
    ];
  }
  if (lacks === "times") {
    return [
      "It is too large to read whole, and has no times to find the window by, so only its end was read. Give only the incident's part.",
    ];
  }
  const hasTime = (line: string) => stampOf(line, clock);
  const ends = [lines.find(hasTime), lines.findLast(hasTime)].flatMap((line) => stampOf(line ?? "", clock)?.time ?? []);
  const read =
    ends.length > 0
      ? `${formatTime(Math.min(...ends))} to ${formatTime(Math.max(...ends))}`
      : `its last ${countOf(lines.length, "line")}`;
  return Number.isFinite(since) || Number.isFinite(until)
    ? [
        `It holds more of the window than there is room for, so only ${read} was read. Narrow the window with since and until.`,
      ]
    : ["It is too large to read whole, so only its end was read. Say when the incident was, with since and until."];
}
