import type { Document } from "../../analysis/document.js";
import type { Log, Pattern } from "../../analysis/readers/logs.js";
import { unwrap } from "../../evidence/logs/header.js";
import { readMessage, timeOfLine } from "../../evidence/logs/message.js";
import { continueEvent, type LogEvent } from "../../evidence/logs/traces.js";
import { findTime } from "../../evidence/time.js";
import { groupBy } from "../../util/collections.js";

/** A line of a log, with its stack trace if it has one. */
export interface Event {
  document: Document;
  /** In `document`, from 1. */
  line: number;
  time: number | undefined;
  service: string;
  level: string;
  pattern: string | undefined;
  /** The event's own line, and then those of its stack trace. */
  lines: string[];
}

/** Every event of the logs, also those that are in no pattern because their log has too many. */
export function eventsOf(logs: readonly Log[], reference: number): Event[] {
  return [...groupBy(logs, ({ document }) => document)].flatMap(([document, own]) => walk(document, own, reference));
}

function walk(document: Document, logs: readonly Log[], reference: number): Event[] {
  const mined = new Map<number, { service: string; pattern: Pattern }>();
  const times = new Map<number, number>();
  const writers = new Map<string | undefined, string>();
  for (const { component: service, patterns } of logs) {
    for (const pattern of patterns) {
      const origin = { service, pattern };
      for (const line of pattern.lines ?? []) mined.set(line, origin);
      for (const { line, time } of pattern.events) times.set(line, time);
      writers.set(pattern.prefix, service);
    }
  }

  const events: Event[] = [];
  // The last event of each prefix, because the lines of several containers interleave.
  const open = new Map<string | undefined, { trace: LogEvent; event: Event }>();
  for (const [index, text] of document.lines.entries()) {
    const line = index + 1;
    const { prefix, stamp, body } = unwrap(text);
    if (body.trim() === "") continue;
    const [known, last] = [mined.get(line), open.get(prefix)];
    if (!known && last && continueEvent(last.trace, line, text, body)) {
      last.event.lines.push(body);
      continue;
    }
    const ownTime = () => (stamp ? findTime(stamp) : timeOfLine(body, reference, document.timeZone))?.time;
    const event = {
      document,
      line,
      time: known ? times.get(line) : (ownTime() ?? events.at(-1)?.time),
      service: known?.service ?? writers.get(prefix) ?? prefix ?? "",
      level: known?.pattern.severity ?? readMessage(body).severity,
      pattern: known?.pattern.template,
      lines: [body],
    };
    events.push(event);
    open.set(prefix, { trace: { line, lastLine: line, text, body }, event });
  }
  return events;
}
