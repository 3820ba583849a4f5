import { sql } from "kysely";
import { causeOf } from "../../diagnosis/causes.js";
import type { Findings } from "../../diagnosis/first-look/findings.js";
import { entityKey, fingerprint } from "../../diagnosis/memory/fingerprint.js";
import type { RunRecord } from "../../diagnosis/state.js";
import type { Outbox } from "../chat/outbox.js";
import { describeAsk, LockedThread } from "../store/locked-thread.js";
import type { Db } from "../store/tables.js";

/** Two looks at one fault may put its onset this far apart, as may two alerts where the evidence has none. */
const SAME_ONSET_MS = 600_000;

/**
 * Links the thread of an alert's run to the one that has told of the same cause and onset, and returns that one's id. The
 * first thread with a cause becomes the one that later ones are linked to. Each run is judged once.
 */
export async function linkRun(
  db: Db,
  outbox: Outbox,
  threadId: string,
  {
    entries: [start],
    incident,
    firstLook,
    isFirstRun,
  }: Pick<RunRecord, "entries" | "incident"> & { firstLook?: { findings: Findings } | undefined; isFirstRun: boolean },
): Promise<string | undefined> {
  const isOfAlert = start?.type === "run_started" && !start.from && hasAlerts(start.values?.incident);
  if (!isOfAlert || !firstLook) return undefined;
  const firing = incident.alerts.filter(({ status }) => status === "firing");
  const cause = causeOf(firstLook.findings, firing);
  const { key, cause: kind = "" } = (cause && fingerprint({ suspects: [cause] })) ?? {};
  const starts = firing.flatMap(({ startsAt = "" }) => Date.parse(startsAt) || []);
  const onset = cause?.onset ?? Math.min(...starts, start.at);

  const leadId = await db.transaction().execute(async (trx) => {
    const known = key === undefined ? undefined : await lockCause(trx, key, kind);
    const isSame = known?.thread_id && known.thread_id !== threadId && Math.abs(known.onset - onset) <= SAME_ONSET_MS;
    const lead = isSame && known.thread_id ? await LockedThread.lock(trx, known.thread_id) : undefined;
    const thread = await LockedThread.lock(trx, threadId);
    const { linked_to: before, linked_run: judged } = await thread.served();
    if (judged === start.id) return before ?? undefined;

    // A thread that chat has heard of keeps its own place.
    const isUnheard = before !== null || isFirstRun;
    const isOpen = lead?.labels.alert === "firing" && !isRefuted(lead, key);
    const linked = isUnheard && isOpen ? lead : undefined;
    await thread.mark({ linked_run: start.id, linked_to: linked?.id ?? null });
    if (linked) {
      const text = `Also firing, from the same cause (${cause?.name}): ${describeAsk({ alerts: firing })}`;
      await outbox.notify(
        thread,
        `${text}\nThread ${threadId} has these alerts, and is linked to thread ${linked.id}.`,
      );
      await outbox.refreshReports(linked);
    } else if (key !== undefined && !isOpen) {
      const row = trx.updateTable("oncall_causes").where("suspect", "=", key).where("kind", "=", kind);
      await row.set({ thread_id: threadId, onset }).execute();
    }
    return linked?.id;
  });
  outbox.announce(threadId);
  if (leadId) outbox.announce(leadId);
  return leadId;
}

/** A verdict of "wrong" may refute a model's suspect and name this very cause, which then stands. */
const isRefuted = ({ verdict }: LockedThread, key: string | undefined) =>
  verdict?.verdict === "wrong" && entityKey(verdict.suspect ?? "") !== key;

const hasAlerts = (incident: unknown) => Boolean((incident as RunRecord["incident"] | undefined)?.alerts.length);

/** Keeps other threads with this cause waiting until the transaction ends, so that just one of them becomes the first. */
function lockCause(trx: Db, suspect: string, kind: string) {
  return trx
    .insertInto("oncall_causes")
    .values({ suspect, kind, onset: 0 })
    .onConflict((conflict) => conflict.columns(["suspect", "kind"]).doUpdateSet({ onset: sql`oncall_causes.onset` }))
    .returning(["thread_id", "onset"])
    .executeTakeFirstOrThrow();
}
