import { troubleIn } from "./severity.js";

export interface Candidate {
  /** What it says, with values masked. */
  text: string;
  /** How much it matters, for the room it takes, when nothing like it has been shown. */
  weight: number;
}

/** A candidate with no new words keeps this share of its weight, so that it can fill room that would stay empty. */
const REPEAT = 0.002;
/** A message that starts with a new word is about something else, however much of the rest is known. */
const NEW_SUBJECT = 0.35;
const MAX_TERMS = 120;
const MAX_CANDIDATES = 4000;

/**
 * A path, a URL, a host, a truth value or one quoted word: another one makes the same message about something else.
 * Keys of JSON stay.
 */
const NAMED_THING =
  /(?<![\w>])(?:\w{2,8}:\/)?\/[^\s"',)]+|(?<![:{,])["'`][^\s"']{1,80}["'](?!:)|(?<![\w.-])(?:[a-z-]+(?:\.[a-z-]+){2,9}|true|false)(?![\w.]*[\w"])/g;

interface Entry<T> {
  candidate: T;
  gain: number;
  terms?: Map<string, number>;
}

/** Orders candidates by weight times the share of their words that no earlier one has. Adds those to `shown`. */
export function* byNovelty<T extends Candidate>(candidates: readonly T[], shown = new Set<string>()): Generator<T> {
  // A gain can only fall, so only the best needs to be worked out again. The best is last.
  const queue: Entry<T>[] = candidates
    .toSorted((a, b) => b.weight - a.weight)
    .slice(0, MAX_CANDIDATES)
    .map((candidate) => ({ candidate, gain: candidate.weight }))
    .reverse();
  for (let best = queue.pop(); best; best = queue.pop()) {
    best.terms ??= termsOf(best.candidate.text);
    let all = 0;
    let fresh = 0;
    for (const [term, worth] of best.terms) {
      all += worth;
      if (!shown.has(term)) fresh += worth;
    }
    const [, subject = ""] = best.terms.keys();
    const least = subject && !shown.has(subject) ? NEW_SUBJECT : REPEAT;
    const gain = best.candidate.weight * Math.max((fresh / (all || 1)) ** 1.3, least);
    if (gain >= (queue.at(-1)?.gain ?? 0)) {
      for (const term of best.terms.keys()) shown.add(term);
      yield best.candidate;
    } else queue.splice(placeOf(gain, queue), 0, { ...best, gain });
  }
}

function placeOf(gain: number, ascending: readonly { gain: number }[]): number {
  let low = 0;
  for (let high = ascending.length; low < high; ) {
    const middle = (low + high) >> 1;
    if ((ascending[middle]?.gain ?? 0) < gain) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Words and pairs of words: two messages may use the same words to say different things. */
function termsOf(text: string): Map<string, number> {
  const words = (
    text.replace(NAMED_THING, " ").match(/\p{Script=Han}|\p{L}[\p{L}_/-]*(?:\.\p{L}[\p{L}_/-]*)*/gu) ?? []
  ).slice(0, MAX_TERMS);
  const terms = words.flatMap((word, at) => [word, `${words[at - 1] ?? ""} ${word}`]);
  const hasTrouble = troubleIn(text) > 0;
  return new Map(terms.map((term) => [term, hasTrouble && troubleIn(term) ? 3 : 1]));
}
