import { type Anomaly, Weight } from "../anomaly.js";
import type { Citation } from "../document.js";
import type { SystemModel } from "../model.js";
import { inNamespace, refer, shareNamespace, type Workload } from "../readers/kubernetes/cluster.js";
import { formatLabels, type KubeObject, type Port } from "../readers/kubernetes/objects.js";

/** An older policy that nobody complains of is taken to be meant. */
const NEW_POLICY_SECONDS = 3_600;

/** Two settings that disagree may yet work, as when a program listens on a port that it does not declare. */
const MISMATCH_WEIGHT = 0.86;

/** A route, port or selector that leads nowhere. */
interface Misrouting extends Pick<Anomaly, "name" | "kind"> {
  /** The object that holds the wrong field. */
  object: KubeObject;
  detail: string;
  evidence: Citation[];
  /** It may be meant, or the capture may lack what makes it right. */
  isDoubtful?: boolean;
}

/** Services, routes and network policies that do not let traffic reach pods which are otherwise well. */
export function detectServices(model: SystemModel): Anomaly[] {
  const { cluster } = model;
  const ofServices = cluster
    .all("service")
    .flatMap((service) => checkSelector(service, model) ?? checkPorts(service, model) ?? []);
  const unexplained = cluster
    .all("endpoints")
    .filter(({ name }) => !ofServices.some(({ object }) => object.name === name));
  const misroutings = [
    ...ofServices,
    ...unexplained.flatMap((endpoints) => checkEndpoints(endpoints, model) ?? []),
    ...cluster.all("service").flatMap((service) => checkUnserved(service, model) ?? []),
    ...cluster.objects.flatMap((route) => checkBackends(route, model) ?? []),
  ];
  return [...misroutings.map(describe), ...cluster.workloads.flatMap((workload) => checkIsolation(workload, model))];
}

const describe = ({ name, kind, object, detail, evidence, isDoubtful }: Misrouting): Anomaly => ({
  name,
  kind,
  weight: isDoubtful ? Weight.weak : MISMATCH_WEIGHT,
  why: `${name} does not get its traffic through: ${detail}.`,
  cause: { kind: "routing", detail },
  evidence,
  nextStep: `Confirm it, and correct that field: kubectl get ${refer(object)} -o yaml`,
});

function checkBackends(object: KubeObject, { cluster }: SystemModel): Misrouting | undefined {
  const { name, kind, backends, trouble } = object;
  if (!backends) return undefined;
  const common = { name, object, kind: "no backend" };
  const services = cluster.all("service").filter((service) => shareNamespace(service, object));
  for (const { service, port, quote } of services.length > 0 ? backends : []) {
    const found = services.find((one) => one.name === service);
    const sends = `the ${kind} sends requests to`;
    if (!found)
      return { ...common, detail: `${sends} the Service ${service}, which does not exist`, evidence: [quote] };
    const { ports = [] } = found;
    // A listing leaves out the names of ports.
    const canTell = port && ports.length > 0 && (/^\d/.test(port) || ports.some((open) => open.target));
    if (!canTell || ports.some((open) => open.port === port || open.name === port)) continue;
    const detail = `${sends} port ${port} of the Service ${service}, which offers ${listPorts(ports)}`;
    return { ...common, detail, evidence: [quote, found.quote] };
  }
  return trouble && { ...common, detail: `the ${kind} reports: ${trouble.value}`, evidence: [trouble.quote] };
}

const listPorts = (ports: Port[]) => ports.map(({ port, protocol }) => `${port}/${protocol}`).join(", ");

/** Shows a wrong selector or port name even where the capture holds no labels. */
function checkEndpoints(endpoints: KubeObject, { cluster, isWell }: SystemModel): Misrouting | undefined {
  const { name, trouble } = endpoints;
  const workload = cluster.workloads.find((one) => one.name === name && one.pods.length > 0);
  if (trouble && cluster.workloads.length === 0) {
    const detail = "the Service has no endpoints";
    return {
      name,
      object: { ...endpoints, kind: "service" },
      kind: "no endpoints",
      detail,
      evidence: [trouble.quote],
      isDoubtful: true,
    };
  }
  if (!trouble || !workload || !isWell(name)) return undefined;
  return {
    name,
    object: { ...endpoints, kind: "service", namespace: workload.namespace },
    kind: "no endpoints",
    detail: "the Service has no endpoints though its pods are ready, so its selector or a named targetPort is wrong",
    evidence: [trouble.quote],
  };
}

/** A description shows that nothing stands behind a Service, even where the capture holds no labels of pods. */
function checkUnserved(service: KubeObject, { cluster, isWell }: SystemModel): Misrouting | undefined {
  const { name, selector, ports: [port] = [] } = service;
  const wanted = formatLabels(selector?.labels);
  const knowsLabels = cluster.workloads.some(({ template }) => template?.labels);
  if (!selector || !wanted || !port?.isUnserved || knowsLabels || isWell(name) === false) return undefined;
  const detail = `the Service has no endpoints, so its selector ${wanted} matches no ready pod`;
  return { name, object: service, kind: "no endpoints", detail, evidence: [selector.quote], isDoubtful: !isWell(name) };
}

