import { isJson } from "../../evidence/json/tokens.js";
import { isLog } from "../../evidence/logs/is-log.js";
import { unrotated } from "../../evidence/logs/rotation.js";
import { type Clock, firstStamps, stampOf } from "../../evidence/logs/times.js";
import { nextTrouble, troubleIn } from "../../evidence/severity.js";
import { splitLines } from "../../evidence/text.js";
import { groupBy } from "../../util/collections.js";
import type { SourceText } from "../source-texts.js";
import { spellWindow, type Window } from "../window.js";
import { findWrongZone, type Timeline } from "./wrong-zone.js";

export interface Silence {
  reason: string;
  /** The source was understood, and has nothing to say. */
  isQuiet: boolean;
  /** Why its times may be hours off, and the fix. */
  zone?: string;
}

/** This many lines at each end of a text show when it begins and ends. */
const EDGE_LINES = 200;
const MAX_LINE_CHARS = 2_000;
const RHYTHM = { lines: 10, gapMs: 60_000 };

/** A tool's empty list is a whole answer: there is nothing of that kind. */
const LISTING = /^[\w-]*_list(?:_\w+)?\(/;

/** A source with no line from the time in question must not pass for a healthy one. Rotated files are judged as one log. */
export function findSilences(
  sources: readonly SourceText[],
  window: Window | undefined,
  isLive: (source: SourceText) => boolean,
): Map<SourceText, Silence> {
  const silences = new Map<SourceText, Silence>();
  const logs = [...groupBy(sources, ({ name, isFile }) => (isFile ? unrotated(name) : name)).values()].flatMap(
    (files) => {
      const filled = files.filter(({ text }) => /\S/.test(text));
      const empty = filled.length === 0 ? files.filter(({ name }) => !LISTING.test(name)) : [];
      for (const file of empty) silences.set(file, { reason: "It is empty.", isQuiet: true });
      const timed = filled.filter((file) => !isLive(file) && (window || file.isFile));
      const timeline = timelineOf(timed, window);
      return timeline ? { files: timed, timeline } : [];
    },
  );

  const timelines = logs.map(({ timeline }) => timeline);
  for (const { files, timeline } of logs) {
    const zone = findWrongZone(timeline, timelines, window);
    const outside =
      window && !timeline.isInWindow && `No line is in the window: it runs from ${spellWindow(timeline)}.`;
    for (const file of files) {
      if (zone) silences.set(file, { reason: [outside, zone].filter(Boolean).join(" "), isQuiet: false, zone });
      else if (outside && isLog(file.text)) {
        // A log that begins after the window may have lost what it said in it.
        silences.set(file, {
          reason: `${outside} Set since and until to fit.`,
          isQuiet: timeline.since < window.since,
        });
      }
    }
  }
  return silences;
}

/** When the lines of a log's files were written. Undefined for texts that do not go by time, such as a manifest. */
function timelineOf(files: readonly SourceText[], window: Window | undefined): Timeline | undefined {
  const each = files.flatMap((file) => {
    const clock: Clock = { reference: window?.until, timeZone: file.timeZone };
    const lines = splitLines(file.text);
    // A time in a reply that was saved on one line says nothing of the span that it covers.
    if (lines.length === 1 && isJson(file.text)) return [];
    const [head, tail] = [lines.slice(0, EDGE_LINES), lines.slice(-EDGE_LINES).reverse()];
    const stamps = [...firstStamps(head, Infinity, clock), ...firstStamps(tail, Infinity, clock)];
    const isTimed = stamps.length > head.length || isLog([...head, ...tail].join("\n"));
    const isInside = (line: string) => {
      const { time = Number.NaN } = stampOf(line, clock) ?? {};
      return window !== undefined && time >= window.since && time <= window.until;
    };
    if (stamps.length === 0 || !isTimed) return [];
    return { file, stamps, isInWindow: window !== undefined && lines.findLastIndex(isInside) >= 0 };
  });
  const [first] = each;
  if (!first) return undefined;

  const stamps = each.flatMap((one) => one.stamps);
  const times = [...new Set(stamps.map(({ time }) => time))].sort((a, b) => a - b);
  const ends = each.flatMap(({ file }) => (file.span ? [file.span.since, file.span.until] : []));
  const since = Math.min(times[0] ?? Infinity, ...ends);
  const until = Math.max(times.at(-1) ?? -Infinity, ...ends);
  return {
    name: first.file.name,
    since,
    until,
    isInWindow: each.some(({ isInWindow }) => isInWindow),
    isLocal:
      first.file.isFile && !first.file.timeZone && stamps.filter(({ isLocal }) => isLocal).length > stamps.length / 2,
    isSteady: ends.length > 0 || until - (times.at(-RHYTHM.lines) ?? -Infinity) <= RHYTHM.lines * RHYTHM.gapMs,
    troubles: () => each.flatMap(({ file }) => troublesIn(file, { reference: window?.until })),
    skew: each.find(({ file }) => file.skew !== undefined)?.file.skew,
  };
}

/** The times of the lines that report an error. */
function troublesIn({ text }: SourceText, clock: Clock): number[] {
  const times: number[] = [];
  for (let at = nextTrouble(text, 0); at >= 0; ) {
    const end = text.indexOf("\n", at) + 1 || text.length;
    const line = text.slice(text.lastIndexOf("\n", at) + 1, end).slice(0, MAX_LINE_CHARS);
    const stamp = troubleIn(line) > 1 && stampOf(line, clock);
    if (stamp) times.push(stamp.time);
    at = nextTrouble(text, end);
  }
  return times;
}
