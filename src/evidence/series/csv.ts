import { splitLines } from "../text.js";
import { parseTime } from "../time.js";
import type { Series } from "./series.js";

/** The series of a CSV, or why a CSV of times and numbers cannot be read. */
export type Sheet = { series: Series[]; problem?: undefined } | { series?: undefined; problem: string };

interface Row {
  line: number;
  cells: string[];
}

/** When a row was measured, and its place in each column of numbers. */
interface Moment {
  time: number;
  line: number;
  index: number;
}

const SEPARATORS = [";", "\t", ","];
/** The header is looked for this far down, below a title and empty rows. */
const PROBE_LINES = 12;
const PROBE_CHARS = 500_000;
const TIME_HEADING = /time|date|^ts$|^t$/i;
const TIME_NAME = /^(?:time(?:stamp)?|date(?:time)?)$/i;
const NUMBER = /^[-+]?(?:\d(?:[\d.,]|[\s'’](?=\d{3}))*|[.,]\d+)(?:e[-+]?\d+)?(?: ?(?:%|ms))?$/i;
const MISSING = /^(?:|-|nan|null|n\/?a|none|undefined|[-+]?inf)$/i;
const YEAR_LAST = /^(\d{1,2})([./-])(\d{1,2})\2(\d{4})\b,?/;

/** Reads a CSV with a column of times, columns of numbers, and perhaps columns of names that tell series apart. */
export function parseCsv(text: string): Sheet | undefined {
  const probe = splitLines(text.slice(0, PROBE_CHARS)).slice(0, PROBE_LINES);
  for (const separator of SEPARATORS) {
    const rows = splitRows(probe, separator);
    if (rows.length === 1 && probe.length < PROBE_LINES && isHeading(rows[0])) {
      return { problem: "It has a header and no rows. Export it again, for a time that has data." };
    }
    for (const [index, header] of rows.entries()) {
      // A row of units may stand between the header and the first values.
      for (const first of [index + 1, index + 2]) {
        const timeAt = findTimeColumn(header.cells, rows[first]?.cells ?? []);
        if (timeAt < 0 || (first > index + 1 && !TIME_HEADING.test(header.cells[timeAt] ?? ""))) continue;
        return readSheet(header, splitRows(splitLines(text), separator).slice(first), timeAt, separator);
      }
    }
  }
  return undefined;
}

const isHeading = (row: Row | undefined) =>
  row !== undefined && row.cells.length > 1 && TIME_NAME.test(row.cells[0] ?? "");

function splitRows(lines: readonly string[], separator: string): Row[] {
  const cell = new RegExp(`(?:^|${separator})(?:"((?:[^"]|"")*)"|([^${separator}]*))`, "g");
  const split = (line: string) =>
    line.includes('"')
      ? Array.from(line.matchAll(cell), ([, quoted, plain = ""]) => quoted?.replaceAll('""', '"') ?? plain)
      : line.split(separator);
  return lines
    .map((line, index) => ({ line: index + 1, cells: split(line.replace(/^\ufeff/, "")).map((text) => text.trim()) }))
    .filter((row) => row.cells.some(Boolean));
}

function findTimeColumn(header: readonly string[], first: readonly string[]): number {
  const looksLikeTime = (cell = "") => cell.length < 45 && (YEAR_LAST.test(cell) || parseTime(cell) !== undefined);
  const isHeader = header.length >= 2 && header.length === first.length && !header.some((cell) => NUMBER.test(cell));
  if (!isHeader || header.slice(0, 3).some(looksLikeTime)) return -1;
  const timeAt = header.findIndex((name, at) => (at === 0 || TIME_HEADING.test(name)) && looksLikeTime(first[at]));
  const isNumeric = first.some((cell, at) => at !== timeAt && NUMBER.test(cell));
  return isNumeric ? (timeAt < 0 && TIME_NAME.test(header[0] ?? "") ? 0 : timeAt) : -1;
}

function readSheet(header: Row, rows: Row[], timeAt: number, separator: string): Sheet | undefined {
  const columns = header.cells.map((name, at) => ({ name, at })).filter(({ at }) => at !== timeAt);
  const isNumeric = ({ at }: { at: number }) =>
    rows.filter(({ cells }) => !NUMBER.test(cells[at] ?? "") && !MISSING.test(cells[at] ?? "")).length <=
    rows.length / 10;
  const measured = columns.filter(isNumeric);
  const worded = columns.filter((column) => !measured.includes(column));
  const isProse = ({ at }: { at: number }) =>
    rows.filter(({ cells }) => cells[at]?.includes(" ")).length > rows.length / 2;
  // A sentence in most rows makes it a log.
  if (measured.length === 0 || worded.some(isProse)) return undefined;
  // With one row a time, words that change from row to row are remarks and tell no series apart.
  const sharesTimes = new Set(rows.map(({ cells }) => cells[timeAt])).size <= rows.length * 0.75;
  const labelled = worded.filter(
    ({ at }) => sharesTimes || rows.every(({ cells }) => cells[at] === rows[0]?.cells[at]),
  );

  const times = readTimes(rows.map(({ cells }) => cells[timeAt] ?? ""));
  if (typeof times === "string") return { problem: `${times} Write times as YYYY-MM-DD HH:MM:SS.` };
  const hasDecimalComma =
    separator !== "," && rows.some(({ cells }) => measured.some(({ at }) => /,\d+\D*$/.test(cells[at] ?? "")));
  const groups = new Map<string, { labels: Series["labels"]; moments: Moment[] }>();
  for (const [index, { line, cells }] of rows.entries()) {
    const time = times[index];
    if (time === undefined) continue;
    const labels = labelled.map(({ name, at }) => [name.toLowerCase(), cells[at] ?? ""] as const);
    const suffix = labels.length > 0 ? `{${labels.map((pair) => pair.join("=")).join(",")}}` : "";
    const group = groups.get(suffix) ?? { labels: Object.fromEntries(labels), moments: [] };
    groups.set(suffix, group);
    group.moments.push({ time, line, index });
  }
  const numbers = measured.map(({ name, at }) => ({
    name,
    values: Float64Array.from(rows, ({ cells }) => readNumber(cells[at] ?? "", hasDecimalComma)),
  }));
  const series = [...groups].flatMap(([suffix, { labels, moments }]) => {
    moments.sort((a, b) => a.time - b.time);
    return numbers.map(({ name, values }) =>
      seriesOf({ name: name + suffix, labels, line: header.line }, moments, values),
    );
  });
  return { series };
}

function seriesOf(heading: Omit<Series, "points">, moments: readonly Moment[], values: Float64Array): Series {
  return {
    ...heading,
    get points() {
      return moments
        .map(({ time, line, index }) => ({ time, value: values[index] ?? Number.NaN, line }))
        .filter(({ value }) => Number.isFinite(value));
    },
  };
}

function readNumber(written: string, hasDecimalComma: boolean): number {
  const cell = written.replace(/[\s'’]/g, "");
  if (!cell.includes(",") && !hasDecimalComma) return Number.parseFloat(cell);
  const isDecimal = hasDecimalComma || !/^[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.|$)/.test(cell);
  return Number.parseFloat(isDecimal ? cell.replaceAll(".", "").replace(",", ".") : cell.replaceAll(",", ""));
}

/** The time of each row, or what keeps them from being read. The whole column decides whether the day comes first. */
function readTimes(cells: string[]): (number | undefined)[] | string {
  const dates = cells.map((cell) => YEAR_LAST.exec(cell)).filter((date) => date !== null);
  const isDayFirst = dates.some(([, first, mark]) => Number(first) > 12 || mark === ".");
  const isMonthFirst = dates.some(([, , , second]) => Number(second) > 12);
  const unclear = dates.find(([, first, , second]) => Number(first) !== Number(second));
  if (unclear && isDayFirst === isMonthFirst) return `The date ${unclear[0]} may have the day or the month first.`;
  const toIso = (_: string, first: string, __: string, second: string, year: string) =>
    [year, ...(isDayFirst ? [second, first] : [first, second]).map((part) => part.padStart(2, "0"))].join("-");
  const times = cells.map((cell) => parseTime(cell.replace(YEAR_LAST, toIso)));
  const unreadable = cells.filter((_, at) => times[at] === undefined);
  return unreadable.length > cells.length / 10 + 1
    ? `The time "${unreadable[0]?.slice(0, 40)}" cannot be read.`
    : times;
}
