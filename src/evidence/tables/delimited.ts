import { MAX_PREAMBLE, type Row, type Table } from "./parse.js";

/** A cell between bars, as SQL clients and Markdown print them, between tabs, commas or semicolons, or among spaces. */
const CELLS = [
  ...["|", "\t", ",", ";"].map((mark) => new RegExp(`(?<=^|[${mark}])(?:"(?:[^"]|"")*"|[^${mark}]*)`, "g")),
  /\S+(?: \S+)*/g,
];
const HEADING = /^[\p{L}_#%][^:={}]{0,40}$/u;
const RULER = /^[\s|+:=-]*$|^\(\d+ rows\)$|^\d+ rows in set/;
const MAX_ROW_CHARS = 8000;
const LEAST_ROWS = 10;

/** Reads a table whose headings are in any letter case, if nearly every row has as many cells as they. */
export function parseDelimited(lines: readonly string[]): Table[] {
  if (lines.some((line) => line.length > MAX_ROW_CHARS)) return [];
  for (const [first, heading] of lines.slice(0, MAX_PREAMBLE).entries()) {
    for (const cell of CELLS) {
      const split = (line: string) => (line.replace(/^ *\||\|$/g, "").match(cell) ?? []).map(unquote);
      const columns = split(heading);
      const named = columns.filter(Boolean);
      if (named.length < 3 || !named.every((name) => HEADING.test(name))) continue;
      const rows: Row[] = [];
      let strays = first;
      for (let at = first + 1; at < lines.length && strays <= MAX_PREAMBLE; at++) {
        const line = lines[at] ?? "";
        if (RULER.test(line)) continue;
        const cells = split(line);
        if (cells.length === columns.length) rows.push({ line: at + 1, cells });
        else {
          // A line that is no row, such as an error message, is kept as one cell.
          rows.push({ line: at + 1, cells: [line.trim()] });
          strays++;
        }
      }
      if (strays <= MAX_PREAMBLE && rows.length - strays >= LEAST_ROWS) return [{ columns, rows }];
    }
  }
  return [];
}

function unquote(cell: string): string {
  return cell.trim().replace(/^"(.*)"$/, "$1");
}
