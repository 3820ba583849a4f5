import { type Anomaly, type CauseKind, Weight } from "../../anomaly.js";
import type { Database, Rate } from "../../readers/databases.js";

/** One thing that is wrong in a database. `what` follows its name in a sentence. */
export interface Verdict extends Pick<Anomaly, "weight" | "kind" | "onset" | "size" | "blames" | "nextStep"> {
  what: string;
  shows?: CauseKind;
  /** The lines of the output that show it. */
  facts: ({ line: number } | undefined)[];
}

/** Whether another source shows that something suffers. It is asked only when a sample alone cannot tell. */
export type IsHurting = () => boolean;

const TRIPLED = 3;
/** Two rates within this factor of each other are the same. */
const STEADY = 1.25;
/** Counters younger than this may consist mostly of the incident itself, so they are no baseline. */
const SHORT_HISTORY_SECONDS = 3_600;

export const riseOf = ({ now, usual }: Rate) => (usual === undefined ? Infinity : now === usual ? 1 : now / usual);

/** The weight of costly work, such as scans or evictions. Some databases have always done it, so only a change counts. */
export function weighAgainstPast(
  rates: readonly Rate[],
  { historySeconds = 0 }: Database,
  isHurting: IsHurting,
): number {
  const rises = rates.map(riseOf);
  if (rises.some((rise) => rise >= TRIPLED)) return Weight.likely;
  const isSteady = rises.every((rise) => rise < STEADY && rise > 1 / STEADY);
  return !isSteady && historySeconds < SHORT_HISTORY_SECONDS && isHurting() ? Weight.likely - 0.05 : Weight.noise;
}
