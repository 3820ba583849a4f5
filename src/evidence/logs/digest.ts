import { UNIT_MS } from "../clock.js";
import { round } from "../numbers.js";
import { lineWidth, Page } from "../page.js";
import type { Room } from "../room.js";
import { isError, troubleIn } from "../severity.js";
import { shorten } from "../shorten.js";
import { countOf } from "../text.js";
import { messageIn, sharedFieldRemover, withoutIds } from "./brief.js";
import { type LogAnalysis, LogMiner } from "./miner.js";
import type { LogPattern, NumberRange } from "./pattern.js";
import { isCalm, rankPatterns } from "./rank.js";

/** How much a row says. Every kind of message gets a bare or terse row before any gets a fuller one. */
const DETAILS = ["bare", "terse", "uncut", "figures", "whole line"] as const;
type Detail = (typeof DETAILS)[number];

/** The first rows have their figures however crowded the digest is. */
const LEADING_ROWS = 5;
const ROWS_WITH_IDS = 16;
const TERSE_WIDTH = 170;

/** Stands in for the year that syslog leaves out, and is never printed. A leap year, so 29 February is a date. */
const NO_YEAR = 1972;

export function createLogMiner(): LogMiner {
  return new LogMiner(undefined, Date.UTC(NO_YEAR, 6));
}

/** One real line for each pattern, the most telling first. `remark` is added to the notice. */
export function digestLog(log: LogAnalysis, room: Room, remark = ""): string {
  const page = new Page(room, noticesFor(log, remark));
  const width = lineWidth(room);
  const rows = new Map<LogPattern, { text: string; detail: Detail }>();
  const describe = describerOf(log);
  const messages = new Set<string>();
  let misses = 0;
  for (const pattern of rankPatterns(log)) {
    // Where patterns share a message, as in an access log, their other fields tell them apart.
    const isBare =
      messages.size < messages.add(withoutIds(messageIn(pattern.template))).size && rows.size >= ROWS_WITH_IDS;
    const detail = isBare ? "bare" : rows.size < LEADING_ROWS && room.maxChars >= 2000 ? "figures" : "terse";
    let text = describe(pattern, detail, width);
    // In a small digest, a part of this leading line is worth more than a minor line that would fit whole.
    if (text.length >= page.chars && page.chars > 80 && rows.size < LEADING_ROWS) {
      text = describe(pattern, "terse", page.chars / (pattern.root ? 1.5 : 1) - 25);
    }
    if (page.take(text)) rows.set(pattern, { text, detail });
    else if (++misses > 50) break;
  }
  // A log of one or two huge lines may spend the room on them.
  const share = Math.floor(room.maxChars / (log.totalLines + 1));
  function raiseTo(detail: Detail): void {
    for (const [pattern, row] of rows) {
      if (DETAILS.indexOf(row.detail) >= DETAILS.indexOf(detail)) continue;
      const text = describe(pattern, detail, Math.max(width, share));
      if (page.take(text, row.text)) rows.set(pattern, { text, detail });
    }
  }
  raiseTo("uncut");
  const variants = takeVariants([...rows.keys()], page);
  raiseTo("figures");
  raiseTo("whole line");

  const commonness = (pattern: LogPattern) => (isCalm(pattern) && troubleIn(pattern.template) < 2 ? pattern.count : 0);
  const texts = [...rows]
    .sort(([a], [b]) => commonness(a) - commonness(b))
    .flatMap(([pattern, { text }]) => [text, ...(variants.get(pattern) ?? [])]);
  const { last } = log;
  if (last && ![...rows.keys()].some(({ sample }) => sample.line === last.line)) {
    const text = `${last.line} (last): ${shorten(last.text, width)}`;
    if (page.take(text)) texts.push(text);
  }
  return page.print(texts, rows.size);
}

