import { unique } from "../../../util/collections.js";
import { type Cluster, shareNamespace } from "../../readers/kubernetes/cluster.js";
import { formatLabels, type KubeObject, parseQuantity, type Stated } from "../../readers/kubernetes/objects.js";
import { brief } from "../../words.js";
import type { Verdict } from "./verdict.js";

/** Most clusters keep some nodes from ordinary pods, so these reasons count only where there is no other. */
const USUAL = /were unschedulable|node-role\.kubernetes\.io/;

/** Why the scheduler finds no node for a pod. */
export function judgePlacement(pod: KubeObject, refusal: Stated | undefined, cluster: Cluster): Verdict | undefined {
  const claim = findUnboundClaim(pod, cluster);
  const isOfVolume = /volume/i.test(refusal?.value ?? "volume");
  const evidence = refusal ? [refusal.quote] : [];
  if (claim && isOfVolume) return judgeClaim(claim, cluster);
  if (!refusal) return undefined;
  const all = brief(refusal.value)
    .replace(/^0\/\d+ nodes are available: /, "")
    .split(/, (?=\d+ )/);
  const telling = all.filter((reason) => !USUAL.test(reason));
  const details = (telling.length > 0 ? telling : all).map((reason) => explainReason(reason, pod, cluster.all("node")));
  return { kind: isOfVolume ? "volume" : "scheduling", detail: unique(details).join("; "), evidence };
}

/** A listing does not say which claims a pod mounts. Then it is the one that is named after the pod, or the only one. */
export function findUnboundClaim(pod: KubeObject, cluster: Cluster): KubeObject | undefined {
  const unbound = cluster.all("persistentvolumeclaim").filter((one) => one.trouble && shareNamespace(one, pod));
  if (pod.claims?.length || pod.containers?.length) return unbound.find(({ name }) => pod.claims?.includes(name));
  const owner = cluster.ownerOf(pod.name);
  return (
    unbound.find(({ name }) => name.endsWith(pod.name)) ??
    unbound.find(({ name }) => name.includes(owner) || unbound.length === 1)
  );
}

function explainReason(reason: string, pod: KubeObject, nodes: KubeObject[]): string {
  const resource = /Insufficient (\S+)/.exec(reason)?.[1];
  if (resource) return explainShortage(resource, pod, nodes);
  if (reason.includes("were unschedulable")) return "the nodes that could take it are cordoned";
  if (reason.includes("anti-affinity"))
    return "its podAntiAffinity, or that of pods which already run, rules out the nodes";
  if (reason.includes("pod affinity")) return "no node runs the pods that its podAffinity asks for";
  if (reason.includes("topology spread")) return "its topologySpreadConstraints cannot be met";
  if (reason.includes("free ports")) return "its hostPort is taken on the nodes";
  if (reason.includes("volume node affinity")) return "its volume is tied to a node that cannot take it";
  if (reason.includes("taint")) {
    const stated = /\{([^}]*?)(?:: )?\}/.exec(reason)?.[1]?.replace(": ", "=");
    const taints = unique(nodes.flatMap((node) => node.taints ?? [])).filter(
      (taint) => !/^node(?:-role)?\.kubernetes/.test(taint),
    );
    return `it does not tolerate the taint ${stated ?? (taints.join(" or ") || "of the nodes")}`;
  }
  if (!/node (?:affinity|selector)/.test(reason)) return reason;
  const wanted = Object.entries(pod.nodeSelector ?? {});
  const fits = nodes.some(({ labels }) => wanted.every(([key, value]) => labels?.[key] === value));
  if (wanted.length > 0 && !fits) return `its nodeSelector ${formatLabels(pod.nodeSelector)} matches no node`;
  return `its ${pod.nodeSelector && wanted.length === 0 ? "" : "nodeSelector or "}nodeAffinity rules out ${Number.parseInt(reason, 10)} of the nodes`;
}

function explainShortage(resource: string, { containers = [] }: KubeObject, nodes: KubeObject[]): string {
  const largest = (amounts: string[]) => amounts.sort((a, b) => parseQuantity(b) - parseQuantity(a))[0];
  const asked = largest(containers.flatMap(({ requests }) => requests[resource] ?? []));
  const most = largest(nodes.flatMap(({ allocatable }) => allocatable?.[resource] ?? []));
  if (!asked) return `no node has enough ${resource} free`;
  const isTooMuch = parseQuantity(asked) > parseQuantity(most);
  return `it requests ${asked} of ${resource}, and ${isTooMuch ? `the largest node has ${most}` : "no node has that much free"}`;
}

function judgeClaim(claim: KubeObject, cluster: Cluster): Verdict {
  const events = cluster.events.filter(({ kind, name }) => kind === claim.kind && name === claim.name);
  const warning = events.find((event) => event.warning);
  const reason = warning
    ? brief(warning.message)
    : (compareVolumes(claim, cluster) ?? (events[0] && brief(events[0].message)));
  return {
    kind: "volume",
    detail: `its claim ${claim.name} is ${claim.trouble?.value}${reason ? `: ${reason}` : ""}`,
    evidence: [(warning ?? events[0])?.quote ?? [], claim.trouble?.quote ?? []].flat(),
  };
}

/** How the nearest volume differs from what a claim asks for. */
function compareVolumes({ storage: wanted }: KubeObject, cluster: Cluster): string | undefined {
  const volumes = cluster.all("persistentvolume");
  const volume =
    volumes.find(({ storage }) => storage?.phase === "Available") ??
    volumes.find(({ storage }) => storage?.className === wanted?.className);
  if (!wanted || !volume?.storage) return undefined;
  const { className, size, modes = "", phase } = volume.storage;
  const it = `the volume ${volume.name}`;
  if (phase !== "Available") return `no volume is free, and ${it} is ${phase}`;
  if (className !== wanted.className)
    return `it asks for the storage class "${wanted.className}", and ${it} has "${className}"`;
  if (parseQuantity(wanted.size) > parseQuantity(size)) return `it asks for ${wanted.size}, and ${it} has ${size}`;
  if (wanted.modes?.split(",").some((mode) => !modes.includes(mode)))
    return `it asks for the access mode ${wanted.modes}, and ${it} has ${modes}`;
  return `${it} (${size}, ${modes}) is free, but does not fit the claim's size, access mode or selector`;
}
