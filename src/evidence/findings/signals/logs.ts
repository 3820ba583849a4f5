import { groupBy } from "../../tables/collections.js";
import { countOf } from "../../text.js";
import type { Complaint } from "../logs/complaints.js";
import type { Timing } from "../logs/timing.js";
import type { Scene } from "../scene.js";
import type { Grade, Signal } from "../signal.js";
import { brief } from "./recency.js";

const WHY_NOT: Record<Timing, string> = {
  outside: "outside the time window",
  constant: "no more often than before the time window",
  startUp: "only at the start of its log",
  throughout: "briefly, and is ready",
  new: "briefly, and is ready",
};

/** Errors in logs. Each counts against its writer, and a failed call also against the one that was called. */
export function checkLogs(scene: Scene): Signal[] {
  // Failures of one known kind are one signal, so that the quotes show each kind before any kind twice.
  const alike = groupBy(scene.complaints, (c) =>
    [c.component, c.isLive, c.timing, c.target, c.cause?.kind ?? wordsOf(c)].join("\n"),
  );
  return [...alike.values()].flatMap((complaints) => {
    const [first] = complaints.sort((a, b) => b.count - a.count);
    if (!first) return [];
    const complaint = { ...first, count: complaints.reduce((sum, each) => sum + each.count, 0) };
    const signal = { ...blameWriter(complaint, scene), evidence: complaints.slice(0, 3).map((each) => each.quote) };
    return [signal, ...blameTarget(complaint, scene)];
  });
}

function blameWriter(complaint: Complaint, scene: Scene): Signal {
  const { component: name, cause, target, count, quote, timing, isLive } = complaint;
  const isOwn = cause?.side === "own" || cause?.side === "resource" || (cause?.side === "store" && !target);
  return {
    name,
    grade: gradeOf(complaint),
    kind: cause?.kind ?? "errors",
    why: `${name} logged "${brief(complaint.gist)}" ${count === 1 ? "once" : countOf(count, "time")}${isLive ? "" : `, ${WHY_NOT[timing]}`}.`,
    evidence: [quote],
    // A known way to fail says more than any number of unknown ones, and one that went on more than one that stopped.
    size: (cause && timing !== "startUp" ? 1 : 0) + count / (count + 10),
    blames: [...(isOwn ? [] : target ? [target] : scene.calleesOf(name)), ...scene.nodesOf(name)],
    nextStep:
      cause?.advice.replace("NAME", () => name) ??
      `Read the log of ${name} around line ${quote.line}, and see what changed before it.`,
  };
}

function gradeOf({ isLive, timing, cause, target, component }: Complaint): Grade {
  if (!isLive) return "noise";
  if (timing === "startUp") return "errors";
  if (cause?.side === "store" && !target && cause.stores?.test(component)) return "refusing";
  if (cause?.side === "resource") return "saturated";
  return timing === "new" ? "newErrors" : "errors";
}

function blameTarget(
  { component, target: name, cause, isLive, count, quote, gist, timing }: Complaint,
  scene: Scene,
): Signal[] {
  if (!name || !cause || !isLive) return [];
  const common = { name, kind: cause.kind, evidence: [quote], size: count / (count + 10) };
  if (cause.side === "store") {
    const why = `${name} turns away ${component}: "${brief(gist)}".`;
    return [{ ...common, grade: "refusing", why, nextStep: cause.advice.replace("NAME", () => name) }];
  }
  return [
    {
      ...common,
      // Refused connections are the callee's own state. A timeout or an error may be passed on from further down.
      grade: cause.kind === "cannot connect" && count >= 3 ? "unreachable" : timing === "new" ? "newErrors" : "errors",
      why: `Calls of ${component} to ${name} fail: "${brief(gist)}".`,
      blames: cause.kind === "cannot connect" ? [] : scene.calleesOf(name),
      nextStep: `Check that ${name} is up and answers, from where ${component} runs.`,
    },
  ];
}

/** The last words of a message, where wrapped errors keep what went wrong. */
function wordsOf({ gist }: Complaint): string {
  return gist
    .slice(0, 300)
    .split(/\s+/)
    .filter((word) => /^[a-z]+\W?$/i.test(word))
    .slice(-8)
    .join(" ");
}