/** Adds other wordings of the patterns, one for each in turn, until half of the remaining room is used. */
function takeVariants(patterns: readonly LogPattern[], page: Page): Map<LogPattern, string[]> {
  const taken = new Map<LogPattern, string[]>();
  const floor = page.chars / 2;
  const turns = patterns.flatMap((pattern) => pattern.variants.map((variant, turn) => ({ pattern, turn, ...variant })));
  for (const { pattern, line, gist } of turns.sort((a, b) => a.turn - b.turn)) {
    const row = ` ${line} (alike): ${gist}`;
    if (page.chars - row.length > floor && page.take(row)) taken.set(pattern, [...(taken.get(pattern) ?? []), row]);
  }
  return taken;
}

function noticesFor(log: LogAnalysis, remark: string): string[] {
  const { totalLines, patterns, ungrouped, firstTime, lastTime, offset } = log;
  const size = `${remark}Log of ${countOf(totalLines, "line")}`;
  const stamp = (time: number) => isoTime(time + offset).replace(`${NO_YEAR}-`, "");
  const span = firstTime === undefined || lastTime === undefined ? "" : `, ${stamp(firstTime)} to ${stamp(lastTime)}`;
  const lost = ungrouped > 0 ? ` ${countOf(ungrouped, "line")} too varied to group are left out.` : "";
  const kept = `{shown} of ${countOf(patterns.length, "pattern")}`;
  return [
    `${size}${span}. Shown: ${kept}, severe and rare first, each as line number, ×count and one real line. Headers may be left off; … marks a cut.${lost}`,
    `${size}: ${kept}, as line ×count: text.${lost}`,
  ];
}

function describerOf(log: LogAnalysis): (pattern: LogPattern, detail: Detail, width: number) => string {
  const withoutShared = sharedFieldRemover(log.patterns);
  return (pattern, detail, width) => {
    const { sample, root, outer, count, prefix, severity } = pattern;
    const isSevere = isError(severity);
    const isShort = detail === "bare" || detail === "terse";
    const chars = isShort && !isSevere ? Math.min(width, TERSE_WIDTH) : width;
    const isWhole = detail === "whole line" && sample.text.length <= width;
    const notes = isWhole
      ? [sample.text.includes(prefix ?? "") ? "" : prefix]
      : [prefix, isSevere && troubleIn(sample.gist) < 2 && severity];
    if (detail === "figures" || detail === "whole line") notes.push(...figuresOf(pattern, log));
    const remarks = notes.filter(Boolean).join(", ");

    const label = `${sample.line}${count > 1 ? ` ×${count}` : ""}${remarks && ` (${remarks})`}`;
    const gist = detail === "bare" ? withoutIds(messageIn(sample.gist)) : withoutShared(sample.gist);
    const row = `${label}: ${isWhole ? sample.text : shorten(gist, root && isShort ? chars / 2 : chars)}`;
    const thrown = outer && !isShort ? `\n${outer.line} (outer exception): ${shorten(outer.gist, chars)}` : "";
    return root ? `${row}${thrown}\n${root.line} (root cause): ${shorten(root.gist, chars)}` : row;
  };
}

function figuresOf({ firstTime, lastTime, lastLine, count, ranges }: LogPattern, log: LogAnalysis): string[] {
  const isOneDay = (log.lastTime ?? 0) - (log.firstTime ?? 0) < UNIT_MS.d;
  const clock = (time: number) => isoTime(time + log.offset).slice(isOneDay ? 11 : 5);
  const times = [firstTime, lastTime].flatMap((time) => (time === undefined ? [] : clock(time)));
  const when = [...new Set(times)].join(" to ") || (count > 1 ? `to line ${lastLine}` : "");
  const measuredFirst = ranges.toSorted((a, b) => Number(Boolean(b.unit)) - Number(Boolean(a.unit)));
  return [when, ...measuredFirst.slice(0, 3).map(describeRange)];
}

function describeRange({ name, unit, min, max, maxLine }: NumberRange): string {
  const shown = (value: number) => (Math.abs(value) >= 100 ? Math.round(value) : round(value));
  const peak = min > 0 && max > 10 * min ? ` at line ${maxLine}` : "";
  return `${name} ${shown(min)}–${shown(max)}${unit}${peak}`.trimStart();
}

function isoTime(time: number): string {
  return new Date(time).toISOString().slice(0, 19).replace("T", " ");
}
