import { countOf } from "../../evidence/text.js";
import { type Anomaly, Weight } from "../anomaly.js";
import type { Citation } from "../document.js";
import type { SystemModel } from "../model.js";
import { inNamespace, refer, type Workload } from "../readers/kubernetes/cluster.js";
import type { KubeEvent, KubeObject, Stated } from "../readers/kubernetes/objects.js";
import { isCurrent } from "../readers/kubernetes/recency.js";
import { brief } from "../words.js";
import { asStated, judgePod } from "./pods/judge.js";
import { addLastWords } from "./pods/last-words.js";
import { judgeRefusals } from "./pods/refusals.js";
import { indexSuppliers, lacksNetwork, NETWORK_PLUGIN, type Suppliers } from "./pods/suppliers.js";
import { withCause } from "./pods/verdict.js";

/** What is wrong with a pod, before its cause is known. */
interface Symptom {
  weight: number;
  kind: string;
  state: string;
  quote: Citation;
  /** Its program did start, so the fault may lie with what that calls. */
  hasRun: boolean;
}

/** A program that runs may fail for want of another, so these weigh less than a setting that is wrong in itself. */
const WEIGHTS = { crashing: 0.8, unready: 0.76, restarting: 0.72, flapping: 0.43 };
const CRASHED = /CrashLoop|OOMKilled|^(?:Init:)?(?:Error|StartError|RunContainerError|ContainerCannotRun)$/;
const STARTING = /^(?:Running|Pending|ContainerCreating|PodInitializing|Init:\d)/;
/** A pod younger than this that has drawn no repeated warning is still starting. */
const START_UP_SECONDS = 60;
/** A pod younger than this is taken to have failed from its start. */
const YOUNG_SECONDS = 3_600;
/** These warnings say that something failed again, but not why. */
const VAGUE = /^Back-off|^Error: (?:ErrImagePull|ImagePullBackOff)$/;

/** Workloads that are short of pods, or whose pods fail, restart or keep drawing warnings. */
export function detectWorkloads(model: SystemModel): Anomaly[] {
  const suppliers = indexSuppliers(model.cluster);
  return model.cluster.workloads.flatMap((workload) => {
    const anomalies = workload.pods.flatMap((pod) => checkPod(workload, pod, model, suppliers));
    const hasFailingPod = workload.pods.some((pod) => pod.trouble);
    const isJob = workload.controller?.kind === "job";
    const own = isJob ? checkJob(workload) : hasFailingPod ? [] : checkReplicas(workload, model, suppliers);
    return [...own, ...checkScale(workload, model), ...anomalies];
  });
}

/** Many workloads are parked on purpose, so one counts only when it is missed or was just scaled down. */
function checkScale(workload: Workload, { cluster, complaints, alerts, calleesOf }: SystemModel): Anomaly[] {
  const { name, controller, events } = workload;
  if (!controller?.scaledToZero) return [];
  const isMissed =
    complaints.some(({ isLive, target }) => isLive && target === name) ||
    alerts.some(({ subject }) => subject === name);
  const scaling = events.find((event) => event.reason === "ScalingReplicaSet" && isCurrent(event.secondsAgo));
  const isCalled = cluster.workloads.some((other) => calleesOf(other.name).includes(name));
  const isServed = cluster.isServed(workload);
  const isFresh = scaling || (isServed && isCurrent(controller.ageSeconds));
  if (!isMissed && !isFresh && !isCalled) return [];
  return [
    {
      name,
      weight: isMissed ? Weight.certain : isFresh && (isCalled || isServed) ? Weight.likely : Weight.weak,
      kind: "scaled to zero",
      why: `${name} is scaled to zero replicas.`,
      cause: { kind: "scaled_to_zero", detail: `the ${controller.kind} has replicas: 0` },
      onset: cluster.timeOf(scaling?.secondsAgo),
      evidence: [controller.scaledToZero, ...(scaling ? [scaling.quote] : [])],
      nextStep: `If that is not intended: kubectl scale ${refer({ ...controller, namespace: workload.namespace })} --replicas=1`,
    },
  ];
}

