import { countOf } from "../../../evidence/text.js";
import { parseTime } from "../../../evidence/time.js";
import type { Document } from "../../document.js";
import type { Reading, Window } from "../index.js";
import { readLogRecords } from "../log-records.js";
import { readAwsTail, readAwsText, readGcloudYaml, readLogcli } from "./commands.js";
import { readCsvExport } from "./csv.js";
import { type Export, type Format, muteRecordsOf } from "./entries.js";
import { readJournalFields } from "./journal.js";
import { readJsonExport, readJsonLines } from "./json.js";

const FORMATS: readonly Format[] = [
  readJsonLines,
  readJsonExport,
  readJournalFields,
  readGcloudYaml,
  readAwsText,
  readAwsTail,
  readLogcli,
  readCsvExport,
];

/** Reads a log that a store or a viewer exported, field by field. Undefined when the source is none. */
export function readExport(document: Document, window: Window): Reading | undefined {
  const readTime = (text: string) => parseTime(text, window.until ?? window.since, document.timeZone);
  for (const format of FORMATS) {
    const found = format(document, readTime);
    if (!found) continue;
    if (!document.keepsFields) for (const record of found.records) record.fields = undefined;
    const records = document.keepsFields ? [...found.records, ...muteRecordsOf(found, readTime)] : found.records;
    return { ...readLogRecords(document, records, window), problem: found.problem ?? findGap(found, window) };
  }
  return undefined;
}

/** The reason, if any, why these records cannot show that all was well. */
function findGap({ records }: Export, { until = Infinity }: Window): string | undefined {
  if (records.length === 0) return "It holds no log entry. Check the query and its time, and export it again.";
  const untimed = records.filter(({ time }) => time === undefined);
  if (untimed.length > records.length / 2) {
    return `The time of ${countOf(untimed.length, "record")} cannot be read, first at line ${untimed[0]?.line}. Export times as YYYY-MM-DD HH:MM:SS.`;
  }
  if (records.every(({ time = Infinity }) => time > until)) {
    return "All its entries lie after the window. Check the window and the time zone, or export the incident's time.";
  }
  return undefined;
}
