import { randomUUID } from "node:crypto";
import type { Alert } from "../../diagnosis/alert.js";
import { MORE_ALERTS } from "../../diagnosis/alert-lines.js";
import { maskData } from "../../diagnosis/mask.js";
import { countOf, truncate } from "../../evidence/text.js";
import type { Outbox } from "../chat/outbox.js";
import { checkAfterResolution, forgetRecovery } from "../incidents/occasions.js";
import { leadOf, othersOfIncident } from "../store/linked.js";
import { ALERT_ID, describeAsk, type Lock, type LockedThread, requestsOf } from "../store/locked-thread.js";
import { continueLongThread, hasGrownLong, latestOf } from "../store/successor.js";
import type { Db } from "../store/tables.js";
import type { WorkStore } from "../store/work-store.js";
import type { AlertGroup } from "./delivery.js";
import {
  applyDelivery,
  applyOmission,
  expire,
  firingIn,
  isFromSenderOf,
  MAX_MISSING_HOURS,
  stringifyState,
} from "./episodes.js";
import { findExpiring, goesOn, lockGroups, matchGroup, readGroups, type StoredGroup, saveGroup } from "./stored.js";
import { listAlerts, MAX_NAMED, sortedLabels } from "./told.js";

export interface Taken {
  /** `repeated`: nothing in it was new. */
  outcome: "started" | "joined" | "resolved" | "repeated" | "ignored";
  threadId?: string | undefined;
}

/** How many alerts of a group reach a diagnosis. */
const MAX_ALERTS = 200;

/** Stores what a delivery adds to its group's thread. A repeat costs one read. */
export async function takeGroup(store: WorkStore, outbox: Outbox, group: AlertGroup): Promise<Taken> {
  const seen = await compare(store.db, group);
  if (seen.isSame) return nothingNew(seen.stored);

  return store.transact(async (trx, lock): Promise<Taken> => {
    await lockGroups(trx, group.key);
    // The group is read again under the lock, since another delivery with this key may have come between.
    const { isSame, stored, others, state, fired, ended } = await compare(trx, group);
    if (isSame) return nothingNew(stored);
    const hasEnded = firingIn(stored.state).length > 0 && firingIn(state).length === 0;
    if (fired.length + ended.length === 0 && !hasEnded) {
      await saveGroup(trx, { ...stored, state });
      return nothingNew(stored);
    }

    const isOwn = ({ state }: StoredGroup) => firingIn(state).some(isFromSenderOf(group, state));
    const isOver = firingIn(stored.state).length === 0 && (await isJudged(trx, stored.threadId));
    const joined = fired.length === 0 || (goesOn(stored, group) && !isOver) ? stored.threadId : undefined;
    const thread = await (joined ? join(joined, fired, lock) : begin([stored, ...others.filter(isOwn)], lock));
    await thread.open("*");
    if (hasEnded) await resolve(thread, outbox, `Resolved: ${truncate(titleOf(group), 200)}`, group.sender, lock);
    else if (ended.length > 0 && joined) {
      const named = describeAsk({ alerts: maskData(ended) });
      await thread.note(`${countOf(ended.length, "alert")} resolved, and others still fire:\n${named}`, group.sender);
    }
    if (fired.length > 0) await diagnose(thread, store, group, fired);

    await saveGroup(trx, { id: stored.id, threadId: thread.id, state, changedAt: Date.now() });
    for (const other of others)
      await saveGroup(trx, { ...other, state: applyOmission(other.state, group, Date.now()) });
    return { outcome: fired.length === 0 ? "resolved" : joined ? "joined" : "started", threadId: thread.id };
  });
}

/** Ends the alerts that their senders have left out for too long, so that no thread fires for ever. */
export async function expireGroups(store: WorkStore, outbox: Outbox): Promise<void> {
  for (const { id, key } of await findExpiring(store.db, Date.now())) {
    await store.transact(async (trx, lock) => {
      await lockGroups(trx, key);
      const stored = (await readGroups(trx, key)).find((group) => group.id === id);
      if (!stored?.threadId || firingIn(stored.state).length === 0) return;
      const state = expire(stored.state, Date.now());
      await saveGroup(trx, { ...stored, state });
      if (firingIn(state).length > 0) return;
      const thread = await latestOf(await lock(stored.threadId), lock);
      await thread.open("*");
      const { title, sender = "" } = thread.labels;
      const why = `Its sender has not listed the remaining alerts for ${MAX_MISSING_HOURS} hours.`;
      await resolve(thread, outbox, `Taken as resolved: ${title}. ${why}`, sender, lock);
    });
  }
}

async function compare(db: Db, group: AlertGroup) {
  const { stored, others } = matchGroup(await readGroups(db, group.key), group);
  const applied = applyDelivery(stored.state, group, Date.now());
  const { fired, ended } = applied;
  const state = expire(applied.state, Date.now());
  const isSame = stored.threadId ? stringifyState(state) === stringifyState(stored.state) : fired.length === 0;
  return { isSame, stored, others, state, fired, ended };
}

