import { alertsIn } from "../../src/diagnosis/alert-lines.js";
import type { Report } from "../../src/diagnosis/report/report.js";
import { parseIsoTime } from "../../src/evidence/clock.js";
import type { RecoveryCheck } from "../../src/journal/aftermath.js";
import { firstOfEach } from "../../src/util/collections.js";
import type { Entry } from "./entry.js";
import { spellArguments } from "./format.js";

/** Something that happened at a known time of the incident. */
export interface Moment {
  kind: "change" | "onset" | "alert" | "write" | "recovery";
  at: number;
  what: string;
}

/** Of each kind. The report and the run list the others. */
const MAX_MOMENTS = 3;

/** The moments of an incident, earliest first. `entries` are those of all branches, since a write on any was made. */
export function momentsOf(report: Report, entries: readonly Entry[], recovery: RecoveryCheck | undefined): Moment[] {
  const { changes = [], onset, suspects } = report;
  const some = (kind: Moment["kind"], all: { at: number | undefined; what: string }[]): Moment[] =>
    all.flatMap(({ at, what }) => (at === undefined ? [] : { kind, at, what })).slice(0, MAX_MOMENTS);
  const changed = changes.map(({ at, entity, summary }) => ({
    at: parseIsoTime(at),
    what: entity ? `${entity}: ${summary}` : summary,
  }));
  const writes = entries.flatMap((entry) =>
    entry.type === "tool_started"
      ? { at: entry.at, what: `${entry.call.name}(${spellArguments(entry.call.args)})` }
      : [],
  );
  const isOver = recovery?.outcome === "recovered";
  return [
    ...some("change", changed),
    ...some("onset", [{ at: parseIsoTime(onset), what: suspects[0]?.name ?? "" }]),
    ...some("alert", alertsOf(entries)),
    ...some("write", writes.reverse()),
    ...some("recovery", isOver ? [{ at: recovery.recoveredAt ?? recovery.at, what: "the anomalies are over" }] : []),
  ].sort((a, b) => a.at - b.at);
}

/** When an alert of each name first fired. */
function alertsOf(entries: readonly Entry[]) {
  const alerts = alertsIn(entries)
    .flatMap(({ name, startsAt }) => {
      const at = parseIsoTime(startsAt);
      // Alertmanager writes the year 1 for a time that is not set.
      return at !== undefined && at > 0 ? { at, what: name } : [];
    })
    .sort((a, b) => a.at - b.at);
  return firstOfEach(alerts, ({ what }) => what);
}
