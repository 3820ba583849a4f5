import { nextTrouble, troubleIn } from "./severity.js";
import { sliceWhole, truncate } from "./text.js";

const MAX_LINE_CHARS = 8000;

/** Cheaply bounds a line of any length: keeps its start, its end, and the first few places that report an error. */
export function condense(line: string, maxChars = MAX_LINE_CHARS): string {
  if (line.length <= maxChars) return line;
  const span = Math.floor(maxChars / 12);
  const tail = line.length - 2 * span;
  const parts = [sliceWhole(line, 0, 4 * span)];
  const seen = new Set<string>();
  for (let done = 4 * span, at = nextTrouble(line, done); at >= 0 && at < tail && parts.length <= 5; ) {
    const words = line.slice(at, at + 30).replace(/\d+/g, "");
    if (!seen.has(words) && troubleIn(line.slice(at - 10, at + 30)) > 1) {
      const from = Math.max(done, at - Math.floor(span / 3));
      done = Math.min(from + span, tail);
      parts.push(sliceWhole(line, from, done));
      seen.add(words);
    }
    at = nextTrouble(line, Math.max(done, at + 5));
  }
  return [...parts, sliceWhole(line, tail, line.length)].join("…");
}

interface Piece {
  text: string;
  worth: number;
}

/** What a cut costs, in characters of ordinary words. It keeps the parts long enough to read and to quote. */
const CUT_COST = 9;
const PIECE = /[^\s,;{}()[\]]{1,48}[,;{}()[\]]{0,4} ?|[\s,;{}()[\]]{1,48}/gu;

/** Shortens a line in its dull parts: ids, padding and repeats. Each cut is a "…", and the rest is verbatim. */
export function shorten(line: string, maxChars: number): string {
  if (line.length <= maxChars) return line;
  if (maxChars < 24) return truncate(line, maxChars);
  const pieces = weigh(condense(line, Math.max(MAX_LINE_CHARS, 2 * maxChars)).match(PIECE) ?? []);

  // The higher the price of a character, the less is worth keeping. Find the lowest price at which the rest fits.
  let kept = pieces.map(() => false);
  for (let low = 0, high = 16, round = 0; round < 10; round++) {
    const price = (low + high) / 2;
    const choice = keepAt(price, pieces);
    if (join(pieces, choice).length > maxChars) low = price;
    else [high, kept] = [price, choice];
  }
  if (!kept.includes(true))
    kept[
      Math.max(
        0,
        pieces.findIndex(({ worth }) => worth > 2),
      )
    ] = true;

  let spare = maxChars - join(pieces, kept).length;
  for (const step of [1, -1]) {
    for (let at = step > 0 ? 0 : pieces.length - 1; pieces[at]; at += step) {
      const length = pieces[at]?.text.length ?? 0;
      if (kept[at] || !kept[at - step] || length > spare) continue;
      kept[at] = true;
      spare -= length;
    }
  }
  return truncate(join(pieces, kept), maxChars);
}

/** Gives each piece its worth per character. Words near a report of trouble are worth most, and the last report more. */
function weigh(texts: readonly string[]): Piece[] {
  const seen = new Set<string>();
  const pieces = texts.map((text, at) => {
    const word = text.toLowerCase().replace(/\W+$/, "");
    const digits = text.replace(/\D/g, "").length;
    const isDull = !/\p{L}|\d/u.test(text) || digits > 5 || (digits > 2 && text.length > 12);
    const worth = (isDull ? (text.length > 3 ? 0.15 : 0.6) : seen.has(word) ? 0.5 : 1) * (text.length > 28 ? 0.6 : 1);
    seen.add(word);
    return { text, worth: worth * (1 + 0.8 / (1 + at / 3)) };
  });
  const boosts = texts.map(() => 1);
  for (const [at, text] of texts.entries()) {
    const next = texts[at + 1] ?? "";
    // A report may take two words, as "timed out" does.
    const trouble = troubleIn(text) || (troubleIn(next) ? 0 : troubleIn(text + next));
    if (!trouble) continue;
    const isGeneric = /^\W*(?:err(?:or)?|warning|exception)\b/i.test(text);
    const strength = trouble * (isGeneric ? 0.5 : 1) * (1 + at / texts.length / 2);
    for (let near = Math.max(0, at - 5); near <= Math.min(at + 7, texts.length - 1); near++) {
      boosts[near] = Math.max(boosts[near] ?? 1, 1 + strength / (1 + Math.abs(near - at - 0.5) / 4));
    }
  }
  return pieces.map(({ text, worth }, at) => ({ text, worth: worth * (boosts[at] ?? 1) }));
}

/** The choice of pieces with the most worth, less the price of their characters and the cost of the cuts. */
function keepAt(price: number, pieces: readonly Piece[]): boolean[] {
  let keeping = 0;
  let cutting = -CUT_COST;
  const steps = pieces.map(({ text, worth }) => {
    const step = { keptBeforeKept: keeping >= cutting, keptBeforeCut: keeping - CUT_COST > cutting };
    [keeping, cutting] = [
      Math.max(keeping, cutting) + (worth - price) * text.length,
      Math.max(keeping - CUT_COST, cutting),
    ];
    return step;
  });
  let isKept = keeping >= cutting;
  return steps
    .reverse()
    .map(({ keptBeforeKept, keptBeforeCut }) => {
      const own = isKept;
      isKept = own ? keptBeforeKept : keptBeforeCut;
      return own;
    })
    .reverse();
}

function join(pieces: readonly Piece[], kept: readonly boolean[]): string {
  return pieces.map(({ text }, at) => (kept[at] ? text : at === 0 || kept[at - 1] ? "…" : "")).join("");
}
