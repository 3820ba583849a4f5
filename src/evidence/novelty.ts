import { troubleIn } from "./severity.js";

export interface Candidate {
  /** What it says, with values masked. */
  text: string;
  /** How much it matters, for the room it takes, when nothing like it has been shown. */
  weight: number;
}

/** A repeat is still worth this share, so that it fills room that would stay empty. */
const REPEAT = 0.002;
const MAX_TERMS = 120;

/** Orders candidates by weight times the share of their words that no earlier one has. Adds those to `shown`. */
export function* byNovelty<T extends Candidate>(candidates: readonly T[], shown = new Set<string>()): Generator<T> {
  const worths = new Map<string, number>();
  const worthOf = (term: string) => {
    const worth = worths.get(term) ?? (troubleIn(term) ? 3 : 1);
    worths.set(term, worth);
    return worth;
  };
  // A gain can only fall, so only the best needs to be worked out again. The best is last.
  const queue = candidates.map((candidate) => ({ candidate, gain: candidate.weight })).reverse();
  queue.sort((a, b) => a.gain - b.gain);
  for (let best = queue.pop(); best; best = queue.pop()) {
    const terms = termsOf(best.candidate.text);
    let all = 0;
    let fresh = 0;
    for (const term of terms) {
      all += worthOf(term);
      if (!shown.has(term)) fresh += worthOf(term);
    }
    const gain = best.candidate.weight * Math.max((fresh / (all || 1)) ** 1.3, REPEAT);
    if (gain >= (queue.at(-1)?.gain ?? 0)) {
      for (const term of terms) shown.add(term);
      yield best.candidate;
    } else queue.splice(queue.findLastIndex((other) => other.gain < gain) + 1, 0, { ...best, gain });
  }
}

/** Words and pairs of words: two messages may use the same words to say different things. */
function termsOf(text: string): Set<string> {
  const words = (text.match(/\p{Script=Han}|\p{L}[\p{L}_/-]*(?:\.\p{L}[\p{L}_/-]*)*/gu) ?? []).slice(0, MAX_TERMS);
  return new Set(words.flatMap((word, at) => [word, `${words[at - 1] ?? ""} ${word}`]));
}
