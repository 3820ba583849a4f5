import type { Cluster, Workload } from "../../readers/kubernetes/cluster.js";
import type { KubeEvent, KubeObject, Stated } from "../../readers/kubernetes/objects.js";
import { isCurrent } from "../../readers/kubernetes/recency.js";
import { brief } from "../../words.js";
import { judgeCheck } from "./checks.js";
import { judgeInit } from "./init.js";
import { judgePlacement } from "./placement.js";
import { judgeRefusals } from "./refusals.js";
import type { Verdict } from "./verdict.js";

/** The exit codes of a program that was told to stop, or was killed. Go's runtime gives 2. */
const STOPPED = new Set([0, 2, 137, 143]);
const EXITS: Record<number, [Verdict["kind"], string]> = {
  0: ["config", "so its command ends instead of serving"],
  126: ["permission", "so its command may not be executed"],
  127: ["config", "so its command was not found"],
  137: ["crash", "so it was killed"],
  139: ["crash", "a segmentation fault"],
};

export const asStated = ({ message, quote }: KubeEvent): Stated => ({ value: message, quote });

/** Why a pod fails. `events` are its own, newest first. */
export function judgePod(
  pod: KubeObject,
  workload: Workload,
  events: KubeEvent[],
  hasRun: boolean,
  cluster: Cluster,
): Verdict | undefined {
  const warnings = events.filter(({ warning }) => warning);
  if (hasRun) return judgeMemory(pod) ?? judgeRunning(pod, workload, events);
  const unplaced = warnings.filter(({ reason }) => reason === "FailedScheduling").map(asStated)[0] ?? pod.unscheduled;
  const placement = !pod.node && pod.trouble?.value === "Pending" && judgePlacement(pod, unplaced, cluster);
  const messages = [
    ...warnings.map(asStated),
    ...(pod.reason ? [pod.reason] : []),
    ...(pod.containers ?? []).flatMap(({ waiting }) => waiting ?? []),
  ];
  return placement || (judgeRefusals(messages) ?? judgeState(pod) ?? judgeInit(pod, cluster));
}

/** What the state alone says, where no event was captured. */
function judgeState({ trouble, containers }: KubeObject): Verdict | undefined {
  const state = trouble?.value ?? "";
  const image = containers?.length === 1 && containers[0]?.image ? ` ${containers[0].image}` : "";
  if (state.includes("Image")) return { kind: "image", detail: `its image${image} cannot be pulled`, evidence: [] };
  if (!state.includes("ConfigError")) return undefined;
  return { kind: "config", detail: "its container's settings cannot be put together", evidence: [], isOutward: true };
}

function judgeMemory({ containers = [], lastExit, trouble }: KubeObject): Verdict | undefined {
  const killed = [lastExit, trouble].find((state) => state?.value.endsWith("OOMKilled"));
  if (!killed) return undefined;
  const container = containers.find(({ exit }) => exit?.reason === "OOMKilled");
  const limit = container?.limits.memory;
  const detail = limit
    ? `container${container.name && ` ${container.name}`} was killed at its memory limit of ${limit}`
    : "it was killed for want of memory";
  return { kind: "memory", detail, evidence: [killed.quote] };
}

function judgeRunning(pod: KubeObject, workload: Workload, events: KubeEvent[]): Verdict | undefined {
  const containers = pod.containers ?? [];
  const { name, exit, isInit } = containers.find(({ exit }) => exit?.code) ?? containers.find(({ exit }) => exit) ?? {};
  const current = events.filter((event) => isCurrent(event.secondsAgo ?? 0));
  const lastWords = exit?.message ? [{ value: exit.message, quote: exit.quote }] : [];
  const failures = current.filter(({ reason }) => /^Failed(?:PostStartHook)?$/.test(reason)).map(asStated);
  const refusal = judgeRefusals([...lastWords, ...failures]);
  // The container has run, so an earlier failure to pull its image is over.
  if (refusal && (refusal.kind !== "image" || lastWords.length > 0)) return refusal;

  const failureOf = (type: string) => events.find(({ message }) => message.startsWith(`${type} probe`));
  const killer = ["Liveness", "Startup"].find(
    (type) =>
      current.some(({ message }) => message.includes(`failed ${type.toLowerCase()} probe`)) ||
      (current.some(({ message, count }) => message.startsWith(`${type} probe`) && count > 2) &&
        STOPPED.has(exit?.code ?? 0)),
  );
  if (killer) return judgeCheck(killer, failureOf(killer), pod, workload);
  const isStopping = pod.trouble?.value !== "Running" || isCurrent(pod.restarts?.secondsAgo ?? (exit && 0), pod);
  if (!isStopping || (!pod.restarts && !exit)) {
    const type = failureOf("Startup") && !failureOf("Readiness") ? "Startup" : "Readiness";
    const verdict = judgeCheck(type, failureOf(type), pod, workload);
    if (verdict || !isStopping) return verdict;
  }
  if (!pod.restarts && !pod.trouble) return undefined;
  const which = pod.trouble?.value.startsWith("Init:") ? "init container" : "container";
  if (!exit) return { kind: "crash", detail: `its ${which} exits`, evidence: [], isOutward: true };
  const [kind, meaning] = EXITS[exit.code] ?? ["crash", exit.message && brief(exit.message)];
  const detail = `${isInit ? "init " : ""}container${name && ` ${name}`} exits with code ${exit.code}${meaning ? `, ${meaning}` : ""}`;
  return { kind, detail, evidence: [exit.quote], isOutward: exit.code !== 126 && exit.code !== 127 };
}
