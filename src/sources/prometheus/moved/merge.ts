import { workloadOf } from "../../../analysis/readers/kubernetes/cluster.js";
import { COUNTER, isRunningTotal } from "../../../analysis/readers/series.js";
import { nameSeries } from "../../../analysis/readers/series-names.js";
import { isHeadroom, type Measure, measureOf } from "../../../analysis/series/measures.js";
import type { SeriesRecord } from "../../../analysis/series/records.js";
import { sampled } from "../../../evidence/series/series.js";
import { groupBy, unique } from "../../../util/collections.js";
import type { Labels } from "../../shared/metrics.js";
import type { Point } from "./budget.js";
import type { Timing } from "./timing.js";

export interface Fetched {
  labels: Labels;
  points: Point[];
  /**
   * Since when the series would have been seen, had it existed. This is used for pushed series, which have no scrapes to
   * tell it.
   */
  watchedSince?: number | undefined;
}

export type Merged = Omit<SeriesRecord, "line">;

/** Labels that differ between the replicas of a service, or between its pods before and after a rollout. */
const REPLICA =
  /^(?:(?:exported_|__metrics_gen_)?instance|(?:k8s_)?pod(?:_name|_ip|_uid)?|(?:service_|collector_)?instance_id|(?:container_)?id|uid|image|.*_hash|(?:service_)?version|(?:prometheus_)?replica|cpu)$/;
const COUNTABLE: Measure[] = ["other", "requests", "errors", "evictions", "traffic"];
const MIN_RISES = 4;

/** One series for all replicas of a service, so that a pod which a rollout has just made has a past to be compared with. */
export function mergeReplicas(fetched: readonly Fetched[], timing: Timing): Merged[] {
  const distinct = new Map(fetched.map((one) => [JSON.stringify(sorted(one.labels)), one]));
  const members = [...distinct.values()].filter(isRead).map(({ labels, ...rest }) => {
    const own = { ...labels, ...(labels.pod && { pod: workloadOf(labels.pod) }) };
    const [named] = nameSeries([sampled({ name: "", labels: own, points: [] })], "prometheus");
    return { subject: named?.subject ?? "", labels: own as Labels, ...rest };
  });
  const seenSince = new Map<string, number>();
  for (const { subject, points } of members) {
    seenSince.set(subject, Math.min(seenSince.get(subject) ?? Infinity, points[0]?.[0] ?? Infinity));
  }

  const groups = groupBy(members, ({ subject, labels }) => JSON.stringify([subject, partOf(labels)]));
  return [...groups.values()].flatMap(([first, ...others]): Merged | [] => {
    if (!first) return [];
    const { subject } = first;
    const isShared = ([key, value]: [string, string]) => others.every(({ labels }) => labels[key] === value);
    const labels = Object.fromEntries(sorted(first.labels).filter(isShared));
    const { __name__: name = "", job = "" } = labels;
    const replicas = [first, ...others].map(({ points }) => points);
    if (!replicas.every((points) => isCounter(name, points))) {
      const isLessWorse = isHeadroom(name) || ["up", "success"].includes(measureOf(name));
      return { subject, labels, points: combine(replicas, isLessWorse ? Math.min : Math.max), isCounter: false };
    }
    const since = Math.min(
      seenSince.get(subject) ?? Infinity,
      timing.scrapedSince.get(job) ?? first.watchedSince ?? Infinity,
    );
    const cores = unique([first, ...others].map(({ labels }) => labels.cpu)).length;
    return { subject, labels, points: totalOf(replicas, since, timing.range.step, cores), isCounter: true };
  });
}

const sorted = (labels: Labels) => Object.entries(labels).sort(([a], [b]) => (a < b ? -1 : 1));

/** A machine's CPU is read as the share of the time in which it is not idle. */
const isRead = ({ labels, points }: Fetched) => points.length > 0 && !(labels.cpu && labels.mode === "idle");

/** The labels that tell a series from the others of its service. */
function partOf(labels: Labels) {
  const isKept = (key: string) => key.endsWith("version") && labels.__name__?.endsWith("_info");
  const isPlace = (key: string) => (labels.pod && /^(?:node|name)$/.test(key)) || (labels.cpu && key === "mode");
  return sorted(labels).filter(([key]) => isKept(key) || !(REPLICA.test(key) || isPlace(key)));
}

/** Without a counter's name it must behave as one. Where the name says nothing, a later climb is taken for a backlog. */
function isCounter(name: string, points: readonly Point[]): boolean {
  const values = Float64Array.from(points, ([, value]) => value);
  if (!isRunningTotal(values)) return false;
  if (COUNTER.test(name)) return true;
  const gains = values.subarray(1).map((value, at) => value - (values[at] ?? 0));
  const measure = measureOf(name);
  const shown = measure === "other" ? gains.slice(0, MIN_RISES + 1) : gains;
  return COUNTABLE.includes(measure) && shown.filter((gain) => gain > 0).length >= MIN_RISES;
}

function combine(replicas: readonly Point[][], merge: (a: number, b: number) => number): Point[] {
  const byTime = new Map<number, number>();
  for (const [time, value] of replicas.flat()) {
    const other = byTime.get(time);
    byTime.set(time, other === undefined ? value : merge(other, value));
  }
  return [...byTime].sort(([a], [b]) => a - b);
}

/** The running total of what all replicas gained. A counter appears with its first event, so before that it was zero. */
function totalOf(replicas: readonly Point[][], since: number, step: number, cores: number): Point[] {
  const gainsOf = (points: Point[]) =>
    points.map(([time, value], at): Point => {
      const earlier = points[at - 1]?.[1] ?? value;
      return [time, value < earlier ? value : value - earlier];
    });
  const gains = combine(replicas.map(gainsOf), (a, b) => a + b);
  const born = gains[0]?.[0] ?? since;
  const missing = Math.max(Math.floor((born - since) / step), 0);
  const zeros = Array.from({ length: missing }, (_, at): Point => [born - (missing - at) * step, 0]);
  let total = 0;
  return [...zeros, ...gains].map(([time, gain]) => {
    total += gain / cores;
    return [time, total];
  });
}
