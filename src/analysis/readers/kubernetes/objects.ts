import type { Citation } from "../../document.js";
import type { Revision } from "./revisions.js";

export type Labels = Record<string, string>;

/** Something a source says, with the line that says it. */
export interface Stated {
  value: string;
  quote: Citation;
}

export interface Port {
  port: string;
  protocol: string;
  /** For a Service, the pod's port that it forwards to: a number or a name. */
  target?: string;
  name?: string;
  /** For a Service, true if no pod stands behind this port. */
  isUnserved?: boolean;
  quote: Citation;
}

/** A liveness, readiness or startup probe. Times are in seconds. */
export interface HealthCheck {
  type: string;
  /** "http", "https", "tcp", "grpc" or "exec". */
  protocol: string;
  port?: string;
  path?: string;
  delay: number;
  timeout: number;
  period: number;
  failures: number;
  quote: Citation;
}

export interface PodContainer {
  name: string;
  image?: string;
  command?: string;
  ports: Port[];
  checks: HealthCheck[];
  requests: Labels;
  limits: Labels;
  /** How it last ended, unless it finished its work. */
  exit?: { reason: string; code: number; message?: string; quote: Citation };
  /** Why it has not started, where the capture gives more than a reason. */
  waiting?: Stated;
  isInit?: boolean;
  /** The line that shows it running. */
  running?: Citation;
}

/** Where an ingress or a route sends requests. */
export interface Backend {
  service: string;
  port?: string;
  quote: Citation;
}

/** What `kubectl get`, `describe` or a manifest tells of one object. Each form fills the fields it knows. */
export interface KubeObject {
  /** Lower case and singular. Empty where the source does not say. */
  kind: string;
  /** Empty for a part of a description, until the cluster is put together. */
  name: string;
  quote: Citation;
  namespace?: string;
  /** The name of its controller. */
  owner?: string;
  /** For a workload, these are the labels of its pods. */
  labels?: Labels;
  selector?: { labels: Labels; quote: Citation };
  /** Why it is not well, such as "CrashLoopBackOff", "NotReady" or "0/2 ready". */
  trouble?: Stated;
  /** What its conditions say of that trouble. */
  reason?: Stated;
  /** A state that may be meant or may pass, such as "Terminating" or "suspended". */
  doubt?: Stated;
  /** A job, or a job's pod, has done its work. */
  isDone?: boolean;
  /** The names of the objects that its settings refer to, such as an issuer or a source. */
  references?: string[];
  ageSeconds?: number;
  /** In epoch milliseconds. */
  createdAt?: number;
  /** A replica set's place among the rollouts of its deployment. */
  revision?: number;
  rollout?: Revision;
  containers?: PodContainer[];
  /** The config maps and secrets that its pods read, as "configmap/NAME". */
  settings?: string[];
  nodeSelector?: Labels;
  /** The resources that a node offers to pods. */
  allocatable?: Labels;
  taints?: string[];
  /** What a volume offers or a claim asks for. `kubectl describe` leaves out the size and modes of a pending claim. */
  storage?: { className: string; size?: string; modes?: string; phase?: string };
  backends?: Backend[];
  ip?: string;
  ports?: Port[];
  /** The variables of its containers. A config map has each line of each value here, under its key. */
  env?: (Stated & { name: string })[];
  node?: string;
  restarts?: { count: number; secondsAgo?: number; quote: Citation };
  /** Why the scheduler finds no node, as the pod itself states it. */
  unscheduled?: Stated;
  /** Why a container last ended. */
  lastExit?: Stated;
  /** The volume claims that a pod mounts. */
  claims?: string[];
  cordoned?: Citation;
  /** The line that shows that a workload wants no replicas. */
  scaledToZero?: Citation;
  /** A quota's use of each resource. */
  usage?: { resource: string; used: string; hard: string; quote: Citation }[];
  /** Each direction that a network policy governs, and whether it lets anything through. */
  traffic?: { direction: string; open: boolean; quote: Citation }[];
}

export interface KubeEvent {
  warning: boolean;
  reason: string;
  /** The kind and name of the object it is about. */
  kind: string;
  name: string;
  namespace?: string;
  message: string;
  count: number;
  secondsAgo?: number;
  /** When it first came, if it came again. */
  firstSecondsAgo?: number;
  quote: Citation;
}

export interface Capture {
  objects: KubeObject[];
  events: KubeEvent[];
}

export const NO_ADDRESS = "the external address of its load balancer is pending";

const SECONDS: Record<string, number> = { s: 1, m: 60, h: 3_600, d: 86_400, y: 31_536_000 };

/** Reads the first age in `text`, such as "2m53s" of "2m53s (x48 over 33m)". */
export function parseAge(text: string): number | undefined {
  const age = /\b(?:\d{1,6}[smhdy]){1,3}\b/.exec(text)?.[0];
  if (!age) return undefined;
  return [...age.matchAll(/(\d+)(\D)/g)].reduce((sum, [, n, unit = ""]) => sum + Number(n) * (SECONDS[unit] ?? 0), 0);
}

/** The age and count of an event, from "2m53s (x48 over 33m)". */
export function parseRecurrence(text: string): Pick<KubeEvent, "count" | "secondsAgo" | "firstSecondsAgo"> {
  const [, count = 1, span = ""] = /\(x(\d+)( over \w+)?/.exec(text) ?? [];
  return { secondsAgo: parseAge(text), count: Number(count), firstSecondsAgo: parseAge(span) };
}

export const parseTimestamp = (text = ""): number | undefined => Date.parse(text) || undefined;

const UNITS: Record<string, number> = {
  m: 1e-3,
  k: 1e3,
  M: 1e6,
  G: 1e9,
  T: 1e12,
  Ki: 2 ** 10,
  Mi: 2 ** 20,
  Gi: 2 ** 30,
  Ti: 2 ** 40,
};

/** Reads a quantity such as "250m" or "2Gi". */
export const parseQuantity = (text = ""): number => Number.parseFloat(text) * (UNITS[text.replace(/^[\d.]+/, "")] ?? 1);

export const formatLabels = (labels: Labels = {}): string =>
  Object.entries(labels)
    .map((pair) => pair.join("="))
    .join(",");

/** Reads "app=web,tier=front". Set expressions are left out. */
export function parseLabels(text: string): Labels {
  return Object.fromEntries(
    text
      .split(/[,\s]+/)
      .map((pair) => pair.split("="))
      .filter((pair) => pair.length === 2 && !pair[0]?.endsWith("!")),
  );
}

/** Old pods that stay ready can hide a rollout that is stuck, so `updated` counts too. */
export function describeShortfall(
  ready: number,
  desired: number,
  quote: Citation,
  updated = desired,
): Stated | undefined {
  if (ready < desired) return { value: `${ready} of ${desired} replicas ready`, quote };
  return updated < desired ? { value: `${updated} of ${desired} replicas up to date`, quote } : undefined;
}
