import { groupBy, unique } from "../../util/collections.js";
import { type Anomaly, type CauseKind, Weight } from "../anomaly.js";
import type { SystemModel } from "../model.js";
import { type Cluster, inNamespace } from "../readers/kubernetes/cluster.js";
import { brief } from "../words.js";
import { lacksNetwork, NETWORK_PLUGIN } from "./pods/suppliers.js";

/** States that are a workload's own fault, and say nothing about its node. */
const NOT_THE_NODE = /Image|Config/;
const OF_THE_NODE = /^(?:FailedCreatePodSandBox|NetworkNotReady)$/;
/** Daemon sets without which the other pods of a node have no network. */
const NODE_AGENT = new RegExp(`${NETWORK_PLUGIN.source}|^(?:kube-proxy|node-local-dns)`);
const CONDITIONS: Record<string, CauseKind> = {
  MemoryPressure: "memory",
  DiskPressure: "disk",
  NetworkUnavailable: "network",
};

/** Nodes that report a problem, that hold most of the failing pods, or that were closed to pods which now wait. */
export function detectNodes(model: SystemModel): Anomaly[] {
  const { cluster } = model;
  return [
    ...findUnwell(cluster),
    ...findBrokenAgents(cluster),
    ...findClusteredFailures(cluster),
    ...findCutOff(model),
    ...findCordoned(cluster),
  ];
}

/** Several workloads are ready and yet cannot be reached, and they are most of what one node runs. */
function findCutOff({ cluster, complaints, isWell, nodesOf }: SystemModel): Anomaly[] {
  const failed = complaints.flatMap(({ isLive, cause, target, quote }) =>
    isLive && cause?.kind === "cannot connect" && target && isWell(target) ? { target, quote } : [],
  );
  const targets = unique(failed.map(({ target }) => target));
  const [name, ...others] = unique(targets.flatMap(nodesOf));
  const here = cluster.workloads.filter((workload) => name && nodesOf(workload.name).includes(name)).length;
  if (!name || others.length > 0 || targets.length < Math.max(3, here / 2) || here === cluster.workloads.length)
    return [];
  return [
    {
      name,
      weight: 0.8,
      cause: { kind: "network", detail: "its ready pods cannot be reached" },
      kind: "cut off",
      why: `${targets.join(", ")} are ready but cannot be reached, and all run on ${name}.`,
      evidence: failed.slice(0, 3).map(({ quote }) => quote),
      nextStep: `Check the routes, firewall and network plugin of ${name}: kubectl describe node ${name}`,
    },
  ];
}

function findUnwell(cluster: Cluster): Anomaly[] {
  const plugins = cluster.workloads.filter(({ name }) => NETWORK_PLUGIN.test(name)).map(({ name }) => name);
  return cluster.all("node").flatMap(({ name, trouble, reason }): Anomaly | [] => {
    if (!trouble) return [];
    const isOfNetwork = lacksNetwork(name, cluster);
    const state = `${trouble.value}${reason ? `: ${brief(reason.value)}` : ""}`;
    return {
      name,
      weight: Weight.platform,
      cause: {
        kind: CONDITIONS[trouble.value] ?? (isOfNetwork && reason ? "network" : "node"),
        detail: `the node reports ${state}`,
      },
      blames: isOfNetwork ? plugins : [],
      onset: cluster.timeOf(
        cluster.events.find((event) => event.name === name && event.reason.endsWith(trouble.value))?.secondsAgo,
      ),
      kind: trouble.value,
      why: `Node ${name} reports ${state}.`,
      evidence: [trouble.quote],
      nextStep: `Read the node's conditions, then its kubelet's journal: kubectl describe node ${name}`,
    };
  });
}

/** An agent that fails on one node alone shows a fault of that node. One that fails on several is itself at fault. */
function findBrokenAgents(cluster: Cluster): Anomaly[] {
  return cluster.workloads.flatMap((agent): Anomaly | [] => {
    const [pod, ...others] = agent.pods.filter(({ trouble, ageSeconds = Infinity }) => trouble && ageSeconds > 60);
    if (!NODE_AGENT.test(agent.name) || !pod?.node || !pod.trouble || others.length > 0) return [];
    // With one node, there is none to compare it with.
    if (agent.pods.length === 1 && cluster.all("pod").every(({ node = pod.node }) => node === pod.node)) return [];
    const detail = `its ${agent.name} pod is ${pod.trouble.value.replace("Running", "not ready")}`;
    return {
      name: pod.node,
      weight: Weight.certain,
      kind: `${agent.name} not running`,
      why: `Node ${pod.node} cannot route the traffic of its pods: ${detail}.`,
      cause: { kind: "node", detail },
      evidence: [pod.trouble.quote],
      nextStep: `Read why it fails: kubectl logs ${pod.name}${inNamespace(agent)} --all-containers`,
    };
  });
}

function findClusteredFailures(cluster: Cluster): Anomaly[] {
  const placed = cluster.all("pod").filter((pod) => pod.node);
  const failing = placed.filter((pod) => pod.trouble && !NOT_THE_NODE.test(pod.trouble.value));
  return [...groupBy(failing, (pod) => pod.node ?? "")].flatMap(([name, pods]): Anomaly | [] => {
    const workloads = unique(pods.map((pod) => cluster.ownerOf(pod.name)));
    const here = placed.filter((pod) => pod.node === name).length;
    const elsewhere = placed.length - here;
    const failsAlone = elsewhere > 0 && (failing.length - pods.length) / elsewhere <= 0.1;
    const names = new Set(pods.map((pod) => pod.name));
    const warning = cluster.events.find((event) => event.warning && names.has(event.name));
    // Pods that already run do not notice that their node can start no more.
    const isEnough = OF_THE_NODE.test(warning?.reason ?? "")
      ? workloads.length >= 2
      : workloads.length >= 3 && pods.length >= here / 2;
    if (!isEnough || !failsAlone) return [];
    return {
      name,
      weight: Weight.platform,
      cause: { kind: "node", detail: `the pods of ${workloads.length} workloads fail on this node alone` },
      kind: "many pods fail on one node",
      why: `Pods of ${workloads.length} workloads fail on ${name} while other nodes are well${warning ? `: ${brief(warning.message)}` : ""}.`,
      evidence: [warning?.quote, ...pods.slice(0, 2).map((pod) => pod.trouble?.quote)].filter(
        (quote) => quote !== undefined,
      ),
      nextStep: `Check the container runtime, kubelet, disk and network of ${name}: kubectl describe node ${name}`,
    };
  });
}

function findCordoned(cluster: Cluster): Anomaly[] {
  const waiting = new Set(cluster.all("pod").flatMap((pod) => (pod.trouble && !pod.node ? pod.name : [])));
  // With any other reason beside it, a cordoned node is as likely a control plane that never takes pods.
  const refusal = cluster.events.find(
    (event) =>
      waiting.has(event.name) && /^0\/(\d+) nodes are available: \1 node\(s\) were unschedulable/.test(event.message),
  );
  if (!refusal) return [];
  const hasPods = (name: string) => cluster.all("pod").filter((pod) => pod.node === name).length;
  return cluster.all("node").flatMap(({ name, cordoned }): Anomaly | [] => {
    if (!cordoned) return [];
    return {
      name,
      weight: Weight.likely,
      cause: { kind: "scheduling", detail: "the node is cordoned" },
      kind: "cordoned",
      why: `Node ${name} is cordoned like every other, so pods have nowhere to go.`,
      evidence: [cordoned, refusal.quote],
      size: hasPods(name),
      nextStep: `If its maintenance is over: kubectl uncordon ${name}`,
    };
  });
}
