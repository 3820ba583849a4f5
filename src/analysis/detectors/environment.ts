import { type Anomaly, Weight } from "../anomaly.js";
import type { SystemModel } from "../model.js";
import { type Address, HOST_VARIABLE } from "../readers/kubernetes/addresses.js";
import { inNamespace, refer, shareNamespace, type Workload } from "../readers/kubernetes/cluster.js";

/** Addresses in a workload's environment that no service answers. */
export function detectEnvironment(model: SystemModel): Anomaly[] {
  if (model.cluster.all("service").length === 0) return [];
  return [
    ...model.addresses
      .filter((address) => !address.isShared || isInUse(address, model))
      .flatMap((address) => (address.service ? checkPort(address, model) : checkHost(address, model))),
    ...model.cluster.workloads.flatMap((caller) => checkPortVariables(caller, model)),
    ...model.cluster.workloads.flatMap((caller) => checkMisdirected(caller, model)),
  ];
}

const isInUse = ({ caller, host }: Address, { complaints }: SystemModel) =>
  complaints.some(({ isLive, component, text }) => isLive && component === caller.name && text.includes(host));

/** A failing workload sets a port such as MYSQL_PORT, whose host is kept in a secret, and no service of that name offers it. */
function checkPortVariables(caller: Workload, { cluster, addresses, isWell }: SystemModel): Anomaly[] {
  if (isWell(caller.name) !== false) return [];
  return (caller.template?.env ?? []).flatMap(({ name, value, quote }): Anomaly | [] => {
    const word = /([A-Z]{3,})_PORT$/.exec(name)?.[1]?.toLowerCase();
    const isKnown = addresses.some((address) => address.caller === caller && address.port === value);
    if (!word || !/^\d+$/.test(value) || isKnown || caller.name.includes(word)) return [];
    const services = cluster
      .all("service")
      .filter((one) => shareNamespace(one, caller) && one.name.split("-").includes(word));
    const ports = services.flatMap((service) => service.ports ?? []);
    const [offered] = ports;
    if (!offered || [...ports, ...(caller.template?.ports ?? [])].some(({ port }) => port === value)) return [];
    const detail = `${name} is ${value}, but the Service ${services[0]?.name} offers ${offered.port}`;
    return {
      name: caller.name,
      weight: Weight.certain,
      kind: "port mismatch",
      why: `${caller.name} dials a port that nothing offers: ${detail}.`,
      cause: { kind: "routing", detail },
      evidence: [quote, offered.quote],
      // This anomaly names the cause, so it is ranked above the crash that it leads to.
      size: 2,
      nextStep: `Correct ${name} of ${caller.name}${listVariables(caller)}`,
    };
  });
}

function listVariables({ controller, pods, namespace }: Workload): string {
  const holder = controller ?? pods[0];
  return holder ? `: kubectl set env ${refer({ ...holder, namespace })} --list` : ".";
}

/** A variable that is named after one service and leads elsewhere, while calls meant for that service fail. */
function checkMisdirected(caller: Workload, { cluster, addresses, complaints, isWell }: SystemModel): Anomaly[] {
  return (caller.template?.env ?? []).flatMap((variable): Anomaly | [] => {
    const { name, value, quote } = variable;
    if (!HOST_VARIABLE.test(name) || !/^\w/.test(value)) return [];
    if (addresses.some((address) => address.variable === variable && !address.service)) return [];
    const stem = name.replace(HOST_VARIABLE, "").replaceAll("_", "").toLowerCase();
    const meant = cluster.all("service").find((service) => service.name.replaceAll("-", "") === stem);
    const host = value.replace(/^.*(?:\/\/|@)|[:/].*/g, "");
    if (!meant || host === meant.ip || host.split(".")[0] === meant.name) return [];
    const callee = cluster.selectedBy(meant).find((workload) => workload !== caller && isWell(workload.name));
    const complaint = complaints.find(({ isLive, target }) => isLive && callee && target === callee.name);
    if (!complaint) return [];
    return {
      name: caller.name,
      weight: Weight.certain,
      kind: "wrong address",
      cause: { kind: "routing", detail: `${name} names ${host} and not the Service ${meant.name}` },
      why: `${name} of ${caller.name} names ${host} and not the service ${meant.name}, and those calls fail.`,
      evidence: [quote, complaint.quote],
      nextStep: `Check that ${name} of ${caller.name} should not name ${meant.name}${listVariables(caller)}`,
    };
  });
}

