import type { observe } from "../../analysis/analyse.js";
import type { FollowedAnomaly, Sign } from "./course.js";
import { patternAt, signInLog } from "./logs.js";
import { signInSeries } from "./series.js";
import { signInSpans } from "./spans.js";

export type Observation = ReturnType<typeof observe>;

/**
 * What has become of an anomaly that a log, a series or spans showed. Those keep their past, so the detectors would find it
 * again however well all is now. Undefined for an anomaly of present state, such as a pod's.
 */
export function signInHistory(seen: Observation, followed: Omit<FollowedAnomaly, "earlier">): Sign | undefined {
  const [quote] = followed.anomaly.evidence;
  if (!quote) return undefined;
  const given = { ...followed, earlier: seen.model };
  const move = seen.model.moves.find((one) => one.quote === quote);
  if (move?.series) return signInSeries(move, move.series, given);
  if (seen.readings.some(({ source, spans }) => source === quote.source && spans)) return signInSpans(given);
  const cited = followed.anomaly.evidence.flatMap((one) => patternAt(seen.model, one) ?? []);
  return cited[0] && patternAt(seen.model, quote) ? signInLog(cited[0], cited, given) : undefined;
}
