import { isFinished, type OpenWrite, type UnsettledWrite } from "../../src/journal/entries.js";
import { STANDINGS } from "../../src/journal/standing.js";
import { cutOff, trackWrites, unsettledOf } from "../../src/journal/writes.js";
import type { ThreadItem } from "../../src/service/api/schemas.js";
import { asStored, type Entry } from "./entry.js";

/** The words and the tone for where a thread stands. The service has decided that. */
export const standingOf = ({ standing }: Pick<ThreadItem, "standing">) => STANDINGS[standing];

/** The writes that wait for a person's word. They are the whole thread's, whichever turn or branch is shown. */
export function unsettledIn(entries: readonly Entry[], state: ThreadItem["state"]): UnsettledWrite[] {
  const open = entries.reduce<readonly OpenWrite[]>((writes, entry) => trackWrites(writes, asStored(entry), ""), []);
  return unsettledOf(state === "cut_off" ? cutOff(open) : open);
}

/** The last run on `path`, its current branch, has not finished, and nothing is about to go on with it. */
export function isStalled({ state, queued, labels }: ThreadItem, path: readonly Entry[]): boolean {
  const last = path.findLast(({ type }) => type.startsWith("run_"));
  if (!last || (last.type === "run_ended" && isFinished(last.stopReason))) return false;
  return queued === 0 && state !== "running" && state !== "waiting" && !labels.continuedIn;
}

/** What stands in place of the report of a thread on which no run has begun. */
export function whyNoRun({ queued, labels }: ThreadItem): string {
  if (labels.continuedIn) return "No run began on this thread. A later one took over.";
  if (queued > 0) return "It waits for its turn.";
  return labels.cancelledBy ? `${labels.cancelledBy} cancelled it before it began.` : "No run has begun yet.";
}