/** A job that has failed, or that cannot create its pods. Its pods, if they are still there, say more. */
function checkJob({ name, controller: job, namespace, events }: Workload): Anomaly[] {
  const warning = events.find((event) => event.warning && event.name === job?.name);
  const state = job?.trouble ?? (warning && job?.doubt);
  if (!job || !state) return [];
  const reason = warning ? asStated(warning) : job.reason;
  const anomaly = {
    name,
    weight: Weight.likely,
    kind: "job failed",
    why: `The job ${job.name} has ${job.trouble ? "failed" : "not completed"}${reason ? `: ${brief(reason.value)}` : ""}.`,
    evidence: [reason?.quote ?? [], state.quote].flat(),
    nextStep: `Read what its pods said: kubectl logs ${refer({ ...job, namespace })} --all-containers`,
  };
  return withCause(anomaly, reason && judgeRefusals([reason]));
}

function checkReplicas(
  { name, controller, pods, namespace, events }: Workload,
  model: SystemModel,
  suppliers: Suppliers,
): Anomaly[] {
  if (!controller?.trouble) return [];
  // A refusal is over once a pod has been created after it.
  const youngest = pods.reduce((age, pod) => Math.min(age, pod.ageSeconds ?? Infinity), Infinity);
  const refusal = events.find((event) => event.warning && event.kind !== "pod" && (event.secondsAgo ?? 0) < youngest);
  const said = refusal ? asStated(refusal) : controller.reason;
  const verdict = said && judgeRefusals([said]);
  const detail = verdict?.detail ?? (refusal && brief(refusal.message));
  const anomaly = {
    name,
    // With pods and no refusal, a rollout may be under way, or the pods became ready between two captures.
    weight: refusal?.reason === "FailedCreate" || pods.length === 0 ? Weight.certain : Weight.weak,
    kind: refusal?.reason ?? "replicas missing",
    why: `${name} has ${controller.trouble.value}${detail ? `: ${detail}` : ""}.`,
    onset: model.cluster.timeOf(refusal?.firstSecondsAgo ?? refusal?.secondsAgo),
    evidence: [...(refusal ? [refusal.quote] : []), controller.trouble.quote],
    blames: [
      namespace ?? [],
      refusal ? [] : model.controlPlane,
      pods.flatMap((pod) => pod.node ?? []),
      verdict?.detail.includes("webhook") ? suppliers.behind(said?.value ?? "") : [],
    ].flat(),
    nextStep: `Find out why pods are missing: kubectl describe ${refer({ ...controller, namespace })}`,
  };
  return withCause(anomaly, verdict);
}

function checkPod(workload: Workload, pod: KubeObject, model: SystemModel, suppliers: Suppliers): Anomaly[] {
  const events = workload.events.filter(
    (event) => event.name === pod.name || (event.kind === "persistentvolumeclaim" && !pod.node),
  );
  const warnings = events.filter((event) => event.warning);
  const symptom = pod.trouble
    ? describeTrouble(workload, pod, pod.trouble, warnings)
    : (describeRestarts(pod, warnings) ?? describeFlapping(pod, warnings));
  if (!symptom) return [];

  const { name, namespace } = workload;
  const { weight, kind, state, quote, hasRun } = symptom;
  const seen = judgePod(pod, workload, events, hasRun, model.cluster);
  const isWaiting = seen?.kind === "stalled";
  const verdict = seen && (isWaiting || seen.kind === "crash") ? addLastWords(seen, name, model) : seen;
  const isOwnFault = verdict?.isOutward ? !hasRun && !isWaiting : !hasRun || verdict !== undefined;
  const crashesAlone = kind === "crashing" && model.calleesOf(name).length === 0;
  const warning = pickWarning(warnings, pod);
  const detail = verdict?.detail ?? (warning && brief(warning.message));
  const target = `${pod.name}${inNamespace(workload)}`;
  const age = pod.ageSeconds ?? Infinity;
  const isHeldUp = !hasRun && /^(?:network|volume|node|scheduling|)$/.test(verdict?.kind ?? "");
  const supplied = [
    isHeldUp ? suppliers.behind(`${detail ?? pod.trouble?.value}`) : [],
    isWaiting || pod.trouble?.value.startsWith("Init:Crash") ? suppliers.namedIn(verdict?.detail ?? "") : [],
  ].flat();
  // A node is not ready until its network plugin is.
  const node = NETWORK_PLUGIN.test(name) && lacksNetwork(pod.node, model.cluster) ? [] : pod.node;
  const anomaly = {
    name,
    weight:
      (isOwnFault && weight >= WEIGHTS.restarting) || crashesAlone
        ? Weight.certain
        : isWaiting
          ? Math.min(weight, WEIGHTS.crashing)
          : weight,
    kind: hasRun && verdict?.kind === "memory" ? "OOMKilled" : kind,
    why: `A pod of ${name} ${state}${detail ? `: ${detail}` : ""}.`,
    onset: model.cluster.timeOf(age < YOUNG_SECONDS ? age : (warning?.firstSecondsAgo ?? warning?.secondsAgo)),
    evidence: [warning && !verdict ? warning.quote : [], quote].flat(),
    // A pod that has failed for days is not today's news.
    size: Number(isOwnFault || verdict !== seen) + 1 / (1 + (pod.ageSeconds ?? 0) / 3_600),
    blames: [
      ...(node ? [node].flat() : [...model.controlPlane, ...(namespace ? [namespace] : [])]),
      ...supplied,
      ...(isOwnFault ? [] : [...model.blamedBy(name), ...(kind === "not ready" ? model.calleesOf(name) : [])]),
    ],
    nextStep: isOwnFault
      ? `Confirm it in the settings and events of the pod: kubectl describe pod ${target}`
      : `Read what it says: kubectl logs ${target} --all-containers --prefix${pod.restarts ? " --previous --ignore-errors" : ""}`,
  };
  return withCause(anomaly, verdict);
}

