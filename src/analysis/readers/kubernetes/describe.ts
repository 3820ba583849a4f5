import type { Document } from "../../document.js";
import { type Condition, judgeConditions, judgeNode, judgeState, worstOf } from "./conditions.js";
import {
  type Capture,
  describeShortfall,
  type HealthCheck,
  type KubeEvent,
  type KubeObject,
  type Labels,
  NO_ADDRESS,
  type PodContainer,
  parseLabels,
  parseRecurrence,
  parseTimestamp,
} from "./objects.js";
import { childOf, descendantsOf, type Field, opensObject, parseOutline } from "./outline.js";

type Reader = (object: Field, document: Document) => Partial<KubeObject>;

/** `describe` does not print the kind: a field that only this kind has gives it away. The first that fits wins. */
const KINDS: [kind: string, field: RegExp, read: Reader][] = [
  ["secret", /^Type: +(?:Opaque|\S+\/\S+)$/, () => ({})],
  ["configmap", /^Data$/, readConfigMap],
  ["deployment", /^StrategyType:/, readWorkload],
  ["statefulset", /^Update Strategy:/, readWorkload],
  ["daemonset", /^Desired Number of Nodes/, readWorkload],
  ["cronjob", /^Concurrency Policy:/, readCronJob],
  ["job", /^Completions:/, readJob],
  ["replicaset", /^Pods Status:/, readReplicaSet],
  ["pod", /^(?:Containers|Init Containers|Node|QoS Class|Last State|Restart Count):|^State: +Waiting/, readPod],
  ["node", /^Taints:/, readNode],
  ["service", /^(?:TargetPort|Session Affinity|External Name):/, readService],
  ["persistentvolumeclaim", /^Used By:/, readClaim],
  ["persistentvolume", /^Reclaim Policy:/, (volume) => ({ storage: readStorage(volume) })],
  ["horizontalpodautoscaler", /^Min replicas:/, readCustom],
  ["resourcequota", /^Resource\s+Used\s+Hard/, readQuota],
  ["networkpolicy", /^Created on:/, readPolicy],
  ["ingress", /^(?:Default backend|Ingress Class):/, readIngress],
  ["endpoints", /^Subsets:/, readCustom],
  ["serviceaccount", /^Image pull secrets:/, readCustom],
  ["storageclass", /^IsDefaultClass:/, readCustom],
];

const EVENT_ROW =
  /^(Normal|Warning)\s+(\w+)\s+(\d\w*(?: \(x\d+ over [\w<>]+\))?|<\w+>(?: \(x\d+ over [\w<>]+\))?)\s+(?:([a-z][\w./-]*(?:,? [\w.-]+(?= {2})|, [\w.-]+)?)\s+)?(.*)/;
const CONDITION_ROW =
  /^(\w+)\s+(True|False|Unknown)\s+(?:\w{3}, \d\d \w{3} [\d :]{13} [+-]\d{4}\s+){0,2}([A-Z]\w+)\s*(.*)/;
/** Matches the start of a partial description. People often paste only the part that they think matters. */
const PART = /^\s*(?:(?:Last )?State: +(?:Waiting|Terminated|Running)\s*$|Type +Status +\w)/;

export function readDescriptions(document: Document): Capture | undefined {
  const head = document.lines.slice(0, 30);
  const isPart = head.slice(0, 12).some((line) => PART.test(line) || EVENT_ROW.test(line.trim()));
  if (!isPart && !head.some((_, at) => opensObject(head, at))) return undefined;
  const capture: Capture = { objects: [], events: [] };
  for (const object of parseOutline(document.lines)) {
    const fields = descendantsOf(object);
    const [kind, read] = findKind(object, fields);
    const name = object.value;
    const namespace = childOf(object, "Namespace")?.value || undefined;
    const state = read(object, document);
    if (name || state.trouble || state.restarts) {
      capture.objects.push({
        kind,
        name,
        quote: document.cite(object.line),
        namespace,
        createdAt: parseTimestamp((childOf(object, "CreationTimestamp") ?? childOf(object, "Start Time"))?.value),
        owner: childOf(object, "Controlled By")?.value.split("/")[1],
        ...state,
      });
    }
    for (const row of kind === "configmap" ? [] : fields) {
      const event = readEvent(row, document);
      if (event) capture.events.push({ ...event, kind, name, namespace });
    }
  }
  return capture;
}

