import { fieldsOf, unique } from "../../../util/collections.js";
import { parseJson } from "../../../util/json.js";
import type { Document } from "../../document.js";
import type { LogRecord } from "../log-records.js";
import { type Entry, type Format, sampleOf, toRecords } from "./entries.js";
import { toLogRecord } from "./fields.js";
import { findItems, type Item } from "./json-items.js";
import { LOKI, OTLP } from "./streams.js";

/** Where a tool keeps its entries, and how to get at their fields. */
export interface Layout {
  /** Found near the start of the text. */
  mark: RegExp;
  paths: RegExp;
  entriesOf(items: readonly Item[]): Entry[];
}

/** Any object, or any list near the top: Elasticsearch's hits, CloudWatch's events, Datadog's data and so on. */
const ANY_LIST: Layout = {
  mark: /^/,
  paths:
    /^\[\]$|\bhits\.hits\[\]$|^(?:\w+\.)?(?:\w*(?:events|logs|entries|results?)|data|items|records|rows|lines|messages)\[\]$/i,
  entriesOf: (items) => items.map(({ json, line }) => ({ line, fields: fromPairs(parseJson(json)) })),
};

const START = /^\s*(?:data: )?(?:\{\s*"|\[\s*[[{])/;
const HEAD_CHARS = 20_000;
/** Keys by which a line shows that a collector wrapped the program's own. */
const WRAPPED =
  /"(?:__REALTIME_TIMESTAMP|_source|insertId|logName|resourceLogs|logEvents|logStreamName|_raw|kubernetes|labels"\s*:\s*\{.{0,2000}"line)"\s*:/;

/** A program's own JSON lines stay as they are. They need records only if several services wrote them, or newest first. */
export const readJsonLines: Format = (document, readTime) => {
  const sample = sampleOf(document.lines);
  if (!isJsonLines(sample)) return undefined;
  const some = sample.flatMap((text) => toLogRecord(parseJson(text), 0, readTime) ?? []);
  const services = some.flatMap(({ service }) => service ?? []);
  // On a few lines, a service's name tells who was called.
  const isShared = unique(services).length > 1 && services.length >= 0.8 * sample.length;
  const isBackwards = (some[0]?.time ?? 0) > (some.at(-1)?.time ?? Infinity);
  if (!(isShared || isBackwards) || some[0]?.time === undefined) return undefined;
  let last: LogRecord | undefined;
  const records = document.lines.map((message, at): LogRecord => {
    const own = message.startsWith("{") ? toLogRecord(parseJson(message), at + 1, readTime) : undefined;
    last = own ?? last;
    return { ...own, line: at + 1, time: last?.time, service: isShared ? last?.service : undefined, message };
  });
  return { records };
};

function isJsonLines(sample: readonly string[]): boolean {
  const objects = sample.filter((line) => line.startsWith('{"'));
  // A whole reply may stand on one line too, but then it has no message of its own.
  const isLog = objects.length > 1 || objects.some((line) => toLogRecord(parseJson(line), 0));
  return isLog && objects.length > sample.length / 2 && !objects.some((line) => WRAPPED.test(line));
}

/** One JSON value or many, indented or on one line each. */
export const readJsonExport: Format = (document, readTime) => {
  const head = document.text.slice(0, HEAD_CHARS);
  if (!START.test(head) || isJsonLines(sampleOf(document.lines))) return undefined;
  const layout = [OTLP, LOKI].find(({ mark }) => mark.test(head)) ?? ANY_LIST;
  const parts = partsOf(document).map(({ text, line }) => {
    const { items, isWhole } = findItems(text, layout.paths, line);
    const entries = layout.entriesOf(items);
    return { line, entries, isBroken: !isWhole || entries.some(({ fields }) => fields === undefined) };
  });
  const entries = parts.flatMap((part) => part.entries);
  const { records, mute } = toRecords(entries, readTime);
  const timed = records.filter(({ time }) => time !== undefined);
  if (layout === ANY_LIST && timed.length <= entries.length / 2) return undefined;
  const broken = parts.find(({ isBroken }) => isBroken);
  const problem = broken
    ? `The JSON that begins at line ${broken.line} is cut off or malformed, so entries may be missing. Save it again, whole.`
    : findShortfall(document.text, entries.length);
  return { records, mute, problem };
};

/** Where each value has a line of its own, a broken one costs only that line. */
function partsOf({ text, lines }: Document): { text: string; line: number }[] {
  const isOneALine = /^(?:data: )?[[{].*[\]}]\s*$/.test(lines[0] ?? "");
  return isOneALine ? lines.map((one, at) => ({ text: one, line: at + 1 })) : [{ text, line: 1 }];
}

/** CloudWatch Logs Insights gives a row as a list of names and values. */
function fromPairs(value: unknown): unknown {
  if (!Array.isArray(value)) return value;
  return Object.fromEntries(value.map(fieldsOf).map(({ field, value }) => [String(field), value]));
}

const TOTAL = /"hits"\s*:\s*\{\s*"total"\s*:\s*(?:\{\s*"value"\s*:\s*)?(\d+)/;
const UNFINISHED = /"timed_out"\s*:\s*true|"_shards"\s*:\s*\{[^{}]{0,200}"failed"\s*:\s*[1-9]/;
const NEXT_PAGE = /"next(?:Page)?Token"\s*:\s*"[^"]/i;

/** A reply may say itself that it is only a part of what matched. */
function findShortfall(text: string, count: number): string | undefined {
  const ends = text.slice(0, 500) + text.slice(-2_000);
  const total = Number(TOTAL.exec(ends)?.[1]);
  if (total > count) return `It holds ${count} of the ${total} entries that matched. Raise size, or narrow the query.`;
  if (UNFINISHED.test(ends)) return "The search timed out or failed on some shards. Run it again, for a shorter time.";
  return NEXT_PAGE.test(ends) ? "It is one page of a longer reply. Export all pages, or narrow the query." : undefined;
}
