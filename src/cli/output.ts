import { alignColumns, escapeInJson, oneLine } from "../tools/display.js";

export const print = (lines: readonly string[], to: NodeJS.WriteStream = process.stdout) =>
  void to.write(lines.map((line) => `${line}\n`).join(""));

/** Writes one line to standard error. */
export const printProblem = (message: string) => print([`oncall: ${oneLine(message)}`], process.stderr);

/** JSON escapes most control characters, but not all that a terminal obeys. */
export const printJson = (value: unknown) =>
  print([escapeInJson(JSON.stringify(value, null, 2), /[\x7f-\x9f\p{Bidi_Control}]/gu)]);

export const printTable = (rows: readonly (readonly string[])[]) =>
  print(alignColumns(rows.map((row) => row.map(oneLine))));

/** `text` as one word of a command that the user may paste. */
export const word = (text: string) =>
  /^[\w.:@/-]+$/.test(text) ? text : `'${oneLine(text).replaceAll("'", "'\\''")}'`;
