/** Keeps the start of `text`, in at most `maxChars` UTF-16 units. What was cut ends in "…". */
export function truncate(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  return maxChars < 1 ? "" : `${sliceWhole(text, 0, Math.floor(maxChars) - 1)}…`;
}

/** Like `slice`, but leaves out a character that either end would split. */
export function sliceWhole(text: string, from: number, to: number): string {
  const splitsPair = (at: number) => (text.codePointAt(at - 1) ?? 0) > 0xffff;
  return text.slice(splitsPair(from) ? from + 1 : from, splitsPair(to) ? to - 1 : to);
}

const CONTROL = String.raw`[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]`;
const HAS_CONTROL = new RegExp(CONTROL);
const CONTROLS = new RegExp(
  [
    String.raw`(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]`, // colours and cursor movement
    String.raw`(?:\x1b[\]PX^_]|\x9d)[^\x07\x1b\x9c\x9d\n]*(?:\x07|\x1b\\|\x9c)`, // titles, links, device strings
    String.raw`\x1b[ -/]*[0-~]`,
    CONTROL,
  ].join("|"),
  "g",
);

/** Removes terminal escape sequences, and control and bidi characters other than line feed and tab. */
export function stripControls(text: string): string {
  return HAS_CONTROL.test(text) ? text.replace(CONTROLS, "") : text;
}

/** A colour code as JSON, a shell, syslog or `cat -v` spells it. */
const SPELLED_COLOUR = /(?:(?<!\\)\\+(?:u001[bB]|u\{1[bB]\}|x1[bB]|0?33|e)|#033|\^\[|␛)(?:\[[\d;:]{0,60}[mK]|\(B)/g;
const HAS_SPELLED_COLOUR = /\[(?<=(?:1[bB]\}?|33|\\e|\^\[|␛)\[)/;

/** NULs that part no words: those of UTF-16 that was appended to other text, and the hole that a crash leaves before a line. */
const PADDING = /\0(?:(?=(?:[^\0]\0){6})|(?<=(?:\0[^\0]){6}\0))|(?<=\n)\0+(?=[^\0])/g;

/** `stripControls`, and colour codes that are spelled out too. A NUL or a carriage return between words becomes a space. */
export function toPlainText(text: string): string {
  const plain = HAS_CONTROL.test(text)
    ? text
        .replace(PADDING, "")
        .replace(/\0|\r(?=[^\r\n])/g, " ")
        .replace(CONTROLS, "")
    : text;
  return HAS_SPELLED_COLOUR.test(plain) ? plain.replace(SPELLED_COLOUR, "") : plain;
}

/** The lines as every line number here counts them: a line feed ends a line, and the last needs none. */
export function splitLines(text: string): string[] {
  const lines = text.includes("\r") ? text.split(/\r?\n/) : text.split("\n");
  if (lines.at(-1) === "") lines.pop();
  return lines;
}

export function countLineFeeds(text: string): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) count++;
  return count;
}

/** "1 line", "8,499 lines". */
export function countOf(count: number, noun: string): string {
  // The first use of Intl in a process loads its locales, which is a noticeable part of a small diagnosis.
  const digits = Number.isSafeInteger(count)
    ? String(count).replace(/\B(?=(?:\d{3})+$)/g, ",")
    : count.toLocaleString("en-US");
  return `${digits} ${noun}${count === 1 ? "" : "s"}`;
}

/** "a, b, c and 4 more". */
export function listSome(names: readonly string[], most: number): string {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}

/** "a", "a and b", "a, b and c". */
export const joinWithAnd = (items: readonly string[]): string =>
  items.length > 1 ? `${items.slice(0, -1).join(", ")} and ${items.at(-1)}` : (items[0] ?? "");

/** JSON whose strings hold no terminal controls. Escaped, those would hide a credential from masking. */
export const toPlainJson = (data: object): string =>
  JSON.stringify(data, (_key, value) => (typeof value === "string" ? stripControls(value) : value));

/** The greatest size at which items of these `lengths`, each cut to it, fit in `room`. */
export function fairShare(lengths: readonly number[], room: number): number {
  let left = room;
  for (const [index, length] of lengths.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (lengths.length - index));
    if (length > share) return Math.max(share, 1);
    left -= length;
  }
  return Number.POSITIVE_INFINITY;
}

/** A regular expression that matches just `text`. Node 20 has no `RegExp.escape`. */
export const escapeRegExp = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
