import { readAlertFields } from "../../evidence/alert-fields.js";
import { fieldsOf } from "../../util/collections.js";
import { parseJson } from "../../util/json.js";
import type { Citation, Document } from "../document.js";

export interface Alert {
  /** The component or host that it is about. */
  subject: string;
  title?: string;
  /** Its free text, such as a summary or "p90 latency: 5ms -> 200ms". */
  statements: { text: string; quote: Citation }[];
  quote: Citation;
  count: number;
  /** When it began to fire, in epoch milliseconds. */
  since?: number | undefined;
}

type Fields = Record<string, unknown>;

/** How far below one alert's subject the next firing alert is looked for, which keeps the search linear. */
const LINES_SEARCHED = 2_000;

/** Keys that name what an alert is about, most telling first. */
const SUBJECT_KEYS = [
  /^(?:deployment|statefulset|daemonset|workload|cronjob|job_name|horizontalpodautoscaler|persistentvolumeclaim)$/,
  /^exported_(?:pod|service)$/,
  /^pod$/,
  /(?:^|_)(?:service|app|application|component)(?:_name)?$/,
  /^(?:container|node|host|hostname|name)$/,
  /^job$/,
  /^instance$/,
];

/** Prometheus adds the labels of the pod that it scraped, and an exporter's pod is not what its metrics are about. */
const EXPORTER = /kube-state-metrics|[-_]exporter\b|(?:^|-)kubelet$/;
const SCRAPED_KEY = /^(?:pod|container|service|app|component)$/;

/** Jobs that scrape or probe many machines, so that only the instance tells which is meant. */
const MACHINE_JOB = /^(?:nodes?|(?:node|windows)[-_]exporter|cadvisor|kubelet)$|^(?:blackbox|kubernetes-)/;

/** Reads the firing alerts of any JSON with a list called `alerts`, as Alertmanager, Grafana and Prometheus send it. */
export function readAlerts(document: Document): Alert[] | undefined {
  if (!/^\s*[{[]/.test(document.text) || !/"alerts"|"alertname"/.test(document.text)) return undefined;
  const root = parseJson(document.text);
  const list = [root, fieldsOf(root).alerts, fieldsOf(fieldsOf(root).data).alerts].find(Array.isArray);
  if (!list) return undefined;
  let cursor = 0;
  const cite = (text: string): Citation => {
    const written = JSON.stringify(text);
    const at = document.lines.slice(cursor, cursor + LINES_SEARCHED).findIndex((line) => line.includes(written));
    return document.cite(cursor + Math.max(0, at) + 1, written);
  };
  return list.flatMap((entry): Alert | [] => {
    const alert = fieldsOf(entry);
    const { name: title, status, isSuppressed, labels, annotations, startsAt } = readAlertFields(alert);
    // An alert over a sum has no label that names a component, and must not go unseen for that.
    const subject = findSubject({ ...alert, ...fieldsOf(labels) }) ?? title;
    // Lists of other tools have states of their own, which count as firing.
    if (!subject || isSuppressed || (status ?? "firing") !== "firing") return [];
    // Alerts such as Watchdog always fire, to show that alerting works.
    if (fieldsOf(labels).severity === "none") return [];
    const quote = cite(subject);
    const texts = [...Object.values(alert), ...Object.values(fieldsOf(annotations))].flat();
    const statements = texts.filter(
      (text): text is string => typeof text === "string" && /[a-z]{2}.* /i.test(text.slice(0, 200)),
    );
    const read = {
      subject,
      quote,
      title,
      statements: statements.map((text) => ({ text, quote: cite(text) })),
      since: Date.parse(String(startsAt)) || undefined,
      count: Number(alert.occurrences ?? alert.count) || 1,
    };
    cursor = quote.line - 1;
    return read;
  });
}

/** The component that a set of labels names. */
export function findSubject(labels: Fields): string | undefined {
  const isOfPod = /^Kube(?:Pod|Container)/.test(String(labels.alertname));
  const entries = Object.entries(labels)
    .filter((entry): entry is [string, string] => typeof entry[1] === "string")
    .filter(([key, value]) => isOfPod || !SCRAPED_KEY.test(key) || !EXPORTER.test(value));
  const [key, subject] =
    SUBJECT_KEYS.flatMap((key) => entries.filter(([name, value]) => value && key.test(name)))[0] ?? [];
  if (key === "job" && subject?.includes("kube-state-metrics") && typeof labels.namespace === "string")
    return labels.namespace;
  const isOfMachine = key === "job" && MACHINE_JOB.test(String(labels.job));
  return (isOfMachine && typeof labels.instance === "string" && hostOf(labels.instance)) || subject;
}

/** The machine in an address or a URL. Empty for the loopback, which names none. */
export const hostOf = (instance: string): string =>
  instance.replace(/^\w+:\/\/|(?::\d+)?(?:\/.*)?$/g, "").replace(/^(?:localhost|127\.[\d.]+|\[::1\])$/, "");
