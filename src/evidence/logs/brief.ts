import { troubleIn } from "../severity.js";
import type { LogPattern } from "./pattern.js";

/** A field of JSON or logfmt with a plain value, and what parts it from the next. */
const FIELD =
  /(?:(?<=^|[{,…] ?)"[\w.@-]{1,60}": ?|(?<![^ …])[\w.@-]{1,60}=)(?:"(?:[^"\\]|\\.)*"|[^\s",{}[…]+)(?:,? |,|$|(?=\}))/g;
const MESSAGE_KEY = /^"?(?:msg|message|@m|event)"?[:=]/i;
const LONG_WORD = /(?<![\w./:@+-])[\w/][\w./:@+-]{7,}[\w/]/g;
const LEAST_PATTERNS = 4;

/** Removes from a gist the fields that nearly all patterns have with one value, such as `env=prod`. */
export function sharedFieldRemover(patterns: readonly LogPattern[]): (gist: string) => string {
  const counts = new Map<string, number>();
  const bare = (field: string) => field.replace(/[, ]+$/, "");
  for (const { sample } of patterns) {
    for (const field of new Set(sample.gist.match(FIELD)?.map(bare))) counts.set(field, (counts.get(field) ?? 0) + 1);
  }
  const least = Math.max(LEAST_PATTERNS, 0.8 * patterns.length);
  const isShared = (field: string) =>
    (counts.get(bare(field)) ?? 0) >= least && !MESSAGE_KEY.test(field) && !troubleIn(field);
  return (gist) => tidy(gist.replace(FIELD, (field) => (isShared(field) ? "…" : field))) || gist;
}

/** Reduces a structured line to its message and the fields that report trouble. Any other line stays whole. */
export function messageIn(gist: string): string {
  const fields = (/^[{"]|^[\w.]+=/.test(gist) && gist.match(FIELD)) || [];
  const message = fields.find((field) => MESSAGE_KEY.test(field));
  if (!message) return gist;
  const others = fields.filter((field) => field !== message && troubleIn(field) > 1);
  return [message.replace(MESSAGE_KEY, "").replace(/^ ?"|"?[, ]*$/g, ""), ...others].map(tidy).join("…");
}

/** Cuts long ids, addresses and paths. They are half of many a line, and do not tell what kind it is. */
export function withoutIds(text: string): string {
  const cut = text.replace(LONG_WORD, (word) => (/(?:\d\D*){5}|^\/.*\/.*\//.test(word) ? "…" : word));
  return /\p{L}{2}/u.test(cut) ? cut.replace(/…(?:[ ,]*…)+/g, "…") : text;
}

function tidy(text: string): string {
  return text.replace(/…+/g, "…").replace(/^\{?…|[, ]{0,2}(?:…\}?)?$/g, "");
}
