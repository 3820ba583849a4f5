import type { OpenWrite, UnsettledWrite } from "../../src/journal/entries.js";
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

/** Its run has not finished, and nothing is about to go on with it. */
export const isStalled = ({ state, stopReason, entries, queued }: ThreadItem): boolean =>
  entries > 0 &&
  queued === 0 &&
  (state === "cut_off" || state === "ready" || stopReason === "aborted" || stopReason === "model_error");
