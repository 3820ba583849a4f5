import type { Scene } from "../scene.js";
import type { Signal } from "../signal.js";
import { brief } from "./recency.js";

/** An alert says where it hurts, which is the suspect only when nothing deeper shows. */
export function checkAlerts(scene: Scene): Signal[] {
  return scene.alerts.map(({ subject: name, title, statements, quote, count }) => {
    const statement = statements.findLast(({ text }) => /[a-z] /i.test(text));
    const what = [title, statement && brief(statement.text)].filter(Boolean).join(": ");
    return {
      name,
      grade: "symptom",
      kind: title ?? "alert",
      why: `An alert fires for ${name}${what && ` (${what})`}.`,
      evidence: [statement?.quote ?? quote],
      size: count,
      blames: [...scene.calleesOf(name), ...scene.nodesOf(name)],
      nextStep: `Gather the logs and metrics of ${name} and of what it calls.`,
    };
  });
}
