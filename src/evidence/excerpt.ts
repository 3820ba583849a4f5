import { sumBy } from "../util/collections.js";
import { LlmRecoverableError } from "../util/errors.js";
import { digestNumbered, isNumbered } from "./logs/numbered.js";
import { countOf, escapeRegExp, sliceWhole, splitLines, stripControls, truncate } from "./text.js";

export interface ExcerptOptions {
  /** The first and last line to read or search, counted from 1. */
  from?: number;
  to?: number;
  /** Literal text, in any letter case. */
  search?: string;
  /** Lines to show before and after each match. */
  context?: number;
  /** Where to start in the first line, counted from 1. */
  column?: number;
  maxChars: number;
}

/** One line of the excerpt, and the place to ask for if the excerpt ends before it. */
interface Row {
  text: string;
  line: number;
  column: number;
}

const NOTICE_CHARS = 110;
const MATCH_CHARS = 600;
/** The matches of a plain search in a log are mostly alike, so more than this are shown by pattern. */
export const SEARCH_CHARS = 4_000;

/** Numbered lines of `text`, by range or search, in at most `maxChars`. When there is more, it says how to go on. */
export function excerpt(text: string, options: ExcerptOptions): string {
  const { from = 1, column = 1, context = 0, search, maxChars } = options;
  const lines = splitLines(text);
  checkRange(lines, options);
  if (lines.length === 0) return truncate("[The text is empty.]", maxChars);

  const to = Math.min(options.to ?? lines.length, lines.length);
  const width = Math.max(maxChars - NOTICE_CHARS, Math.ceil(maxChars / 2));
  const range = { from, to, column, width };
  const hasNumbers = isNumbered(lines);
  const isPlainSearch = search && !context && !options.from && !options.to && !hasNumbers;
  const patterns = isPlainSearch && maxChars > SEARCH_CHARS ? digestMatches(lines, search) : undefined;
  if (patterns) return patterns;
  const rows = search ? matchingRows(lines, range, search, context) : rowsInRange(lines, range);

  const shown: string[] = [];
  let used = 0;
  for (const row of rows) {
    used += row.text.length + 1;
    if (used > width + 1 && shown.length > 0) {
      const place = `from=${row.line}${row.column > 1 ? `, column=${row.column}` : ""}`;
      shown.push(
        `[Go on with ${search ? "the same search and " : ""}${place}. The text has ${countOf(lines.length, "line")}.]`,
      );
      break;
    }
    // The result of a search or a range has its file's numbers, and a second one would only mislead.
    shown.push(hasNumbers ? row.text.replace(/^\d+: /, "") : row.text);
  }
  const nothing = `[No match for ${JSON.stringify(truncate(search ?? "", 80))} in lines ${from} to ${to}. The search is for literal text.]`;
  return truncate(shown.join("\n") || nothing, maxChars).toWellFormed();
}

function digestMatches(lines: readonly string[], search: string): string | undefined {
  const wanted = search.toLowerCase();
  const matches = lines.flatMap((line, at) => (line.toLowerCase().includes(wanted) ? `${at + 1}: ${line}` : []));
  const isLong = matches.length > 5 && sumBy(matches, ({ length }) => length) > SEARCH_CHARS;
  const room = { maxChars: SEARCH_CHARS, maxLines: Infinity, howToRead: "" };
  return isLong ? digestNumbered(matches, room, "These are the matches. To list each one, add from=1.") : undefined;
}

function checkRange(lines: readonly string[], { from = 1, to, column = 1, context = 0 }: ExcerptOptions): void {
  for (const [name, value, least] of [
    ["from", from, 1],
    ["to", to ?? from, from],
    ["column", column, 1],
    ["context", context, 0],
  ] as const) {
    if (!Number.isInteger(value) || value < least) {
      throw new LlmRecoverableError(`"${name}" must be a whole number of at least ${least}, not ${value}.`);
    }
  }
  if (from > Math.max(lines.length, 1)) {
    throw new LlmRecoverableError(`There is no line ${from}: the text has ${countOf(lines.length, "line")}.`);
  }
  const length = lines[from - 1]?.length ?? 0;
  if (column > Math.max(length, 1)) {
    throw new LlmRecoverableError(`There is no column ${column}: line ${from} has ${countOf(length, "character")}.`);
  }
}

interface Range {
  from: number;
  to: number;
  column: number;
  /** The most characters that one row may take. */
  width: number;
}

function* rowsInRange(lines: readonly string[], { from, to, column, width }: Range): Generator<Row> {
  for (let line = from; line <= to; line++) {
    const text = lines[line - 1] ?? "";
    let start = line === from ? column - 1 : 0;
    do {
      const { row, end } = cutRow(text, line, start, width);
      yield row;
      start = end;
    } while (start < text.length);
  }
}

function* matchingRows(lines: readonly string[], range: Range, search: string, context: number): Generator<Row> {
  const pattern = new RegExp(escapeRegExp(search), "gi");
  const width = Math.min(range.width, MATCH_CHARS + search.length);
  const neighbour = (line: number) => cutRow(lines[line - 1] ?? "", line, 0, width).row;
  let lastShown = 0;
  let contextUntil = 0;
  for (let line = range.from; line <= range.to; line++) {
    const text = lines[line - 1] ?? "";
    const first = line === range.from ? range.column - 1 : 0;
    pattern.lastIndex = first;
    let match = pattern.exec(text);
    if (!match && line > contextUntil) continue;
    if (match) {
      // Context never reaches outside the range, so going on from a later line always gets further.
      for (let before = Math.max(line - context, lastShown + 1, range.from); before < line; before++)
        yield neighbour(before);
      contextUntil = line + context;
    } else yield neighbour(line);
    while (match) {
      const start =
        text.length < width - 10 ? 0 : Math.max(first, match.index - Math.floor((width - search.length) / 4));
      const { row, end } = cutRow(text, line, Math.min(start, match.index), width);
      yield row;
      pattern.lastIndex = end === text.length ? end : Math.max(match.index + 1, end - search.length + 1);
      match = pattern.exec(text);
    }
    lastShown = line;
  }
}

/** As much of a line from `start` on as fits in `width`, and where that ends. */
function cutRow(text: string, line: number, start: number, width: number): { row: Row; end: number } {
  const label = start > 0 ? `${line} (column ${start + 1}): …` : `${line}: `;
  const space = Math.max(width - label.length, 3);
  const isCut = text.length - start > space;
  const whole = start > 0 && (text.codePointAt(start - 1) ?? 0) > 0xffff ? start - 1 : start;
  const part = sliceWhole(text, whole, isCut ? whole + space - 1 : text.length);
  const row = { text: `${label}${stripControls(part)}${isCut ? "…" : ""}`, line, column: start + 1 };
  return { row, end: whole + part.length };
}
