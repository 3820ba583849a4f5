import type { Citation } from "./document.js";

export const CAUSE_KINDS = [
  ...(["cpu", "memory", "disk", "connections", "quota", "overload", "rate_limited"] as const),
  ...(["scheduling", "volume", "image", "scaled_to_zero", "missing_object"] as const),
  ...(["routing", "probe", "credentials", "certificate", "permission", "config"] as const),
  ...(["network", "dns", "node", "lock", "slow_query", "read_only", "crash", "code", "stalled", "unknown"] as const),
];

export type CauseKind = (typeof CAUSE_KINDS)[number];

export interface Cause {
  kind: CauseKind;
  /** What is wrong, as a clause with no full stop: "the Service's targetPort grpc-api matches no container port". */
  detail: string;
}

/** Marks on the scale of `Anomaly.weight`. A detector that measures something may give any number between them. */
export const Weight = {
  /** A fault in a node or a namespace. It goes before any fault of the workloads that run there. */
  platform: 0.98,
  /** State that is wrong in itself, and stops work: a node is down, a port matches nothing. */
  certain: 0.9,
  /** Trouble that is surely the entity's own: it has run out of something, or has left work undone. */
  likely: 0.7,
  /** Trouble that has clearly begun, but that another entity may have passed on: new errors, more delay. */
  possible: 0.5,
  /** It may be intended, or may always have been so. */
  weak: 0.25,
  /** Somebody says that it hurts here, as an alert does. */
  symptom: 0.1,
  /** It is old, over or constant. It is never a suspect, and is shown as ruled out. */
  noise: 0,
} as const;

/** One observation about one entity. Detectors only emit these, and `explain.ts` alone compares entities. */
export interface Anomaly {
  /** The entity, by the name that the system model gives it. */
  name: string;
  /** From 0 to 1: how surely this, taken alone, shows a fault in this entity. See `Weight`. */
  weight: number;
  /** A stable label, free of counts and times. */
  kind: string;
  /** One sentence that starts with the entity, and that a person can act on. */
  why: string;
  /** Missing when the anomaly shows only that the entity is in trouble, and not why. */
  cause?: Cause | undefined;
  /** The cause tells only how the failure shows, as an exit code does. A log or a metric may know what lies behind it. */
  isOutward?: boolean | undefined;
  /** When it began, in epoch milliseconds, if the evidence says. */
  onset?: number | undefined;
  /** When it was seen, if that is so long after the logs end that they cannot say when it began. */
  seenAfterLogs?: number | undefined;
  /** When it was gone for a while, before it came again. */
  pause?: { from: number; to: number } | undefined;
  evidence: Citation[];
  /** The entities whose own trouble, if they have any of about this weight, would explain this. */
  blames?: string[] | undefined;
  /** An entity that it overloads, and whose trouble it would therefore explain. */
  overloads?: string | undefined;
  /** Orders anomalies of one weight: a count, or how many times worse than before. */
  size?: number | undefined;
  /** What to do next, where it is more exact than what follows from the kind of cause. A command in it runs as written. */
  nextStep?: string | undefined;
}

/** Sorts the strongest anomaly first. */
export const byWeight = (a: Anomaly, b: Anomaly) => b.weight - a.weight || (b.size ?? 0) - (a.size ?? 0);
