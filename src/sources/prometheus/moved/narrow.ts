import { sumBy, unique } from "../../../util/collections.js";
import type { Labels } from "../../shared/metrics.js";
import type { Queries } from "./budget.js";
import { anyOf, fitsUrl, matching, OWNER_LABELS } from "./promql.js";
import type { Candidate } from "./screen.js";

const MAX_OWNERS = 100;

interface Narrowed {
  matchers: string;
  size: number;
  /** It holds every series that may have moved. */
  isWhole: boolean;
}

/** All services may share one metric. This picks only those for which it may have moved, as many as fit in `room` series. */
export async function narrow(
  queries: Queries,
  { names, owners }: Candidate,
  { matchers, time, room }: { matchers: string; time: number; room: number },
): Promise<Narrowed | undefined> {
  const distinct = [...new Map(owners.map((owner) => [keyOf(owner), owner])).values()];
  if (distinct.length === 0) return undefined;
  const selector = `{${matchers},${matching("__name__", anyOf(names))}}`;
  const counts = await queries.instant(`count by (${OWNER_LABELS}) (${selector})`, time);

  let narrowed: Narrowed | undefined;
  for (let count = 1; count <= Math.min(distinct.length, MAX_OWNERS); count++) {
    const wanted = OWNER_LABELS.map((label) => ({
      label,
      values: unique(distinct.slice(0, count).map((owner) => owner[label] ?? "")),
    }));
    const picked = counts.filter(({ labels }) =>
      wanted.every(({ label, values }) => values.includes(labels[label] ?? "")),
    );
    const size = sumBy(picked, ({ value = 0 }) => value);
    const own = wanted.map(({ label, values }) => matching(label, anyOf(values))).join(",");
    if (size > room || !fitsUrl(own)) break;
    narrowed = { matchers: `${matchers},${own}`, size, isWhole: count === distinct.length };
  }
  return narrowed;
}

const keyOf = (owner: Labels) => JSON.stringify(OWNER_LABELS.map((label) => owner[label]));
