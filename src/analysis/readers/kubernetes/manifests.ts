import { LineCounter } from "yaml";
import type { Document } from "../../document.js";
import type { Reading } from "../index.js";
import { parseYaml, TOO_DEEP } from "../yaml.js";
import { type Condition, judgeConditions, judgeNode, judgeState, worstOf } from "./conditions.js";
import {
  type Capture,
  describeShortfall,
  type HealthCheck,
  type KubeEvent,
  type KubeObject,
  NO_ADDRESS,
  type PodContainer,
  parseTimestamp,
  type Stated,
} from "./objects.js";
import { type Place, placeOf } from "./place.js";
import { readRevision } from "./revisions.js";

type Reader = (object: Place) => Partial<KubeObject>;

const READERS = new Map<string, Reader>([
  ["pod", readPod],
  ["deployment", readWorkload],
  ["statefulset", readWorkload],
  ["daemonset", readWorkload],
  ["replicaset", readReplicaSet],
  ["job", readJob],
  ["controllerrevision", readRevision],
  ["configmap", readConfigMap],
  ["service", readService],
  ["ingress", readIngress],
  ["httproute", readRoute],
  ["grpcroute", readRoute],
  ["virtualservice", readVirtualService],
  ["networkpolicy", readPolicy],
  ["persistentvolume", (volume) => ({ storage: readStorage(volume, "capacity") })],
  ["node", readNode],
  ["persistentvolumeclaim", readClaim],
  ["resourcequota", readQuota],
]);

/** Parsing with positions takes about two seconds a megabyte. */
export const MAX_MANIFEST_CHARS = 3_000_000;

/** How the Kubernetes MCP server opens its list of events, whose YAML has keys of its own. */
const EVENT_LIST = /^# (?:No events found|The following events \(YAML format\))/;

