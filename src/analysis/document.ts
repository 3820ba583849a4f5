import { sliceWhole, splitLines, stripControls } from "../evidence/text.js";
import type { LogRecord } from "./readers/log-records.js";
import type { Records } from "./records.js";

export interface Source {
  evidenceId: string;
  /** A path such as "logs/checkout.log", or a tool call such as `container_logs(container=api)`. */
  name: string;
  /** Already masked. */
  text: string;
  /** It holds only some lines of its file, as a search gives them. */
  isExcerpt?: boolean | undefined;
  /** What an excerpt is known to hold with no line left out: the whole window, or a stretch up to its end. */
  holds?: "window" | "end" | undefined;
  /** Its times may be hours off those of the other sources. */
  isOffClock?: boolean | undefined;
  /** The zone of its times that name none, such as Asia/Shanghai. Readers pass it to `parseTime` and `findTime`. */
  timeZone?: string | undefined;
  /** What its tool handed over beside the text. */
  records?: Records | undefined;
}

export interface Citation {
  evidenceId: string;
  source: string;
  /** 1-based. In a report, 0 stands for a line too deep in a log for its number to be known. */
  line: number;
  /** That line, or a verbatim part of it of 20 to 400 characters. */
  text: string;
  /** Code computed the text from the evidence at that line, as in "p99 of checkout: 120 ms → 2.4 s at 09:25". */
  derived?: boolean;
}

/** A source made ready to be read and quoted. */
export interface Document
  extends Pick<Source, "evidenceId" | "name" | "isExcerpt" | "holds" | "isOffClock" | "timeZone" | "records"> {
  /** Without a byte-order mark, colour codes or carriage returns. Line numbers are those of the source. */
  text: string;
  lines: string[];
  /** Its lines end in CR alone, so it reads as one line. */
  hasBareReturns: boolean;
  /** Its records keep every field of an export. The checks need few, and the rest take much memory. */
  keepsFields?: boolean;
  /** In a view of records: the one that a line was printed from. */
  recordAt?(line: number): LogRecord | undefined;
  /** Quotes a line. Of a long line, it keeps the part around `focus`. */
  cite(line: number, focus?: string): Citation;
  /** A line for people in place of a series, a span or a row, which stands at `line`. */
  derive(line: number, text: string): Citation;
}

const MIN_QUOTE = 20;
const MAX_QUOTE = 400;

export function openDocument(source: Source): Document {
  const text = stripControls(source.text);
  const lines = splitLines(text);
  const original = text === source.text ? lines : splitLines(source.text.replace(/^\ufeff/, ""));
  return {
    evidenceId: source.evidenceId,
    name: source.name,
    isExcerpt: source.isExcerpt,
    holds: source.holds,
    isOffClock: source.isOffClock,
    timeZone: source.timeZone,
    records: source.records,
    text,
    lines,
    hasBareReturns: lines.length === 1 && source.text.trim().includes("\r"),
    derive: (line, text) => ({ evidenceId: source.evidenceId, source: source.name, line, text, derived: true }),
    cite: (line, focus) => ({
      evidenceId: source.evidenceId,
      source: source.name,
      line,
      text: quote(original[line - 1] ?? "", focus),
    }),
  };
}

function quote(line: string, focus = ""): string {
  const trimmed = line.trim();
  if (trimmed.length < MIN_QUOTE) return line;
  if (trimmed.length <= MAX_QUOTE) return trimmed;
  const at = trimmed.indexOf(focus);
  const from = at < MAX_QUOTE * 0.8 ? 0 : Math.min(at - MAX_QUOTE / 2, trimmed.length - MAX_QUOTE);
  return sliceWhole(trimmed, from, from + MAX_QUOTE);
}

/** Quotes a series of a query's reply. The built-in servers put each on a line of its own, after the envelope's. */
export function citeSeries(document: Document, index: number, focus: string): Citation {
  const isOwn = document.lines[index + 1]?.includes(focus);
  return document.cite(
    isOwn
      ? index + 2
      : Math.max(
          document.lines.findIndex((line) => line.includes(focus)),
          0,
        ) + 1,
    focus,
  );
}

/** Whether a source is named by a tool call, such as `container_logs(container=api)`, and not by a path. */
export const isToolCall = (name: string): boolean => /^[\w-]+\(.*\)$/s.test(name);
