import type { Cell } from "./tables.js";

/** SQL that makes letters of numbers can spell anything. */
const SPELLS = /\b(?:char|unhex|unistr)\s*\(|(?<![\w%'-])x'|\\u\w{4}|\b(?:printf|format)\s*\([^)]*%[^a-z]*c/is;
/** A name for a group, such as 'before' or '5xx'. */
const LABEL = /^[\p{L}\p{N}_<>=+.-]{1,12}$/u;

export interface Grounding {
  isQuotable: boolean;
  /** The one cell of a quotable row that the query made up. */
  label?: string;
}

/**
 * Returns a test of whether a row came from the evidence, and not from the words of `sql`. It did if it holds anything that the
 * query does not, and all of its text stands in `texts`, in which a NUL stands around each cell. The query may add one short
 * label of its own, and one phrase that the evidence has too.
 */
export function createRowTest(sql: string, texts: readonly string[]): (row: readonly Cell[]) => Grounding {
  if (texts.length === 0 || SPELLS.test(sql)) return () => ({ isQuotable: false });
  const letters = lettersOf(sql);
  const numbers = new Set(sql.match(/\d+(?:\.\d+)?/g)?.map(Number));
  const joints = [",", ...Array.from(sql.matchAll(/'((?:[^']|'')*)'/g), ([, literal = ""]) => literal)].filter(
    (literal) => literal && !lettersOf(literal),
  );
  const rewrites = /\breplace\s*\(/i.test(sql);
  const found = new Map<string, boolean>();
  function isInEvidence(part: string): boolean {
    const isFound = found.get(part) ?? texts.some((text) => text.includes(part));
    found.set(part, isFound);
    return isFound;
  }
  // The query names a whole value when it filters by it.
  const isValue = (part: string) => isInEvidence(`\0${part}\0`) || isInEvidence(JSON.stringify(part));
  const isOwn = (part: string) =>
    !lettersOf(part) || (letters.includes(lettersOf(part)) ? isValue(part) : isInEvidence(part));
  // A query may string values together, so a cell that is not there as a whole is judged by its parts.
  const partitionsOf = (cell: string) => [...joints.map((joint) => cell.split(joint)), cell.match(/\p{L}+/gu) ?? []];
  const isGrounded = (cell: string) =>
    isOwn(cell) || (!rewrites && partitionsOf(cell).some((parts) => parts.every(isOwn)));
  const isGiven = (cell: Cell) =>
    cell === null || (typeof cell === "number" ? numbers.has(cell) && !/\bcount\s*\(/i.test(sql) : sql.includes(cell));

  return (row) => {
    const added = row.filter((cell) => typeof cell === "string").filter((cell) => !isGrounded(cell));
    const phrase = added.findIndex(isInEvidence);
    const [label, ...others] = added.filter((_, at) => at !== phrase);
    const isQuotable = others.length === 0 && (label === undefined || LABEL.test(label)) && !row.every(isGiven);
    return { isQuotable, ...(isQuotable && label && { label }) };
  };
}

/** The letters of `text` with nothing between them, since a query can join what it has split. */
const lettersOf = (text: string) => text.toLowerCase().replace(/\P{L}/gu, "");