export function isManifest({ text }: Document): boolean {
  return (
    EVENT_LIST.test(text) || /^(?: *\{\s*(?:"kind": ?"\w+",\s*)?"apiVersion"|apiVersion): ?/m.test(text.slice(0, 500))
  );
}

/** Reads `kubectl get -o yaml` and `-o json`: one object, a list, or several documents. */
export function readManifests(document: Document): Reading {
  const counter = new LineCounter();
  // An MCP server's YAML may be followed by the same object as one line of JSON.
  const isRepeated = document.text.startsWith("apiVersion:") && document.lines.at(-1)?.startsWith('{"');
  const text = isRepeated ? document.lines.slice(0, -1).join("\n") : document.text;
  const roots = parseYaml(text, { lineCounter: counter });
  if (!roots) return { problem: TOO_DEEP };
  const places = roots.map((root) =>
    placeOf(root.contents, (offset, focus) => document.cite(counter.linePos(offset).line, focus)),
  );
  if (EVENT_LIST.test(document.text))
    return { capture: { objects: [], events: places.flatMap(({ items }) => items.map(readListedEvent)) } };
  const objects = places.flatMap((root) => {
    const kind = root.at("kind").text;
    if (!root.has("items")) return { object: root, kind: kind?.toLowerCase() };
    // The items of a typed list, such as PodList, have no kind of their own.
    const kindOf = (item: Place) => (item.at("kind").text ?? kind?.replace(/List$/, ""))?.toLowerCase();
    return root.at("items").items.map((object) => ({ object, kind: kindOf(object) }));
  });
  const newest = objects.reduce((last, { object }) => Math.max(last, timeOf(object) ?? 0), 0);
  const capture: Capture = { objects: [], events: [] };
  for (const { object, kind } of objects) {
    const name = object.at("metadata", "name");
    if (kind === "event") capture.events.push(readEvent(object, newest));
    else if (kind && name.text) {
      capture.objects.push({
        kind,
        name: name.text,
        quote: name.quote,
        namespace: object.at("metadata", "namespace").text,
        owner: object.at("metadata", "ownerReferences").items[0]?.at("name").text,
        createdAt: parseTimestamp(object.at("metadata", "creationTimestamp").text),
        ...(READERS.get(kind) ?? readCustom)(object),
      });
    }
  }
  const isWhole =
    roots.every(({ errors }) => errors.length === 0) &&
    objects.every(({ object, kind }) => kind || !object.has("metadata"));
  return isWhole
    ? { capture }
    : { capture, problem: "It is a manifest that is cut off or malformed. Save it again, whole." };
}

/** The text at `place` with its quote, unless there is none or it matches `except`. */
function statedAt(place: Place, except?: RegExp): Stated | undefined {
  return place.text && !except?.test(place.text) ? { value: place.text, quote: place.quote } : undefined;
}

function readCheck(type: string, probe: Place): HealthCheck | [] {
  const handler = ["httpGet", "tcpSocket", "grpc", "exec"].find((key) => key in probe.entries);
  if (!handler) return [];
  const action = probe.at(handler);
  const setting = (key: string, usual: number) => Number(probe.at(key).text ?? usual);
  return {
    type,
    protocol: action.at("scheme").text?.toLowerCase() ?? handler.replace(/Get|Socket/, ""),
    port: action.at("port").text,
    path: action.at("path").text,
    delay: setting("initialDelaySeconds", 0),
    timeout: setting("timeoutSeconds", 1),
    period: setting("periodSeconds", 10),
    failures: setting("failureThreshold", 3),
    quote: action.at("port").quote,
  };
}

function readContainer(container: Place, status: Place | undefined): PodContainer {
  const ended = ["state", "lastState"]
    .map((key) => status?.at(key, "terminated"))
    .find((end) => end?.at("reason").text);
  const hasFinished = status?.at("state", "terminated", "exitCode").text === "0";
  return {
    name: container.at("name").text ?? "",
    image: container.at("image").text,
    command: ["command", "args"].flatMap((key) => container.at(key).items.map(({ text }) => text)).join(" "),
    ports: container.at("ports").items.map((open) => ({
      port: open.at("containerPort").text ?? "",
      protocol: open.at("protocol").text ?? "TCP",
      name: open.at("name").text,
      quote: open.at("containerPort").quote,
    })),
    checks: ["Liveness", "Readiness", "Startup"].flatMap((type) =>
      readCheck(type, container.at(`${type.toLowerCase()}Probe`)),
    ),
    running: status?.at("state").has("running") ? status.at("state", "running").quote : undefined,
    requests: container.at("resources", "requests").entries,
    limits: container.at("resources", "limits").entries,
    waiting: status && statedAt(status.at("state", "waiting", "message")),
    exit:
      ended && !hasFinished
        ? {
            reason: ended.at("reason").text ?? "",
            code: Number(ended.at("exitCode").text),
            message: ended.at("message").text,
            quote: ended.at("reason").quote,
          }
        : undefined,
  };
}

function readSettings(containers: Place[], volumes: Place[]): string[] {
  const sources = containers.flatMap((container) => [
    ...container.at("envFrom").items,
    ...container.at("env").items.map((entry) => entry.at("valueFrom")),
  ]);
  return [...sources, ...volumes].flatMap((source) =>
    Object.keys(source.entries).flatMap((key) => {
      const kind = /^(?:configMap|secret)/.exec(key)?.[0].toLowerCase();
      return kind ? `${kind}/${source.at(key, "name").text ?? source.at(key, "secretName").text}` : [];
    }),
  );
}

function readTemplate(template: Place, statuses: Place[] = []): Partial<KubeObject> {
  const spec = template.at("spec");
  const containers = spec.at("containers").items;
  const read = [...containers, ...spec.at("initContainers").items].map((container, at) => ({
    ...readContainer(
      container,
      statuses.find((status) => status.at("name").text === container.at("name").text),
    ),
    isInit: at >= containers.length,
  }));
  return {
    labels: template.at("metadata", "labels").entries,
    containers: read,
    ports: read.flatMap(({ ports }) => ports),
    settings: readSettings(containers, spec.at("volumes").items),
    nodeSelector: spec.at("nodeSelector").entries,
    env: containers
      .flatMap((container) => container.at("env").items)
      .map((entry) => ({
        name: entry.at("name").text ?? "",
        value: entry.at("value").text ?? "",
        quote: entry.at("value").quote,
      })),
  };
}

function readWorkload(workload: Place): Partial<KubeObject> {
  const status = workload.at("status");
  const replicas = workload.at("spec", "replicas");
  const wanted = status.at("desiredNumberScheduled").text ?? replicas.text;
  const ready = status.at("numberReady").text ?? status.at("readyReplicas").text ?? 0;
  const failing = status.at("conditions").items.find((condition) => condition.at("status").text === "False");
  // A manifest that was never applied has no status, and is not failing.
  const isLive = Object.keys(status.entries).length > 0;
  return {
    ...readTemplate(workload.at("spec", "template")),
    reason: judgeConditions(readConditions(workload)).trouble,
    scaledToZero: isLive && replicas.text === "0" ? replicas.quote : undefined,
    trouble: isLive
      ? describeShortfall(Number(ready), Number(wanted), (failing?.at("message") ?? status).quote)
      : undefined,
  };
}

function readConfigMap(map: Place): Partial<KubeObject> {
  const env = Object.entries(map.at("data").entries).flatMap(([name, text]) => {
    const { quote } = map.at("data", name);
    return text.split("\n").map((value) => ({ name, value: value.trim(), quote }));
  });
  return { env };
}

function readReplicaSet(set: Place): Partial<KubeObject> {
  return { ...readTemplate(set.at("spec", "template")), ...readRevision(set) };
}

/** A route has conditions for each gateway that it is attached to. */
function readConditions(object: Place): Condition[] {
  return [object.at("status"), ...object.at("status", "parents").items]
    .flatMap((status) => status.at("conditions").items)
    .map((condition) => {
      const { type = "", status, reason, message } = condition.entries;
      return { type, status, reason, message, quote: condition.at(message ? "message" : "reason").quote };
    });
}

function readCustom(object: Place): Partial<KubeObject> {
  const [spec, status] = [object.at("spec"), object.at("status")];
  const holders = [status, ...["operationState", "health", "sync"].map((key) => status.at(key))];
  const states = holders.map((holder) => {
    const first = (...keys: string[]) => keys.map((key) => holder.at(key)).find(({ text }) => text);
    const [state, message] = [first("phase", "state", "status", "health"), first("message", "reason")];
    return state && judgeState(state.text ?? "", message?.text, (message ?? state).quote);
  });
  const suspend = spec.at("suspend");
  const doubt = suspend.text === "true" ? { value: "it is suspended", quote: suspend.quote } : readDeletion(object);
  const references = [
    ...Object.keys(spec.entries).flatMap((key) => (key.endsWith("Ref") ? spec.at(key) : [])),
    ...spec.at("dependsOn").items,
    spec.at("chart", "spec", "sourceRef"),
  ];
  return {
    ...worstOf([judgeConditions(readConditions(object)), ...states, { doubt }]),
    references: references.flatMap((reference) => reference.at("name").text ?? []),
  };
}

function readDeletion(object: Place): Stated | undefined {
  const metadata = object.at("metadata");
  if (!metadata.at("deletionTimestamp").text) return undefined;
  const finalizers = metadata.at("finalizers").items.map(({ text }) => text);
  const value = `it is terminating${finalizers.length > 0 ? `, and waits for the finalizer ${finalizers.join(" and ")}` : ""}`;
  return { value, quote: metadata.at("deletionTimestamp").quote };
}

function readJob(job: Place): Partial<KubeObject> {
  const { trouble: reason } = judgeConditions(readConditions(job));
  return { trouble: reason && { ...reason, value: "Failed" }, reason, isDone: job.at("status").has("completionTime") };
}

const backendOf = (service: Place, port: Place) =>
  service.text ? { service: service.text, port: port.text, quote: service.quote } : [];

function readIngress(ingress: Place): Partial<KubeObject> {
  const paths = ingress.at("spec", "rules").items.flatMap((rule) => rule.at("http", "paths").items);
  const services = [
    ingress.at("spec", "defaultBackend", "service"),
    ...paths.map((path) => path.at("backend", "service")),
  ];
  const portOf = (port: Place) => port.at("number" in port.entries ? "number" : "name");
  return { backends: services.flatMap((service) => backendOf(service.at("name"), portOf(service.at("port")))) };
}

function readRoute(route: Place): Partial<KubeObject> {
  const backends = route
    .at("spec", "rules")
    .items.flatMap((rule) => rule.at("backendRefs").items)
    .filter((backend) => !backend.at("namespace").text && (backend.at("kind").text ?? "Service") === "Service")
    .flatMap((backend) => backendOf(backend.at("name"), backend.at("port")));
  return { ...readCustom(route), backends };
}

function readVirtualService(service: Place): Partial<KubeObject> {
  const backends = ["http", "tcp", "tls"]
    .flatMap((key) => service.at("spec", key).items)
    .flatMap((rule) => rule.at("route").items)
    .flatMap((route) => backendOf(route.at("destination", "host"), route.at("destination", "port", "number")));
  return { backends: backends.filter((backend) => !backend.service.includes(".")) };
}

function readPolicy(policy: Place): Partial<KubeObject> {
  const spec = policy.at("spec");
  const selector = spec.at("podSelector");
  if (selector.at("matchExpressions").items.length > 0) return {};
  const traffic = spec.at("policyTypes").items.map(({ text = "", quote }) => {
    const direction = text.toLowerCase();
    return { direction, open: spec.at(direction).items.length > 0, quote };
  });
  return { traffic, selector: { labels: selector.at("matchLabels").entries, quote: selector.quote } };
}

function readStorage(object: Place, ...size: string[]): KubeObject["storage"] {
  const spec = object.at("spec");
  // Descriptions abbreviate the modes: ReadWriteOnce is RWO, and ReadOnlyMany is ROX.
  const modes = spec.at("accessModes").items.map(({ text = "" }) => text.replace("Many", "X").replace(/[a-z]/g, ""));
  return {
    className: spec.at("storageClassName").text ?? "",
    size: spec.at(...size, "storage").text,
    modes: modes.join(","),
    phase: object.at("status", "phase").text,
  };
}

function readClaim(claim: Place): Partial<KubeObject> {
  return {
    trouble: statedAt(claim.at("status", "phase"), /^Bound$/),
    storage: readStorage(claim, "resources", "requests"),
  };
}

function readPod(pod: Place): Partial<KubeObject> {
  const status = pod.at("status");
  const containers = ["initContainerStatuses", "containerStatuses"].flatMap((key) => status.at(key).items);
  const reasonOf = (...keys: string[]) =>
    containers.flatMap((c) => statedAt(c.at(...keys, "reason"), /^(?:Completed|PodInitializing)$/) ?? [])[0];
  const unready = containers.find((container) => container.at("ready").text === "false")?.at("ready");
  const restarted = containers.map((container) => container.at("restartCount")).find((count) => Number(count.text) > 0);
  const trouble =
    statedAt(status.at("reason")) ??
    reasonOf("state", "waiting") ??
    reasonOf("state", "terminated") ??
    statedAt(status.at("phase"), /^Running$/) ??
    (unready && { value: "Running", quote: unready.quote });
  return {
    ...readTemplate(pod, containers),
    node: pod.at("spec", "nodeName").text,
    ip: status.at("podIP").text,
    trouble: status.at("phase").text === "Succeeded" ? undefined : trouble,
    reason: statedAt(status.at("message")),
    doubt: readDeletion(pod),
    isDone: status.at("phase").text === "Succeeded",
    unscheduled: status
      .at("conditions")
      .items.flatMap((condition) =>
        condition.at("reason").text === "Unschedulable" ? (statedAt(condition.at("message")) ?? []) : [],
      )[0],
    lastExit: reasonOf("lastState", "terminated"),
    restarts: restarted && { count: Number(restarted.text), quote: restarted.quote },
    claims: pod
      .at("spec", "volumes")
      .items.flatMap((volume) => volume.at("persistentVolumeClaim", "claimName").text ?? []),
  };
}

function readService(service: Place): Partial<KubeObject> {
  const spec = service.at("spec");
  const balancer = service.at("status", "loadBalancer");
  const isPending =
    spec.at("type").text === "LoadBalancer" &&
    service.has("status") &&
    !balancer.has("ingress") &&
    !spec.has("externalIPs");
  return {
    trouble: isPending ? { value: NO_ADDRESS, quote: spec.at("type").quote } : undefined,
    ip: spec.at("clusterIP").text,
    selector: { labels: spec.at("selector").entries, quote: spec.at("selector").quote },
    ports: spec.at("ports").items.map((open) => ({
      port: open.at("port").text ?? "",
      protocol: open.at("protocol").text ?? "TCP",
      name: open.at("name").text,
      target: open.at("targetPort").text ?? open.at("port").text,
      quote: open.at("targetPort").quote,
    })),
  };
}

function readNode(node: Place): Partial<KubeObject> {
  const cordon = node.at("spec", "unschedulable");
  const taints = node
    .at("spec", "taints")
    .items.map(({ entries: { key, value, effect } }) => `${key}${value ? `=${value}` : ""}:${effect}`);
  return {
    labels: node.at("metadata", "labels").entries,
    allocatable: node.at("status", "allocatable").entries,
    taints,
    ...judgeNode(readConditions(node)),
    cordoned: cordon.text === "true" ? cordon.quote : undefined,
  };
}

function readQuota(quota: Place): Partial<KubeObject> {
  const used = quota.at("status", "used");
  const usage = Object.entries(quota.at("status", "hard").entries).map(([resource, hard]) => ({
    resource,
    hard,
    used: used.at(resource).text ?? "0",
    quote: used.at(resource).quote,
  }));
  return { usage };
}

const timeOf = (event: Place) =>
  parseTimestamp(
    event.at("series", "lastObservedTime").text ?? event.at("lastTimestamp").text ?? event.at("eventTime").text,
  );

/** A manifest does not say when it was captured, so ages are counted from the `newest` event. */
function readEvent(event: Place, newest: number): KubeEvent {
  const subject = event.at(event.has("regarding") ? "regarding" : "involvedObject");
  const message = event.at(event.has("note") ? "note" : "message");
  const ageOf = (time: number | undefined) => time && (newest - time) / 1_000;
  return {
    warning: event.at("type").text === "Warning",
    reason: event.at("reason").text ?? "",
    kind: subject.at("kind").text?.toLowerCase() ?? "",
    name: subject.at("name").text ?? "",
    namespace: subject.at("namespace").text,
    message: message.text ?? "",
    count: Number(event.at("count").text ?? event.at("series", "count").text ?? 1),
    secondsAgo: ageOf(timeOf(event)),
    firstSecondsAgo: ageOf(parseTimestamp(event.at("firstTimestamp").text)),
    quote: message.quote,
  };
}

function readListedEvent(event: Place): KubeEvent {
  return {
    warning: event.at("Type").text === "Warning",
    reason: event.at("Reason").text ?? "",
    kind: event.at("InvolvedObject", "Kind").text?.toLowerCase() ?? "",
    name: event.at("InvolvedObject", "Name").text ?? "",
    namespace: event.at("Namespace").text,
    message: event.at("Message").text ?? "",
    count: 1,
    quote: event.at("Message").quote,
  };
}
