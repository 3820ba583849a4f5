import { stripControls } from "../../src/evidence/text.js";

/** A text and where its lines start. `starts` has one more item, for the line that would come next. */
export interface Lines {
  text: string;
  starts: Uint32Array;
  /** By line, the column at which its last character begins. */
  lastColumns: Uint32Array;
}

/** The most columns that a code unit takes. Chinese and emoji take two, and the second half of a pair takes none. */
const widthOf = (unit: number) => (unit >= 0xdc00 && unit <= 0xdfff ? 0 : unit >= 0x1100 || unit === 9 ? 2 : 1);

/** Counts lines as `splitLines` does. Escapes and bidi controls go, so that a line reads as its quote does. */
export function indexLines(raw: string): Lines {
  const text = stripControls(raw);
  const starts = [0];
  for (let end = text.indexOf("\n"); end >= 0; end = text.indexOf("\n", end + 1)) starts.push(end + 1);
  if (starts.at(-1) !== text.length) starts.push(text.length + 1);
  const lastColumns = new Uint32Array(starts.length - 1);
  for (let at = 0, line = 0, column = 0; at < text.length; at++) {
    const unit = text.charCodeAt(at);
    if (unit === 10) [line, column] = [line + 1, 0];
    else if (widthOf(unit) > 0) {
      lastColumns[line] = column;
      column += widthOf(unit);
    }
  }
  return { text, starts: Uint32Array.from(starts), lastColumns };
}

/** The index of the last item that is at most `value`. */
export function lastUpTo(ascending: ArrayLike<number>, value: number): number {
  let [low, high] = [-1, ascending.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if ((ascending[middle] ?? 0) <= value) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** Where line `index`, counted from 0, starts and ends, without its line feed. */
const boundsOf = ({ starts }: Lines, index: number) => ({
  from: starts[index] ?? 0,
  to: (starts[index + 1] ?? 1) - 1,
});

/** Where `query` stands in `text`, in any letter case. */
export function search(text: string, query: string): Uint32Array {
  const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");
  return Uint32Array.from(query ? text.matchAll(pattern) : [], ({ index }) => index);
}

/**
 * Lines cut into rows of one height, so that any place can be found without laying out what is before it. A character
 * belongs to the row in which it begins, so a wide one may stand out by a column.
 */
export class Wrapped {
  /** By line, its first row. The last item is the number of rows. */
  readonly #firstRows: Uint32Array;
  /** For the lines that have been shown, where each of their rows starts. */
  readonly #breaks = new Map<number, number[]>();

  constructor(
    readonly lines: Lines,
    readonly columns: number,
  ) {
    const { starts, lastColumns } = lines;
    this.#firstRows = new Uint32Array(starts.length);
    for (let line = 1, rows = 0; line < starts.length; line++) {
      rows += Math.floor((lastColumns[line - 1] ?? 0) / columns) + 1;
      this.#firstRows[line] = rows;
    }
  }

  get rows(): number {
    return this.#firstRows.at(-1) ?? 0;
  }

  /** The row that shows the character at `offset`. */
  rowAt(offset: number): number {
    const line = Math.min(lastUpTo(this.lines.starts, offset), this.lines.starts.length - 2);
    return (this.#firstRows[line] ?? 0) + lastUpTo(this.#breaksOf(line), offset);
  }

  row(index: number) {
    const line = lastUpTo(this.#firstRows, index);
    const whole = boundsOf(this.lines, line);
    const own = index - (this.#firstRows[line] ?? 0);
    const [from = whole.from, to = whole.to] = this.#breaksOf(line).slice(own, own + 2);
    return { line, from, to, isFirst: own === 0, isLast: to === whole.to };
  }

  #breaksOf(line: number): number[] {
    let breaks = this.#breaks.get(line);
    if (breaks) return breaks;
    const { from, to } = boundsOf(this.lines, line);
    breaks = [from];
    for (let at = from, column = 0; at < to; at++) {
      const width = widthOf(this.lines.text.charCodeAt(at));
      if (width > 0 && column >= breaks.length * this.columns) breaks.push(at);
      column += width;
    }
    this.#breaks.set(line, breaks);
    return breaks;
  }
}

/**
 * The line to highlight, counted from 0, and the quote's place in it. `line` is a number from 1, or the line's first
 * words. Without one, it is the first line that holds the quote.
 */
export function locate(lines: Lines, line: number | string | undefined, quote: string | undefined) {
  const { text, starts } = lines;
  let index = typeof line === "number" ? line - 1 : -1;
  if (typeof line === "string")
    index = text.startsWith(line) ? 0 : lastUpTo(starts, text.indexOf(`\n${line}`) + 1 || -1);
  if (line === undefined && quote) index = lastUpTo(starts, text.indexOf(quote));
  if (index < 0 || index >= starts.length - 1) return undefined;
  const { from, to } = boundsOf(lines, index);
  const at = quote ? text.slice(from, to).indexOf(quote) : -1;
  return { line: index, from: from + Math.max(at, 0), length: quote && at >= 0 ? quote.length : 0 };
}
