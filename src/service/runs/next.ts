import type { Report } from "../../diagnosis/report/report.js";
import { lastRunOf, type Overrides } from "../../diagnosis/state.js";
import { parse, stringify } from "../../journal/codec.js";
import type { Entry } from "../../journal/entries.js";
import { DiskFullError } from "../../journal/sql/failures.js";
import { ALERT_ID, type Ask, LockedThread, requestsOf, type StoredRequest } from "../store/locked-thread.js";
import { hasGrownLong, latestIdOf } from "../store/successor.js";
import type { Db } from "../store/tables.js";
import type { HeldThread } from "./held.js";

export type Step =
  /** `urgent`: a person has decided, and the approval would expire while it waited for its turn. */
  | { type: "resume"; urgent: boolean }
  | { type: "begin"; request: StoredRequest }
  | { type: "end"; why: string }
  /** The thread is too long for its next alert. */
  | { type: "continue" }
  | { type: "idle" };

/** A run that no process stays up for, or whose entries can never be stored, would otherwise be resumed for ever. */
const MAX_CUT_OFFS = 5;

/** What the holder of a thread does next. The stored state alone decides, so a restart is no special case. */
export function nextStep(db: Db, held: HeldThread, storeFault: Error | undefined): Promise<Step> {
  const { entries: run } = lastRunOf(held.thread());
  return db.transaction().execute(async (trx): Promise<Step> => {
    const thread = await LockedThread.lock(trx, held.id);
    const { cancelled_by: canceller, resolved_at: resolvedAt } = await thread.served();
    const end = async (why: string): Promise<Step> => {
      await thread.endApprovals(why);
      return { type: "end", why };
    };
    if (!thread.isUnfinished) await dropServed(thread, held.entries);
    if (canceller && thread.isUnfinished) return end(`${canceller} cancelled it`);
    if (canceller) await thread.mark({ cancelled_by: null });

    for (const { id, text, ...sender } of await thread.takeMessages({ steering: !thread.isUnfinished })) {
      if (!id.startsWith(ALERT_ID)) await thread.followUp(text, sender);
    }
    if (thread.isWaiting) return afterWaiting(thread, resolvedAt !== null && !isAskedAfter(resolvedAt, run[0]));
    if (thread.isUnfinished) {
      // The run ends, because its next output would not fit either. A report that says so can still be stored in little room.
      if (storeFault instanceof DiskFullError) return end(storeFault.message);
      const isHopeless = cutOffsOf(run) >= MAX_CUT_OFFS;
      return isHopeless ? end(`it was cut off ${MAX_CUT_OFFS} times`) : { type: "resume", urgent: false };
    }

    const requests = await requestsOf(trx, held.id);
    // An alert needs no slot, so it does not stand behind a question that waits for one.
    const request =
      requests.find(({ takenAfter }) => takenAfter !== null) ??
      requests.find(({ kind }) => kind === "alert") ??
      requests[0];
    if (request?.kind === "alert" && request.takenAfter === null && hasGrownLong(thread)) return { type: "continue" };
    if (request) return { type: "begin", request };
    const hasNotes = await trx.selectFrom("oncall_inbox").select("id").where("thread_id", "=", held.id).execute();
    if (hasNotes.length === 0) await thread.mark({ open: 0 });
    return { type: "idle" };
  });
}

/** Records that the request is being begun. False if it was replaced or cancelled meanwhile. */
export async function take(db: Db, held: HeldThread, { id }: StoredRequest): Promise<boolean> {
  const taking = db.updateTable("oncall_requests").set({ taken_after: held.entries.length }).where("id", "=", id);
  return (await taking.executeTakeFirstOrThrow()).numUpdatedRows > 0;
}

/** The request with what the thread adds to it: the bounds that it was begun with, and the state of its alerts. */
export async function completeAsk(db: Db, held: HeldThread, { kind, ask }: StoredRequest): Promise<Ask> {
  const { values, entries } = held.thread();
  const latestId = await latestIdOf(db, held.id);
  const served = await db.selectFrom("oncall_served").selectAll().where("thread_id", "=", latestId).executeTakeFirst();
  // A thread that was begun read-only, or on a small budget, stays so.
  const { limits, ...permissions } = (values.overrides ?? parse(served?.overrides ?? "{}")) as Partial<Overrides>;
  const bounded = { permissions, limits, ...ask };
  if (latestId !== held.id) {
    // Neither thread would know of a write that the other had left unsettled, so only the latest makes any.
    bounded.permissions = { mode: "read_only" };
  } else {
    const overrides = stringify({ ...bounded.permissions, limits: bounded.limits });
    await db.updateTable("oncall_served").set({ overrides }).where("thread_id", "=", held.id).execute();
  }
  // A guest's words stay in the transcript, and nobody answers for a run that an alert begins.
  if (kind === "alert") return { ...bounded, guest: entries.findLast((entry) => entry.type === "guarded")?.from };
  return { ...bounded, resolvedAt: served?.resolved_at ?? undefined };
}

export async function drop(db: Db, { id }: StoredRequest): Promise<void> {
  await db.deleteFrom("oncall_requests").where("id", "=", id).execute();
}

/** Deletes the requests that have had their run, and the alerts that a model read as steering before it answered. */
async function dropServed({ trx, id }: LockedThread, entries: readonly Entry[]): Promise<void> {
  for (const request of await requestsOf(trx, id)) {
    const since = entries.slice(request.takenAfter ?? entries.length);
    const hasRun = since.some(({ type }) => type === "run_started" || type === "run_resumed");
    if (hasRun || wasAnswered(entries, request.id)) await drop(trx, request);
  }
}

function wasAnswered(entries: readonly Entry[], steeringId: string): boolean {
  const steered = entries.findIndex(({ id }) => id === steeringId);
  const end = entries
    .slice(steered < 0 ? entries.length : steered)
    .find((entry) => entry.type === "run_ended" && entry.stopReason !== "awaiting_approval");
  return end?.type === "run_ended" && (end.report as Report | undefined)?.basis === "model" && !end.error;
}

/** A person who asks after the resolution may still want a write. */
const isAskedAfter = (time: number, start: Entry | undefined) =>
  start?.type === "run_started" && start.from !== undefined && start.at > time;

async function afterWaiting(thread: LockedThread, isResolved: boolean): Promise<Step> {
  const { trx, id } = thread;
  if (isResolved) await thread.endApprovals("the alert has resolved");
  else if (await thread.hasSteering()) await thread.endApprovals("a new message arrived first");
  const open = await trx
    .selectFrom("oncall_approvals")
    .select(["decided", "expires_at"])
    .where("thread_id", "=", id)
    .where("open", "=", 1)
    .execute();
  if (open.some(({ decided }) => decided)) return { type: "resume", urgent: true };
  return open.some(({ expires_at }) => expires_at < Date.now()) ? { type: "resume", urgent: false } : { type: "idle" };
}

/** How often the run has been resumed without having ended or been suspended in between. */
function cutOffsOf(run: readonly Entry[]): number {
  const marks = run.filter(({ type }) => type === "run_resumed" || type === "run_ended");
  return marks.length - marks.findLastIndex(({ type }) => type === "run_ended") - 1;
}
