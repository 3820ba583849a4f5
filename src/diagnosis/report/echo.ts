import { findTime } from "../../evidence/time.js";
import type { Entry } from "../../journal/entries.js";
import { FIRST_LOOK } from "../first-look/gather.js";
import type { SourceText } from "../source-texts.js";

/** A quote is the system's own if it has this many letters and digits that the model did not supply. */
const TELLING_CHARS = 16;
/** A line's time stands within this many characters of its start. */
const HEAD_CHARS = 60;
/** No other word may come first, or the "since 09:00:00" of a tool's own remark would pass for a log's time. */
const LEADING_TIME = /^\W*(?:(?:time(?:stamp)?|ts)\W+)?(?:[A-Z][a-z]{2} +|[IWEF])?(?:\d[\d T/.,-]*?)?(\d\d:\d\d:\d\d)/;
/** The clocks of two machines differ, and some logs leave out the seconds. */
const CLOCK_SLACK_MS = 120_000;

/** These tools cannot put their arguments into the tables. Whether a row echoes its own query was judged when that ran. */
const ADDS_NO_WORDS = ["query_evidence", "run_script", "read_evidence", "read_file", "search_files", "list_files"];

/** Chinese and Japanese have no spaces, so each character counts as a word. */
const WORD = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|[^\P{L}\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]+|\p{N}+/gu;

/**
 * Returns a test of whether a quote, where it stands in a line of a source text, may be the model's own words. A tool can hand
 * those back split, joined, reordered, escaped or in another letter case, so words are compared and not strings.
 */
export function createEchoTest(entries: readonly Entry[]) {
  const results = entries
    .filter((entry) => entry.type === "tool_result")
    .map(({ call, write, by, evidence, at }) => {
      // The first look's arguments were written by code.
      const given = by === FIRST_LOOK ? "" : lettersOf(call.args);
      return { write, at, evidenceId: evidence?.id, given, reachesTables: !ADDS_NO_WORDS.includes(call.name) };
    });

  return (quote: string, { evidenceId, isFile, isComputed }: SourceText): ((line: string) => boolean) => {
    const index = results.findIndex((result) => result.evidenceId === evidenceId);
    // Only a write can put words into a file.
    const calls = results
      .slice(0, index + 1)
      .filter(({ write, given, reachesTables }) => given && (write || (isComputed ? reachesTables : !isFile)));
    const words = wordsOf(quote);
    const isGiven = (word: string, at: number) =>
      calls.some((call) => {
        if (call.write || call.evidenceId === evidenceId) return call.given.includes(word);
        // Single words of earlier reads would add up to most of what a log can say.
        const pairs = [words[at - 1]?.concat(word), words[at + 1] && word + words[at + 1]];
        return pairs.some((pair) => pair && call.given.includes(pair));
      });

    const given = words.filter(isGiven).join("").length;
    const added = words.join("").length - given;
    if (added >= (given < TELLING_CHARS ? given / 2 : TELLING_CHARS)) return () => false;

    const span = { from: entries[0]?.at ?? 0, to: results[index]?.at ?? 0 };
    // A line that was logged at another time than the thread ran is no echo, unless the model supplied that time too.
    return (line) => {
      const logged = timeOf(line, span.to);
      return !logged || isWithin(logged.time, span) || calls.some(({ given }) => given.includes(logged.digits));
    };
  };
}

/** The time that a log line starts with. */
function timeOf(line: string, now: number): { time: number; digits: string } | undefined {
  const head = line.slice(0, HEAD_CHARS);
  const clock = LEADING_TIME.exec(head)?.[1];
  const time = clock && findTime(head, now)?.time;
  return clock && time ? { time, digits: clock.replaceAll(":", "") } : undefined;
}

/** A time with no zone was read as UTC, but a tool on this machine may have written it in local time. */
function isWithin(time: number, { from, to }: { from: number; to: number }): boolean {
  const readings = [time, time + new Date(to).getTimezoneOffset() * 60_000];
  return readings.some((one) => one >= from - CLOCK_SLACK_MS && one <= to + CLOCK_SLACK_MS);
}

export const wordsOf = (text: string): string[] =>
  text.normalize("NFKD").toUpperCase().toLowerCase().replace(/\p{M}/gu, "").match(WORD) ?? [];

/** The letters and digits of the values in `args`, then those of their keys, with nothing between. */
function lettersOf(args: object): string {
  const keys: string[] = [];
  const values: unknown[] = [];
  JSON.stringify(args, (key, value) => {
    keys.push(key);
    if (typeof value !== "object") values.push(value);
    return value;
  });
  return wordsOf([...values, ...keys].join(" ")).join("");
}