function checkHost({ caller, variable, host, port }: Address, model: SystemModel): Anomaly[] {
  const { cluster, addresses, complaints } = model;
  const complaint = complaints.find((complaint) => complaint.isLive && complaint.text.includes(host));
  const evidence = [variable.quote, ...(complaint ? [complaint.quote] : [])];
  if (cluster.workloads.some((workload) => workload.name === host)) {
    return [
      {
        name: host,
        weight: Weight.certain,
        kind: "no service",
        cause: { kind: "routing", detail: `there is no Service ${host}` },
        why: `${caller.name} calls ${host}, which runs but has no service of that name.`,
        evidence,
        blames: caller.namespace ? [caller.namespace] : [],
        nextStep: `Create the service ${host}, or find out why it was refused or deleted: kubectl get services${inNamespace(caller)}`,
      },
    ];
  }
  const services = cluster.all("service");
  const isCalled = (name: string) => addresses.some((other) => other.host === name);
  const meant =
    addresses.find((other) => other.service && other.variable.name === variable.name && other.port === port)?.service ??
    services.find((service) => isNearMiss(host, service.name)) ??
    services.find((s) => Number(port) > 1_024 && !isCalled(s.name) && s.ports?.some((open) => open.port === port));
  // An address of an optional part that was never deployed is common, and harmless until something calls it.
  if (!meant && !complaint) return [];
  return [
    {
      name: caller.name,
      weight: Weight.certain,
      kind: "unknown host",
      cause: { kind: "routing", detail: `${variable.name} names ${host}, which is no Service` },
      why: `${variable.name} of ${caller.name} names ${host}, but there is no such service${meant ? `; there is ${meant.name}` : ""}.`,
      evidence,
      size: complaint ? 1 : 0,
      nextStep: `Correct ${variable.name} of ${caller.name}, or create the service ${host}${listVariables(caller)}`,
    },
  ];
}

function checkPort({ caller, variable, host, port, service }: Address, { cluster }: SystemModel): Anomaly[] {
  const [offered] = service?.ports ?? [];
  // A headless service resolves to its pods, whatever ports it lists.
  if (!port || !service || !offered || service.ip === "None" || service.ports?.some((open) => open.port === port))
    return [];
  // When the pods themselves listen where the caller dials, the service is the odd one out.
  const callee = cluster
    .selectedBy(service)
    .find((workload) => workload.template?.ports?.some((open) => open.port === port));
  return [
    {
      name: callee?.name ?? caller.name,
      weight: Weight.certain,
      kind: "port mismatch",
      cause: {
        kind: "routing",
        detail: `${caller.name} pairs ${variable.name} with port ${port}, but the Service ${host} offers ${offered.port}`,
      },
      why: `${caller.name} calls ${host} on port ${port}, but that service offers ${offered.port}.`,
      evidence: [variable.quote, offered.quote],
      size: 1,
      nextStep: `Make ${variable.name} of ${caller.name} and the ports of service ${host} agree: kubectl describe service ${host}${inNamespace(caller)}`,
    },
  ];
}

/** One name begins or ends the other, or they differ only in a stretch of two characters. */
function isNearMiss(a: string, b: string): boolean {
  const shorter = Math.min(a.length, b.length);
  let head = 0;
  while (head < shorter && a[head] === b[head]) head++;
  let tail = 0;
  while (head + tail < shorter && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  return shorter >= 4 && (head + tail === shorter || Math.max(a.length, b.length) - head - tail <= 2);
}
