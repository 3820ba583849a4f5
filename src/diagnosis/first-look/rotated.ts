import type { Citation } from "../../analysis/analyse.js";
import { isLog } from "../../evidence/logs/is-log.js";
import { unrotated } from "../../evidence/logs/rotation.js";
import { firstStamps } from "../../evidence/logs/times.js";
import { countLineFeeds, splitLines } from "../../evidence/text.js";
import { groupBy } from "../../util/collections.js";
import { placeOf, type SourceText } from "../source-texts.js";

/** The files of a rotated log as one text, under the name of the newest. */
interface Joined extends SourceText {
  /** The files that were joined, oldest first, each with the number of lines before it. */
  parts?: { source: SourceText; offset: number }[];
}

const EDGE_CHARS = 16_384;
/** Around a rotation, lines may be written this much out of order. */
const OVERLAP_MS = 5_000;
/** Files of these types each have a header or an envelope, so they cannot be joined. */
const NO_PLAIN_LOG = /\.(?:[ct]sv|json|ya?ml)$/i;

/** Joins the files of each rotated log, so that an error which spans a rotation has one onset and one count. */
export function joinRotated(sources: readonly SourceText[], reference = Date.now()): Joined[] {
  const keyOf = (source: SourceText) => {
    const name = unrotated(source.name);
    const isPart = source.isFile && !source.isPicked && /\S/.test(source.text) && !NO_PLAIN_LOG.test(name);
    return isPart ? `${source.timeZone} ${name}` : source;
  };
  return [...groupBy(sources, keyOf).values()].flatMap((files) => {
    if (files.length === 1) return files;
    const timed = files.map((source) => ({ source, ...spanOf(source, reference) })).sort((a, b) => a.since - b.since);
    // Files that overlap are those of several writers.
    const isSequence = timed.every(({ since }, at) => since >= (timed[at - 1]?.until ?? since) - OVERLAP_MS);
    return isSequence ? join(timed.map(({ source }) => source)) : files;
  });
}

/** The times of a file's first and last lines. They are NaN for a file that is no log, or has no times. */
function spanOf({ text, timeZone }: SourceText, reference: number): { since: number; until: number } {
  const timeOf = (lines: string[]) => firstStamps(lines, 1, { reference, timeZone })[0]?.time ?? Number.NaN;
  const head = text.slice(0, EDGE_CHARS);
  return {
    since: isLog(head) ? timeOf(splitLines(head)) : Number.NaN,
    until: timeOf(splitLines(text.slice(-EDGE_CHARS)).reverse()),
  };
}

function join(files: readonly SourceText[]): Joined[] {
  const newest = files.at(-1);
  if (!newest) return [];
  const texts = files.map(({ text }) => (text.endsWith("\n") ? text : `${text}\n`));
  let lines = 0;
  const parts = files.map((source, at) => {
    const offset = lines;
    lines += countLineFeeds(texts[at] ?? "");
    return { source, offset };
  });
  const holdsWindow = files.every(({ isExcerpt, holds }) => !isExcerpt || holds === "window");
  const holds = holdsWindow ? "window" : !newest.isExcerpt || newest.holds ? "end" : undefined;
  return [{ ...newest, text: texts.join(""), parts, isExcerpt: files.some(({ isExcerpt }) => isExcerpt), holds }];
}

/** Moves a citation of a joined or partial text to the file and the line that it comes from. */
export function placeIn(texts: readonly Joined[], citation: Citation): Citation {
  const text = texts.find(({ evidenceId, name }) => evidenceId === citation.evidenceId && name === citation.source);
  const part = text?.parts?.findLast(({ offset }) => offset < citation.line);
  if (!part) return { ...citation, line: placeOf(text, citation.line) };
  const { source, offset } = part;
  return {
    ...citation,
    evidenceId: source.evidenceId,
    source: source.name,
    line: placeOf(source, citation.line - offset),
  };
}
