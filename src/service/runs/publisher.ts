import { suspectAfter } from "../../diagnosis/memory/diagnosis.js";
import { reportOf } from "../../diagnosis/report/build.js";
import type { Report } from "../../diagnosis/report/report.js";
import { lastRunOf } from "../../diagnosis/state.js";
import { endingBy } from "../../journal/approvals.js";
import type { Approval, Entry } from "../../journal/entries.js";
import type { Thread } from "../../journal/thread.js";
import { openWritesOf, unsettledOf } from "../../journal/writes.js";
import type { ApprovalMessage } from "../chat/chat.js";
import type { Outbox } from "../chat/outbox.js";
import { hasCard, settleCards, writeKey } from "../chat/write-cards.js";
import { linkRun } from "../incidents/links.js";
import { checkAfterWrites } from "../incidents/occasions.js";
import { judgeScheduled } from "../schedules/changes.js";
import { LockedThread } from "../store/locked-thread.js";
import { recordSpend } from "../store/spend.js";
import type { Db } from "../store/tables.js";
import type { HeldThread } from "./held.js";

/**
 * Carries what is new in one held thread to the outbox, the labels and the day's spend. It reads the journal and moves
 * a mark in the same transaction, so after a crash nothing is missing and nothing counts twice.
 */
export class Publisher {
  readonly #db: Db;
  readonly #outbox: Outbox;
  readonly #held: HeldThread;
  #published: number;
  #last: Promise<unknown> = Promise.resolve();

  constructor(db: Db, outbox: Outbox, held: HeldThread, published: number) {
    this.#db = db;
    this.#outbox = outbox;
    this.#held = held;
    this.#published = published;
  }

  catchUp(): Promise<void> {
    const { length } = this.#held.entries;
    return this.#inTurn(() => this.#publish(length));
  }

  firstLook(report: Report): Promise<void> {
    const thread = this.#held.thread();
    return this.#inTurn(async () => {
      const isLinked = await this.#link(thread);
      await this.#change((locked) => this.#show(locked, thread, report, isLinked));
    });
  }

  /** Resolves once all that was asked of it so far is over. */
  async idle(): Promise<void> {
    await this.#last;
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.#last.then(work);
    this.#last = done.catch(() => {});
    return done;
  }

  async #change(work: (locked: LockedThread) => Promise<void>): Promise<void> {
    await this.#db.transaction().execute(async (trx) => work(await LockedThread.lock(trx, this.#held.id)));
    this.#outbox.announce(this.#held.id);
  }

  async #publish(upTo: number): Promise<void> {
    if (upTo <= this.#published) return;
    const entries = this.#held.entries.slice(0, upTo);
    const news = entries.slice(this.#published);
    const ends = news.filter(({ type }) => type === "run_ended");
    const reports = await Promise.all(
      ends.map(async (end) => {
        const thread = this.#held.thread(end.id);
        return { thread, report: await reportOf(thread), isLinked: await this.#link(thread) };
      }),
    );

    await this.#change(async (locked) => {
      // A holder that has lost its lock must not undo what its successor has published.
      const { published_seq: published } = await locked.served();
      if (published >= upTo) return;
      for (const { thread, report, isLinked } of reports) await this.#show(locked, thread, report, isLinked);
      await checkAfterWrites(locked, entries, published);
      await this.#showWrites(locked, entries, published);
      for (const message of approvalsOf(locked.id, entries, published)) {
        await this.#outbox.put(locked, `approval:${message.approvalId}`, message);
      }
      await recordSpend(locked.trx, entries.slice(published));
      await locked.mark({ published_seq: upTo });
    });
    this.#published = upTo;
    for (const entry of news) if (entry.type === "settled") await this.#outbox.announceWrite(entry.writeId);
  }

  /** Asks about each unsettled write, also an inherited one, unless this chat thread has been asked already. */
  async #showWrites(locked: LockedThread, entries: readonly Entry[], from: number): Promise<void> {
    for (const entry of entries.slice(from)) {
      if (entry.type === "settled") await settleCards(locked.trx, entry.writeId, entry);
    }
    for (const { id: writeId, tool, args, at: startedAt } of unsettledOf(openWritesOf(entries))) {
      if (await hasCard(locked.trx, locked.id, writeId)) continue;
      const card = { threadId: locked.id, writeId, tool, args, startedAt };
      await this.#outbox.put(locked, writeKey(writeId), { type: "write", ...card });
    }
  }

  async #link(thread: Thread): Promise<boolean> {
    const run = { ...lastRunOf(thread), isFirstRun: isFirstRun(thread) };
    return (await linkRun(this.#db, this.#outbox, thread.id, run)) !== undefined;
  }

  /** One message a run: its first look, which becomes its report. Chat has heard of a linked run's cause already. */
  async #show(locked: LockedThread, thread: Thread, report: Report, isLinked: boolean): Promise<void> {
    const run = lastRunOf(thread);
    // A question after the alert has resolved does not change what the incident was blamed on.
    const kept = run.incident.resolvedAt ? locked.labels.suspect : undefined;
    const suspect = kept ?? (await suspectAfter(report, () => this.#held.log()));
    await locked.label({ status: report.status, suspect });
    const isFirst = isFirstRun(thread);
    const { quiet, note } = isFirst ? await judgeScheduled(locked, run, report) : {};
    if (quiet || isLinked) return;
    await this.#outbox.put(locked, `report:${thread.progress.run.id}`, {
      type: "report",
      title: ((isFirst || !run.entries.some(isAsked)) && locked.labels.title) || run.incident.question,
      report,
      preliminary: report.stopReason === "running" || report.stopReason === "awaiting_approval",
      note: run.modelSkipped ? `The model was not called: ${run.modelSkipped}.` : note,
    });
    await this.#outbox.refreshReports(locked);
  }
}

const isFirstRun = ({ entries }: Thread) => entries.filter(({ type }) => type === "run_started").length === 1;

const isAsked = (entry: Entry) => entry.type === "run_started" && entry.from !== undefined;

/** The requests for approval that were made or settled from entry number `from` on. */
function approvalsOf(threadId: string, entries: readonly Entry[], from: number): ApprovalMessage[] {
  const open = new Map<string, Approval>();
  const changed = new Map<string, ApprovalMessage>();
  for (const [index, entry] of entries.entries()) {
    const tell = ({ id: approvalId, call, reason, expiresAt }: Approval, settled?: ApprovalMessage["settled"]) => {
      if (settled) open.delete(approvalId);
      const facts = { threadId, approvalId, tool: call.name, args: call.args, reason, expiresAt };
      if (index >= from) changed.set(approvalId, { type: "approval", ...facts, settled });
    };
    for (const approval of open.values()) {
      const settled = endingBy(entry, approval);
      if (settled) tell(approval, settled);
    }
    if (entry.type !== "approval_requested") continue;
    open.set(entry.approval.id, entry.approval);
    tell(entry.approval);
  }
  return [...changed.values()];
}
