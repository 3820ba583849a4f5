import type { Document } from "../../document.js";
import type { LogRecord } from "../log-records.js";
import { type TimeReader, toLogRecord } from "./fields.js";

/** What a format's reader took from a source. */
export interface Export {
  records: LogRecord[];
  /** The entries that have no message. */
  mute?: Entry[] | undefined;
  /** What was left unread, and the fix. */
  problem?: string | undefined;
}

/** Gives undefined for a source of another format. */
export type Format = (document: Document, readTime: TimeReader) => Export | undefined;

/** The fields of one entry, under the names that its tool gives them. */
export interface Entry {
  line: number;
  fields: unknown;
}

/** An entry with no message, such as a blank line that was logged, makes no record. */
export function toRecords(entries: readonly Entry[], readTime: TimeReader): Export {
  const records: LogRecord[] = [];
  const mute: Entry[] = [];
  for (const entry of entries) {
    const record = toLogRecord(entry.fields, entry.line, readTime);
    if (record) records.push(Object.assign(record, { fields: entry.fields }));
    else mute.push(entry);
  }
  return { records, mute };
}

/** Records for the entries that have a time and no message. They tell the checks nothing, but a query must count them. */
export const muteRecordsOf = ({ mute = [] }: Export, readTime: TimeReader): LogRecord[] =>
  mute.flatMap(({ fields, line }) => {
    const record = toLogRecord({ ...Object(fields), message: "(no message)" }, line, readTime);
    return record?.time === undefined ? [] : { ...record, fields };
  });

const SAMPLED_LINES = 200;

/** Lines from all over a source, by which to tell its format. */
export function sampleOf(lines: readonly string[]): string[] {
  const step = Math.ceil(lines.length / SAMPLED_LINES);
  // Neighbours are taken in pairs, so that a log whose lines alternate is not judged by one kind.
  return lines.filter((line, at) => (step === 1 || at % (2 * step) < 2) && line.trim() !== "");
}
