import { factorOf, type Move } from "../moves.js";
import type { Scene } from "../scene.js";
import type { Grade, Signal } from "../signal.js";

/** Measures other than latency that moved the wrong way: CPU, memory, disk, error rates and liveness. */
export function checkResources(scene: Scene): Signal[] {
  const slow = new Set(
    scene.moves.flatMap((move) => (move.measure === "latency" && factorOf(move) >= 2 ? move.subject : [])),
  );
  return scene.moves.flatMap((move): Signal | [] => {
    const name = move.subject;
    const isNode = scene.isNode(name);
    const [grade, words] = judge(move, isNode, slow.has(name)) ?? [];
    if (!grade) return [];
    const isFailing = move.measure === "success" || move.measure === "errors";
    return {
      name,
      grade,
      kind: isFailing ? "failing requests" : move.measure,
      why: `${name} ${words}: ${move.account}.`,
      evidence: move.quotes,
      size: isFailing ? undefined : factorOf(move),
      blames: [...(isFailing ? scene.calleesOf(name) : []), ...scene.nodesOf(name)],
      nextStep: isFailing
        ? `Read the errors in the log of ${name}.`
        : `Compare the ${move.measure} of ${name} with its limits and its load.`,
    };
  });
}

function judge(move: Move, isNode: boolean, isSlow: boolean): [Grade, string] | undefined {
  const { measure, before, after } = move;
  const factor = factorOf(move);
  const isNearlyFull = factor > 1 && after >= 90 && after <= 100;
  switch (measure) {
    case "up":
      return after === 0 ? ["down", "stopped answering"] : undefined;
    case "throttling":
      if (factor < 3 || after < (isSlow ? 0.3 : 0.5)) return undefined;
      return [isSlow || after <= 1 ? "saturated" : "odd", "is held back by its CPU limit"];
    case "cpu":
      if (isNode) return isNearlyFull || (factor >= 3 && after >= 70) ? ["sharedHost", "is short of CPU"] : undefined;
      return factor >= 4 && isSlow
        ? ["saturated", "uses far more CPU"]
        : isNearlyFull && factor >= 2
          ? ["odd", "is short of CPU"]
          : undefined;
    case "memory":
      if (isNode) return isNearlyFull ? ["sharedHost", "is short of memory"] : undefined;
      return factor >= 2.5 ? [isSlow ? "saturated" : "odd", "uses far more memory"] : undefined;
    case "disk":
      return isNearlyFull ? ["saturated", "is running out of disk"] : undefined;
    case "success":
      return after < before * 0.85 ? ["newErrors", "fails more requests"] : undefined;
    case "errors":
      return factor >= 5 && after >= 0.01 ? ["newErrors", "fails more requests"] : undefined;
    default:
      return undefined;
  }
}