function findKind(object: Field, fields: readonly Field[]): [kind: string, read: Reader] {
  const stated = childOf(object, "Kind")?.value.toLowerCase();
  // In a paste that has lost its indentation, `Kind` may be a volume's.
  if (stated && childOf(object, "API Version")) return [stated, readCustom];
  const [kind, , read] = KINDS.find(([, field]) => object.children.some(({ text }) => field.test(text))) ?? [];
  if (kind && read) return [kind, read];
  if (fields.some(({ text }) => /^MemoryPressure\s|\sKubelet(?:Not)?Ready\s/.test(text))) return ["node", readNode];
  const isOfPod = ({ key, text }: Field) =>
    key === "Last State" || /schedul|^kubelet/.test(EVENT_ROW.exec(text)?.[4] ?? "");
  return fields.some(isOfPod) ? ["pod", readPod] : [stated ?? "", readCustom];
}

function readEvent(row: Field, document: Document): Omit<KubeEvent, "kind" | "name"> | undefined {
  const [, type, reason = "", age = "", , message = ""] = EVENT_ROW.exec(row.text) ?? [];
  if (!type) return undefined;
  return { warning: type === "Warning", reason, message, ...parseRecurrence(age), quote: document.cite(row.line) };
}

/** Built-in kinds print a table. Others print a list with no mark between its items, whose keys are sorted, so `Type` ends one. */
function readConditions(object: Field, document: Document): Condition[] {
  let open: Record<string, Field> = {};
  return descendantsOf(object).flatMap((field): Condition | [] => {
    const [, type, status, reason, message] = CONDITION_ROW.exec(field.text) ?? [];
    if (type) return { type, status, reason, message, quote: document.cite(field.line) };
    if (field.key === "Conditions") open = {};
    if (/^(?:Message|Reason|Status)$/.test(field.key) && field.value) open[field.key] = field;
    if (field.key !== "Type" || !(open.Status ?? open.Message)) return [];
    const { Status, Reason, Message } = open;
    open = {};
    const quote = document.cite((Message ?? Reason ?? field).line);
    return { type: field.value, status: Status?.value, reason: Reason?.value, message: Message?.value, quote };
  });
}

function readLabels(field: Field | undefined): Labels | undefined {
  return field && parseLabels([field.value, ...field.children.map((child) => child.text)].join(","));
}

function readSelector(field: Field | undefined, document: Document): KubeObject["selector"] {
  return field && { labels: parseLabels(field.value), quote: document.cite(field.line) };
}

const entriesOf = (field: Field | undefined): Labels =>
  Object.fromEntries(field?.children.map(({ key, value }) => [key, value]) ?? []);

function readCheck({ key: type, value, line }: Field, document: Document): HealthCheck {
  const [, protocol = "exec", port, path] =
    /^(?:http-get )?(https?|tcp|grpc)\b[^:]*(?::\/\/[^:]*)?:([\w-]+)(\S*)/.exec(value) ?? [];
  const setting = (name: string) => Number(new RegExp(`${name}=(\\d+)`).exec(value)?.[1]);
  const times = { delay: setting("delay"), timeout: setting("timeout"), period: setting("period") };
  return { type, protocol, port, path, ...times, failures: setting("failure"), quote: document.cite(line) };
}

