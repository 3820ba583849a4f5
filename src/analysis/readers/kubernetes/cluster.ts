import { median } from "../../../evidence/numbers.js";
import { groupBy } from "../../../util/collections.js";
import type { Capture, KubeEvent, KubeObject, Labels } from "./objects.js";

/** A deployment, stateful set, daemon set, job or lone pod: what an engineer calls by name. */
export interface Workload {
  name: string;
  namespace?: string;
  controller?: KubeObject;
  pods: KubeObject[];
  /** Where its labels, ports and environment are stated. */
  template?: KubeObject;
  /** The events of its controllers, its present pods and their claims, newest first. Pods that are gone do not count. */
  events: KubeEvent[];
}

/** All captures, put together. */
export interface Cluster {
  workloads: Workload[];
  events: KubeEvent[];
  objects: KubeObject[];
  all(kind: string): KubeObject[];
  /** Turns an age into a time. That works only if some object shows both when it was created and how old it is. */
  timeOf(secondsAgo: number | undefined): number | undefined;
  /** The workload that a pod or replica set belongs to. Any other name is returned as it is. */
  ownerOf(name: string): string;
  /** The workloads that a service or network policy selects. */
  selectedBy(object: KubeObject): Workload[];
  /** Whether some Service selects the workload. */
  isServed(workload: Workload): boolean;
}

const CONTROLLERS = ["deployment", "statefulset", "daemonset", "job"];
// Kubernetes makes its suffixes from an alphabet without vowels, so that they never spell a word.
export const HASH = "[bcdfghjklmnpqrstvwxz24-9]";
const POD_SUFFIX = new RegExp(`-(?:${HASH}{6,10}|\\d{8,10})-${HASH}{5}$`);
const RANDOM_SUFFIX = new RegExp(`(?:-${HASH}{6,10})?-${HASH}{5}$`);
const ANY_SUFFIX = new RegExp(`(?:-${HASH}{6,10})?(?:-${HASH}{5}|-\\d+)?$`);

/** A cron job numbers its jobs by the minute in which they were due. */
const RUN = /-(\d{8,10})(?:-\w{5})?$/;

/** The workload that a pod's name suggests, for use where no capture of the cluster can tell. */
export const workloadOf = (pod: string) => pod.replace(RANDOM_SUFFIX, "");

export function buildCluster(given: readonly Capture[]): Cluster {
  const captures = nameParts(given);
  const objects = mergeObjects(captures.flatMap((capture) => capture.objects));
  const byKind = groupBy(objects, (object) => object.kind);
  const all = (kind: string) => byKind.get(kind) ?? [];
  const events = captures
    .flatMap((capture) => capture.events)
    .sort((a, b) => (a.secondsAgo ?? 0) - (b.secondsAgo ?? 0));
  const controllers = CONTROLLERS.flatMap(all);
  const jobs = [...controllers, ...events].filter(({ kind }) => kind === "job");
  const named = new Set([
    ...controllers.flatMap(({ kind, name }) => (kind === "job" ? [] : name)),
    ...jobs.map(({ name }) => name.replace(RUN, "")),
  ]);
  const members = new Map([...all("pod"), ...all("replicaset")].map((object) => [object.name, object]));

  function ownerOf(name: string): string {
    if (named.has(name)) return name;
    const member = members.get(name);
    if (member?.owner && named.has(member.owner)) return member.owner;
    const stem = name.replace(RUN.test(name) ? RUN : ANY_SUFFIX, "");
    return member || named.has(stem) ? stem : name.replace(POD_SUFFIX, "");
  }

  const eventsOf = groupBy(events, (event) =>
    /^(?:replicaset|job)$/.test(event.kind) ? `controller/${ownerOf(event.name)}` : keyOf(event),
  );
  const groups = groupBy([...controllers, ...all("pod")], (object) => ownerOf(object.name));
  const workloads = [...groups].flatMap(([name, objects]) =>
    splitByNamespace(objects).map((members): Workload => {
      const group = dropRetried(members);
      const pods = group.filter((object) => object.kind === "pod");
      const keys = [
        `controller/${name}`,
        ...pods.map(keyOf),
        ...pods.flatMap((pod) => pod.claims ?? []).map((claim) => `persistentvolumeclaim/${claim}`),
      ];
      return {
        name,
        pods,
        namespace: group.find((object) => object.namespace)?.namespace,
        controller:
          group.find(({ kind, trouble }) => kind === "job" && trouble) ?? group.find(({ kind }) => kind !== "pod"),
        template: group.find((object) => object.env) ?? group.find((object) => object.labels),
        events: keys
          .flatMap((key) => eventsOf.get(key) ?? [])
          .sort((a, b) => (a.secondsAgo ?? 0) - (b.secondsAgo ?? 0)),
      };
    }),
  );

  const selections = new Map<KubeObject, Workload[]>();
  function selectedBy(object: KubeObject): Workload[] {
    const selected = selections.get(object) ?? workloads.filter((workload) => selects(object, workload));
    selections.set(object, selected);
    return selected;
  }
  const capturedAt = findCaptureTime(objects);
  const timeOf = (secondsAgo: number | undefined) =>
    capturedAt === undefined || secondsAgo === undefined ? undefined : capturedAt - secondsAgo * 1_000;
  const isServed = (workload: Workload) => all("service").some((service) => selectedBy(service).includes(workload));
  return { workloads, events, objects, all, timeOf, ownerOf, selectedBy, isServed };
}

