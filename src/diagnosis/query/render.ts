import { countOf, stripControls, truncate } from "../../evidence/text.js";
import type { BlindSpot } from "../report/report.js";
import { describeGaps } from "./coverage.js";
import type { QueryResult } from "./database.js";
import type { Cell } from "./tables.js";

const CELL_CHARS = { most: 4_000, least: 300 };
const MAX_HEADING_CHARS = 60;

/** A result as a table of as many rows as fit, with notes in brackets. `gaps` are those that the tables cannot know of. */
export function render(result: QueryResult, gaps: readonly BlindSpot[], room: { chars: number; lines: number }) {
  const { columns, rows, total, overview } = result;
  const header = columns.map((name) => showCell(name, MAX_HEADING_CHARS)).join(" | ");
  const notes = [...describeGaps([...result.gaps, ...gaps]), ...overview].map((note) => showCell(note, 1_000));
  const cellChars = Math.min(Math.max(room.chars / 2 / (rows.length || 1), CELL_CHARS.least), CELL_CHARS.most);
  const lines: string[] = [];
  // The count and the note on quoting take the rest.
  let left = room.chars - [header, ...notes].join("[]\n").length - 250;
  for (const { cells } of rows.slice(0, Math.max(room.lines - notes.length - 3, 1))) {
    const line = cells.map((cell) => showCell(cell, Math.floor(cellChars))).join(" | ");
    left -= line.length + 1;
    if (left < 0 && lines.length > 0) break;
    lines.push(line);
  }

  const shown = rows.slice(0, lines.length);
  const all = total === undefined ? "over a million rows" : countOf(total, "row");
  const count = lines.length === total ? `${all}.` : `The first ${lines.length} of ${all}. Group or filter to see all.`;
  const echo = shown.some(({ isQuotable }) => !isQuotable)
    ? " A row made of the query's own words is no evidence."
    : "";
  return {
    text: [header, ...lines, ...[count + echo, ...notes].map((note) => `[${note}]`)].join("\n"),
    /** The numbers of the lines that may be quoted. */
    lines: shown.flatMap(({ isQuotable }, at) => (isQuotable ? at + 2 : [])),
    labels: [...new Set(shown.flatMap(({ label }) => label ?? []))],
    notes,
  };
}

/** A cell on one line. A fraction is rounded to six digits. */
export function showCell(cell: Cell, maxChars: number): string {
  if (typeof cell === "number") return String(Math.abs(cell) < 1e5 ? Number(cell.toPrecision(6)) : +cell.toFixed(3));
  return cell === null ? "NULL" : truncate(stripControls(cell).replace(/\s*[\r\n]\s*/g, " ⏎ "), maxChars);
}
