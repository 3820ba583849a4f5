import { randomUUID } from "node:crypto";
import type { Selectable } from "kysely";
import type { InternalRequest } from "../../diagnosis/internal.js";
import { maskText } from "../../diagnosis/mask.js";
import { truncate } from "../../evidence/text.js";
import { parse, stringify } from "../../journal/codec.js";
import { decide, listApprovals } from "../../journal/sql/approvals.js";
import { post, readInbox } from "../../journal/sql/inbox.js";
import { labelled, lockRow, updateRow } from "../../journal/sql/threads.js";
import { asJournal, type Db, type Tables } from "./tables.js";

/** What a turn is asked, as it is stored until the turn begins. */
export type Ask = Omit<InternalRequest, "threadId" | "signal" | "onEvent" | "onReport" | "skipModel"> & {
  by?: string | undefined;
};

export type RequestKind = Tables["oncall_requests"]["kind"];

export interface Sender {
  by: string;
  /** May not approve writes. */
  guest?: boolean | undefined;
}

/** How the ids of alerts' requests and steering begin. */
export const ALERT_ID = "alert-";
const MAX_LABEL_CHARS = 200;

/**
 * A thread inside a transaction that has locked its row. All that is promised to the outside is stored through this,
 * so it is stored whole or not at all.
 */
export class Case {
  readonly id: string;
  #row: Selectable<Tables["oncall_threads"]>;

  private constructor(
    readonly trx: Db,
    row: Selectable<Tables["oncall_threads"]>,
  ) {
    this.id = row.id;
    this.#row = row;
  }

  static async lock(trx: Db, threadId: string): Promise<Case> {
    return new Case(trx, await lockRow(asJournal(trx), threadId));
  }

  /** A run is under way, was cut off, or waits for approval. */
  get isUnfinished(): boolean {
    return this.#row.state === "running" || this.#row.state === "waiting";
  }

  get isWaiting(): boolean {
    return this.#row.state === "waiting";
  }

  get labels(): Record<string, string> {
    return parse(this.#row.labels);
  }

  /** Has the service look at the thread until all on it is done. `audience` counts only the first time. */
  async open(audience = ""): Promise<void> {
    await this.trx
      .insertInto("oncall_served")
      .values({ thread_id: this.id, open: 1, audience, published_seq: this.#row.last_seq })
      .onConflict((conflict) => conflict.column("thread_id").doUpdateSet({ open: 1 }))
      .execute();
  }

  async mark(change: Partial<Tables["oncall_served"]>): Promise<void> {
    await this.trx.updateTable("oncall_served").set(change).where("thread_id", "=", this.id).execute();
  }

  async label(labels: Record<string, string | undefined>): Promise<void> {
    const short = Object.entries(labels).map(([name, value]) => [
      name,
      value && truncate(maskText(value).replace(/\s+/g, " "), MAX_LABEL_CHARS),
    ]);
    const change = labelled(this.#row, Object.fromEntries(short));
    await updateRow(asJournal(this.trx), this.#row, change);
    this.#row = { ...this.#row, ...change };
  }

  /** Says whether this is the first time that a message with this id has come. */
  async isNew(id: string): Promise<boolean> {
    const { numInsertedOrUpdatedRows: count } = await this.trx
      .insertInto("oncall_receipts")
      .values({ id, thread_id: this.id })
      .onConflict((conflict) => conflict.doNothing())
      .executeTakeFirstOrThrow();
    return count === 1n;
  }

  /** Stores a turn, to begin when those before it have ended. */
  async request(kind: RequestKind, ask: Ask, id: string = randomUUID()): Promise<void> {
    const requests = this.trx.selectFrom("oncall_requests").where("thread_id", "=", this.id);
    const last = await requests.select("seq").orderBy("seq", "desc").limit(1).executeTakeFirst();
    await this.trx
      .insertInto("oncall_requests")
      .values({ id, thread_id: this.id, seq: (last?.seq ?? 0) + 1, kind, data: stringify(ask) })
      .execute();
  }

  followUp(text: string, { by, guest }: Partial<Sender>): Promise<void> {
    return this.request("person", { question: maskText(text), by, guest: guest ? by : undefined });
  }

  /** Reaches the unfinished run before its next step. With none, it is a follow-up. */
  async steer(text: string, sender: Sender, id: string = randomUUID()): Promise<void> {
    if (!this.isUnfinished) return this.followUp(text, sender);
    await post(asJournal(this.trx), this.id, { type: "steering", id, text: maskText(text), ...sender });
    await this.endApprovals("a new message arrived first");
  }

  async note(text: string, by?: string): Promise<void> {
    await post(asJournal(this.trx), this.id, { type: "note", id: randomUUID(), text: maskText(text), by });
  }

  /** Rejects the open requests in nobody's name, which is shown as withdrawn. */
  async endApprovals(why: string): Promise<void> {
    const trx = asJournal(this.trx);
    for (const { id } of await listApprovals(trx, { threadId: this.id })) {
      await decide(trx, id, { type: "reject", message: why });
    }
  }

  async hasSteering(): Promise<boolean> {
    return (await readInbox(asJournal(this.trx), this.id)).some(({ type }) => type === "steering");
  }

  /** Takes messages out of the inbox and returns them: the follow-ups, or with `steering` all that a run would read. */
  async takeMail({ steering }: { steering: boolean }) {
    const inbox = await readInbox(asJournal(this.trx), this.id);
    const mail = inbox.flatMap((one) => (one.type === "follow_up" || (steering && one.type === "steering") ? one : []));
    for (const { id } of mail) {
      await this.trx.deleteFrom("oncall_inbox").where("thread_id", "=", this.id).where("id", "=", id).execute();
    }
    return mail;
  }

  /** Stops the run and drops all that waits, with a note of what that was. Says whether there was anything. */
  async cancel(by: string): Promise<boolean> {
    const requests = await requestsOf(this.trx, this.id);
    const mail = await this.takeMail({ steering: true });
    if (!this.isUnfinished && requests.length + mail.length === 0) return false;
    await this.open();
    await this.trx.deleteFrom("oncall_requests").where("thread_id", "=", this.id).execute();
    await this.mark({ cancelled_by: by });
    await this.endApprovals(`${by} cancelled the run`);
    const unread = [
      ...mail.map(({ text }) => text),
      ...requests.flatMap(({ ask, takenAfter }) => (takenAfter === null && ask.question) || []),
    ];
    const lines = ["Cancelled.", ...unread.map((text) => `Not read: ${text}`)];
    await this.note(truncate(lines.join("\n"), 100_000), by);
    return true;
  }
}

export interface StoredRequest {
  id: string;
  kind: RequestKind;
  ask: Ask;
  takenAfter: number | null;
}

/** Oldest first. */
export async function requestsOf(db: Db, threadId: string): Promise<StoredRequest[]> {
  const query = db.selectFrom("oncall_requests").selectAll().where("thread_id", "=", threadId).orderBy("seq");
  const rows = await query.execute();
  return rows.map(({ id, kind, data, taken_after }) => ({ id, kind, ask: parse<Ask>(data), takenAfter: taken_after }));
}
