import type { SampledSeries } from "../../evidence/series/series.js";
import { truncate } from "../../evidence/text.js";
import { unique } from "../../util/collections.js";
import { createSplitter, isStatistic, type Name, nameFile } from "../series/headings.js";
import { findSubject } from "./alerts.js";
import type { Edge } from "./index.js";

type Labels = Record<string, string>;

export interface NamedSeries extends Name {
  source: SampledSeries;
  title: string;
  /** The query or the file's name, which may tell what the metric's name does not. */
  context: string;
}

/** The labels of a call's two ends: in Tempo's service graph, in Istio, and in span metrics. */
const ENDS = [
  ["client", "server"],
  ["source_workload", "destination_workload"],
  ["service", "peer_service"],
  ["service_name", "peer_service"],
] as const;
const EXPORTER = /(?:^|[-_])exporters?(?:$|[-_])|^(?:pushgateway|telegraf|otel-collector)$/;
/** Metrics with these prefixes are about the exporter itself, or about a machine. */
const OWN_PREFIX = /^(?:up|go|process|http|scrape|node|probe)$/;
/** Labels that tell whose series it is, and not which part of it. */
const IDENTITY = /^(?:__\w+|metric|job|instance|namespace|pod|container|service(?:_name)?|app|server)$/;
/** The columns of a long table that hold what would be a heading in a wide one. */
const NAMING =
  /^_?(?:metric(?:[_ ]?name)?|measure(?:ment)?|field|name|series|query|counter|item|kpi|label|legend|_name__)$/;
const PLAIN_VALUE = /^_?(?:(?:metric[_ ])?val(?:ue)?s?(?: #\w)?|y)$/i;
/** Tags in one cell, as Datadog and InfluxDB export them: service:cart,env:prod. */
const TAGS = /^[a-z_.]+[:=][a-z][\w./-]*(?:, ?[\w.]+[:=][\w./-]*)*$/i;
const FACET = /(?:status|code|outcome|result|quantile|percentile|^le|method|mode|type|state|level|stat(?:istic)?)$/;
const MAX_TITLE = 160;

export function findEdge(labels: Labels): Edge | undefined {
  const edges = ENDS.map(([from, to]) => ({ caller: labels[from] ?? "", callee: labels[to] ?? "" }));
  return edges.find(({ caller, callee }) => caller && callee && caller !== "unknown" && callee !== "unknown");
}

/** Tells whose each series is: by its labels, else by its column, and by the file's name last. */
export function nameSeries(all: readonly SampledSeries[], path: string, query?: string): NamedSeries[] {
  const file = nameFile(path);
  const context = query ?? file.title;
  const headed = all.map((source) => ({ source, ...headingOf(source) }));
  const split = createSplitter(unique(headed.map(({ heading }) => heading)), file);
  const varying = findVarying(headed.map(({ labels }) => labels));
  return headed.map(({ source, heading, labels }) => {
    const own = source.line && isStatistic(heading) ? file.metricFor(heading) : heading || context;
    const owner = findOwner(labels, own);
    const named = owner || !source.line ? { subject: owner ?? file.title, metric: own } : split(heading);
    // A label of any name tells whose a series is, where nothing else does.
    const isUnowned = source.line && !owner && named.subject === file.subject && !file.namesEntity;
    const { subject, metric } = { ...named, subject: (isUnowned && varying && labels[varying]) || named.subject };
    const parts = Object.entries(labels).filter(([key, value]) => !IDENTITY.test(key) && value !== subject);
    const part = parts.length > 0 ? `{${parts.map((pair) => pair.join("=")).join(", ")}}` : "";
    const title = `${truncate(metric + part, MAX_TITLE)} of ${subject}`;
    return { source, subject, title, context, metric: labels.quantile ? `${metric} ${labels.quantile}` : metric };
  });
}

/** What a series would be headed in a table with a column for each, and its other labels. */
function headingOf({ name, labels: given, line }: SampledSeries): { heading: string; labels: Labels } {
  if (!line) return { heading: given.metric ?? given.__name__ ?? name.split("{")[0] ?? "", labels: given };
  const labels: Labels = {};
  // Grafana's default heading is the series as Prometheus prints it.
  const takeLabels = (text: string) => {
    for (const [, key = "", value = ""] of text.matchAll(/\b(\w+)="([^"]*)"/g)) labels[key] = value;
    return text.replace(/\{.*/, "").trim();
  };
  const column = takeLabels(name);
  const words: string[] = [];
  for (const [key, value] of Object.entries(given)) {
    if (TAGS.test(value)) {
      for (const [, tag = "", text = ""] of value.matchAll(/([\w.]+)[:=]([^,]*)/g)) labels[tag] = text;
    } else if (NAMING.test(key) && (key !== "name" || isStatistic(column))) words.push(takeLabels(value));
    else labels[key] = value;
  }
  const heading = [...words, PLAIN_VALUE.test(column) ? "" : column].filter(Boolean).join(" ");
  return { heading: labels.__name__ ?? heading, labels };
}

/** The first label that differs between series, and is no status or other facet of one entity. */
function findVarying(all: readonly Labels[]): string | undefined {
  const [first = {}] = all;
  return Object.keys(first).find((key) => !FACET.test(key) && all.some((labels) => labels[key] !== first[key]));
}

function findOwner(labels: Labels, metric: string): string | undefined {
  const { service, pod } = labels;
  const subject = findEdge(labels)?.callee ?? (service && pod?.startsWith(service) ? service : findSubject(labels));
  const prefix = /^([a-z]+)_/.exec(metric)?.[1];
  if (!prefix || OWN_PREFIX.test(prefix) || !(subject ? EXPORTER.test(subject) : labels.__name__)) return subject;
  return prefix === "pg" ? "postgresql" : prefix;
}