function describeTrouble(
  { controller }: Workload,
  pod: KubeObject,
  { value, quote }: Stated,
  warnings: KubeEvent[],
): Symptom {
  const isUp = value === "Running";
  if (CRASHED.test(value) || (isUp && isCurrent(pod.restarts?.secondsAgo, pod))) {
    return {
      weight: WEIGHTS.crashing,
      kind: "crashing",
      state: `${pod.restarts || value.includes("Loop") ? "keeps stopping" : "has stopped"}${isUp ? "" : ` (${value})`}`,
      quote,
      hasRun: true,
    };
  }
  const isStarting =
    STARTING.test(value) &&
    (pod.ageSeconds ?? Infinity) < START_UP_SECONDS &&
    warnings.every((event) => event.reason === "Unhealthy" && event.count < 5);
  if (isUp)
    return {
      weight: isStarting ? Weight.weak : WEIGHTS.unready,
      kind: "not ready",
      state: "runs but is not ready",
      quote,
      hasRun: true,
    };
  // An evicted pod stays listed long after its replacement is up.
  const isReplaced = /Evicted|Unknown|Shutdown/.test(value) && controller && !controller.trouble;
  return {
    weight: isStarting || isReplaced ? Weight.weak : Weight.certain,
    kind: value.replace("ErrImagePull", "ImagePullBackOff"),
    state: `is in state ${value}`,
    quote,
    hasRun: false,
  };
}

function describeRestarts(pod: KubeObject, warnings: KubeEvent[]): Symptom | undefined {
  const { restarts } = pod;
  if (!restarts) return undefined;
  // A description does not say when the pod last restarted, but its events do.
  const goesOn =
    isCurrent(restarts.secondsAgo, pod.lastExit?.value === "OOMKilled" ? undefined : pod) ||
    warnings.some(
      (event) => /^(?:Liveness|Back-off)/.test(event.message) && event.count > 2 && isCurrent(event.secondsAgo, pod),
    );
  const state = `has restarted ${countOf(restarts.count, "time")}`;
  return goesOn
    ? { weight: WEIGHTS.restarting, kind: "restarting", state, quote: restarts.quote, hasRun: true }
    : undefined;
}

function describeFlapping(pod: KubeObject, warnings: KubeEvent[]): Symptom | undefined {
  const repeated = warnings.find((event) => event.count >= 5 && isCurrent(event.secondsAgo, pod));
  if (!repeated) return undefined;
  const state = "counts as ready, but keeps drawing warnings";
  return { weight: WEIGHTS.flapping, kind: repeated.reason, state, quote: repeated.quote, hasRun: true };
}

/** The warning that says most about the pod's present state. */
function pickWarning(warnings: KubeEvent[], pod: KubeObject): KubeEvent | undefined {
  const relevant = warnings.filter(
    (event) => !VAGUE.test(event.message) && !(pod.node && event.reason === "FailedScheduling"),
  );
  return (
    relevant.find((event) => event.kind === "persistentvolumeclaim") ??
    relevant.find((event) => pod.restarts && event.message.startsWith("Liveness") && event.count > 2) ??
    // Probes fail for a moment whenever a pod starts.
    relevant.find((event) => event.reason !== "Unhealthy" || isCurrent(event.secondsAgo, pod))
  );
}
