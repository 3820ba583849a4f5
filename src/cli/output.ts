import { stripVTControlCharacters } from "node:util";

/** `text` as one line that cannot move the cursor or restyle the terminal, whoever wrote it. */
export const oneLine = (text: string): string =>
  stripVTControlCharacters(text)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();

/** Writes one line to standard error. */
export const printProblem = (message: string): void => void process.stderr.write(`oncall: ${oneLine(message)}\n`);
