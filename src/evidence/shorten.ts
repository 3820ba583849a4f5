import { countTroubles, namesCause, nextTrouble, troubleIn } from "./severity.js";
import { sliceWhole, truncate } from "./text.js";

const MAX_LINE_CHARS = 8000;
const PLACES_KEPT = 5;

/** Cheaply bounds a line of any length: keeps its start, its end, and the few places that report the worst errors. */
export function condense(line: string, maxChars = MAX_LINE_CHARS): string {
  if (line.length <= maxChars) return line;
  const span = Math.floor(maxChars / 12);
  const tail = line.length - 2 * span;
  let places: { from: number; to: number; words: string; score: number }[] = [];
  for (let done = 4 * span, at = nextTrouble(line, done); at >= 0 && at < tail; ) {
    const report = line.slice(at - 8, at + 80);
    const words = report.slice(8, 48).replace(/\d+/g, "");
    const score = troubleIn(report) > 1 ? countTroubles(report) + Number(namesCause(report)) : 0;
    if (score > (places[PLACES_KEPT - 1]?.score ?? 0) && !places.some((place) => place.words === words)) {
      const from = Math.max(done, at - Math.floor(span / 3));
      done = Math.min(from + span, tail);
      places = [...places, { from, to: done, words, score }].sort((a, b) => b.score - a.score).slice(0, PLACES_KEPT);
    }
    at = nextTrouble(line, Math.max(done, at + 40));
  }
  const middle = places.sort((a, b) => a.from - b.from).map(({ from, to }) => sliceWhole(line, from, to));
  return [sliceWhole(line, 0, 4 * span), ...middle, sliceWhole(line, tail, line.length)].join("…");
}

interface Piece {
  text: string;
  worth: number;
}

/** What a cut costs, in characters of ordinary words. It keeps the parts long enough to read and to quote. */
const CUT_COST = 5;
const CLAUSE_END = /(?<=[:;.] |[,{(…，。]|: {2}| - )(?=\S)|(?<=, )|(?<=\S)(?= {2})|(?<= {2})(?=\S)/;

/** Splits a line into clauses, and a clause that is longer than `maxChars` at a space, or anywhere. */
function clausesOf(line: string, maxChars: number): string[] {
  const part = new RegExp(`[^]{1,${maxChars}}(?:$|(?<= ))|[^]{1,${maxChars}}`, "gu");
  return line.split(CLAUSE_END).flatMap((clause) => clause.match(part) ?? []);
}

/** Shortens a line in its dull parts: ids, padding and repeats. Each cut is a "…", and the rest is verbatim. */
export function shorten(line: string, maxChars: number): string {
  if (line.length <= maxChars) return line;
  if (maxChars < 24) return truncate(line, maxChars);
  const bounded = condense(line, Math.max(MAX_LINE_CHARS, 2 * maxChars));
  const pieces = weigh(clausesOf(bounded, Math.min(Math.floor(maxChars / 2), 70)));

  // The higher the price of a character, the less is worth keeping. Find the lowest price at which the rest fits.
  let kept = pieces.map(() => false);
  for (let low = 0, high = 16, round = 0; round < 10; round++) {
    const price = (low + high) / 2;
    const choice = keepAt(price, pieces);
    if (join(pieces, choice).length > maxChars) low = price;
    else [high, kept] = [price, choice];
  }
  // Pieces of equal worth come or go together, so room may be left. Those next to a kept one go first.
  const byWorth = [...pieces.entries()].sort(([, a], [, b]) => b.worth - a.worth);
  let spare = maxChars - join(pieces, kept).length;
  for (const needsNeighbour of [kept.includes(true), true, true]) {
    for (const [at, { text }] of byWorth) {
      const hasNeighbour = kept[at - 1] || kept[at + 1];
      const cost = text.length + (hasNeighbour ? 0 : 1);
      if (kept[at] || cost > spare || (needsNeighbour && !hasNeighbour)) continue;
      kept[at] = true;
      spare -= cost;
    }
  }
  return truncate(join(pieces, kept), maxChars);
}

/** Gives each clause its worth per character. In a chain of errors, the first says what failed and the last why. */
function weigh(clauses: readonly string[]): Piece[] {
  const seen = new Set<string>();
  const troubles = clauses.map((clause) => (namesCause(clause) ? 4 : Math.min(troubleIn(clause), 2)));
  const first = troubles.findIndex((trouble, at) => trouble > 1 && /\w \w/.test(clauses[at] ?? ""));
  const last = troubles.lastIndexOf(troubles.includes(4) ? 4 : 2);
  return clauses.map((text, at) => {
    let news = 0;
    for (const word of text.toLowerCase().match(/[\p{L}\d]+/gu) ?? []) {
      news += (word.length + 1) * (/\d/.test(word) ? (word.length > 4 ? 0.1 : 0.6) : seen.has(word) ? 0.3 : 1);
      seen.add(word);
    }
    const isSentence = /\p{L} \p{L}|\p{Script=Han}/u.test(text);
    const nearCause = last >= 0 && Math.abs(at - last) <= 2 ? (at === last ? 3 : 2.5 / Math.abs(at - last)) : 0;
    const emphasis = 1 + (troubles[at] ?? 0) / 2 + nearCause + (at === first ? 2 : 0) + 1 / (1 + at);
    return { text, worth: (0.1 + news / text.length) * (isSentence ? 1 : 0.6) * emphasis };
  });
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
  const marked = pieces.map(({ text }, at) => (kept[at] ? text : at === 0 || kept[at - 1] ? "…" : ""));
  return marked.join("").replaceAll("……", "…");
}
