/** Stands in a template for whatever varies. */
export const ANY = "<*>";

const MAX_VALUES = 48;
const MILLISECONDS_IN: Readonly<Record<string, number>> = { ns: 1e-6, µs: 1e-3, us: 1e-3, ms: 1, s: 1000 };

const OTHER = 0;
const LETTER = 1;
const DIGIT = 2;
/** One dot is part of a word, as in an address. A run of dots separates a name from its value. */
const DOT = 0x2e;
const KIND = new Uint8Array(0x1_0000).fill(DIGIT, 0x30, 0x3a).fill(LETTER, 0x41, 0x5b).fill(LETTER, 0x61, 0x7b);
for (const joiner of "_.µ-") KIND[joiner.charCodeAt(0)] = LETTER;

// Reading a typed array is several times as fast as reading a slice of a larger string.
let units = new Uint16Array(1024);
// The console runs this in a browser, which has no Buffer.
let bytes = globalThis.Buffer?.from(units.buffer);

function unitsOf(line: string): Uint16Array {
  if (units.length <= line.length) {
    units = new Uint16Array(2 * line.length);
    bytes = globalThis.Buffer?.from(units.buffer);
  }
  if (bytes) bytes.write(line, "utf16le");
  else for (let at = 0; at < line.length; at++) units[at] = line.charCodeAt(at);
  units[line.length] = 0;
  return units;
}

/**
 * Reads a line in one pass, without making a string. A word that holds a digit is a value; the rest is
 * the line's skeleton. This runs for every line, and all else about a line is worked out once per skeleton.
 */
export class Skeleton {
  /** How many values the last line had, and where each starts and ends. */
  values = 0;
  readonly starts = new Int32Array(MAX_VALUES);
  readonly ends = new Int32Array(MAX_VALUES);

  /** Returns a 52-bit hash of the skeleton. */
  read(line: string): number {
    let low = 0x811c9dc5 | 0;
    let high = 0;
    let values = 0;
    const codes = unitsOf(line);
    for (let at = 0, { length } = line; at < length; ) {
      const start = at;
      let code = codes[at++] as number;
      let kinds = code !== DOT ? (KIND[code] as number) : OTHER;
      let word = code;
      if (kinds !== OTHER) {
        for (; ; at++) {
          code = codes[at] as number;
          const kind = KIND[code] as number;
          if (kind === OTHER || (code === DOT && codes[at + 1] === DOT)) break;
          kinds |= kind;
          word = (Math.imul(word, 131) + code) | 0;
        }
      }
      if (kinds & DIGIT) {
        word = -1 - meaningOf(line, start, at - start);
        if (values < MAX_VALUES) {
          this.starts[values] = start;
          this.ends[values++] = at;
        }
      }
      low = Math.imul(low ^ word, 0x01000193);
      high = (Math.imul(high, 0x5bd1e995) + word + (low >>> 15)) | 0;
    }
    this.values = values;
    return (high >>> 12) * 0x1_0000_0000 + (low >>> 0);
  }

  /** A value of the last line as a number, a duration in milliseconds. NaN when it is no number. */
  number(line: string, index: number): number {
    const text = line.slice(this.starts[index], this.ends[index]);
    const plain = Number(text);
    if (!Number.isNaN(plain)) return text[1] === "x" ? Number.NaN : plain;
    const [, digits, unit = ""] = QUANTITY.exec(text) ?? [];
    return Number(digits) * (MILLISECONDS_IN[unit] ?? 1);
  }
}

const QUANTITY = /^(-?\d+(?:\.\d+)?)(ns|µs|us|ms|s|)\.*$/;

/** Tells apart the values that may set a line's severity: statuses 4xx and 5xx, pino's levels, klog's "E0102". */
function meaningOf(line: string, start: number, length: number): number {
  const first = line.charCodeAt(start);
  if (length === 3) return first === 0x34 || first === 0x35 ? first : 0;
  if (length === 2) return line.charCodeAt(start - 2) === 0x22 || line.charCodeAt(start - 3) === 0x22 ? first : 0;
  return length === 5 && first >= 0x45 && first <= 0x57 ? first : 0;
}

// A word with a digit, or an id that happens to have none.
const VALUE = /(?<![\w.µ-])(?:[A-Za-z_.µ-]*\d[\w.µ-]*|(?<=(?:\bid|_id|Id|ID)"?(?::|=|: )"?)[A-Za-z]{8,}\b)/g;
const CALENDAR =
  /\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(?:<\*> )?(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +<\*>/g;
const JOINED_VALUES = /<\*>(?:(?:[:/,+~]+| +|, )(?:[a-f]{2}:)*<\*>)+/g;

/** `text` with its values masked. */
export function templateOf(text: string): string {
  return text
    .replace(/\.{2,}/g, " ")
    .replace(VALUE, ANY)
    .replace(CALENDAR, ANY)
    .replace(JOINED_VALUES, ANY)
    .replace(/\s+/g, " ")
    .trim();
}

const NAME_BEFORE = /([A-Za-z][\w.-]{0,39}|\p{Script=Han}{1,6})\\?"?(?:[:=：] ?"?| |\(|(?<=\p{Script=Han}))$/u;
const UNIT_AFTER = /^ ?(%|(?:ms|s|secs?|seconds|millis\w*|minutes|[KMGT]i?B|kB|bytes|rows|items|records)\b)/;
const NOT_A_QUANTITY =
  /(?:^|[._-])(?:[pt]?id|port|ts|t|time_?stamp|level|line|version|session|thread|user|uid|code|status)$|[a-z](?:Id|ID|Port|Code)$/;

/** What the value between `start` and `end` measures, unless it is an id, a port or part of a time. */
export function quantityAt(line: string, start: number, end: number): { name: string; unit: string } | undefined {
  const [, digits, ownUnit] = QUANTITY.exec(line.slice(start, end)) ?? [];
  if (!digits || /^\d{10}|^0\d/.test(digits) || /^[:/]\d/.test(line.slice(end, end + 2))) return undefined;
  const before = line.slice(Math.max(0, start - 44), start);
  const name = NAME_BEFORE.exec(before)?.[1] ?? "";
  const unit = ownUnit ? "ms" : (UNIT_AFTER.exec(line.slice(end, end + 14))?.[1] ?? "");
  const isAddress = /\w:$/.test(before) && /[.-]/.test(name);
  return unit || (name && !isAddress && !/\d/.test(name) && !NOT_A_QUANTITY.test(name)) ? { name, unit } : undefined;
}