/** Failed jobs and their pods stay listed after a later try has done the work. */
function dropRetried(members: KubeObject[]): KubeObject[] {
  const runOf = ({ name }: KubeObject) => Number(RUN.exec(name)?.[1] ?? 0);
  const [done] = members
    .filter(({ isDone }) => isDone)
    .sort((a, b) => runOf(b) - runOf(a) || (a.ageSeconds ?? 0) - (b.ageSeconds ?? 0));
  if (!done) return members;
  const hasJobEnded = members.some((one) => one.kind === "job" && one.isDone && runOf(one) === runOf(done));
  const isRetried = ({ kind, restarts, trouble, ageSeconds = 0 }: KubeObject) =>
    kind === "pod" &&
    trouble?.value === "Error" &&
    !restarts &&
    (hasJobEnded || ageSeconds > (done.ageSeconds ?? Infinity));
  return members.filter((one) => runOf(one) > runOf(done) || (runOf(one) === runOf(done) && !isRetried(one)));
}

/** How events name their own pod. */
const OWN_POD = /assigned (?:\S+\/)?(\S+) to | in pod ([a-z\d.-]+)_/;

/** Names the object of a partial description: the pod that its events name, or else the one failing object of its kind. */
function nameParts(captures: readonly Capture[]): readonly Capture[] {
  const failing = captures.flatMap(({ objects }) => objects.filter(({ name, trouble }) => name && trouble));
  const byKind = groupBy(failing, ({ kind }) => kind);
  const onlyOf = (some: readonly KubeObject[] = []) => {
    const stem = some[0]?.name.replace(ANY_SUFFIX, "") ?? "";
    return some.every(({ name }) => name.startsWith(stem)) ? some[0] : undefined;
  };
  return captures.map((capture) => {
    const part = [...capture.objects, ...capture.events].find(({ name }) => !name);
    if (!part) return capture;
    const stated = capture.events.flatMap(({ message }) => OWN_POD.exec(message)?.slice(1).find(Boolean) ?? [])[0];
    const only = onlyOf(part.kind ? byKind.get(part.kind) : failing);
    const name = stated ?? only?.name ?? part.quote.source.replace(/^.*[\\/]|\.\w+$/g, "");
    const fill = <Item extends KubeObject | KubeEvent>(item: Item): Item =>
      item.name ? item : { ...item, name, kind: item.kind || (only?.kind ?? "") };
    return { objects: capture.objects.map(fill), events: capture.events.map(fill) };
  });
}

/** kubectl rounds an age of more than this to hours. */
const EXACT_AGE_SECONDS = 3 * 3_600;

/**
 * When the captures were taken. It is a median, since they were taken one after another, and an object may have been
 * replaced between two.
 */
function findCaptureTime(objects: readonly KubeObject[]): number | undefined {
  const times = objects.flatMap(({ createdAt, ageSeconds = Infinity }) =>
    createdAt && ageSeconds < EXACT_AGE_SECONDS ? createdAt + ageSeconds * 1_000 : [],
  );
  return times.length > 0 ? median(times) : undefined;
}

/** The arguments that name an object to kubectl. */
export const refer = ({ kind, name, namespace }: Pick<KubeObject, "kind" | "name" | "namespace">): string =>
  `${kind}/${name}${inNamespace({ namespace })}`;

export const inNamespace = ({ namespace }: { namespace?: string }): string => (namespace ? ` -n ${namespace}` : "");

/** A listing of one namespace does not name it, so an unknown namespace fits any. */
export function shareNamespace(a: { namespace?: string }, b: { namespace?: string }): boolean {
  return !a.namespace || !b.namespace || a.namespace === b.namespace;
}

function selects(object: KubeObject, workload: Workload): boolean {
  const wanted = Object.entries(object.selector?.labels ?? {});
  // An empty selector means every pod to a network policy, and none to a service.
  if (!shareNamespace(object, workload) || (wanted.length === 0 && object.kind === "service")) return false;
  const matches = (labels: Labels | undefined) => wanted.every(([key, value]) => labels?.[key] === value);
  return matches(workload.template?.labels) || workload.pods.some((pod) => matches(pod.labels));
}

function keyOf({ kind, name }: { kind: string; name: string }): string {
  return `${CONTROLLERS.includes(kind) ? "controller" : kind}/${name}`;
}

function splitByNamespace(objects: KubeObject[]): KubeObject[][] {
  const fallback = objects.find((object) => object.namespace)?.namespace;
  return [...groupBy(objects, (object) => object.namespace ?? fallback).values()];
}

/** Joins what several sources say of one object, whatever their order. */
function mergeObjects(objects: KubeObject[]): KubeObject[] {
  return [...groupBy(objects, (object) => `${object.kind}/${object.name}`).values()]
    .flatMap(splitByNamespace)
    .map((views) => views.reduce(mergeViews));
}

function mergeViews(a: KubeObject, b: KubeObject): KubeObject {
  // Only a listing gives ages. Its rows make the better quotes, but it knows less of ports.
  const [detail, row] = a.ageSeconds === undefined ? [a, b] : [b, a];
  const known = Object.fromEntries(Object.entries(row).filter(([, value]) => value !== undefined));
  const merged = { ...detail, ...known, ports: detail.ports ?? row.ports };
  return a.kind === "node" ? { ...merged, trouble: detail.trouble ?? row.trouble } : merged;
}
