import { cellOf, type Table } from "../../../evidence/tables/parse.js";
import type { Citation, Document } from "../../document.js";
import { type Health, judgeConditions, judgeState, worstOf } from "./conditions.js";
import {
  type Capture,
  describeShortfall,
  type KubeEvent,
  type KubeObject,
  NO_ADDRESS,
  parseAge,
  parseLabels,
  parseRecurrence,
} from "./objects.js";

type Cell = (column: string) => string;
/** Gives undefined for a row that it does not understand. */
type Reader = (cell: Cell, quote: Citation) => Partial<KubeObject> | undefined;

/** The columns that give each kind away. The first that fits wins. */
const KINDS: [kind: string, columns: string[], read: Reader][] = [
  ["pod", ["READY", "STATUS", "RESTARTS"], readPod],
  ["daemonset", ["DESIRED", "READY", "UP-TO-DATE"], readDaemonSet],
  ["deployment", ["READY", "UP-TO-DATE"], readWorkload],
  ["replicaset", ["DESIRED", "CURRENT", "READY"], () => ({})],
  ["controllerrevision", ["CONTROLLER", "REVISION"], () => ({})],
  ["secret", ["TYPE", "DATA"], () => ({})],
  ["configmap", ["DATA", "AGE"], () => ({})],
  ["job", ["COMPLETIONS"], readJob],
  ["cronjob", ["SCHEDULE", "SUSPEND"], (cell, quote) => doubtIf(cell("SUSPEND") === "True", "it is suspended", quote)],
  ["horizontalpodautoscaler", ["TARGETS", "MAXPODS"], readAutoscaler],
  [
    "ingress",
    ["HOSTS", "ADDRESS"],
    (cell, quote) => doubtIf(!/[a-z.:]/.test(cell("ADDRESS")), "it has no address", quote),
  ],
  ["poddisruptionbudget", ["ALLOWED DISRUPTIONS"], readBudget],
  ["certificate", ["READY", "SECRET"], readAny],
  ["statefulset", ["READY", "AGE"], readWorkload],
  ["node", ["STATUS", "ROLES"], readNode],
  ["service", ["CLUSTER-IP", "PORT(S)"], readService],
  ["persistentvolumeclaim", ["STATUS", "VOLUME"], readClaim],
  [
    "endpoints",
    ["ENDPOINTS"],
    (cell, quote) => ({ trouble: cell("ENDPOINTS") ? undefined : { value: "empty", quote } }),
  ],
  ["networkpolicy", ["POD-SELECTOR"], () => ({})],
  ["persistentvolume", ["RECLAIM POLICY"], (cell, quote) => ({ ...readAny(cell, quote) })],
  ["storageclass", ["PROVISIONER"], () => ({})],
  ["ingressclass", ["CONTROLLER", "PARAMETERS"], () => ({})],
  ["serviceaccount", ["SECRETS", "AGE"], () => ({})],
  ["resourcequota", ["REQUEST", "LIMIT"], readQuota],
];

const CONDITION_COLUMNS =
  "READY AVAILABLE SYNCED HEALTHY SUCCEEDED RECONCILED PROGRAMMED ACCEPTED DEGRADED DENIED".split(" ");
const STATE_COLUMNS = ["HEALTH STATUS", "HEALTH", "PHASE", "STATE", "STATUS", "SYNC STATUS"];
const NAME = /^(?:([a-z]+)(?:[.\d-][a-z.\d-]*)?\/)?([a-z\d][a-z\d.:-]*)(?: \(default\))?$/;

/** Reads the objects in tables from `kubectl get`, and counts the rows that it does not understand. */
export function readListings(tables: readonly Table[], document: Document): { capture: Capture; unread: number } {
  const objects = new Map<string, KubeObject>();
  let unread = 0;
  for (const table of tables) {
    const [usualKind, , read] = KINDS.find(([, columns]) => columns.every((c) => table.columns.includes(c))) ?? [];
    for (const row of table.rows) {
      const cell: Cell = (column) => cellOf(table, row, column).replace(/^<none>$/, "");
      const [, statedKind, name] = NAME.exec(cell("NAME")) ?? [];
      const quote = document.cite(row.line);
      const usual = read?.(cell, quote);
      const state = usual ?? readAny(cell, quote);
      if (name && state) {
        const kind = (usual && usualKind) ?? statedKind ?? "";
        const namespace = cell("NAMESPACE") || undefined;
        const object = { kind, name, namespace, quote, ageSeconds: parseAge(cell("AGE")), ...state };
        // With --watch an object has many rows, and the last is its present state.
        objects.set([table.columns, kind, namespace, name].join(), object);
      } else if (!row.cells[0]?.startsWith("[")) unread++;
    }
  }
  return { capture: { objects: [...objects.values()], events: [] }, unread };
}

/** Reads a row of any kind, by the columns that custom resources use for their conditions and their phase. */
function readAny(cell: Cell, quote: Citation): Health | undefined {
  const message = cell("MESSAGE") || cell("REASON");
  const conditions = CONDITION_COLUMNS.filter((type) => /^(?:true|false|unknown)\b/i.test(cell(type))).map((type) => ({
    type,
    status: cell(type),
    message: message || cell("STATUS"),
    quote,
  }));
  if (conditions.length > 0) return judgeConditions(conditions);
  const states = STATE_COLUMNS.filter(cell).map((column) => judgeState(cell(column), message, quote));
  return states.some(Boolean) ? worstOf(states) : undefined;
}

