/** Chinese and Japanese put no space between words, and Korean adds its particles to them. */
const UNSPACED = "\\p{scx=Han}\\p{scx=Hiragana}\\p{scx=Katakana}\\p{scx=Hangul}";
const PIECE = new RegExp(`((?:(?=\\p{L})[${UNSPACED}])+)|(?:(?![${UNSPACED}])[\\p{L}\\p{N}\\p{M}])+`, "gu");
const CAMEL_HUMP = /(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})/u;
const MAX_WORD_CHARS = 40;

const normal = (word: string) => word.toLowerCase().slice(0, MAX_WORD_CHARS).toWellFormed();

/** Each character with the one after it, so that a word of any length is found with no dictionary. */
const pairsOf = (run: string) => [...run].map((char, index, chars) => char + (chars[index + 1] ?? ""));

const piecesOf = (text: string) => [...text.normalize("NFKC").matchAll(PIECE)];

/** The words under which a text is indexed. `HighErrorRate` is also found by each of its parts. */
export function wordsOf(text: string): string[] {
  return piecesOf(text).flatMap(([piece, unspaced]) =>
    unspaced ? pairsOf(unspaced) : [...new Set([piece, ...piece.split(CAMEL_HUMP)])].map(normal),
  );
}

export interface Term {
  word: string;
  /** It also finds the words that begin with it. */
  isPrefix: boolean;
}

/** What an indexed text must hold to match a search. A number or a very short word must be there whole. */
export function termsOf(search: string): Term[] {
  return piecesOf(search).flatMap(([piece, unspaced]): Term[] => {
    if (!unspaced) return [{ word: normal(piece), isPrefix: piece.length > 2 && !/^\d+$/.test(piece) }];
    const pairs = pairsOf(unspaced);
    if (pairs.length === 1) return [{ word: unspaced, isPrefix: true }];
    return pairs.slice(0, -1).map((word) => ({ word, isPrefix: false }));
  });
}
