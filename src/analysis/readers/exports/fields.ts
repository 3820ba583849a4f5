import { isError, type Severity, severityOf } from "../../../evidence/severity.js";
import { parseTime } from "../../../evidence/time.js";
import { parseJson } from "../../../util/json.js";
import type { LogRecord } from "../log-records.js";
import {
  DURATION,
  ERROR,
  ERROR_TYPE,
  LEVEL,
  MESSAGE,
  METHOD,
  PATH,
  PEER,
  SCALES,
  SERVICE,
  STACK,
  STATUS,
  TIME,
  TRACE_ID,
} from "./names.js";
import { programOf } from "./subjects.js";

/** Reads a time as a source spells it, in epoch milliseconds. */
export type TimeReader = (text: string) => number | undefined;

/** Values by their path, in lower case and without marks, so that `log.level`, `log_level` and `logLevel` are one. */
type Fields = Map<string, string>;

/** Keys that only wrap other fields. Their content is read as if it stood one level up. */
const WRAPPER =
  /^(?:source|fields|labels|(?:resource)?attributes|jsonpayload|json|logprocessed|properties|content|result)$/;
/** A program's own JSON, which some tools export as an object and others as text. */
const OWN_JSON = /^(?:message|body|jsonpayload)$/;
const MAX_DEPTH = 6;

/**
 * The record in one Elasticsearch `_source`, or in any object whose fields have the usual names, be they nested or
 * dotted. It is undefined when nothing in the object is a message.
 */
