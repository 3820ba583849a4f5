import { type Anomaly, type CauseKind, Weight } from "../anomaly.js";
import type { SystemModel } from "../model.js";
import { brief } from "../words.js";

/** Some alerts name a cause, and not only a symptom. The first that fits wins. */
const CAUSES: [title: RegExp, kind: CauseKind][] = [
  [/OOM|OutOfMemory|MemoryPressure/, "memory"],
  [/FillingUp|OutOf(?:Space|Disk|Files|Inodes)|Disk(?:Full|Pressure|Space)/, "disk"],
  [/Node(?:NotReady|Unreachable|Down)|KubeletDown/, "node"],
  [/Cert\w*Expir/i, "certificate"],
  [/Quota/, "quota"],
  [/CPUThrottling/, "cpu"],
  [/CrashLoop/, "crash"],
];

/** An alert says where it hurts, which is the suspect only when nothing deeper shows. */
export function detectAlerts(model: SystemModel): Anomaly[] {
  return model.alerts.map(({ subject: name, title, statements, quote, count, since }) => {
    const statement = statements.findLast(({ text }) => /[a-z] /i.test(text));
    const what = [title, statement && brief(statement.text)].filter(Boolean).join(": ");
    const kind = CAUSES.find(([words]) => words.test(title ?? ""))?.[1];
    return {
      name,
      weight: Weight.symptom,
      cause: kind && { kind, detail: `the alert ${title} fires` },
      onset: since,
      kind: title ?? "alert",
      why: `An alert fires for ${name}${what && ` (${what})`}.`,
      evidence: [statement?.quote ?? quote],
      size: count,
      blames: [...model.calleesOf(name), ...model.nodesOf(name)],
      nextStep: `Gather the logs and metrics of ${name} and of what it calls.`,
    };
  });
}
