import { splitLines } from "../text.js";
import { parseTime } from "../time.js";
import { TIME_OF_DAY, YEAR_LAST } from "./dates.js";
import { splitQuantity } from "./quantities.js";

export interface Row {
  line: number;
  cells: string[];
}

/** A table with its time in one column, however it was laid out. */
export interface Layout {
  header: Row;
  timeAt: number;
  separator: string;
  /** Parses the rows anew at each call, because keeping their cells would take fifty times the file's size. */
  rows(): Iterable<Row>;
}

const SEPARATORS = [";", "\t", ",", "|"];
/** The header is looked for this far down, below a title and empty rows. */
const PROBE_LINES = 12;
const PROBE_CHARS = 500_000;
const TIME_HEADING = /time|date|^(?:ts?|clock|epoch)$/i;
const TIME_NAME = /^(?:time(?:stamp)?|date(?:time)?)$/i;
const RULER = /^(?:[-+=:]{3,})?$/;

/** A table with this many times in its header has a row for each series. */
const LEAST_TIME_COLUMNS = 5;

export const MISSING = /^(?:|[-–—]|nan|null|#?n\/?a|none|no data|undefined|[-+]?inf(?:inity)?)$/i;

/** JavaScript prints the zone's name in brackets after a time. */
export const looksLikeTime = (cell = "") =>
  (cell.split(" (")[0] ?? "").length < 45 && (YEAR_LAST.test(cell) || parseTime(cell) !== undefined);

/** Finds the header and the times of a table of numbers. */
export function findLayout(text: string): Layout | "no rows" | undefined {
  const probe = splitLines(text.slice(0, PROBE_CHARS)).slice(0, PROBE_LINES);
  for (const separator of SEPARATORS) {
    const top = [...readRows(probe.join("\n"), separator)];
    if (top.length === 1 && probe.length < PROBE_LINES && isHeading(top[0])) return "no rows";
    for (const [index, header] of top.entries()) {
      // A row of units may stand between the header and the first values.
      for (const first of top.slice(index + 1, index + 3)) {
        if (header.cells.length < 2 || header.cells.length !== first.cells.length) continue;
        const table = { header, separator, rows: () => readRows(text, separator, first.line) };
        const layout = byRows(table, top.slice(top.indexOf(first))) ?? byColumns(table, first);
        const isNext = first === top[index + 1];
        if (layout && (isNext || TIME_HEADING.test(layout.header.cells[layout.timeAt] ?? ""))) return layout;
      }
    }
  }
  return undefined;
}

const isHeading = (row: Row | undefined) =>
  row !== undefined && row.cells.length > 1 && TIME_NAME.test(row.cells[0] ?? "");

/** The rows that are neither blank nor a ruler, from line `from` on. */
function* readRows(text: string, separator: string, from = 1): Generator<Row> {
  const cell = new RegExp(`(?:^|[${separator}])(?: *"((?:[^"]|"")*)"|([^${separator}]*))`, "g");
  // The space keeps an empty first cell from hiding the second.
  const split = (line: string) =>
    line.includes('"')
      ? Array.from(` ${line}`.matchAll(cell), ([, quoted, plain = ""]) => quoted?.replaceAll('""', '"') ?? plain)
      : line.split(separator);
  for (let start = 0, line = 1; start < text.length; line++) {
    const end = text.indexOf("\n", start) + 1 || text.length;
    const cells = split(text.slice(start, end).replace(/^\ufeff|\r?\n$/g, "")).map((one) => one.trim());
    if (line >= from && !cells.every((one) => RULER.test(one))) yield { line, cells };
    start = end;
  }
}

type Table = Omit<Layout, "timeAt">;

/** A row for each time, or for each time and series. A spreadsheet may have the time of day in a column after the date. */
function byRows(table: Table, top: readonly Row[]): Layout | undefined {
  const [names, first = []] = [table.header.cells, top[0]?.cells];
  const isBareNumber = (name: string) => splitQuantity(name)?.suffix === "";
  if (names.some(isBareNumber) || names.slice(0, 3).some(looksLikeTime)) return undefined;
  const named = names.findIndex((name, at) => (at === 0 || TIME_HEADING.test(name)) && looksLikeTime(first[at]));
  const timeAt = named >= 0 ? named : TIME_NAME.test(names[0] ?? "") ? 0 : first.findIndex(isSpeltTime);
  const isValue = (cell: string, at: number) => at !== timeAt && splitQuantity(cell);
  // The first rows may have no values yet.
  const isBlank = first.every((cell, at) => at === timeAt || MISSING.test(cell));
  if (timeAt < 0 || !(first.some(isValue) || (isBlank && named >= 0))) return undefined;

  const clockAt = first[timeAt]?.includes(":") ? -1 : first.findIndex((cell) => TIME_OF_DAY.test(cell));
  if (clockAt < 0) return { ...table, timeAt };
  function* rows() {
    for (const { line, cells } of table.rows()) {
      yield {
        line,
        cells: cells.map((cell, at) => (at === timeAt ? `${cell} ${cells[clockAt]}` : at === clockAt ? "" : cell)),
      };
    }
  }
  return { ...table, header: { ...table.header, cells: names.with(clockAt, "") }, timeAt, rows };
}

const isSpeltTime = (cell: string) => /^\d.*:/.test(cell) && looksLikeTime(cell);

/** A column for each time, as a pivot table has them. It is handed on as a row for each time and series. */
function byColumns({ header, separator, rows }: Table, first: Row): Layout | undefined {
  const from = header.cells.findIndex(looksLikeTime);
  const times = header.cells.slice(from);
  const isTimed = from > 0 && times.filter(looksLikeTime).length >= Math.max(LEAST_TIME_COLUMNS, times.length - 2);
  if (!isTimed || !first.cells.slice(from).some(splitQuantity) || header.cells.slice(0, from).some(splitQuantity))
    return undefined;
  function* turned() {
    for (const { line, cells } of rows()) {
      const labels = cells.slice(0, from);
      for (const [at, value] of cells.slice(from).entries()) yield { line, cells: [times[at] ?? "", value, ...labels] };
    }
  }
  const labels = header.cells.slice(0, from).map((name) => name || "series");
  return { header: { ...header, cells: ["time", "value", ...labels] }, timeAt: 0, separator, rows: turned };
}
