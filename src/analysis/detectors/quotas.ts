import { type Anomaly, Weight } from "../anomaly.js";
import type { Citation } from "../document.js";
import type { SystemModel } from "../model.js";
import { inNamespace, shareNamespace } from "../readers/kubernetes/cluster.js";
import type { KubeObject } from "../readers/kubernetes/objects.js";
import { brief } from "../words.js";

/** Quotas that keep something out. A quota alone, even a full one, is no finding. */
export function detectQuotas(model: SystemModel): Anomaly[] {
  const quotas = model.cluster.all("resourcequota");
  return [
    ...findRefusedPods(model),
    ...quotas.flatMap((quota) => [...findRefusedServices(quota, model), ...findRefusedClaims(quota, model)]),
  ];
}

function findRefusedPods({ cluster }: SystemModel): Anomaly[] {
  return cluster.workloads.flatMap((workload) => {
    const refusal = workload.events.find((event) => /(?:exceeded|failed) quota: /.test(event.message));
    const isOver = workload.pods.some(({ ageSeconds = Infinity }) => ageSeconds < (refusal?.secondsAgo ?? 0));
    if (!refusal || !workload.controller?.trouble || (isOver && workload.pods.some((pod) => pod.trouble))) return [];
    const [reason = "", name = ""] = /(?:exceeded|failed) quota: ([\w.-]+).*/.exec(refusal.message) ?? [];
    const quota = cluster.all("resourcequota").find((quota) => quota.name === name);
    const namespace = workload.namespace ?? quota?.namespace;
    const why = `refuses pods of ${workload.name}: ${brief(reason)}`;
    return blame({ name, namespace }, why, [
      refusal.quote,
      ...(quota?.usage?.slice(0, 1).map((use) => use.quote) ?? []),
    ]);
  });
}

/** A refused Service or claim leaves no event, since only whoever applied it saw the error. It is inferred from what is missing. */

function findRefusedServices(quota: KubeObject, { cluster, addresses }: SystemModel): Anomaly[] {
  const full = quota.usage?.find(
    (use) => /^(?:count\/)?services/.test(use.resource) && Number(use.used) >= Number(use.hard),
  );
  if (!full) return [];
  const unserved = cluster.workloads.filter(
    (workload) => shareNamespace(workload, quota) && !cluster.isServed(workload),
  );
  const missed = addresses.find(({ service, host }) => !service && unserved.some((workload) => workload.name === host));
  const listening = unserved.find((workload) => workload.template?.ports?.length);
  const name = missed?.host ?? listening?.name;
  if (!name) return [];
  const why = `allows no more services, and ${name} has none`;
  const anomaly = blame(quota, why, [full.quote, ...(missed ? [missed.variable.quote] : [])]);
  return [missed ? anomaly : { ...anomaly, weight: Weight.certain }];
}

function findRefusedClaims(quota: KubeObject, { cluster }: SystemModel): Anomaly[] {
  const limit = quota.usage?.find((use) => /requests\.storage$|persistentvolumeclaims$/.test(use.resource));
  if (!limit) return [];
  return cluster.workloads.flatMap((workload) => {
    const missing = workload.events.find((event) => /persistentvolumeclaim "[^"]*" not found/.test(event.message));
    const exists = cluster.all("persistentvolumeclaim").some((claim) => missing?.message.includes(`"${claim.name}"`));
    if (!missing || exists || !shareNamespace(workload, quota) || !workload.pods.some((pod) => pod.trouble)) return [];
    const why = `limits storage and may have refused the volume claim of ${workload.name}, which does not exist`;
    return blame(quota, why, [limit.quote, missing.quote]);
  });
}

function blame({ name, namespace }: { name: string; namespace?: string }, why: string, evidence: Citation[]): Anomaly {
  return {
    name: namespace ?? name,
    weight: Weight.platform,
    cause: { kind: "quota", detail: `the ResourceQuota ${name} ${why}` },
    kind: "quota",
    why: `Quota ${name}${namespace ? ` of namespace ${namespace}` : ""} ${why}.`,
    evidence,
    nextStep: `Raise the quota or ask for less: kubectl describe resourcequota ${name}${inNamespace({ namespace })}`,
  };
}
