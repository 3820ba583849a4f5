import { keyOf } from "../../analysis/readers/exports/fields.js";
import { DURATION, METHOD, PATH, STATUS, TRACE_ID } from "../../analysis/readers/exports/names.js";
import { ID_IN_PATH } from "../../analysis/spans/link.js";
import { parseJson } from "../../util/json.js";

export type Fields = Record<string, unknown>;

const MAX_DEPTH = 5;
const MAX_PARSED_CHARS = 100_000;

const PAIR = /(?<![^\s,;([{])([A-Za-z_@][\w.@-]{0,80})=(?:"((?:[^"\\]|\\.)*)"|([^\s"]*))/g;
const REQUEST =
  /\b(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) +"?((?:https?:\/\/|\/)[^\s"\\]*)(?: HTTP\/[\d.]+)?\\?"?(?: (?:- |-> )?"?([1-5]\d\d)(?![\w.]))?/;
/** HAProxy, Gin and AWS's load balancers write the status before the request. */
const STATUS_FIRST = /(?:(?:\/[+-]?\d{1,9}){4} |^\[GIN\] [^|]+\| ?|:\d+ \S+(?: -?[\d.]+){3} )([1-5]\d\d) /;
const COMBINED = /^(\S+) \S+ \S+ \[[^\]]+\] "[^"]*" (\d{3}) (\d+|-)(?: "([^"]*)" "([^"]*)")?/;

const TRACE_IN_TEXT = /\btrace[ _.-]?id\W{1,4}([\w-]{8,64})/i;

const NAMES = {
  status: [...STATUS, "httpstatus", "responsestatus", "responsestatuscode", "downstreamstatus", "respstatus", "code"],
  path: [...PATH, "requestpath", "httppath", "httptarget", "reqpath", "requesturl", "endpoint", "route"],
};

/**
 * The fields that a line of a log states, as JSON, as `key=value` or as an access log, and its request under fixed names.
 * `entry` is what an export holds around the line.
 */
export function readFields(line: string, entry: unknown): { fields: Fields; traceId: string | undefined } {
  const body = line.slice(0, MAX_PARSED_CHARS);
  const { _source, attributes, ...outer } = Object(entry);
  const inner = objectIn(body) ?? { ...accessFieldsIn(body), ...pairsIn(body) };
  const own: Fields = { ...outer, ...Object(_source), ...(typeof attributes === "object" && attributes), ...inner };
  const named = byUsualName(own);
  const find = (names: readonly string[], form: RegExp) =>
    names.map((name) => named.get(name)).find((value) => value !== undefined && form.test(value));

  const [, method, target, statusAfter] = REQUEST.exec(body) ?? [];
  const status = find(NAMES.status, /^[1-5]\d\d$/) ?? statusAfter ?? (method && STATUS_FIRST.exec(body)?.[1]);
  const url = find(NAMES.path, /^(?:https?:\/)?\//) ?? target;
  const path = url && (url.replace(/^https?:\/\/[^/]*|[?#].*/gs, "") || "/");
  const duration = find(DURATION, /^\d+(?:\.\d+)?$/);
  const fields = {
    ...own,
    ...(status && { status: Number(status) }),
    ...(path && { path, endpoint: path.replace(ID_IN_PATH, "/:id"), method: find(METHOD, /^\w+$/) ?? method }),
    ...(duration && { duration_ms: Number(duration) }),
  };
  return { fields, traceId: find(TRACE_ID, /^\S+$/)?.replace(/^projects\/.*\//, "") ?? TRACE_IN_TEXT.exec(body)?.[1] };
}

/** A logger may print its fields as JSON after a header in plain text. */
function objectIn(body: string): Fields | undefined {
  const start = body.indexOf('{"');
  return start >= 0 && body.trimEnd().endsWith("}") ? (parseJson(body.slice(start)) as Fields | undefined) : undefined;
}

function pairsIn(body: string): Fields {
  const pairs = Array.from(body.matchAll(PAIR), ([, key, quoted, bare = ""]) => {
    const value = quoted?.replace(/\\(["\\])/g, "$1") ?? bare.replace(/[,;]$/, "");
    return [key, /^-?(?:0|[1-9]\d{0,14})(?:\.\d+)?$/.test(value) ? Number(value) : value];
  });
  return Object.fromEntries(pairs);
}

function accessFieldsIn(body: string): Fields {
  const [, client, status, bytes, referer, agent] = COMBINED.exec(body) ?? [];
  return client ? { client, status: Number(status), bytes: Number(bytes) || 0, referer, agent } : {};
}

const usualNames = new Map<string, string>();

/** The plain values at any depth, under the spelling of the lists of usual names. One near the top wins. */
function byUsualName(fields: Fields): Map<string, string> {
  const named = new Map<string, string>();
  if (usualNames.size > 10_000) usualNames.clear();
  const queue = [{ prefix: "", object: fields as object, depth: 1 }];
  for (const { prefix, object, depth } of queue) {
    for (const [key, value] of Object.entries(object)) {
      const path = prefix + key;
      if (typeof value === "object") {
        if (value && depth < MAX_DEPTH) queue.push({ prefix: `${path}.`, object: value, depth: depth + 1 });
        continue;
      }
      const name = usualNames.get(path) ?? keyOf(path);
      usualNames.set(path, name);
      if (value !== undefined && !named.has(name)) named.set(name, String(value));
    }
  }
  return named;
}
