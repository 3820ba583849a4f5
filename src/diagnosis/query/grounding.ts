import type { Cell } from "./tables.js";

/** SQL that makes letters of numbers can spell anything. */
const SPELLS = /\b(?:char|unhex|unistr)\s*\(|\bx'|\\u\w{4}|\b(?:printf|format)\s*\(.*%[^a-z]*c/is;
/** A name for a group, such as 'before' or '5xx'. */
const LABEL = /^[\p{L}\p{N}_<>=+.-]{1,12}$/u;

/**
 * Returns a test of whether a row came from the evidence, and not from the words of `sql`. It did if all of its text stands in
 * `texts`, but for one short label, and if it holds anything that the query does not.
 */
export function createRowTest(sql: string, texts: readonly string[]): (row: readonly Cell[]) => boolean {
  if (texts.length === 0 || SPELLS.test(sql)) return () => false;
  // With nothing between, since a query can join what it has split.
  const letters = sql.toLowerCase().replace(/\P{L}/gu, "");
  const numbers = new Set(sql.match(/\d+(?:\.\d+)?/g)?.map(Number));
  const found = new Map<string, boolean>();
  function isInEvidence(part: string): boolean {
    const isFound = found.get(part) ?? texts.some((text) => text.includes(part));
    found.set(part, isFound);
    return isFound;
  }
  // A query may string values together, so a cell that is not there as a whole is judged by its words.
  const isOwnWord = (word: string) => !letters.includes(word.toLowerCase()) && isInEvidence(word);
  const isGrounded = (cell: string) => isInEvidence(cell) || (cell.match(/\p{L}{2,}/gu) ?? []).every(isOwnWord);
  const isGiven = (cell: Cell) =>
    cell === null || (typeof cell === "number" ? numbers.has(cell) && !/\bcount\s*\(/i.test(sql) : sql.includes(cell));

  return (row) => {
    const [label, ...others] = row.filter((cell) => typeof cell === "string").filter((cell) => !isGrounded(cell));
    return others.length === 0 && (label === undefined || LABEL.test(label)) && !row.every(isGiven);
  };
}
