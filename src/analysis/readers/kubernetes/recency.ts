import type { KubeObject } from "./objects.js";

const RECENT_SECONDS = 600;

/** Whether something that happened `secondsAgo` is recent, and `object` has not been well for most of its life since. */
export function isCurrent(secondsAgo: number | undefined, object?: KubeObject): boolean {
  return secondsAgo !== undefined && secondsAgo <= Math.min(RECENT_SECONDS, (object?.ageSeconds ?? Infinity) / 2);
}
