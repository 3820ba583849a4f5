import { findSubject, hostOf } from "../../../analysis/readers/alerts.js";
import type { Edge } from "../../../analysis/readers/index.js";
import { groupBy, sumBy, unique } from "../../../util/collections.js";
import { type Labels, NamesReply } from "../../shared/metrics.js";
import { BUDGET, type Queries, type Range } from "./budget.js";
import { findNeighbours } from "./neighbours.js";
import { anyOf, fitsUrl, matching, notMatching, TAG, tagged } from "./promql.js";

/** Series that one selector picks. */
export interface Scope {
  /** The selector's matchers, without the braces. */
  matchers: string;
  size: number;
  /** For people: its jobs, or the label that it goes by. */
  names: string[];
}

export interface Plan {
  /** What matters most comes first. */
  scopes: Scope[];
  leftOut: Pick<Scope, "size" | "names">[];
  edges: Edge[];
}

interface Target {
  labels: Labels;
  size: number;
}

/** Prometheus keeps this count of each target's series, so the size of a selector is known before it is run. */
const TARGET_SIZE = "scrape_samples_post_metric_relabeling";
const TARGET_LABELS = ["job", "service", "app", "container", "pod"];
/** Under these labels a shared exporter, such as cAdvisor or a span metrics generator, tells of a service. */
const SERVICE_LABELS = ["service_name", "service", "server", "destination_workload", "container", "app", "job"];
/** Jobs that push their series have no known size. A few of them can still be counted safely. */
const MAX_PUSHED_JOBS = 50;

/**
 * Chooses what to compare. First come the targets that `words` name and their neighbours, then those that share a
 * namespace or a job with them. The others follow if nothing is named, or if the whole server fits the budget.
 */
export async function planScopes(queries: Queries, words: readonly string[], range: Range): Promise<Plan> {
  const [scraped, { names, edges }] = await Promise.all([
    queries.instant(`max_over_time(${TARGET_SIZE}[${Math.max(range.end - range.start, 300)}s])`, range.end),
    findNeighbours(queries, words, range.end),
  ]);
  const targets = scraped.map(({ labels, value }): Target => ({ labels, size: value || 1 }));
  const [named = [], near = [], others = []] = rank(targets, names);
  const scopesOf = (some: Target[]) => selectAll(some, targets);

  const pushed = sizeOf(targets) <= BUDGET.compared ? await findPushed(queries, targets, range) : undefined;
  if (pushed && sizeOf([...targets, ...pushed]) <= BUDGET.compared) {
    return { scopes: [...scopesOf(named), ...pushed, ...scopesOf(near), ...scopesOf(others)], leftOut: [], edges };
  }

  let room: number = BUDGET.compared;
  const leftOut: Plan["leftOut"] = [];
  const reserve = ({ size }: { size: number }) => {
    if (size > room) return false;
    room -= size;
    return true;
  };
  const take = (some: Target[], isWanted = true) => {
    const taken = new Set(isWanted ? some.filter(reserve) : []);
    leftOut.push(...some.flatMap((one) => (taken.has(one) ? [] : { size: one.size, names: jobsOf([one]) })));
    return scopesOf([...taken]);
  };
  const first = take(named);
  const mentions = await findMentions(queries, names, jobsOf(named), range);
  const shared = mentions.filter(reserve);
  const scopes = [...first, ...shared, ...take(near), ...take(others, named.length + mentions.length === 0)];
  leftOut.push(...mentions.filter((one) => !shared.includes(one)));
  // Beside scraped series that were left out, unknown ones need no mention of their own.
  return { scopes, leftOut: leftOut.length > 0 ? leftOut : (pushed ?? [{ size: 0, names: ["pushed series"] }]), edges };
}

const sizeOf = (some: readonly { size: number }[]) => sumBy(some, ({ size }) => size);

const valuesOf = (targets: readonly Target[], label: string) =>
  unique(targets.map(({ labels }) => labels[label] ?? ""));

const jobsOf = (targets: readonly Target[]) => valuesOf(targets, "job");

