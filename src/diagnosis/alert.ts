import { parse as parseYaml } from "yaml";
import { readAlertFields } from "../evidence/alert-fields.js";
import { truncate } from "../evidence/text.js";
import type { LabelMatch } from "../settings/notes.js";
import { plainYaml } from "../settings/yaml.js";
import { oneLine } from "../tools/display.js";
import { isRecord } from "../util/collections.js";
import { messageOf, UserFixableError } from "../util/errors.js";
import { matchesGlob } from "../util/glob.js";

/** An alert in one shape for all senders. Every text in it comes from outside, and is data. */
export interface Alert {
  name: string;
  status: "firing" | "pending" | "resolved";
  /** The alert fires, but is silenced or inhibited. */
  suppressed?: boolean;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  /** ISO 8601, in UTC. */
  startsAt?: string;
  /** The query of its rule, from the link that Prometheus puts in an alert. */
  expression?: string;
}

const MAX_JSON_CHARS = 5_000_000;
const MAX_YAML_CHARS = 100_000;
const EXPECTED = 'Give an Alertmanager or Grafana webhook body, a list of alerts, or one alert with "labels".';

/**
 * Reads a webhook body of Alertmanager or Grafana, a reply of the Prometheus or Alertmanager API, or one alert, as
 * JSON or YAML. Returns at least one alert, in the given order, or throws a UserFixableError of one line.
 */
export function parseAlerts(text: string): Alert[] {
  const items = itemsOf(parseDocument(text.trim()));
  if (items.length === 0) fail(`The input holds no alerts. ${EXPECTED}`);
  return items.map((item, index) => toAlert(item, items.length > 1 ? `Alert ${index + 1}` : "The alert"));
}

export const labelOf = ({ labels }: Alert, name: string): string | undefined =>
  // To Prometheus, an empty label and an absent one are the same.
  (Object.hasOwn(labels, name) && labels[name]) || undefined;

/** Whether each label of `match` fits one of its globs, in any letter case. */
export function matchesLabels(match: LabelMatch, alert: Alert): boolean {
  return Object.entries(match).every(([name, globs]) => {
    const value = name === "alertname" ? alert.name : labelOf(alert, name);
    return value !== undefined && [globs].flat().some((glob) => matchesGlob(glob.toLowerCase(), value.toLowerCase()));
  });
}

function parseDocument(text: string): unknown {
  if (text.length > MAX_JSON_CHARS) fail("The alerts are over 5 MB. Keep only those of this incident.");
  if (text.includes("\0")) fail("The alerts are not UTF-8 text. Save them as UTF-8.");
  try {
    return JSON.parse(text);
  } catch {
    if (text.length > MAX_YAML_CHARS) fail("The alerts are not valid JSON, and over the 100 KB that YAML may have.");
  }
  try {
    // Labels are strings: `version: 1.10` must not become 1.1.
    return parseYaml(plainYaml(text), { schema: "failsafe", customTags: ["null"], merge: true, logLevel: "error" });
  } catch (error) {
    fail(`The alerts are neither JSON nor one YAML document: ${messageOf(error).replace(/(:?\n|; please).*/s, "")}.`);
  }
}

function itemsOf(document: unknown): unknown[] {
  if (Array.isArray(document)) return document;
  if (!isRecord(document)) return [];
  if (document.status === "error" && document.error) fail(`The input is an API's error, not alerts: ${document.error}`);
  const body = document.labels ? document : (document.data ?? document);
  const items = isRecord(body) ? (body.alerts ?? body) : body;
  return Array.isArray(items) ? items : [items];
}

function toAlert(item: unknown, subject: string): Alert {
  if (isRecord(item) && (item.expr || item.groups)) fail(`${subject} is an alerting rule, not an alert. ${EXPECTED}`);
  if (!isRecord(item) || !item.labels) fail(`${subject} has no labels. ${EXPECTED}`);
  const { state, status, isSuppressed, ...fields } = readAlertFields(item);
  const labels = stringsOf(fields.labels, `${subject}'s labels`);
  const annotations = { ...measuredBy(item), ...stringsOf(fields.annotations ?? {}, `${subject}'s annotations`) };
  const expression = expressionIn(item.generatorURL);
  if (!status) fail(`${subject} has the status ${JSON.stringify(state)}. Use firing, pending or resolved.`);
  const startsAt = timeOf(fields.startsAt, subject);
  const name = fields.name || (typeof item.name === "string" && item.name) || "Unnamed alert";
  return {
    name,
    status,
    labels,
    annotations,
    ...(startsAt && { startsAt }),
    ...(expression && { expression }),
    ...(isSuppressed && { suppressed: true }),
  };
}

/** Reads the query out of a link, which is never opened. With no external URL set, some rulers send only the path. */
function expressionIn(link: unknown): string | undefined {
  return URL.parse(String(link ?? ""), "http://ruler")
    ?.searchParams.get("g0.expr")
    ?.trim();
}

/** Grafana sends what each query and condition of the rule gave. As an annotation, it is shown wherever the alert is. */
function measuredBy({ values }: Record<string, unknown>): { values?: string } {
  const pairs = Object.entries(isRecord(values) ? values : {}).filter(([, value]) => typeof value !== "object");
  return pairs.length > 0 ? { values: pairs.map((pair) => pair.join("=")).join(", ") } : {};
}

function stringsOf(value: unknown, subject: string): Record<string, string> {
  if (!isRecord(value)) fail(`${subject} must be a map of names to values.`);
  const entries = Object.entries(value).filter(([, item]) => item !== null);
  const nested = entries.find(([, item]) => typeof item === "object");
  if (nested) fail(`${subject} must be plain values, and "${nested[0]}" is not. Put it in quotes.`);
  return Object.fromEntries(entries.map(([name, item]) => [name, String(item)]));
}

const TIME = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(?:Z|UTC|([+-]\d\d):?(\d\d)(?: [A-Z]+)?)$/i;

function timeOf(value: unknown, subject: string): string | undefined {
  const text = String(value ?? "").trim();
  // Go writes a time that was never set as the year 1.
  if (!text || text.startsWith("0001-")) return undefined;
  if (/^\d{10}(\d{3})?$/.test(text)) return new Date(Number(text.padEnd(13, "0"))).toISOString();
  const [, day, clock, hours = "+00", minutes = "00"] = TIME.exec(text) ?? [];
  const time = new Date(`${day}T${clock}${hours}:${minutes}`);
  if (day && !Number.isNaN(time.getTime()) && new Date(day).toISOString().startsWith(day)) return time.toISOString();
  fail(`${subject} starts at "${truncate(text, 60)}". Write a time with its zone, such as 2025-03-01T09:30:00Z.`);
}

function fail(message: string): never {
  throw new UserFixableError(truncate(oneLine(message), 300));
}
