import { stripControls } from "../evidence/text.js";

/** Text from elsewhere on one line, so that it can neither forge another nor steer a terminal. */
export const oneLine = (text: string): string => stripControls(text.replace(/\s+/g, " ")).replace(/ {2,}/g, " ").trim();

/** Spells each match of `hidden` as JSON's `\uXXXX`, so that JSON text keeps its value. */
export const escapeInJson = (json: string, hidden: RegExp): string =>
  json.replace(hidden, (match) =>
    match.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
  );

/** A line for each row, with its columns two spaces apart. */
export function alignColumns(rows: readonly (readonly string[])[]): string[] {
  const [first = []] = rows;
  const widths = first.map((_, column) => rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  const pad = (cell: string, column: number) => cell.padEnd(widths[column] ?? 0);
  return rows.map((row) => row.map(pad).join("  ").trimEnd());
}
