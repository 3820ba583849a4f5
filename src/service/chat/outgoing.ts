import type { Selectable, Updateable } from "kysely";
import { parse, stringify } from "../../journal/codec.js";
import { TransientError } from "../../util/errors.js";
import type { Db, Tables } from "../store/tables.js";
import {
  type Chat,
  type ChatMessage,
  ContentRefusedError,
  MessageGoneError,
  type Place,
  type Posted,
  RateLimitedError,
  RefusedError,
} from "./chat.js";
import { type Fallbacks, fallbacksOf } from "./fallbacks.js";
import { addPlace, placeOf } from "./places.js";

export type OutboxRow = Selectable<Tables["oncall_outbox"]>;

export type Attempt =
  | { outcome: "sent" }
  | {
      /**
       * `replaced`: a fallback shows for good. `postponed`: one shows until the message is taken. `refused`: so was each
       * fallback. `failed`: the chat takes nothing now.
       */
      outcome: "replaced" | "postponed" | "refused" | "failed";
      error: unknown;
    };

/** How a message may reach the chat: as an edit of its earlier version, as a reply, or outside any thread. */
type Route = "edit" | "reply" | "anew";

/** After this many failed attempts, a fallback finds out whether the trouble is the message or the chat. */
const PATIENCE = { refusal: 2, outage: 4 };

/** One attempt to send one version of a stored message. */
export class Outgoing {
  readonly #db: Db;
  readonly #chat: Chat;
  readonly #row: OutboxRow;
  readonly #message: ChatMessage;
  #posted: Posted | undefined;

  constructor(db: Db, chat: Chat, row: OutboxRow) {
    this.#db = db;
    this.#chat = chat;
    this.#row = row;
    this.#message = parse(row.message);
    this.#posted = row.posted === null ? undefined : parse(row.posted);
  }

  async send(): Promise<Attempt> {
    const { attempts, thread_id } = this.#row;
    try {
      // Counted first, so that after a crash the next attempt knows that this one may have gone out.
      await this.#change({ attempts: attempts + 1 });
      return await this.#sendWhole().catch((error) => this.#recover(error, fallbacksOf(this.#message, thread_id)));
    } catch (error) {
      return { outcome: error instanceof RefusedError && attempts >= PATIENCE.refusal ? "refused" : "failed", error };
    }
  }

  async #sendWhole(route?: Route): Promise<Attempt> {
    await this.#show(this.#message, { route, isFinal: true });
    return { outcome: "sent" };
  }

  async #recover(error: unknown, fallbacks: Fallbacks): Promise<Attempt> {
    const { attempts } = this.#row;
    if (error instanceof ContentRefusedError) {
      const { brief, bare, unlinked } = fallbacks;
      await untilTaken([brief, bare, unlinked].map((fallback) => () => this.#show(fallback, { isFinal: true })));
      return { outcome: "replaced", error };
    }
    if (error instanceof RefusedError && attempts >= PATIENCE.refusal) return this.#getAround(error, fallbacks);
    if (!(error instanceof TransientError) || error instanceof RateLimitedError || attempts < PATIENCE.outage)
      throw error;
    // A server may fail on one body. It may also have just come back, so the message itself is never given up.
    await this.#show(fallbacks.bare);
    return this.#sendWhole().catch((error) => ({
      outcome: error instanceof RateLimitedError ? "failed" : "postponed",
      error,
    }));
  }

  /** For a refusal whose cause is not known. It may be the content, the place, or something that stops every message. */
  async #getAround(error: RefusedError, { brief, bare, unlinked }: Fallbacks): Promise<Attempt> {
    const hasPlace = await placeOf(this.#db, this.#chat, this.#row.thread_id);
    const routes: Route[] = this.#posted ? ["edit", "reply", "anew"] : hasPlace ? ["reply", "anew"] : ["anew"];
    const ways = routes.flatMap((route) => [() => this.#sendWhole(route), () => this.#show(bare, { route })]);
    // The first way is the one that has just been refused.
    const sent = await untilTaken<Attempt | undefined>([...ways.slice(1), () => this.#show(unlinked)]);
    if (sent) return sent;

    // The chat has just taken a fallback, so what it refuses now, it refuses for its content.
    const replaced = async (): Promise<Attempt> => {
      await this.#markSent();
      return { outcome: "replaced", error };
    };
    return untilTaken([() => this.#sendWhole(), () => this.#show(brief).then(replaced), replaced]);
  }

  /** Takes the first route, from `route` on, that is still there. With `isFinal`, this version then counts as sent. */
  async #show(
    message: ChatMessage,
    { route = "edit", isFinal = false }: { route?: Route; isFinal?: boolean } = {},
  ): Promise<undefined> {
    const { thread_id, key, version, attempts } = this.#row;
    const chat = this.#chat;
    const earlier = this.#posted;
    if (route === "edit" && earlier && (await unlessGone(chat.update(earlier, message).then(() => true)))) {
      if (isFinal) await this.#markSent();
      return;
    }

    const repeated = attempts > 0;
    const postTo = (place: Place) =>
      chat.post(place, message, `${thread_id} ${key} ${earlier?.id} ${place.thread}`, { repeated });
    const place = await placeOf(this.#db, chat, thread_id);
    const reply = route !== "anew" && place ? await unlessGone(postTo(place)) : undefined;
    const posted = reply ?? (await postTo({ channel: (place ?? chat.home).channel }));

    const mayDiffer = repeated && (version > 1 || attempts > PATIENCE.refusal);
    const sent = isFinal && !mayDiffer && { sent_version: version, attempts: 0 };
    await this.#db.transaction().execute(async (trx) => {
      await this.#change({ posted: stringify(posted), ...sent }, trx);
      await addPlace(trx, chat, posted, thread_id);
    });
    this.#posted = posted;
    if (!isFinal || sent) return;

    // What a repeat finds may be an older version or a fallback. A chat that allows no edit gets no further copy.
    await unlessGone(chat.update(posted, message)).catch((error) => {
      if (error instanceof ContentRefusedError || !(error instanceof RefusedError)) throw error;
    });
    await this.#markSent();
  }

  #markSent(): Promise<void> {
    return this.#change({ sent_version: this.#row.version, attempts: 0 });
  }

  async #change(change: Updateable<Tables["oncall_outbox"]>, db = this.#db): Promise<void> {
    const { thread_id, chat, key } = this.#row;
    const row = db.updateTable("oncall_outbox").where("thread_id", "=", thread_id).where("chat", "=", chat);
    await row.where("key", "=", key).set(change).execute();
  }
}

/** Tries each way until one is not refused. */
async function untilTaken<Result>(ways: readonly (() => Promise<Result>)[]): Promise<Result> {
  let refusal: unknown;
  for (const way of ways) {
    try {
      return await way();
    } catch (error) {
      if (!(error instanceof RefusedError)) throw error;
      refusal = error;
    }
  }
  throw refusal;
}

const unlessGone = <Result>(sending: Promise<Result>) =>
  sending.catch((error) => (error instanceof MessageGoneError ? undefined : Promise.reject(error)));
