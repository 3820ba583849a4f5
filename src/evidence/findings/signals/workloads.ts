import { countOf } from "../../text.js";
import type { Workload } from "../kubernetes/cluster.js";
import type { KubeEvent, KubeObject } from "../kubernetes/objects.js";
import type { Scene } from "../scene.js";
import type { Signal } from "../signal.js";
import { brief, isCurrent, RECENT_SECONDS } from "./recency.js";

const CRASHED = /CrashLoop|^(?:Init:)?Error$/;
const STARTING = /^(?:Running|Pending|ContainerCreating|PodInitializing|Init:\d)/;
/** A pod younger than this that has drawn no repeated warning is still starting. */
const START_UP_SECONDS = 60;
/** These say that something failed again, not why. */
const VAGUE = /^Back-off|^Error: (?:ErrImagePull|ImagePullBackOff)$/;

/** Workloads that are short of pods, or whose pods fail, restart or keep drawing warnings. */
export function checkWorkloads(scene: Scene): Signal[] {
  return scene.cluster.workloads.flatMap((workload) => {
    const signals = workload.pods.flatMap((pod) => checkPod(workload, pod, scene) ?? []);
    const hasFailingPod = workload.pods.some((pod) => pod.trouble);
    return [...(hasFailingPod ? [] : checkReplicas(workload)), ...signals];
  });
}

function checkReplicas(workload: Workload): Signal[] {
  const { name, controller, pods, namespace } = workload;
  const refusal = workload.events.find((event) => event.warning && event.kind !== "pod");
  if (!controller?.trouble) return [];
  return [
    {
      name,
      // Its pods may have become ready between two captures.
      grade: refusal?.reason === "FailedCreate" || pods.length === 0 ? "down" : "odd",
      kind: refusal?.reason ?? "replicas missing",
      why: `${name} has ${controller.trouble.value}${refusal ? `: ${brief(refusal.message)}` : ""}.`,
      evidence: [...(refusal ? [refusal.quote] : []), controller.trouble.quote],
      blames: [namespace ?? [], pods.flatMap((pod) => pod.node ?? [])].flat(),
      nextStep: `Find out why pods are missing: kubectl describe ${controller.kind} ${controller.name}${inNamespace(workload)}`,
    },
  ];
}

function checkPod(workload: Workload, pod: KubeObject, scene: Scene): Signal | undefined {
  const { name } = workload;
  const { trouble, restarts, lastExit } = pod;
  const warnings = workload.events.filter(
    (event) => event.warning && (event.name === pod.name || event.kind === "persistentvolumeclaim"),
  );
  const cause = pickCause(warnings, pod);
  const killed = lastExit?.value === "OOMKilled" ? lastExit : undefined;
  const detail = killed ? ": it was killed for want of memory" : cause ? `: ${brief(cause.message)}` : "";
  const quotes = [killed?.quote ?? cause?.quote ?? []].flat();
  const hosts = pod.node ? [pod.node] : scene.controlPlane;
  const describe = `kubectl describe pod ${pod.name}${inNamespace(workload)}`;
  const readLogs = `Read why it last stopped: kubectl logs ${pod.name}${inNamespace(workload)} --previous --all-containers`;

  if (trouble) {
    const isUp = trouble.value === "Running";
    const crashed =
      CRASHED.test(trouble.value) || (isUp && restarts !== undefined && isCurrent(restarts.secondsAgo, pod));
    const isStarting =
      STARTING.test(trouble.value) &&
      !crashed &&
      (pod.ageSeconds ?? Infinity) < START_UP_SECONDS &&
      warnings.every((event) => event.reason === "Unhealthy" && event.count < 5);
    // An evicted pod stays listed long after its replacement is up.
    const isReplaced =
      /Evicted|Unknown|Shutdown/.test(trouble.value) && workload.controller && !workload.controller.trouble;
    const state = isUp ? "running but not ready" : `in state ${trouble.value}`;
    const unplaced = trouble.value === "Pending" && !pod.node && !cause ? ", on no node" : "";
    return {
      name,
      grade: isStarting || isReplaced ? "odd" : isUp && !crashed ? "unready" : "down",
      kind:
        killed?.value ??
        (crashed ? "crashing" : isUp ? "not ready" : trouble.value.replace("ErrImagePull", "ImagePullBackOff")),
      why: `A pod of ${name} is ${state}${unplaced}${detail}.`,
      evidence: [...quotes, trouble.quote],
      size: restarts?.count,
      blames: [
        ...(cause?.reason === "FailedScheduling" || !cause || pod.node ? hosts : []),
        ...(pod.node ? [] : [workload.namespace ?? []].flat()),
        ...((crashed || isUp) && !killed ? scene.blamedBy(name) : []),
      ],
      nextStep: crashed ? readLogs : `See what holds it up: ${describe}`,
    };
  }
  if (restarts && isCurrent(restarts.secondsAgo ?? lastKill(workload, pod), pod)) {
    return {
      name,
      grade: "restarting",
      kind: killed?.value ?? "restarting",
      why: `A pod of ${name} has restarted ${countOf(restarts.count, "time")}${detail}.`,
      evidence: [...quotes, restarts.quote],
      size: restarts.count,
      blames: [...hosts, ...(killed ? [] : scene.blamedBy(name))],
      nextStep: readLogs,
    };
  }
  const repeated = warnings.find((event) => event.count >= 5 && isCurrent(event.secondsAgo, pod));
  if (!repeated) return undefined;
  return {
    name,
    grade: "flapping",
    kind: repeated.reason,
    why: `${name} counts as ready, but drew the same warning ${repeated.count} times: ${brief(repeated.message)}.`,
    evidence: [repeated.quote],
    size: repeated.count,
    blames: hosts,
    nextStep: `See whether the warnings go on: ${describe}`,
  };
}

/** The warning that says most about the pod's present state. */
function pickCause(warnings: KubeEvent[], pod: KubeObject): KubeEvent | undefined {
  const relevant = warnings.filter(
    (event) => !VAGUE.test(event.message) && !(pod.node && event.reason === "FailedScheduling"),
  );
  return (
    relevant.find((event) => event.kind === "persistentvolumeclaim" && !pod.node) ??
    relevant.find((event) => pod.restarts && /^(?:Liveness|Startup)/.test(event.message) && event.count > 2) ??
    relevant.find((event) => (event.secondsAgo ?? 0) <= RECENT_SECONDS) ??
    relevant[0]
  );
}

/** How long ago the pod last restarted, for a description, which gives no age of its own. */
function lastKill(workload: Workload, pod: KubeObject): number | undefined {
  return workload.events.find((event) => event.name === pod.name && /^(?:Killing|BackOff)$/.test(event.reason))
    ?.secondsAgo;
}

function inNamespace({ namespace }: Workload): string {
  return namespace ? ` -n ${namespace}` : "";
}
