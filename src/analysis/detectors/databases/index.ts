import { type Anomaly, Weight } from "../../anomaly.js";
import type { SystemModel } from "../../model.js";
import { detectDurations } from "../durations.js";
import { detectLatency } from "../latency.js";
import { detectSpanDelays } from "../span-delays.js";
import { judge } from "./judge.js";

/** A sample shows the present. Trouble that began more than this long after the window ended is only noise. */
const PRESENT_MS = 15 * 60_000;

/** What the configured databases say of themselves. */
export function detectDatabases(model: SystemModel): Anomaly[] {
  const { databases, window } = model;
  let hurts: boolean | undefined;
  const isHurting = () => {
    hurts ??= isAnythingHurting(model);
    return hurts;
  };

  return databases.flatMap((database) => {
    const { name, product, at, cite } = database;
    const peers = databases.flatMap((other) => (other.product === product && other.name !== name ? other.name : []));
    return judge(database, isHurting, peers).map(({ what, shows, facts, blames = [], ...verdict }): Anomaly => {
      const isLater = (verdict.onset ?? at) > (window.until ?? Infinity) + PRESENT_MS;
      return {
        ...verdict,
        name,
        weight: isLater ? Weight.noise : verdict.weight,
        why: `${name} ${what}${isLater ? ", but that is now, after the time window" : ""}.`,
        cause: shows && { kind: shows, detail: `it ${what}` },
        evidence: facts.flatMap((fact) => (fact ? cite(fact.line) : [])),
        blames: [...blames, ...model.nodesOf(name)],
      };
    });
  });
}

function isAnythingHurting(model: SystemModel): boolean {
  const findsDelay = (detect: typeof detectLatency) => detect(model).some(({ weight }) => weight > Weight.noise);
  return (
    model.alerts.length > 0 ||
    model.complaints.some(({ isLive, timing }) => isLive && timing === "new") ||
    [detectDurations, detectLatency, detectSpanDelays].some(findsDelay)
  );
}