export function toLogRecord(source: unknown, line: number, readTime: TimeReader = parseTime): LogRecord | undefined {
  let fields = flatten(source);
  let said = first(fields, MESSAGE);
  const inner = said?.startsWith("{") ? flatten(parseJson(said)) : undefined;
  // Docker and Fluent Bit wrap a program's line in JSON of their own.
  if (inner?.has("log") && (inner.has("stream") || serviceOf(inner))) {
    [fields, said] = [new Map([...inner, ...fields]), inner.get("log")];
  }
  const message = messageOf(fields, said) || fields.get("jsonpayload");
  if (!message) return undefined;
  return {
    line,
    time: timeOf(fields, readTime),
    service: serviceOf(fields) ?? (inner && serviceOf(inner)) ?? awsServiceOf(fields),
    level: levelOf(fields),
    message,
    traceId: first(fields, TRACE_ID)?.replace(/^projects\/.*\//, ""),
  };
}

/** What the labels of a stream say of each of its entries. */
export function originOf(labels: unknown): Pick<LogRecord, "service" | "level"> {
  const fields = flatten(labels);
  return { service: serviceOf(fields), level: levelOf(fields) };
}

/** A field's name as the lists of usual names spell it. */
export const keyOf = (name: string) => extend("", name);

/** What a column of this name holds. */
export function roleOf(heading: string): "time" | "message" | undefined {
  const name = keyOf(heading);
  if (TIME.includes(name)) return "time";
  return MESSAGE.includes(name) || name === "source" ? "message" : undefined;
}

/** A level from error upwards. A collector gives all that a program prints one mild level, which would hide its errors. */
export function graveLevel(level = ""): Severity | undefined {
  const severity = severityOf(level);
  return isError(severity) ? severity : undefined;
}

function flatten(source: unknown): Fields {
  const fields: Fields = new Map();
  // The queue grows as it is walked, so that a field near the top wins over a deeper one of the same name.
  const queue = [{ path: "", value: source, depth: 0 }];
  for (const { path, value, depth } of queue) {
    const one = plainOf(value, path);
    if (typeof one === "string" || typeof one === "number") {
      // Kibana writes a dash for a field that a row lacks.
      if (!fields.has(path) && !/^\s*-?$/.test(`${one}`)) fields.set(path, `${one}`);
    } else if (typeof one === "object" && one !== null && !Array.isArray(one) && depth < MAX_DEPTH) {
      const inners = Object.entries(one);
      if (OWN_JSON.test(path) && inners.length > 0 && !fields.has(path)) fields.set(path, stringify(one));
      for (const [key, inner] of inners) queue.push({ path: extend(path, key), value: inner, depth: depth + 1 });
    }
  }
  return fields;
}

/** `JSON.stringify` overflows the stack on a value that is nested thousands deep. */
function stringify(value: object): string {
  const depths = new WeakMap<object, number>();
  return JSON.stringify(value, function (this: object, _, inner: unknown) {
    if (typeof inner !== "object" || inner === null) return inner;
    const depth = (depths.get(this) ?? 0) + 1;
    depths.set(inner, depth);
    return depth > MAX_DEPTH ? "…" : inner;
  });
}

function plainOf(value: unknown, path: string): unknown {
  // A cell of a CSV may hold a whole object.
  if (typeof value === "string" && /^(?:source|labels|attributes)$/.test(path)) return parseJson(value) ?? undefined;
  if (!Array.isArray(value)) return value;
  // The journal gives a message that has colour codes as its bytes.
  if (path === "message" && value.every(Number.isInteger)) return new TextDecoder().decode(Uint8Array.from(value));
  // Elasticsearch gives each of a hit's `fields` as a list.
  return value.length === 1 ? value[0] : value;
}

function extend(path: string, key: string): string {
  const parts = key
    .slice(0, 200)
    .toLowerCase()
    .replace(/\.keyword$| \(utc\)$| \[utc\]$/, "")
    .split(".");
  return parts.reduce((above, part) => (WRAPPER.test(above) ? "" : above) + part.replace(/[^\p{L}\d]/gu, ""), path);
}

function first(fields: Fields, among: readonly string[]): string | undefined {
  return fields.get(among.find((name) => fields.has(name)) ?? " ");
}

function timeOf(fields: Fields, readTime: TimeReader): number | undefined {
  for (const name of TIME) {
    const time = fields.has(name) ? readTime(fields.get(name)?.slice(0, 80) ?? "") : undefined;
    if (time !== undefined) return time;
  }
  return undefined;
}

/** Names that are no service: the placeholder of Loki and OpenTelemetry, and systemd's login sessions. */
const NO_SERVICE = /^unknown_service|^user@\d+\.service$|\.scope$/;

function serviceOf(fields: Fields): string | undefined {
  const name = SERVICE.find((one) => fields.has(one) && !NO_SERVICE.test(fields.get(one) ?? ""));
  // Datadog's CSV has quotes within its quotes, and Docker's names begin with a slash.
  const service = fields
    .get(name ?? " ")
    ?.replace(/^["/]|"$|\.service$/g, "")
    .trim();
  return service && name === "syslogidentifier" ? programOf(service) : service;
}

/** CloudWatch knows only a stream, such as ecs/CONTAINER/TASK, and a group, such as /aws/lambda/FUNCTION. */
function awsServiceOf(fields: Fields): string | undefined {
  const container = /^[^/]+\/([^/]+)\/[\da-f-]{32,36}$/.exec(first(fields, ["logstreamname", "logstream"]) ?? "")?.[1];
  const group = first(fields, ["loggroupname", "loggroup"]) ?? /^\d{12}:(\S+)$/.exec(fields.get("log") ?? "")?.[1];
  return container ?? group?.split("/").at(-1);
}

function levelOf(fields: Fields): Severity | undefined {
  for (const name of LEVEL) {
    const level = fields.get(name)?.trim();
    if (level === undefined) continue;
    if (name === "priority") return graveLevel(level);

    // A status that is a number belongs to a request.
    if (name === "status" && /^\d+$/.test(level)) continue;
    const severity = severityOf(level, SCALES[name]);
    // Datadog and Google Cloud say "info" of every line whose level they do not know.
    if (severity === "info" && (name === "status" || fields.has("textpayload"))) return undefined;
    if (severity) return severity;
  }
  return undefined;
}

/** Puts back into the message what a logger or a pipeline took out into fields: the error, the request and the stack. */
function messageOf(fields: Fields, said = ""): string {
  if (said.startsWith("{")) return said;
  // Lambda's runtimes end the lines of a stack trace with a carriage return alone.
  const [head = "", ...rest] = said.split(/\r\n?|\n/);
  const isNew = (part: string | undefined): part is string => part !== undefined && !said.includes(part);
  const error = [first(fields, ERROR_TYPE), first(fields, ERROR)].filter(isNew);
  const [status, duration, peer, stack] = [STATUS, DURATION, PEER, STACK].map((among) => first(fields, among));
  const request = /^[1-5]\d\d$/.test(status ?? "")
    ? [...[first(fields, METHOD), first(fields, PATH)].filter(isNew), ...(isNew(status) ? [`status=${status}`] : [])]
    : [];
  const took = isNew(duration) && Number(duration) >= 0 ? `duration=${duration}ms` : "";
  const line = [[head.trimEnd(), ...error].filter(Boolean).join(": "), ...request, took, isNew(peer) && `peer=${peer}`]
    .filter(Boolean)
    .join(" ");
  return [line, ...rest, ...[stack].filter(isNew)].join("\n").trimEnd();
}
