import { countOf, escapeRegExp, sliceWhole } from "../../evidence/text.js";
import { explainReadError, readLines, type TextFile } from "./content.js";

const MAX_MATCHES = 200;
const MAX_NOTES = 20;
/** A long line is cut to this many characters on each side of the match. */
const CONTEXT_CHARS = 400;

interface Matches {
  name: string;
  shown: string[];
  count: number;
  lastLine: number;
}

/** The masked lines that hold `text`, in any letter case. Past the limit, files share the room, so a noisy one hides none. */
export async function search(sources: readonly TextFile[], text: string, signal: AbortSignal): Promise<string> {
  const pattern = new RegExp(escapeRegExp(text), "iu");
  const files: Matches[] = [];
  const faults: string[] = [];
  let room = MAX_MATCHES;

  for (const source of sources) {
    const matches: Matches = { name: source.name, shown: [], count: 0, lastLine: 0 };
    try {
      await collect(source, pattern, matches, signal);
    } catch (error) {
      signal.throwIfAborted();
      faults.push(`[${source.name} could not be searched to its end: ${explainReadError(error)}.]`);
    }
    if (matches.count === 0) continue;
    files.push(matches);
    for (room -= matches.shown.length; room < 0; room++) {
      dropMiddle(files.reduce((fullest, file) => (file.shown.length >= fullest.shown.length ? file : fullest)).shown);
    }
  }

  const cuts = files
    .filter(({ shown, count }) => count > shown.length)
    .map(({ name, shown, count, lastLine }) => {
      return `[${name}: ${countOf(count - shown.length, "more matching line")}, the last at line ${lastLine}.]`;
    });
  const none = files.length === 0 ? [`No match in ${countOf(sources.length, "file")}. The search is literal.`] : [];
  return [...files.flatMap(({ shown }) => shown), ...none, ...limitNotes(cuts), ...limitNotes(faults)].join("\n");
}

async function collect(source: TextFile, pattern: RegExp, matches: Matches, signal: AbortSignal): Promise<void> {
  // Masking adds no text but stars and the quotes around them, so a block without a match cannot gain one.
  const mayMatch = (block: string) => /[*"']/.test(pattern.source) || pattern.test(block);
  for await (const lines of readLines(source, signal, mayMatch)) {
    for (const { number, text } of lines) {
      const match = number > matches.lastLine && pattern.exec(text);
      if (!match) continue;
      matches.lastLine = number;
      matches.count++;
      if (matches.shown.push(`${source.name}:${number}: ${aroundMatch(text, match)}`) > MAX_MATCHES)
        dropMiddle(matches.shown);
    }
  }
}

/** The first matches show when it began, and the last what is wrong now. */
const dropMiddle = (lines: string[]) => lines.splice(Math.floor((lines.length - 1) / 2), 1);

function aroundMatch(line: string, { index, 0: found }: RegExpExecArray): string {
  if (line.length <= found.length + 2 * CONTEXT_CHARS) return line;
  const from = Math.max(0, index - CONTEXT_CHARS);
  const to = index + found.length + CONTEXT_CHARS;
  return `${from > 0 ? "…" : ""}${sliceWhole(line, from, to)}${to < line.length ? "…" : ""}`;
}

function limitNotes(notes: string[]): string[] {
  if (notes.length <= MAX_NOTES) return notes;
  return [...notes.slice(0, MAX_NOTES), `[And so for ${countOf(notes.length - MAX_NOTES, "more file")}. Give a path.]`];
}
