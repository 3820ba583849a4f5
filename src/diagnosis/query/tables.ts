import { findChanges } from "../../analysis/changes.js";
import type { Reading } from "../../analysis/readers/index.js";
import { groupBy } from "../../util/collections.js";
import type { Evidence, TableSource } from "./evidence.js";
import { eventsOf } from "./log-events.js";
import { readFields } from "./log-fields.js";
import { resourcesOf, toJson } from "./resources.js";

export type Cell = string | number | null;

interface Table {
  /** As `CREATE TABLE` takes them. */
  columns: string;
  /** Whether a source with this reading feeds the table. */
  isIn(reading: Reading): unknown;
  rows(evidence: Evidence): Iterable<(Cell | undefined)[]>;
}

export const TABLES = {
  logs: {
    columns: "time, service, level COLLATE NOCASE, message, pattern, trace_id, fields, source, line",
    isIn: ({ logs }) => logs,
    rows: logRows,
  },
  points: {
    columns: "time, service, metric, series, value, unit, source",
    isIn: ({ series }) => series,
    rows: pointRows,
  },
  spans: {
    columns: "time, service, operation, kind, duration_ms, error, trace_id, span_id, parent_id, fields, source",
    isIn: ({ spans }) => spans,
    rows: spanRows,
  },
  resources: {
    columns: "kind COLLATE NOCASE, namespace, name, service, problem, fields, manifest, description, source",
    isIn: ({ capture, containers, units, disks, probes, databases }) =>
      capture ?? units ?? databases ?? containers?.[0] ?? disks?.[0] ?? probes?.[0],
    rows: resourceRows,
  },
  changes: {
    columns: "time, service, summary, diff, source",
    isIn: ({ changes, commits, changeEvents, capture, logs }) => changes ?? commits ?? changeEvents ?? capture ?? logs,
    rows: changeRows,
  },
} satisfies Record<string, Table>;

export type TableName = keyof typeof TABLES;

/** A time in SQLite's own form, so that it compares rightly with what `datetime()` gives. */
export function toSqlTime(time: number | undefined): string | undefined {
  return new Date(time ?? Number.NaN)
    .toJSON()
    ?.replace("T", " ")
    .replace(/(?:\.000)?Z$/, "");
}

/** Reads may overlap, as two stretches of one file or two queries of one store do. What they share counts once. */
function createRepeatTest({ read }: Evidence): (source: TableSource | undefined, key: () => string) => boolean {
  const groups = groupBy(read, ({ source }) => (source.isFile ? source.name : ""));
  const counts = new Map<string, { source: TableSource; own: number; most: number }>();
  return (source, keyOf) => {
    const group = source?.isFile ? source.name : "";
    if (!source || groups.get(group)?.length === 1) return false;
    const key = `${group} ${keyOf()}`;
    const before = counts.get(key);
    // One read may well hold the same line twice.
    const own = before?.source === source ? before.own + 1 : 1;
    const most = before?.most ?? 0;
    counts.set(key, { source, own, most: Math.max(own, most) });
    return own <= most;
  };
}

function sourceFinder({ read }: Evidence) {
  const sources = new Map(read.map(({ source }) => [`${source.evidenceId} ${source.name}`, source]));
  return (place: { evidenceId: string; source: string }) => sources.get(`${place.evidenceId} ${place.source}`);
}

function* logRows(evidence: Evidence) {
  const [isRepeat, sourceOf] = [createRepeatTest(evidence), sourceFinder(evidence)];
  const events = eventsOf(evidence.model.logs, evidence.reference);
  for (const { document, line, time, service, level, pattern, lines } of events) {
    const [first = ""] = lines;
    const place = document.cite(line);
    const source = sourceOf(place);
    if (isRepeat(source, () => `${source?.isFile ? "" : service} ${time} ${first}`)) continue;
    const record = document.recordAt?.(line);
    const { fields, traceId = record?.traceId } = readFields(first, record?.fields);
    const lineNumber = source?.lineNumbers?.[place.line - 1] ?? place.line;
    const origin = [place.source, lineNumber || null];
    yield [toSqlTime(time), service, level, lines.join("\n"), pattern, traceId, JSON.stringify(fields), ...origin];
  }
}

function* pointRows(evidence: Evidence) {
  const [isRepeat, sourceOf] = [createRepeatTest(evidence), sourceFinder(evidence)];
  for (const { subject, metric, title, unit, isCounter, samples, quote } of evidence.model.series) {
    const place = quote("");
    const source = sourceOf(place);
    const { times, values } = samples();
    const shownUnit = isCounter ? `${unit ?? ""}/s` : unit;
    for (const [at, time] of times.entries()) {
      if (isRepeat(source, () => `${title} ${time} ${values[at]}`)) continue;
      yield [toSqlTime(time), subject, metric, title, values[at], shownUnit, place.source];
    }
  }
}

function* spanRows({ model }: Evidence) {
  for (const span of model.spans) {
    const { start, service, operation, kind, millis, error, traceId, id, parentId, place } = span;
    const fields = { instance: span.instance, callee: span.callee, detail: span.detail, own_ms: span.ownMillis };
    const call = [model.resolve(service), operation, kind, millis, error === "" ? "failed" : error];
    yield [toSqlTime(start), ...call, traceId, id, parentId, JSON.stringify(fields), place?.document.name];
  }
}

function* resourceRows({ model, read }: Evidence) {
  const documents = read.flatMap(({ document, readings }) => (readings.some(({ capture }) => capture) ? document : []));
  const resources = resourcesOf(model, documents);
  for (const { kind, namespace, name, problem, fields, manifest, description, quote } of resources) {
    const wholes = [manifest, description].map((whole) => whole && JSON.stringify(whole));
    yield [kind || "unknown", namespace, name, model.resolve(name), problem, toJson(fields), ...wholes, quote?.source];
  }
}

function* changeRows({ model }: Evidence) {
  for (const { time, age, entity, summary, diff, evidence } of findChanges(model)) {
    const when = time === undefined && age ? ` (${age})` : "";
    yield [toSqlTime(time), entity && model.resolve(entity), summary + when, diff, evidence[0]?.source];
  }
}
