import type { Citation, Document } from "../../document.js";

export const SPAN_KINDS = ["internal", "server", "client", "producer", "consumer"] as const;
export type SpanKind = (typeof SPAN_KINDS)[number];

/** Where a record stands in the evidence. */
export interface Place {
  document: Document;
  line: number;
}

/** A span as plain data, which is what the parsers give and the tools hand over. */
export interface SpanData {
  traceId: string;
  id: string;
  parentId: string | undefined;
  service: string;
  pod?: string | undefined;
  /** The pod, host or process that ran it, which tells the replicas of a service apart. */
  instance: string | undefined;
  operation: string;
  kind: SpanKind | undefined;
  /** In epoch milliseconds. NaN when the source gives durations alone. */
  start: number;
  millis: number;
  /** What it says of its failure, which may be "". Undefined when it did not fail. */
  error: string | undefined;
  /** What it says that it called. */
  peer: string | undefined;
  /** The statement that it ran, or the URL that it asked for. */
  detail?: string | undefined;
  /** Its trace was sampled with those right before and after it, so the gaps between them still show a rate. */
  isConsecutive?: boolean;
}

export interface Span extends SpanData {
  /** It comes from a sample with a fixed number of traces for each stretch of time, so counts of such spans are not rates. */
  isSampled?: boolean;
  /** Where the record that holds it begins. One record may hold thousands. Absent until it is evidence. */
  place?: Place;
  /** Its own lines, in a format that people read. */
  quotes?: Citation[];
}

export type Tags = ReadonlyMap<string, string>;

const firstOf = (tags: Tags, keys: readonly string[]) => keys.map((key) => tags.get(key)).find(Boolean);

// These keys are OpenTelemetry's, present and former, and OpenTracing's.
const INSTANCE_KEYS = ["k8s.pod.name", "host.name", "hostname", "service.instance.id"];
const PEER_KEYS = ["peer.service", "db.system.name", "db.system", "server.address", "net.peer.name", "peer.hostname"];
const TYPE_KEYS = ["exception.type", "error.kind", "error.type"];
const MESSAGE_KEYS = ["exception.message", "error.object", "otel.status_description", "error.message", "message"];
const DETAIL_KEYS = ["db.query.text", "db.statement", "url.full", "http.url"];
const STATUS_KEYS = ["http.response.status_code", "http.status_code"];

export const podIn = (tags: Tags) => tags.get("k8s.pod.name");
export const detailIn = (tags: Tags) => firstOf(tags, DETAIL_KEYS);
export const instanceIn = (tags: Tags) => firstOf(tags, INSTANCE_KEYS);
/** A service in a cluster is named by the first label of its address. */
export const peerIn = (tags: Tags) => firstOf(tags, PEER_KEYS)?.replace(/\.[\w-]+\.svc\b.*|:\d+$/, "");

export const kindNamed = (name = "") => SPAN_KINDS.find((kind) => name.toLowerCase().endsWith(kind));

/** `stated` is the message of the span's error status, and undefined when it has no such status. */
export function errorIn(tags: Tags, stated: string | undefined): string | undefined {
  const status = firstOf(tags, STATUS_KEYS);
  if (stated === undefined && tags.get("otel.status_code") !== "ERROR" && !status?.startsWith("5")) return undefined;
  const said = [firstOf(tags, TYPE_KEYS), firstOf(tags, MESSAGE_KEYS) ?? stated].filter(Boolean).join(": ");
  return said || (status ? `HTTP ${status}` : "");
}

const BASE64 = /^(?:[a-z\d+/]{4})*[a-z\d+/]{2}[a-z\d+/=]=$/i;

/** In lower-case hex. Tempo gives ids in base64. */
export function hexOf(id: string): string {
  if (!BASE64.test(id)) return id.toLowerCase();
  // The console runs the readers in a browser, which has no Buffer.
  let hex = "";
  for (const byte of atob(id)) hex += byte.charCodeAt(0).toString(16).padStart(2, "0");
  return hex;
}
