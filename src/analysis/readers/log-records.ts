import { statesLevel } from "../../evidence/logs/message.js";
import { widenTimes } from "../../evidence/logs/pattern.js";
import { continueEvent, type LogEvent } from "../../evidence/logs/traces.js";
import { severityOf } from "../../evidence/severity.js";
import { splitLines, stripControls } from "../../evidence/text.js";
import { findTime } from "../../evidence/time.js";
import { groupBy } from "../../util/collections.js";
import { type Citation, type Document, openDocument } from "../document.js";
import { withSubjects } from "./exports/subjects.js";
import type { Reading, Window } from "./index.js";
import { mineLog } from "./logs.js";

/** One entry of a log, whatever stored or exported it. */
export interface LogRecord {
  /** Its place in the document, counted from 1. */
  line: number;
  /** Epoch milliseconds. */
  time?: number;
  /** If it is missing, the source's name tells whose log it is. */
  service?: string;
  /** A word, a syslog priority from 0 to 7, or one of pino's numbers. A level that the message states overrules it. */
  level?: string | number;
  /** As the program wrote it. It may be JSON, or have several lines, such as those of a stack trace. */
  message: string;
  traceId?: string;
  /** All fields of an exported entry. Only a document that `keepsFields` has them. */
  fields?: unknown;
}

/** A line as its program would have printed it, and the record that it is from. */
interface Line {
  record: LogRecord;
  body: string;
}

/** A level in front would hide that such a line is part of a stack trace. */
const OF_TRACE = /^\s|^Traceback \(/;
/** Later times have no ISO form with a year of four digits. */
const MAX_TIME = Date.UTC(9999, 0);

/**
 * One log for each service. The records may be in any order. Quotes are derived from their messages, unless `isVerbatim`
 * says that the document's own lines are fit to read.
 */
export function readLogRecords(
  source: Document,
  records: readonly LogRecord[],
  window: Window,
  { isVerbatim = false, picked = [] }: { isVerbatim?: boolean; picked?: string[] | undefined } = {},
): Reading {
  const lines = linesOf(withSubjects(inOrder(records)));
  const document = viewOf(source, lines, isVerbatim);
  const span: { firstTime?: number; lastTime?: number } = {};
  const logs = [...groupBy([...lines.keys()], (at) => lines[at]?.record.service ?? "")].map(([component, own]) => {
    const { patterns, firstTime, lastTime } = mineLog(document, window, own);
    for (const time of [firstTime, lastTime]) if (time !== undefined) widenTimes(span, time);
    return { component, document, patterns, isPicked: picked.includes(component) };
  });
  // Each log has the span of the whole source, which shows that a service fell silent while others went on.
  return { logs: logs.map((log) => ({ ...log, ...span })) };
}

/** Oldest first. An export that runs backwards does so within one millisecond too, which a sort would not mend. */
function inOrder(records: readonly LogRecord[]): LogRecord[] {
  let [latest, trend]: [number | undefined, number] = [undefined, 0];
  const timed = records.map((record) => {
    const time = record.time !== undefined && record.time >= 0 && record.time < MAX_TIME ? record.time : latest;
    trend += Math.sign((time ?? 0) - (latest ?? time ?? 0));
    latest = time;
    return time === record.time ? record : { ...record, time };
  });
  return (trend < 0 ? timed.reverse() : timed).sort((a, b) => (a.time ?? 0) - (b.time ?? 0));
}

/** Many collectors make a record of each line of a stack trace. Those are put together, whatever others wrote between. */
function linesOf(records: readonly LogRecord[]): Line[] {
  const events: Line[][] = [];
  const open = new Map<string | undefined, { event: LogEvent; lines: Line[] }>();
  for (const record of records) {
    const texts = splitLines(stripControls(record.message)).filter((text) => text.trim() !== "");
    for (const [at, text] of texts.entries()) {
      const last = open.get(record.service);
      if (last && continueEvent(last.event, 0, text, text)) {
        last.lines.push({ record, body: text });
        continue;
      }
      const body = at === 0 ? withLevel(text, record.level) : text;
      const lines = [{ record, body }];
      open.set(record.service, { event: { line: 0, lastLine: 0, text: body, body }, lines });
      events.push(lines);
    }
  }
  return events.flat();
}

/** A collector may only guess the level, as from the stream, so the one that the program wrote comes first. */
function withLevel(text: string, level: LogRecord["level"] = ""): string {
  const severity = severityOf(`${level}`);
  if (!severity || OF_TRACE.test(text) || statesLevel(text)) return text;
  return text.startsWith('{"') ? `{"level":"${severity}",${text.slice(1)}` : `${severity.toUpperCase()} ${text}`;
}

/** The lines as `docker logs --timestamps` prints them, in a document whose quotes point at their records. */
function viewOf(source: Document, lines: readonly Line[], isVerbatim: boolean): Document {
  const stampOf = (time: number | undefined) => (time === undefined ? "" : `${new Date(time).toISOString()} `);
  const printed = lines.map(({ record, body }) => stampOf(record.time).replace("Z", "000000Z") + body);
  const placeOf = (line: number) => lines[line - 1]?.record.line ?? 1;
  const derive = (line: number, text: string) => source.derive(placeOf(line), text);
  function cite(line: number, focus?: string): Citation {
    const { record, body = "" } = lines[line - 1] ?? {};
    if (isVerbatim && !record?.message.includes("\n")) return source.cite(placeOf(line), focus);
    const stamp = findTime(body.slice(0, 40)) ? "" : stampOf(record?.time);
    const text = stamp + body.trim().replaceAll("\t", " ");
    return derive(line, openDocument({ evidenceId: "", name: "", text }).cite(1, focus).text);
  }
  return {
    ...source,
    text: printed.join("\n"),
    lines: printed,
    derive,
    cite,
    recordAt: (line) => lines[line - 1]?.record,
  };
}
