import { randomUUID } from "node:crypto";
import { sql } from "kysely";
import { redact } from "../../evidence/redact.js";
import { stringify } from "../../journal/codec.js";
import type { Database } from "../../journal/sql/database.js";
import type { AgentLogger } from "../../runtime/events.js";
import { within } from "../../util/deadline.js";
import { messageOf } from "../../util/errors.js";
import type { LastUses } from "../store/last-uses.js";
import type { LockedThread } from "../store/locked-thread.js";
import type { Db, Tables } from "../store/tables.js";
import { type Chat, type ChatMessage, RateLimitedError } from "./chat.js";
import { type Attempt, type OutboxRow, Outgoing } from "./outgoing.js";
import { refreshedReports } from "./report-cards.js";
import { askersOf } from "./write-cards.js";

interface Parts {
  database: Database<Tables>;
  chats: readonly Chat[];
  publicUrl: string | undefined;
  logger: AgentLogger;
  uses: LastUses;
  /** Has `deliver` called for this chat and thread. */
  push(chat: Chat, threadId: string): void;
}

const MAX_BACK_OFF_MS = 60_000;
/** While a thread waits in the queue its new messages wait too, so a postponed message keeps it there only briefly. */
const LOOK_AGAIN_MS = 1_000;
const FINISH_MS = 3_000;

/** Messages for chat. They are stored with the change that they tell of, and sent in order for as long as it takes. */
export class Outbox {
  readonly #parts: Parts;
  readonly #underWay = new Set<Promise<unknown>>();
  readonly #pausedUntil = new Map<Chat, number>();
  /** The messages that have a fallback, and whose next attempt is not yet due. */
  readonly #postponed = new Set<string>();
  /** By locked thread, the chats and threads that have a new message. They are announced when the transaction has ended. */
  readonly #unannounced = new Map<string, { chat: Chat; threadId: string }[]>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Sets what the message with this key says, in each chat that hears of the thread. A linked thread's notices go to its lead. */
  async put({ trx, id }: LockedThread, key: string, given: ChatMessage): Promise<void> {
    const { chats, publicUrl } = this.#parts;
    if (chats.length === 0) return;
    const served = trx.selectFrom("oncall_served").select(["audience", "linked_to"]).where("thread_id", "=", id);
    const { audience, linked_to } = await served.executeTakeFirstOrThrow();
    const thread_id = (given.type === "notice" && linked_to) || id;
    const link = publicUrl && `${publicUrl.replace(/\/+$/, "")}/#/threads/${encodeURIComponent(id)}`;
    const message = stringify({ ...given, link });
    const position = sql<number>`(select count(*) from oncall_outbox where thread_id = ${thread_id})`;
    for (const chat of chats.filter(({ name }) => audience === "*" || audience === name)) {
      await trx
        .insertInto("oncall_outbox")
        .values({ chat: chat.name, thread_id, key, position, message })
        .onConflict((conflict) =>
          conflict
            .columns(["thread_id", "chat", "key"])
            .doUpdateSet({ message, version: sql`oncall_outbox.version + 1` })
            .where("oncall_outbox.message", "<>", message),
        )
        .execute();
      const others = this.#unannounced.get(id)?.filter((one) => one.chat !== chat || one.threadId !== thread_id);
      this.#unannounced.set(id, [...(others ?? []), { chat, threadId: thread_id }]);
    }
  }