function readContainer(container: Field, document: Document): PodContainer {
  const named = (key: RegExp) => container.children.filter((field) => key.test(field.key));
  const ended = named(/^(?:Last )?State$/).find(({ value }) => value === "Terminated");
  const [reason, code] = [childOf(ended, "Reason"), childOf(ended, "Exit Code")];
  const hasFinished = ended?.key === "State" && code?.value === "0";
  return {
    name: container.key,
    image: childOf(container, "Image")?.value,
    command: named(/^(?:Command|Args)$/)
      .flatMap(descendantsOf)
      .map(({ text }) => text)
      .join(" "),
    ports: named(/^Ports?$/).flatMap(({ value, line }) =>
      [...value.matchAll(/\b(\d+)\/([A-Z]+)(?: \(([\w-]+)\))?/g)].map(([, port = "", protocol = "", name]) => ({
        port,
        protocol,
        name,
        quote: document.cite(line),
      })),
    ),
    checks: named(/^(?:Liveness|Readiness|Startup)$/).map((field) => readCheck(field, document)),
    running: named(/^State$/).flatMap(({ value, line }) => (value === "Running" ? document.cite(line) : []))[0],
    requests: entriesOf(childOf(container, "Requests")),
    limits: entriesOf(childOf(container, "Limits")),
    exit:
      reason && !hasFinished
        ? {
            reason: reason.value,
            code: Number(code?.value),
            message: childOf(ended, "Message")?.value,
            quote: document.cite((code ?? reason).line),
          }
        : undefined,
  };
}

/** The ways in which a description names a config map or a secret: as a source of variables, of one, or of a volume. */
function readSettings(template: Field | undefined): string[] {
  return descendantsOf(template).flatMap((field) => {
    const [, source, sourceKind] = /^(\S+) +(ConfigMap|Secret) /.exec(field.key === "Type" ? "" : field.text) ?? [];
    const [, keyKind, holder] = / (config map|secret) '([^']+)'>/.exec(field.value) ?? [];
    const volumeKind = /^(?:ConfigMap|Secret)/.exec(childOf(field, "Type")?.value ?? "")?.[0];
    const kind = sourceKind ?? keyKind ?? volumeKind;
    const name = source ?? holder ?? (childOf(field, "Name") ?? childOf(field, "SecretName"))?.value;
    return kind && name ? `${kind.replace(" ", "").toLowerCase()}/${name}` : [];
  });
}

function readTemplate(template: Field | undefined, document: Document): Partial<KubeObject> {
  const fields = childOf(template, "Containers")?.children.flatMap((container) => container.children) ?? [];
  const containers = ["Containers", "Init Containers"].flatMap((key) =>
    (childOf(template, key)?.children ?? []).map((one) => ({
      ...readContainer(one, document),
      isInit: key !== "Containers",
    })),
  );
  return {
    labels: readLabels(childOf(template, "Labels")),
    containers,
    ports: containers.flatMap(({ ports }) => ports),
    settings: readSettings(template),
    nodeSelector: readLabels(childOf(template, "Node-Selectors")),
    env: fields
      .filter((field) => field.key === "Environment")
      .flatMap((field) => field.children)
      .map(({ key, value, line }) => ({ name: key, value, quote: document.cite(line) })),
  };
}

function readWorkload(object: Field, document: Document): Partial<KubeObject> {
  const replicas = childOf(object, "Replicas") ?? childOf(object, "Desired Number of Nodes Scheduled");
  const counts = object.children.flatMap(({ key, text }) =>
    /^(?:Replicas|Pods Status)$|Available Pods$/.test(key) ? text : [],
  );
  const numberIn = (pattern: RegExp) => counts.flatMap((text) => pattern.exec(text)?.[1] ?? []).map(Number)[0];
  const desired = Number.parseInt(replicas?.value ?? "", 10);
  const ready =
    numberIn(/\b(\d+) available/) ?? numberIn(/Available Pods: +(\d+)/) ?? numberIn(/\b(\d+) Running/) ?? desired;
  return {
    ...readTemplate(childOf(object, "Pod Template"), document),
    trouble:
      replicas &&
      describeShortfall(ready, desired, document.cite(replicas.line), numberIn(/\b(\d+) updated/) ?? desired),
    reason: judgeConditions(readConditions(object, document)).trouble,
    scaledToZero: replicas?.value.startsWith("0 desired") ? document.cite(replicas.line) : undefined,
  };
}

function readReplicaSet(object: Field, document: Document): Partial<KubeObject> {
  const annotations = childOf(object, "Annotations");
  const text = [annotations, ...descendantsOf(annotations)].map((field) => field?.text).join("\n");
  const revision = Number(/kubernetes\.io\/revision: (\d+)/.exec(text)?.[1]) || undefined;
  return { ...readTemplate(childOf(object, "Pod Template"), document), revision };
}

