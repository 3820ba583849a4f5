import { clockOf } from "../evidence/clock.js";
import { median } from "../evidence/numbers.js";
import { sliceWhole, truncate } from "../evidence/text.js";
import { firstOfEach, unique } from "../util/collections.js";
import type { Citation } from "./document.js";
import type { SystemModel } from "./model.js";
import type { Workload } from "./readers/kubernetes/cluster.js";
import { shareNamespace } from "./readers/kubernetes/cluster.js";
import {
  formatLabels,
  type KubeEvent,
  type KubeObject,
  type PodContainer,
  type Port,
} from "./readers/kubernetes/objects.js";
import type { Series } from "./readers/series.js";
import { formatValue, type Measure } from "./series/measures.js";

/** What the sources say of one entity, whether or not it is wrong. A reader needs it to test a suspicion. */
export interface Profile {
  name: string;
  calls: string[];
  calledBy: string[];
  /** Its objects, settings and series, in lines that can be quoted. */
  facts: Citation[];
  /** The ids of the evidence that holds its logs. */
  logs: string[];
}

const MAX = { pods: 2, events: 3, series: 8, edges: 8, factChars: 400 };
/** Events whose messages share this many leading characters are shown once. */
const EVENT_OPENING_CHARS = 20;
/** The measures that are worth showing even if they did not move, because that rules a cause out. */
const TELLING: Measure[] = ["cpu", "throttling", "memory", "errors", "latency", "requests", "disk", "connections"];

export function profileOf(name: string, model: SystemModel): Profile {
  const { cluster, resolve } = model;
  const isOwn = (record: { name: string | undefined }) => record.name !== undefined && resolve(record.name) === name;
  const facts = [
    ...cluster.workloads.filter(isOwn).flatMap((workload) => describeWorkload(workload, model)),
    ...cluster.all("node").filter(isOwn).flatMap(describeNode),
    ...[...model.containers, ...model.disks, ...model.probes].filter(isOwn).map(({ quote }) => quote),
    ...[...model.histories, ...model.units].filter(isOwn).flatMap(({ quotes }) => quotes),
    ...describeSeries(name, model),
  ];
  return {
    name,
    calls: model.calleesOf(name).slice(0, MAX.edges),
    calledBy: model.callersOf(name).slice(0, MAX.edges),
    facts: firstOfEach(facts, ({ text }) => text),
    logs: unique(
      model.logs.flatMap(({ component, document }) => (resolve(component) === name ? document.evidenceId : [])),
    ),
  };
}

function describeWorkload(workload: Workload, { cluster }: SystemModel): Citation[] {
  const { name, controller, template } = workload;
  const pods = workload.pods.toSorted((a, b) => Number(!a.trouble) - Number(!b.trouble)).slice(0, MAX.pods);
  // A pod also tells how its containers ended.
  const spec = pods.find(({ containers }) => containers?.length) ?? template;
  const near = (kind: string) => cluster.all(kind).filter((object) => shareNamespace(object, workload));
  const selects = (object: KubeObject) => cluster.selectedBy(object).includes(workload);
  const warnings = workload.events.filter(({ warning }) => warning);
  return [
    ...[controller, ...pods].flatMap((object) => object?.quote ?? []),
    ...firstOfEach(warnings, ({ message }) => message.slice(0, EVENT_OPENING_CHARS))
      .slice(0, MAX.events)
      .map(describeEvent),
    ...(spec?.containers ?? []).flatMap((container) => describeContainer(container, name, spec?.quote)),
    ...fact(template?.env?.[0]?.quote ?? template?.quote, `pods of ${name}`, {
      labels: formatLabels(template?.labels),
      nodeSelector: formatLabels(template?.nodeSelector),
      reads: template?.settings?.join(","),
      env: listEnv(template),
    }),
    ...near("service")
      .filter((service) => service.name === name || selects(service))
      .flatMap(describeService),
    ...near("networkpolicy")
      .filter(selects)
      .map(({ quote }) => quote),
    ...near("configmap")
      .filter((map) => template?.settings?.includes(`configmap/${map.name}`))
      .flatMap((map) => fact(map.env?.[0]?.quote, `ConfigMap ${map.name}`, { data: listEnv(map) })),
    ...near("persistentvolumeclaim")
      .filter((claim) => spec?.claims?.includes(claim.name))
      .map(({ quote }) => quote),
  ];
}

