import { randomUUID } from "node:crypto";
import { newCauseOf } from "../../diagnosis/causes.js";
import type { InternalDiagnoser } from "../../diagnosis/internal.js";
import { diagnosisOf } from "../../diagnosis/memory/diagnosis.js";
import { incidentOf } from "../../diagnosis/requests.js";
import { lastRunOf } from "../../diagnosis/state.js";
import { windowOf } from "../../diagnosis/window.js";
import { keyOf } from "../alerts/groups.js";
import { episodesOf } from "../alerts/stored.js";
import type { Outbox } from "../chat/outbox.js";
import type { HeldThread } from "../runs/held.js";
import { requestsOf, type StoredRequest } from "../store/locked-thread.js";
import type { Db } from "../store/tables.js";
import type { WorkStore } from "../store/work-store.js";
import { checkAfterResolution } from "./occasions.js";

interface Parts {
  store: WorkStore;
  outbox: Outbox;
  diagnoser: Pick<InternalDiagnoser, "look">;
}

/** Moves a group's new alerts to a thread of their own if they have another cause, and says whether it did. */
export async function splitOffNewCause(
  { store, outbox, diagnoser }: Parts,
  held: HeldThread,
  { id, ask }: StoredRequest,
): Promise<boolean> {
  const earlier = await diagnosisOf(held.log());
  if (!earlier?.firstLook.findings.suspects.length) return false;
  const known = new Set(earlier.incident.alerts.map(keyOf));
  const firing = (ask.alerts ?? []).filter(({ status }) => status === "firing");
  const fresh = firing.filter((alert) => !known.has(keyOf(alert)));
  if (fresh.length === 0) return false;

  const ranAt = held.entries.find((entry) => entry.id === earlier.firstLook.runId)?.at ?? 0;
  // The earlier incident is still in the logs, and would outweigh a smaller one that has just begun.
  const since = Math.max(ranAt, await lastResolution(store.db, held.id), windowOf({ alerts: fresh })?.since ?? 0);
  const own = { ...ask, alerts: fresh, since: new Date(since).toISOString() };
  // A look that fails says nothing, and the run that follows reports why.
  const look = async () => lastRunOf(await diagnoser.look(incidentOf(own), held.beginRun())).firstLook?.findings;
  const findings = await look().catch(() => undefined);
  const cause = findings && newCauseOf(findings, fresh, earlier.firstLook.findings, ranAt);
  if (!cause) return false;

  return store.transact(async (trx, lock) => {
    // A delivery locks its group before its thread, and so must this.
    const group = trx.updateTable("oncall_alert_groups").where("thread_id", "=", held.id);
    await group.set({ thread_id: held.id }).execute();
    const old = await lock(held.id);
    // If more alerts have come meanwhile, their request has taken this one's place, and is looked at next.
    if (!(await requestsOf(trx, held.id)).some((request) => request.id === id)) return true;
    const { resolved_at, audience } = await old.served();
    const thread = await lock(randomUUID());
    if (old.openWrites.length > 0) await thread.continue(old, "its group has a new cause, and a write is unsettled");
    await thread.open(audience);
    await thread.mark({ resolved_at });
    const { source, sender, title, alert } = old.labels;
    const goesOn = fresh.length < firing.length;
    await thread.label({ source, sender, title, alert, splitFrom: old.id });
    await trx.deleteFrom("oncall_requests").where("id", "=", id).execute();
    await thread.request("alert", own, id);
    await group.set({ thread_id: thread.id }).execute();
    if (!goesOn) {
      await old.label({ alert: "resolved" });
      await old.mark({ resolved_at: resolved_at ?? Date.now() });
      // The new alerts have called off the check that its resolution began.
      if (!held.entries.some(({ type }) => type === "recovery_checked")) await checkAfterResolution(old);
    }
    await outbox.notify(
      old,
      `New alerts of this group have another cause (${cause.name}). Thread ${thread.id} has them.`,
    );
    return true;
  });
}

/** When an alert of the thread last resolved, or 0. */
async function lastResolution(db: Db, threadId: string): Promise<number> {
  return (await episodesOf(db, threadId)).reduce((last, { resolvedAt = 0 }) => Math.max(last, resolvedAt), 0);
}
