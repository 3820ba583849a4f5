import { type Change, findChanges } from "./changes.js";
import { openDocument, type Source } from "./document.js";
import type { Finding } from "./finding.js";
import { rank } from "./rank.js";
import { read } from "./read.js";
import { buildScene } from "./scene.js";
import { checkAlerts } from "./signals/alerts.js";
import { checkDurations } from "./signals/durations.js";
import { checkEnvironment } from "./signals/environment.js";
import { checkHosts } from "./signals/hosts.js";
import { checkLatency } from "./signals/latency.js";
import { checkLogs } from "./signals/logs.js";
import { checkNodes } from "./signals/nodes.js";
import { checkProbes } from "./signals/probes.js";
import { checkQuotas } from "./signals/quotas.js";
import { checkResources } from "./signals/resources.js";
import { checkServices } from "./signals/services.js";
import { checkTraces } from "./signals/traces.js";
import { checkUnits } from "./signals/units.js";
import { checkWarnings } from "./signals/warnings.js";
import { checkWorkloads } from "./signals/workloads.js";

export type { Citation, Source } from "./document.js";
export type { Finding } from "./finding.js";

export interface Assessment {
  /** Likeliest first. Empty for a healthy system. */
  suspects: Finding[];
  /** Callers that only complain of a suspect, and old noise. */
  ruledOut: Finding[];
  /** Deploys and restarts in the window. */
  changes: Change[];
  nextSteps: string[];
  /** Sources that could not be understood, with the cause and the fix. */
  unread: { source: string; reason: string }[];
}

const CHECKS = [
  checkUnits,
  checkNodes,
  checkQuotas,
  checkWorkloads,
  checkServices,
  checkEnvironment,
  checkWarnings,
  checkHosts,
  checkProbes,
  checkResources,
  checkLatency,
  checkTraces,
  checkLogs,
  checkDurations,
  checkAlerts,
];

/** Finds what stands out in logs, Kubernetes captures, service states, alerts and metrics. Times are epoch milliseconds. */
export function assess(
  sources: readonly Source[],
  { question = "", ...window }: { question?: string; since?: number; until?: number } = {},
): Assessment {
  const readings = sources.map((source) => ({ source: source.name, ...read(openDocument(source), window) }));
  const scene = buildScene(readings, window);
  const signals = CHECKS.flatMap((check) => check(scene));
  const ranking = rank(signals, question);
  const suspects = ranking.suspects.map((suspect) => suspect.name);
  return {
    ...ranking,
    changes: findChanges(scene, window, suspects),
    unread: readings.flatMap(({ source, problem }) => (problem ? { source, reason: problem } : [])),
  };
}