/** A quote holds only the start of a long message, and the cause of a wrapped error stands at its end. */
function describeEvent({ reason, message, quote }: KubeEvent): Citation {
  if (quote.text.includes(message)) return quote;
  return {
    ...quote,
    text: `${reason}: …${sliceWhole(message, Math.max(message.length - MAX.factChars / 2, 0), message.length)}`,
    derived: true,
  };
}

function describeContainer(container: PodContainer, workload: string, fallback: Citation | undefined): Citation[] {
  const { name, image, command, ports, checks, requests, limits, exit, isInit } = container;
  const place = ports[0]?.quote ?? container.running ?? exit?.quote ?? fallback;
  return [
    ...fact(place, `${isInit ? "init " : ""}container ${name} of ${workload}`, {
      image,
      ports: listPorts(ports),
      requests: formatLabels(requests) || "none",
      limits: formatLabels(limits) || "none",
      "last exit": exit && `${exit.reason} (${exit.code})`,
      command,
    }),
    ...checks.flatMap(({ type, protocol, port, path = "", delay, timeout, period, failures, quote }) =>
      fact(quote, `${type} probe of ${workload}`, {
        [protocol]: `${port ? `:${port}${path} ` : ""}delay=${delay}s timeout=${timeout}s period=${period}s failures=${failures}`,
      }),
    ),
  ];
}

const describeService = ({ name, selector, ports = [], ip, quote }: KubeObject) =>
  fact(ports[0]?.quote ?? quote, `Service ${name}`, {
    selector: formatLabels(selector?.labels),
    ports: listPorts(ports),
    ip,
  });

const describeNode = ({ name, quote, trouble, reason, allocatable, taints }: KubeObject): Citation[] => [
  quote,
  ...[trouble, reason].flatMap((stated) => stated?.quote ?? []),
  ...fact(quote, `node ${name}`, { taints: taints?.join(","), allocatable: formatLabels(allocatable) }),
];

const listPorts = (ports: readonly Port[]) =>
  ports
    .map(
      ({ name, port, protocol, target }) =>
        `${name ? `${name} ` : ""}${port}/${protocol}${target ? ` → ${target}` : ""}`,
    )
    .join(", ");

const listEnv = (object: KubeObject | undefined) => object?.env?.map(({ name, value }) => `${name}=${value}`).join(" ");

/** One derived line, such as "Service api: selector app=api; ports 80/TCP → 8080". Empty fields are left out. */
function fact(place: Citation | undefined, subject: string, fields: Record<string, string | undefined>): Citation[] {
  const parts = Object.entries(fields).flatMap(([key, value]) => (value ? `${key} ${value}` : []));
  if (!place || parts.length === 0) return [];
  return [{ ...place, text: truncate(`${subject}: ${parts.join("; ")}`, MAX.factChars), derived: true }];
}

/** The entity's series that moved, then one series of each `TELLING` measure that did not. */
function describeSeries(name: string, { series, moves }: SystemModel): Citation[] {
  const moved = moves.filter((move) => move.subject === name && move.series).sort((a, b) => b.clarity - a.clarity);
  const steady = series.filter(
    ({ subject, title }) => subject === name && !moved.some((m) => m.series?.title === title),
  );
  const telling = TELLING.flatMap((measure) => steady.find((one) => one.measure === measure) ?? []);
  const shown = moved.slice(0, MAX.series - Math.min(telling.length, MAX.series / 2));
  const others = (telling.length > 0 ? telling : steady).slice(0, MAX.series - shown.length);
  return [...shown.map(({ quote }) => quote), ...others.flatMap(describeLevel)];
}

function describeLevel({ title, unit, isCounter, samples, quote }: Series): Citation[] {
  const { times, values: inTime } = samples();
  const values = inTime.toSorted();
  const [low, high] = [values[0], values.at(-1)];
  if (low === undefined || high === undefined) return [];
  const level = (value: number) => `${formatValue(value, unit)}${isCounter ? "/s" : ""}`;
  const range = low === high ? "" : ` (${level(low)} to ${level(high)})`;
  // Two values at the end are too few for the checks, and may well be the start of the trouble.
  const [usual, last = 0] = [median(values), inTime.at(-1)];
  const isOff = last > 2 * usual || last < usual / 2;
  const end = isOff ? `, but ${level(last)} in its last value, at ${clockOf(times.at(-1) ?? 0)}` : "";
  return [quote(`${title}: about ${level(usual)}${range}${end}`)];
}
