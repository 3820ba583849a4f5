import { fieldsOf } from "../../../util/collections.js";
import { parseJson } from "../../../util/json.js";
import type { Entry } from "./entries.js";
import { originOf } from "./fields.js";
import type { Layout } from "./json.js";
import type { Item } from "./json-items.js";

/** Gives each entry the service and level of its stream, whose labels may stand before or after it. */
function withLabels(
  items: readonly Item[],
  labelsPath: RegExp,
  read: { labels(value: unknown): unknown; entry(value: unknown): object },
): Entry[] {
  const streams = items.filter(({ path }) => labelsPath.test(path));
  const origins = new Map(streams.map(({ owners, json }) => [owners.at(-1), originOf(read.labels(parseJson(json)))]));
  return items.flatMap(({ path, owners, json, line }) => {
    if (path === "" || labelsPath.test(path)) return [];
    const value = parseJson(json);
    const origin = origins.get(owners.find((owner) => origins.has(owner)));
    return { line, fields: value === undefined ? undefined : { ...origin, ...read.entry(value) } };
  });
}

/** The reply of Loki's query API, and the body of a push. */
export const LOKI: Layout = {
  mark: /"resultType"\s*:\s*"streams"|^\s*\{\s*"streams"\s*:\s*\[/,
  paths: /(?:result|streams)\[\]\.(?:stream|values\[\])$/,
  entriesOf: (items) =>
    withLabels(items, /\.stream$/, {
      labels: (labels) => labels,
      entry(value) {
        const [time, message, metadata]: unknown[] = Array.isArray(value) ? value : [];
        return { time, message, attributes: fieldsOf(metadata).structuredMetadata ?? metadata };
      },
    }),
};

/** OTLP JSON, as the Collector's file exporter writes it. */
export const OTLP: Layout = {
  mark: /"resource_?Logs"\s*:\s*\[/i,
  paths: /resource_?Logs\[\]\.(?:resource|\w+\[\]\.log_?Records\[\])$/i,
  entriesOf: (items) =>
    withLabels(items, /\.resource$/, {
      labels: (resource) => attributesOf(fieldsOf(resource).attributes),
      entry(value) {
        const { body, attributes, ...rest } = fieldsOf(value);
        return { ...rest, body: plainValue(body), attributes: attributesOf(attributes) };
      },
    }),
};

const MAX_DEPTH = 6;

function attributesOf(list: unknown, depth = 0): object {
  const pairs = Array.isArray(list) && depth < MAX_DEPTH ? list.map(fieldsOf) : [];
  return Object.fromEntries(pairs.map(({ key, value }) => [String(key), plainValue(value, depth)]));
}

/** OTLP wraps each value in an object whose one key names its type. */
function plainValue(wrapped: unknown, depth = 0): unknown {
  const [inner] = Object.values(fieldsOf(wrapped));
  return typeof inner === "object" ? attributesOf(fieldsOf(inner).values, depth + 1) : inner;
}