/** Each rank has its smallest jobs first, so that one huge job does not crowd out many. */
function rank(targets: readonly Target[], names: readonly string[]): Target[][] {
  const known = new Set(names.map((name) => name.toLowerCase()));
  // "redis" also names redis-exporter, redis-0 and shop/redis.
  const isKnown = (text = "") => {
    const parts = text.toLowerCase().replace(/^.*\//, "").split("-");
    return known.has(text.toLowerCase()) || parts.some((_, at) => known.has(parts.slice(0, at + 1).join("-")));
  };
  const isNamed = ({ labels }: Target) =>
    TARGET_LABELS.some((label) => isKnown(labels[label]?.replace(/_exporter$/, ""))) ||
    [findSubject(labels), labels.instance, hostOf(labels.instance ?? "")].some((name) => name && isKnown(name));
  const named = targets.filter(isNamed);
  const placeOf = ({ labels }: Target) => labels.namespace || `job ${labels.job}`;
  const places = new Set(named.map(placeOf));
  const isNear = (target: Target) => places.has(placeOf(target)) || known.has(target.labels.namespace ?? "");
  const jobs = [...groupBy(targets, ({ labels }) => labels.job).values()].sort((a, b) => sizeOf(a) - sizeOf(b));
  const ranks = groupBy(jobs.flat(), (target) => (isNamed(target) ? 0 : isNear(target) ? 1 : 2));
  return ([0, 1, 2] as const).map((place) => ranks.get(place) ?? []);
}

/** Selectors that pick just these targets, each within the limits of one query. */
function selectAll(some: readonly Target[], all: readonly Target[]): Scope[] {
  const batches: Target[][] = [];
  let room = 0;
  for (const target of some) {
    if (target.size > room) {
      batches.push([]);
      room = BUDGET.perQuery;
    }
    batches.at(-1)?.push(target);
    room -= target.size;
  }
  return batches.flatMap((batch) => select(batch, all));
}

function select(batch: readonly Target[], all: readonly Target[]): Scope[] {
  const picksOnlyBatch = (keys: string[]) => {
    const wanted = keys.map((key) => ({ key, values: new Set(valuesOf(batch, key)) }));
    const picked = all.filter(({ labels }) => wanted.every(({ key, values }) => values.has(labels[key] ?? "")));
    return picked.length === batch.length;
  };
  const keys = [["job"], ["job", "namespace"]].find(picksOnlyBatch) ?? ["job", "instance"];
  const matchers = keys.map((key) => matching(key, anyOf(valuesOf(batch, key)))).join(",");
  if (fitsUrl(matchers) || batch.length === 1) return [{ matchers, size: sizeOf(batch), names: jobsOf(batch) }];
  const half = Math.ceil(batch.length / 2);
  return [...select(batch.slice(0, half), all), ...select(batch.slice(half), all)];
}

/** The series that belong to no scraped job. Undefined when there may be too many to count. */
async function findPushed(queries: Queries, targets: readonly Target[], { start, end }: Range) {
  const { data } = await queries.get("api/v1/label/job/values", { start, end }, NamesReply);
  const scraped = new Set(jobsOf(targets));
  const jobs = (data ?? []).filter((job) => !scraped.has(job));
  const matchers = `${matching("job", anyOf([...jobs, ""]))},__name__!=""`;
  if (jobs.length > MAX_PUSHED_JOBS || !fitsUrl(matchers)) return undefined;
  return measure(queries, [{ matchers, names: jobs.length > 0 ? jobs : ["series with no job"] }], end);
}

/** The series of other jobs that tell of these names. */
async function findMentions(queries: Queries, names: readonly string[], ownJobs: readonly string[], { end }: Range) {
  const others = notMatching("job", anyOf(ownJobs));
  const scopes = SERVICE_LABELS.map((label) => ({
    matchers: [matching(label, anyOf(names)), ...(ownJobs.length > 0 && fitsUrl(others) ? [others] : [])].join(","),
    names: [`series with the label ${label}`],
  }));
  // Together they would not fit in one URL.
  return names.length > 0
    ? [...(await measure(queries, scopes.slice(0, 4), end)), ...(await measure(queries, scopes.slice(4), end))]
    : [];
}

/** Counts the series of each selector, and drops those that have none. */
async function measure(queries: Queries, scopes: readonly Omit<Scope, "size">[], time: number): Promise<Scope[]> {
  const query = tagged(Object.fromEntries(scopes.map(({ matchers }, at) => [at, `count({${matchers}})`])));
  const counts = await queries.instant(query, time);
  return scopes.flatMap((scope, at) => {
    const size = counts.find(({ labels }) => labels[TAG] === String(at))?.value;
    return size ? { ...scope, size } : [];
  });
}