  /** Has the thread's reports show its verdict, its recovery and the threads that are linked to it. */
  async refreshReports(thread: LockedThread): Promise<void> {
    if (this.#parts.chats.length === 0) return;
    for (const [key, message] of await refreshedReports(thread.trx, thread.id)) await this.put(thread, key, message);
  }

  /** Stores a notice in the journal and for chat. */
  async notify(thread: LockedThread, text: string, by?: string): Promise<void> {
    await thread.note(text, by);
    await this.put(thread, `notice:${randomUUID()}`, { type: "notice", text: redact(text) });
  }

  /** Call it once a transaction that may have used `put` has ended. */
  announce(threadId: string): void {
    for (const to of this.#unannounced.get(threadId) ?? []) this.#parts.push(to.chat, to.threadId);
    this.#unannounced.delete(threadId);
  }

  /** Call it once a change to a write's cards is committed, so that they need not wait for the next sweep. */
  async announceWrite(writeId: string): Promise<void> {
    const { database, chats, push } = this.#parts;
    for (const threadId of await askersOf(database.db, writeId)) for (const chat of chats) push(chat, threadId);
  }

  /** The threads that have something to send to this chat. */
  async unsent(chat: Chat): Promise<string[]> {
    const rows = await unsentTo(this.#parts.database.db, chat).select("thread_id").distinct().execute();
    return rows.map(({ thread_id }) => thread_id);
  }

  /** Sends what one thread has for one chat. Resolves to the time to wait if it could not send all. */
  deliver(chat: Chat, threadId: string): Promise<number | undefined> {
    const delivery = this.#deliver(chat, threadId).finally(() => this.#underWay.delete(delivery));
    this.#underWay.add(delivery);
    return delivery;
  }

  /** Gives the messages that are on their way a moment to arrive. The rest stay stored. */
  async finish(): Promise<void> {
    await within({ timeoutMs: FINISH_MS }, () => Promise.allSettled(this.#underWay)).catch(() => {});
  }

  async #deliver(chat: Chat, threadId: string): Promise<number | undefined> {
    const { database } = this.#parts;
    const pause = (this.#pausedUntil.get(chat) ?? 0) - Date.now();
    if (pause > 0) return pause;
    // Delivery has a lock of its own, because a run keeps the thread's for minutes.
    const lock = await database.lock(`\0outbox ${chat.name} ${threadId}`, async () => false);
    if (!lock) return 200;
    const unsent = unsentTo(lock.db, chat).selectAll().where("thread_id", "=", threadId).orderBy("position").limit(1);
    const passedOver: string[] = [];
    const next = () =>
      unsent.$if(passedOver.length > 0, (rows) => rows.where("key", "not in", passedOver)).executeTakeFirst();
    let waitMs: number | undefined;
    try {
      for (let row = await next(); row; row = await next()) {
        const { outcome, retryMs } = await this.#attempt(lock.db, chat, row);
        if (outcome === "failed") return retryMs;
        if (retryMs === undefined) continue;
        // The trouble may be this message alone, so those behind it have their turn.
        passedOver.push(row.key);
        waitMs = Math.min(waitMs ?? retryMs, retryMs);
      }
      return waitMs;
    } finally {
      await lock.release();
    }
  }

  async #attempt(db: Db, chat: Chat, row: OutboxRow): Promise<{ outcome: Attempt["outcome"]; retryMs?: number }> {
    const { logger, uses } = this.#parts;
    const id = JSON.stringify([chat.name, row.thread_id, row.key, row.version]);
    if (this.#postponed.has(id)) return { outcome: "postponed", retryMs: LOOK_AGAIN_MS };

    const attempt = await new Outgoing(db, chat, row).send();
    const { outcome } = attempt;
    const facts = { chat: chat.name, threadId: row.thread_id };
    const failure = outcome === "sent" ? undefined : redact(messageOf(attempt.error));
    if (outcome === "replaced") logger.warn(facts, `A notice went in a message's place: ${failure}`);
    if (outcome === "sent" || outcome === "replaced") {
      void uses.record(chat.name);
      return { outcome };
    }

    const waitMs = this.#waitAfter(chat, attempt.error, row.attempts);
    void uses.record(chat.name, { failure });
    logger.warn({ ...facts, waitMs }, `A message waits to be sent again: ${failure}`);
    if (outcome !== "postponed") return { outcome, retryMs: waitMs };
    this.#postponed.add(id);
    setTimeout(() => this.#postponed.delete(id), waitMs).unref();
    return { outcome, retryMs: LOOK_AGAIN_MS };
  }

  #waitAfter(chat: Chat, error: unknown, attempts: number): number {
    if (!(error instanceof RateLimitedError)) return Math.min(500 * 2 ** attempts, MAX_BACK_OFF_MS);
    const waitMs = Math.min(error.retryAfterMs, 3_600_000);
    this.#pausedUntil.set(chat, Date.now() + waitMs);
    return waitMs;
  }
}

const unsentTo = (db: Db, { name }: Chat) =>
  db.selectFrom("oncall_outbox").where("chat", "=", name).whereRef("sent_version", "<", "version");