function checkSelector(service: KubeObject, { cluster, addresses }: SystemModel): Misrouting | undefined {
  const { name, selector } = service;
  const wanted = formatLabels(selector?.labels);
  if (!selector || !wanted) return undefined;
  const selected = cluster.selectedBy(service);
  const neighbours = cluster.workloads.filter((workload) => shareNamespace(workload, service));
  const meant = neighbours.find((workload) => workload.name === name);
  const own = Object.entries(meant?.template?.labels ?? {}).filter(([key]) => key in selector.labels);
  const hint = own.length > 0 ? `; the pods of ${name} have ${formatLabels(Object.fromEntries(own))}` : "";
  const common = { name, object: service, evidence: [selector.quote] };
  const [other] = selected.filter((workload) => workload !== meant);
  if (other) {
    // A switch from one version to the next looks the same, but the new one has no Service of its own name.
    const isTaken = cluster.all("service").some((one) => one.name === other.name && shareNamespace(one, other));
    if (!meant?.template?.labels || !isTaken || other.name.startsWith(name)) return undefined;
    const detail = `the Service's selector ${wanted} matches the pods of ${other.name}${hint}`;
    return { ...common, kind: "selector matches other pods", detail, isDoubtful: selected.includes(meant) };
  }
  if (selected.length > 0 || neighbours.some((workload) => !workload.template?.labels)) return undefined;
  if (!meant && !addresses.some((address) => address.service === service)) return undefined;
  const detail = `the Service's selector ${wanted} matches no pod${hint}`;
  return { ...common, kind: "selector matches no pod", detail, isDoubtful: !meant };
}

function checkPorts(object: KubeObject, { cluster, isWell }: SystemModel): Misrouting | undefined {
  const { ports = [] } = object;
  const selected = cluster.selectedBy(object);
  const name = selected[0]?.name ?? object.name;
  const declared = selected.flatMap((workload) => workload.template?.ports ?? []);
  const named = ports.filter(({ target = "0" }) => !/^\d+$/.test(target));
  // Older descriptions leave out the names of container ports, but a name that matches none gets no endpoints.
  const hasReadyPods = selected.some((workload) => workload.pods.length > 0 && isWell(workload.name));
  const isEmpty = cluster.all("endpoints").some((one) => one.name === object.name && one.trouble);
  const lost = named.find(({ target, isUnserved = isEmpty }) =>
    declared.some((open) => open.name) ? !declared.some((open) => open.name === target) : isUnserved && hasReadyPods,
  );
  if (lost) {
    const detail = `the Service's targetPort ${lost.target} matches no container port`;
    return { name, object, kind: "port mismatch", detail, evidence: [lost.quote], isDoubtful: lost !== ports[0] };
  }
  const fits = (port: Port) => declared.some((open) => open.port === port.target && open.protocol === port.protocol);
  const [wrong] = ports;
  // Declaring a port is optional, so one that is left out beside one that fits proves nothing.
  if (!wrong?.target || named.length > 0 || ports.some(fits)) return undefined;
  const sameNumber = declared.find((open) => open.port === wrong.target);
  const open = sameNumber ?? declared[0];
  if (!open) return undefined;
  return {
    name,
    object,
    kind: sameNumber ? "protocol mismatch" : "port mismatch",
    detail: sameNumber
      ? `the Service's port ${wrong.port} has the protocol ${wrong.protocol}, but the container's has ${open.protocol}`
      : `the Service's targetPort ${wrong.target} matches no container port; the pods declare ${listPorts(declared)}`,
    evidence: [wrong.quote, open.quote],
    // An extra service may serve a port that was never declared, such as one for metrics.
    isDoubtful: !sameNumber && name !== object.name && open.port !== wrong.port,
  };
}

function checkIsolation(workload: Workload, model: SystemModel): Anomaly[] {
  const { cluster } = model;
  const { name } = workload;
  const policies = cluster.all("networkpolicy").filter((policy) => cluster.selectedBy(policy).includes(workload));
  const rules = policies.flatMap((policy) => (policy.traffic ?? []).map((rule) => ({ ...rule, policy })));
  return ["ingress", "egress"].flatMap((direction): Anomaly | [] => {
    const governing = rules.filter((rule) => rule.direction === direction);
    const [closed] = governing;
    if (!closed || governing.some((rule) => rule.open)) return [];
    const isNew = (closed.policy.ageSeconds ?? 0) < NEW_POLICY_SECONDS;
    const isServed = cluster.isServed(workload);
    const hurts = model.complaints.some(
      ({ isLive, cause, component, target }) =>
        isLive && cause?.side === "path" && (direction === "egress" ? component : target) === name,
    );
    if (!hurts && !(direction === "ingress" && isServed && isNew)) return [];
    return {
      name,
      weight: hurts || model.alerts.some((alert) => alert.subject === name) ? Weight.certain : Weight.weak,
      cause: { kind: "network", detail: `the NetworkPolicy ${closed.policy.name} allows no ${direction}` },
      onset: cluster.timeOf(closed.policy.ageSeconds),
      kind: `${direction} denied`,
      why: `Network policy ${closed.policy.name} lets no traffic ${direction === "egress" ? "out of" : "into"} ${name}.`,
      evidence: [closed.quote],
      nextStep: `Check that this is intended: kubectl describe networkpolicy ${closed.policy.name}${inNamespace(workload)}`,
    };
  });
}