/** A verdict closes an incident that has resolved, so its repeat gets a thread of its own, which recalls it. */
async function isJudged(db: Db, threadId = ""): Promise<boolean> {
  const row = await db.selectFrom("oncall_threads").select("verdict").where("id", "=", threadId).executeTakeFirst();
  return Boolean(row?.verdict);
}

/** The group's thread, or its successor. */
async function join(threadId: string, fired: readonly Alert[], lock: Lock): Promise<LockedThread> {
  const thread = await latestOf(await lock(threadId), lock);
  return fired.length > 0 && !thread.isUnfinished && hasGrownLong(thread) ? continueLongThread(thread, lock) : thread;
}

/** The thread of a new incident. The same alert would lead to the same write, so it takes on any that is unsettled. */
async function begin(earlier: readonly StoredGroup[], lock: Lock): Promise<LockedThread> {
  const thread = await lock(randomUUID());
  for (const { threadId } of earlier) {
    const last = threadId && (await latestOf(await lock(threadId), lock));
    if (!last || last.openWrites.length === 0) continue;
    await thread.continue(last, "its alert fires again, and a write is unsettled");
    break;
  }
  return thread;
}

const nothingNew = ({ threadId }: StoredGroup): Taken => ({ outcome: threadId ? "repeated" : "ignored", threadId });

const titleOf = ({ origin, title }: AlertGroup) => (origin ? `${origin}: ${title}` : title);

async function diagnose(
  thread: LockedThread,
  store: WorkStore,
  group: AlertGroup,
  fired: readonly Alert[],
): Promise<void> {
  await thread.label({ source: "alert", sender: group.sender, title: titleOf(group), alert: "firing" });
  await thread.mark({ resolved_at: null });
  await forgetRecovery(thread);
  // A turn that has not begun gives way to this one, which takes on its alerts.
  const requests = await requestsOf(thread.trx, thread.id);
  const replaced = requests.filter(({ kind, takenAfter }) => kind === "alert" && takenAfter === null);
  const waiting: Alert[] = [];
  for (const { id, ask } of replaced) {
    const gone = thread.trx.deleteFrom("oncall_requests").where("id", "=", id).where("taken_after", "is", null);
    if ((await gone.executeTakeFirstOrThrow()).numDeletedRows > 0) waiting.push(...(ask.alerts ?? []));
  }
  // If a model reads the steering and answers, the request with the same id is needless, unless it has unnamed alerts.
  const steeringId = `${ALERT_ID}${randomUUID()}`;
  const news = [...fired, ...waiting];
  const id = news.length > MAX_NAMED ? `${steeringId}-all` : steeringId;
  if (thread.isUnfinished)
    await thread.steer([MORE_ALERTS, ...listAlerts(news)].join("\n"), { by: group.sender }, steeringId);
  else await store.assertCapacity(thread.trx);
  const listed = group.alerts.map(({ alert }) => alert);
  const latest = new Map(maskData(listed).map((alert) => [keyOf(alert), alert]));
  const wanted = [
    ...maskData(fired),
    ...waiting,
    ...[...latest.values()].filter(({ status }) => status !== "resolved"),
  ];
  const all = [...new Map(wanted.map((alert) => [keyOf(alert), latest.get(keyOf(alert)) ?? alert])).values()];
  const alerts = all.slice(0, MAX_ALERTS);
  const leftOut = all.length - alerts.length + group.truncated;
  const question = leftOut > 0 ? `What causes these alerts? ${leftOut} more of their group are not shown.` : undefined;
  await thread.request("alert", { question, alerts }, id);
}

export const keyOf = (alert: Alert) => JSON.stringify([sortedLabels(alert), alert.startsAt]);

async function resolve(
  thread: LockedThread,
  outbox: Outbox,
  notice: string,
  sender: string,
  lock: Lock,
): Promise<void> {
  await thread.label({ alert: "resolved" });
  await thread.mark({ resolved_at: Date.now() });
  await thread.endApprovals("the alert has resolved");
  const others = (await othersOfIncident(thread.trx, thread.id)).flatMap(({ title, isFiring }) =>
    isFiring ? title : [],
  );
  const rest = others.length > 0 ? `\nStill firing, from the same cause: ${truncate(others.join("; "), 1_000)}` : "";
  await outbox.notify(thread, notice + rest, sender);
  // The thread that told of the cause also tells of its end.
  const leadId = await leadOf(thread.trx, thread.id);
  if (!leadId || others.length === 0) await checkAfterResolution({ trx: thread.trx, id: leadId ?? thread.id });

  // The group's older alerts stayed with their own thread when a new cause got this one.
  const { splitFrom } = thread.labels;
  const exists = (id: string) => thread.trx.selectFrom("oncall_served").select("open").where("thread_id", "=", id);
  if (!splitFrom || !(await exists(splitFrom).executeTakeFirst())) return;
  const older = await lock(splitFrom);
  if (older.labels.alert !== "firing") return;
  await older.open();
  await resolve(older, outbox, notice, sender, lock);
}
