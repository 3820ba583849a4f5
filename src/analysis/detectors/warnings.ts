import { groupBy } from "../../util/collections.js";
import { type Anomaly, type CauseKind, Weight } from "../anomaly.js";
import type { SystemModel } from "../model.js";
import { inNamespace, refer } from "../readers/kubernetes/cluster.js";
import type { KubeEvent } from "../readers/kubernetes/objects.js";
import { isCurrent } from "../readers/kubernetes/recency.js";
import { brief, mentionsIn } from "../words.js";
import { asStated } from "./pods/judge.js";
import { judgeRefusals } from "./pods/refusals.js";
import { indexSuppliers } from "./pods/suppliers.js";

/** The kinds of object whose present state a capture of the workloads shows. */
const OF_WORKLOADS = /^(?:pod|node|deployment|statefulset|daemonset|job|replicaset|endpoints|persistentvolumeclaim)$/;
const REASONS: [reason: RegExp, kind: CauseKind][] = [
  [/^FailedScheduling/, "scheduling"],
  [/^Unhealthy/, "probe"],
  [/OOM|MemoryPressure/, "memory"],
  [/Disk|ImageGC/, "disk"],
  [/Provisioning|Volume/, "volume"],
];

function causeOf(event: KubeEvent): Anomaly["cause"] {
  const refusal = judgeRefusals([asStated(event)]);
  const kind = refusal?.kind ?? REASONS.find(([reason]) => reason.test(event.reason))?.[1];
  return kind && { kind, detail: refusal?.detail ?? brief(event.message) };
}

/** Recent warnings that no rule about workloads has seen: of nodes, ingresses and autoscalers, or in a bare event list. */
export function detectWarnings({ cluster, question }: SystemModel): Anomaly[] {
  const knowsWorkloads = cluster.workloads.length > 0;
  const isAsked = mentionsIn(question);
  const suppliers = indexSuppliers(cluster);
  const seen = new Set(cluster.workloads.flatMap((workload) => workload.events));
  const keyOf = ({ kind, name }: { kind: string; name: string }) => `${kind}/${name}`;
  const judged = new Set(
    cluster.objects.filter(({ kind, trouble, doubt }) => kind !== "node" && (trouble ?? doubt)).map(keyOf),
  );
  const newest = groupBy(cluster.events, keyOf);
  const warnings = cluster.events.filter(
    (event) =>
      event.warning &&
      !seen.has(event) &&
      !judged.has(keyOf(event)) &&
      !(knowsWorkloads && /^(?:pod|replicaset)$/.test(event.kind)),
  );
  return [...groupBy(warnings, (event) => `${cluster.ownerOf(event.name)} ${event.reason}`).values()].flatMap(
    (events) => {
      const [event] = events;
      if (!event) return [];
      const { secondsAgo = 0, firstSecondsAgo = 0 } = event;
      const name = cluster.ownerOf(event.name);
      const count = Math.max(...events.slice(0, 100).map((each) => each.count));
      const isStateKnown = knowsWorkloads && OF_WORKLOADS.test(event.kind);
      // A controller waits longer before each new try, so a warning that has come for long may pause for long.
      const goesOn = count >= 3 && secondsAgo <= Math.max(120, isStateKnown ? 0 : firstSecondsAgo / 3);
      const isLastWord = !isStateKnown && (newest.get(keyOf(event))?.[0]?.secondsAgo ?? 0) >= secondsAgo;
      const isFresh = goesOn || (!knowsWorkloads && isCurrent(secondsAgo));
      const isOver = !isFresh && !(isLastWord && (!knowsWorkloads || isAsked(name)));
      if (isOver && !isCurrent(secondsAgo)) return [];
      return {
        name,
        weight: isOver ? Weight.noise : isFresh ? 0.43 : Weight.weak,
        blames: suppliers.behind(event.message),
        cause: causeOf(event),
        onset: cluster.timeOf(event.firstSecondsAgo ?? event.secondsAgo),
        kind: event.reason,
        why: `Kubernetes warned of ${event.kind || "the object"} ${name}${isOver ? ", and has stopped" : ""}: ${brief(event.message)}.`,
        evidence: [event.quote],
        size: count,
        nextStep: event.kind
          ? `See its present state: kubectl describe ${refer(event)}`
          : `See its events: kubectl get events --field-selector involvedObject.name=${event.name}${inNamespace(event)}`,
      } satisfies Anomaly;
    },
  );
}