function readCustom(object: Field, document: Document): Partial<KubeObject> {
  const status = childOf(object, "Status");
  const holders = [status, ...["Operation State", "Health", "Sync"].map((key) => childOf(status, key))];
  const states = holders.map((holder) => {
    const state = holder?.value ? holder : holder?.children.find(({ key }) => /^(?:Phase|State|Status)$/.test(key));
    const message = childOf(holder, "Message") ?? childOf(holder, "Reason");
    return state && judgeState(state.value, message?.value, document.cite((message ?? state).line));
  });
  const references = descendantsOf(childOf(object, "Spec")).flatMap((field) =>
    /(?: Ref|^Depends On)$/.test(field.key) ? field.children.filter(({ key }) => key === "Name") : [],
  );
  return {
    ...worstOf([judgeConditions(readConditions(object, document)), ...states]),
    references: references.map(({ value }) => value),
  };
}

/** Each key is underlined with dashes, and its value follows. */
function readConfigMap(map: Field, document: Document): Partial<KubeObject> {
  let name = "";
  const env = descendantsOf(map).flatMap(({ key, text, line }, index, fields) => {
    const isKey = fields[index + 1]?.text === "----";
    if (isKey || text === "BinaryData") name = key;
    return name && !isKey && text !== "----" ? { name, value: text, quote: document.cite(line) } : [];
  });
  return { env };
}

function readJob(job: Field, document: Document): Partial<KubeObject> {
  const pods = childOf(job, "Pods Statuses");
  const isDone = childOf(job, "Completed At") !== undefined;
  if (!pods || isDone) return { isDone };
  const quote = document.cite(pods.line);
  if (/\/ 0 Succeeded \/ [1-9]/.test(pods.value)) return { trouble: { value: "Failed", quote } };
  return { doubt: { value: "it has not completed", quote } };
}

function readCronJob(job: Field, document: Document): Partial<KubeObject> {
  const suspend = childOf(job, "Suspend");
  return suspend?.value === "True" ? { doubt: { value: "it is suspended", quote: document.cite(suspend.line) } } : {};
}

function readPod(pod: Field, document: Document): Partial<KubeObject> {
  const state = (field: Field | undefined) => field && { value: field.value, quote: document.cite(field.line) };
  // A part of a description may begin anywhere in the list of containers.
  const containers = [pod, ...descendantsOf(pod)].filter(
    (field) => childOf(field, "State") ?? childOf(field, "Last State"),
  );
  const reasons = (key: string) =>
    containers
      .flatMap((container) => childOf(childOf(container, key), "Reason") ?? [])
      .filter((reason) => reason.value !== "Completed");
  const phase = childOf(pod, "Status");
  const unready = containers.map((container) => childOf(container, "Ready")).find((ready) => ready?.value === "False");
  const findTrouble = () => {
    if (/^(?:Succeeded|Terminating)/.test(phase?.value ?? "")) return undefined;
    const reason =
      (phase && childOf(pod, "Reason")) ?? reasons("State")[0] ?? (phase?.value === "Running" ? undefined : phase);
    return state(reason) ?? (unready && { value: "Running", quote: document.cite(unready.line) });
  };
  const restarted = containers.map((c) => childOf(c, "Restart Count")).find((count) => Number(count?.value) > 0);
  return {
    ...(pod.value
      ? readTemplate(pod, document)
      : { containers: containers.map((one) => readContainer(one, document)) }),
    node: /^[^<][^/]*/.exec(childOf(pod, "Node")?.value ?? "")?.[0],
    ip: childOf(pod, "IP")?.value,
    trouble: findTrouble(),
    reason: state(childOf(pod, "Message")),
    doubt: phase?.value.startsWith("Terminating") ? state(phase) : undefined,
    isDone: phase?.value === "Succeeded",
    lastExit: state(reasons("Last State")[0]),
    restarts: restarted && { count: Number(restarted.value), quote: document.cite(restarted.line) },
    claims: descendantsOf(childOf(pod, "Volumes")).flatMap((field) => (field.key === "ClaimName" ? field.value : [])),
  };
}

