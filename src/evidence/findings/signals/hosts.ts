import type { Scene } from "../scene.js";
import type { Grade, Signal } from "../signal.js";

const FULL_PERCENT = 95;

const STATES: [status: RegExp, grade: Grade, kind: string][] = [
  [/^Exited .*(?:days|weeks|months|years) ago/i, "noise", "stopped long ago"],
  [/^(?:Restarting|Dead|Exited \((?!0\)))/i, "down", "crashing"],
  [/\(unhealthy\)|Paused/i, "unready", "not ready"],
];

/** Containers that crash or fail their health check, and disks that are full. */
export function checkHosts(scene: Scene): Signal[] {
  const containers = scene.containers.flatMap(({ name, status, quote }): Signal | [] => {
    const [, grade, kind] = STATES.find(([pattern]) => pattern.test(status)) ?? [];
    if (!grade || !kind) return [];
    return {
      name,
      grade,
      kind,
      why: `Container ${name} is in state "${status}".`,
      evidence: [quote],
      blames: scene.blamedBy(name),
      nextStep: `Read its last lines: docker logs --tail 100 ${name}`,
    };
  });
  const disks = scene.disks
    .filter((disk) => disk.usedPercent >= FULL_PERCENT)
    .map(
      ({ mount, usedPercent, quote }): Signal => ({
        name: mount,
        grade: usedPercent >= 99 ? "saturated" : "odd",
        kind: "disk full",
        why: `The file system at ${mount} is ${usedPercent}% full.`,
        evidence: [quote],
        size: usedPercent,
        nextStep: `Find what fills it: du -xh --max-depth=2 ${mount}`,
      }),
    );
  return [...containers, ...disks];
}