const doubtIf = (holds: boolean, value: string, quote: Citation): Health => (holds ? { doubt: { value, quote } } : {});

const EVENT =
  /^\s*(?:([a-z]\S*)\s+)?(\d\w*(?: \(x\d+ over \w+\))?|<\w+>)\s+(Normal|Warning)\s+(\w+)\s+(\w+)\/(\S+)\s+(.*)/;

/** Reads `kubectl get events` by its rows, since `tail` and `grep` take the header away. */
export function readEventRows(document: Document): Capture | undefined {
  if (!document.lines.slice(0, 6).some((line) => EVENT.test(line))) return undefined;
  const events = document.lines.flatMap((line, index): KubeEvent | [] => {
    const [, namespace, age, type, reason = "", kind = "", name = "", message = ""] = EVENT.exec(line) ?? [];
    if (!age) return [];
    const quote = document.cite(index + 1);
    return {
      warning: type === "Warning",
      reason,
      kind: kind.toLowerCase(),
      name,
      namespace,
      message,
      quote,
      ...parseRecurrence(age),
    };
  });
  return { objects: [], events };
}

function readPod(cell: Cell, quote: Citation): Partial<KubeObject> | undefined {
  const [ready, all] = cell("READY").split("/");
  if (!all) return undefined;
  const status = cell("STATUS");
  const isWell = /^(?:Completed|Succeeded|Terminating)$/.test(status) || (status === "Running" && ready === all);
  const count = Number.parseInt(cell("RESTARTS"), 10);
  return {
    trouble: isWell ? undefined : { value: status, quote },
    ...doubtIf(status === "Terminating", "it is terminating", quote),
    isDone: /^(?:Completed|Succeeded)$/.test(status) && !count,
    restarts: count > 0 ? { count, secondsAgo: parseAge(cell("RESTARTS")), quote } : undefined,
    node: cell("NODE") || undefined,
    ip: cell("IP") || undefined,
    labels: cell("LABELS") ? parseLabels(cell("LABELS")) : undefined,
  };
}

function readWorkload(cell: Cell, quote: Citation): Partial<KubeObject> | undefined {
  const [ready, desired] = cell("READY").split("/");
  if (!desired) return undefined;
  return {
    trouble: describeShortfall(Number(ready), Number(desired), quote, Number(cell("UP-TO-DATE") || desired)),
    scaledToZero: desired === "0" ? quote : undefined,
  };
}

function readDaemonSet(cell: Cell, quote: Citation): Partial<KubeObject> {
  return { trouble: describeShortfall(Number(cell("READY")), Number(cell("DESIRED")), quote) };
}

function readJob(cell: Cell, quote: Citation): Partial<KubeObject> {
  const [done, wanted] = cell("COMPLETIONS").split(/\/| of /);
  if (cell("STATUS").startsWith("Fail")) return { trouble: { value: "Failed", quote } };
  // Before Kubernetes 1.30 a job that failed is listed like one that still runs.
  return done === wanted ? { isDone: true } : doubtIf(true, "it has not completed", quote);
}

function readAutoscaler(cell: Cell, quote: Citation): Health {
  const targets = cell("TARGETS");
  if (targets.includes("<unknown>") && cell("REPLICAS") !== "0")
    return { trouble: { value: `it gets no metrics (${targets})`, quote } };
  const isOver = [...targets.matchAll(/\b(\d+)%\/(\d+)%/g)].some(([, now, target]) => Number(now) > Number(target));
  const value = `it cannot scale past its maximum of ${cell("MAXPODS")} replicas, at ${targets}`;
  return doubtIf(isOver && cell("REPLICAS") === cell("MAXPODS"), value, quote);
}

function readBudget(cell: Cell, quote: Citation): Health {
  return doubtIf(cell("ALLOWED DISRUPTIONS") === "0", "it allows no eviction, which blocks a drain", quote);
}

function readNode(cell: Cell, quote: Citation): Partial<KubeObject> {
  return {
    trouble: cell("STATUS").startsWith("Ready") ? undefined : { value: "NotReady", quote },
    cordoned: cell("STATUS").includes("SchedulingDisabled") ? quote : undefined,
    ip: cell("INTERNAL-IP") || undefined,
  };
}

function readService(cell: Cell, quote: Citation): Partial<KubeObject> {
  const ports = [...cell("PORT(S)").matchAll(/\b(\d+)(?::\d+)?\/([A-Z]+)/g)];
  return {
    trouble: cell("EXTERNAL-IP") === "<pending>" ? { value: NO_ADDRESS, quote } : undefined,
    ip: cell("CLUSTER-IP"),
    ports: ports.map(([, port = "", protocol = ""]) => ({ port, protocol, quote })),
    selector: cell("SELECTOR") ? { labels: parseLabels(cell("SELECTOR")), quote } : undefined,
  };
}

function readClaim(cell: Cell, quote: Citation): Partial<KubeObject> {
  return { trouble: cell("STATUS") === "Bound" ? undefined : { value: cell("STATUS"), quote } };
}

function readQuota(cell: Cell, quote: Citation): Partial<KubeObject> {
  const usage = `${cell("REQUEST")}, ${cell("LIMIT")}`.split(", ").flatMap((entry) => {
    const [, resource, used = "", hard = ""] = /^(\S+): (\d[\w.]*)\/(\d[\w.]*)$/.exec(entry) ?? [];
    return resource ? { resource, used, hard, quote } : [];
  });
  return { usage };
}
