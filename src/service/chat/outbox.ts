import { randomUUID } from "node:crypto";
import { type Selectable, sql } from "kysely";
import { within } from "../../deadline.js";
import { maskText } from "../../diagnosis/mask.js";
import { messageOf } from "../../errors.js";
import { parse, stringify } from "../../journal/codec.js";
import type { Database } from "../../journal/sql/database.js";
import type { AgentLogger } from "../../runtime/events.js";
import type { Case } from "../store/case.js";
import type { Db, Tables } from "../store/tables.js";
import { type Chat, type ChatMessage, MessageGoneError, type Place, type Posted, RateLimitedError } from "./chat.js";
import { ContentRefusedError } from "./fit.js";

type Row = Selectable<Tables["oncall_outbox"]>;

interface Parts {
  database: Database<Tables>;
  chats: readonly Chat[];
  publicUrl: string | undefined;
  logger: AgentLogger;
  /** Has `deliver` called for this chat and thread. */
  push(chat: Chat, threadId: string): void;
}

const MAX_BACK_OFF_MS = 60_000;
const FINISH_MS = 3_000;

/** Messages for chat. They are stored with the change that they tell of, and sent in order for as long as it takes. */
export class Outbox {
  /** By chat, how the last attempt in this process went. */
  readonly lastAttempts = new Map<string, { at: number; failure?: string }>();
  readonly #parts: Parts;
  readonly #underWay = new Set<Promise<unknown>>();
  readonly #pausedUntil = new Map<Chat, number>();
  /** The chats with a new message, by thread, until its transaction has ended. */
  readonly #unannounced = new Map<string, Set<Chat>>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Sets what the message with this key says, in each chat that hears of the thread. */
  async put({ trx, id: thread_id }: Case, key: string, given: ChatMessage): Promise<void> {
    const { chats, publicUrl } = this.#parts;
    if (chats.length === 0) return;
    const served = trx.selectFrom("oncall_served").select("audience").where("thread_id", "=", thread_id);
    const { audience } = await served.executeTakeFirstOrThrow();
    const link = publicUrl && `${publicUrl.replace(/\/+$/, "")}/#/threads/${encodeURIComponent(thread_id)}`;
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
      this.#unannounced.set(thread_id, (this.#unannounced.get(thread_id) ?? new Set<Chat>()).add(chat));
    }
  }

  /** Says it in the journal and in chat. */
  async notify(thread: Case, text: string, by?: string): Promise<void> {
    await thread.note(text, by);
    await this.put(thread, `notice:${randomUUID()}`, { type: "notice", text: maskText(text) });
  }

  /** Call it once a transaction that may have used `put` has ended. */
  announce(threadId: string): void {
    for (const chat of this.#unannounced.get(threadId) ?? []) this.#parts.push(chat, threadId);
    this.#unannounced.delete(threadId);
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
    const { database, logger } = this.#parts;
    const pause = (this.#pausedUntil.get(chat) ?? 0) - Date.now();
    if (pause > 0) return pause;
    // Not the thread's own lock, which a run keeps for minutes.
    const lock = await database.lock(`\0outbox ${chat.name} ${threadId}`, async () => false);
    if (!lock) return 200;
    const next = unsentTo(lock.db, chat).selectAll().where("thread_id", "=", threadId).orderBy("position").limit(1);
    try {
      for (let row = await next.executeTakeFirst(); row; row = await next.executeTakeFirst()) {
        try {
          await this.#sendOrStandIn(lock.db, chat, row);
          this.lastAttempts.set(chat.name, { at: Date.now() });
        } catch (error) {
          const failure = maskText(messageOf(error));
          const waitMs = this.#waitAfter(chat, error, row.attempts);
          this.lastAttempts.set(chat.name, { at: Date.now(), failure });
          logger.warn({ chat: chat.name, threadId, waitMs }, `A message waits to be sent again: ${failure}`);
          return waitMs;
        }
      }
      return undefined;
    } finally {
      await lock.release();
    }
  }

  #waitAfter(chat: Chat, error: unknown, attempts: number): number {
    if (!(error instanceof RateLimitedError)) return Math.min(500 * 2 ** attempts, MAX_BACK_OFF_MS);
    const waitMs = Math.min(error.retryAfterMs, 3_600_000);
    this.#pausedUntil.set(chat, Date.now() + waitMs);
    return waitMs;
  }

  /** A message that will never be taken must not hold up those behind it, such as a request for approval. */
  async #sendOrStandIn(db: Db, chat: Chat, row: Row): Promise<void> {
    const message = parse<ChatMessage>(row.message);
    try {
      await this.#send(db, chat, row, message);
    } catch (error) {
      if (!(error instanceof ContentRefusedError)) throw error;
      const text = `This chat refused one ${message.type} for its size or form. See thread ${row.thread_id} in the console.`;
      await this.#send(db, chat, row, { type: "notice", text, link: message.link });
      const facts = { chat: chat.name, threadId: row.thread_id };
      this.#parts.logger.warn(facts, `A notice went in a message's place: ${maskText(error.message)}`);
    }
  }

  async #send(db: Db, chat: Chat, row: Row, message: ChatMessage): Promise<void> {
    const { thread_id, key, version, attempts } = row;
    const change = (trx: Db) =>
      trx
        .updateTable("oncall_outbox")
        .where("thread_id", "=", thread_id)
        .where("chat", "=", chat.name)
        .where("key", "=", key);
    // Counted first, so that after a crash the next attempt knows that this one may have gone out.
    await change(db)
      .set({ attempts: attempts + 1 })
      .execute();

    const earlier = row.posted === null ? undefined : parse<Posted>(row.posted);
    if (earlier && (await unlessGone(chat.update(earlier, message).then(() => true)))) {
      await change(db).set({ sent_version: version, attempts: 0 }).execute();
      return;
    }
    const repeated = attempts > 0;
    const postTo = (place: Place) =>
      chat.post(place, message, `${thread_id} ${key} ${earlier?.id} ${place.thread}`, { repeated });
    const place = await placeOf(db, chat, thread_id);
    const posted =
      (place && (await unlessGone(postTo(place)))) ?? (await postTo({ channel: (place ?? chat.home).channel }));

    await db.transaction().execute(async (trx) => {
      // What a repeat finds may be an older version, so that one is sent again as an update.
      const sent_version = repeated && version > 1 ? version - 1 : version;
      await change(trx)
        .set({ posted: stringify(posted), sent_version, attempts: 0 })
        .execute();
      await addPlace(trx, chat, posted, thread_id);
    });
  }
}

const unsentTo = (db: Db, { name }: Chat) =>
  db.selectFrom("oncall_outbox").where("chat", "=", name).whereRef("sent_version", "<", "version");

const unlessGone = <Result>(sending: Promise<Result>) =>
  sending.catch((error) => (error instanceof MessageGoneError ? undefined : Promise.reject(error)));

async function placeOf(db: Db, { name }: Chat, threadId: string): Promise<Place | undefined> {
  const places = db.selectFrom("oncall_places").where("thread_id", "=", threadId).where("chat", "=", name);
  return places.select(["channel", "chat_thread as thread"]).orderBy("created_at", "desc").limit(1).executeTakeFirst();
}

export async function addPlace(
  db: Db,
  chat: Chat,
  { channel, thread }: Required<Pick<Posted, "channel" | "thread">>,
  thread_id: string,
) {
  await db
    .insertInto("oncall_places")
    .values({ chat: chat.name, channel, chat_thread: thread, thread_id, created_at: Date.now() })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}