function readNode(node: Field, document: Document): Partial<KubeObject> {
  const cordon = childOf(node, "Unschedulable");
  const taints = childOf(node, "Taints");
  return {
    labels: readLabels(childOf(node, "Labels")),
    allocatable: entriesOf(childOf(node, "Allocatable")),
    taints: [taints?.value ?? "", ...descendantsOf(taints).map(({ text }) => text)].filter((taint) =>
      /:No/.test(taint),
    ),
    ...judgeNode(readConditions(node, document)),
    cordoned: cordon?.value === "true" ? document.cite(cordon.line) : undefined,
    ip: childOf(childOf(node, "Addresses"), "InternalIP")?.value,
  };
}

function readService(service: Field, document: Document): Partial<KubeObject> {
  const ports = service.children.flatMap((field, index) => {
    const next = service.children[index + 1];
    const [, port, protocol = ""] = (field.key === "Port" && /\b(\d+)\/([A-Z]+)$/.exec(field.value)) || [];
    if (!port || next?.key !== "TargetPort") return [];
    const endpoints = service.children.slice(index + 2, index + 4).find(({ key }) => key === "Endpoints");
    const isUnserved = endpoints && /^(?:<none>)?$/.test(endpoints.value);
    const name = /^([\w-]+) /.exec(field.value)?.[1];
    return { port, protocol, name, isUnserved, target: next.value.split("/")[0], quote: document.cite(next.line) };
  });
  const type = childOf(service, "Type");
  const isPending =
    type?.value === "LoadBalancer" &&
    !service.children.some(({ key }) => /^(?:LoadBalancer Ingress|External IPs)$/.test(key));
  return {
    ports,
    trouble: isPending ? { value: NO_ADDRESS, quote: document.cite(type.line) } : undefined,
    ip: childOf(service, "IP")?.value,
    selector: readSelector(childOf(service, "Selector"), document),
  };
}

function readStorage(object: Field): KubeObject["storage"] {
  const { StorageClass: className = "", Capacity: size, "Access Modes": modes, Status: phase } = entriesOf(object);
  return { className, size, modes, phase };
}

function readClaim(claim: Field, document: Document): Partial<KubeObject> {
  const status = childOf(claim, "Status");
  const trouble =
    status && status.value !== "Bound" ? { value: status.value, quote: document.cite(status.line) } : undefined;
  return { trouble, storage: readStorage(claim) };
}

function readQuota(quota: Field, document: Document): Partial<KubeObject> {
  const usage = quota.children.flatMap((row) => {
    const [, resource, used = "", hard = ""] = /^(\S+)\s+(\d\S*)\s+(\d\S*)$/.exec(row.text) ?? [];
    return resource ? { resource, used, hard, quote: document.cite(row.line) } : [];
  });
  return { usage };
}

function readIngress(ingress: Field, document: Document): Partial<KubeObject> {
  const rules = [childOf(ingress, "Default backend") ?? [], descendantsOf(childOf(ingress, "Rules"))].flat();
  const address = childOf(ingress, "Address");
  const broken = rules.find(({ text }) => text.includes("<error: ") && !text.includes("default-http-backend"));
  return {
    backends: rules.flatMap(({ text, line }) => {
      const [, service, port] = /(?:^|\s)([a-z][\w-]*):([\w-]+) \(/.exec(text) ?? [];
      return service && service !== "default-http-backend" ? { service, port, quote: document.cite(line) } : [];
    }),
    doubt: address?.value === "" ? { value: "it has no address", quote: document.cite(address.line) } : undefined,
    trouble: broken && { value: broken.text.replace(/.*<error: |>.*/g, ""), quote: document.cite(broken.line) },
  };
}

function readPolicy(policy: Field, document: Document): Partial<KubeObject> {
  const spec = childOf(policy, "Spec");
  const traffic = ["ingress", "egress"].flatMap((direction) => {
    const rule = childOf(spec, `Allowing ${direction} traffic`)?.children[0];
    return rule ? { direction, open: !rule.text.startsWith("<none>"), quote: document.cite(rule.line) } : [];
  });
  return { traffic, selector: readSelector(childOf(spec, "PodSelector"), document) };
}
