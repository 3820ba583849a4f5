import { randomUUID } from "node:crypto";
import type { Selectable, Updateable } from "kysely";
import { nameAlert } from "../../diagnosis/alert-lines.js";
import type { InternalRequest } from "../../diagnosis/internal.js";
import { redact } from "../../evidence/redact.js";
import { truncate } from "../../evidence/text.js";
import type { Verdict } from "../../journal/aftermath.js";
import { parse, stringify } from "../../journal/codec.js";
import type { EntryData, OpenWrite } from "../../journal/entries.js";
import { withdrawAll } from "../../journal/sql/approvals.js";
import { prepareInsert } from "../../journal/sql/entries.js";
import { post, readInbox } from "../../journal/sql/inbox.js";
import { labelled, lockRow, updateRow } from "../../journal/sql/threads.js";
import { cutOff } from "../../journal/writes.js";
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
 * A thread inside a transaction that has locked its row. Whatever the service acknowledges is written through
 * this class, so it is stored whole or not at all.
 */
export class LockedThread {
  readonly id: string;
  #row: Selectable<Tables["oncall_threads"]>;

  private constructor(
    readonly trx: Db,
    row: Selectable<Tables["oncall_threads"]>,
  ) {
    this.id = row.id;
    this.#row = row;
  }

  static async lock(trx: Db, threadId: string): Promise<LockedThread> {
    return new LockedThread(trx, await lockRow(asJournal(trx), threadId));
  }

  /** A run is under way, was cut off, or waits for approval. */
  get isUnfinished(): boolean {
    return this.#row.state === "running" || this.#row.state === "waiting";
  }

  get isWaiting(): boolean {
    return this.#row.state === "waiting";
  }

  /** The start of its first question. */
  get title(): string {
    return this.#row.title;
  }

  /** How many entries it has. */
  get entries(): number {
    return this.#row.last_seq;
  }

  /** The writes that have started and have no known outcome. */
  get openWrites(): OpenWrite[] {
    return parse(this.#row.open_writes);
  }

  get verdict(): Verdict | undefined {
    return this.#row.verdict === null ? undefined : parse(this.#row.verdict);
  }

  get labels(): Record<string, string> {
    return parse(this.#row.labels);
  }

  /** Marks the thread as having work for the service. `audience` is stored only the first time. */
  async open(audience = ""): Promise<void> {
    await this.trx
      .insertInto("oncall_served")
      .values({ thread_id: this.id, open: 1, audience, published_seq: this.#row.last_seq })
      .onConflict((conflict) => conflict.column("thread_id").doUpdateSet({ open: 1 }))
      .execute();
  }

  /** Marks the thread as having no work, and ends a run that waits for approval. */
  async close(): Promise<void> {
    await this.mark({ open: 0, cancelled_by: null });
    if (this.isWaiting) await this.#update({ state: "ended", stop_reason: "aborted" });
  }

  /** Makes this new thread the successor of another, whose open writes it takes on. */
  async continue(earlier: LockedThread, reason: string): Promise<void> {
    const unsettled = cutOff(earlier.openWrites).map((write) => ({ ...write, resultId: undefined }));
    await this.append({ type: "continued", threadId: earlier.id, reason, unsettled });
    await this.#update({ open_writes: stringify(unsettled) });
    await this.label({ continues: earlier.id });
  }

  /** Adds an entry without reading those before it. Only for a thread that is new, or whose lock the caller holds. */
  async append(data: EntryData): Promise<void> {
    const { last_seq } = this.#row;
    const query = this.trx.selectFrom("oncall_entries").select("id").where("thread_id", "=", this.id);
    const last = await query.where("seq", "=", last_seq).executeTakeFirst();
    const entry = { ...data, id: randomUUID(), parentId: last?.id, at: Date.now() };
    await prepareInsert(this.id, [entry], new Map())(asJournal(this.trx), last_seq);
    await this.#update({ last_seq: last_seq + 1 });
  }

  /** What the service keeps of the thread. It throws for one that was never opened. */
  served(): Promise<Selectable<Tables["oncall_served"]>> {
    return this.trx.selectFrom("oncall_served").selectAll().where("thread_id", "=", this.id).executeTakeFirstOrThrow();
  }

  async mark(change: Updateable<Tables["oncall_served"]>): Promise<void> {
    await this.trx.updateTable("oncall_served").set(change).where("thread_id", "=", this.id).execute();
  }

  async label(labels: Record<string, string | undefined>): Promise<void> {
    const short = Object.entries(labels).map(([name, value]) => [
      name,
      value && truncate(redact(value).replace(/\s+/g, " "), MAX_LABEL_CHARS),
    ]);
    await this.#update(labelled(this.#row, Object.fromEntries(short)));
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
    if (this.labels.cancelledBy) await this.label({ cancelledBy: undefined });
    const requests = this.trx.selectFrom("oncall_requests").where("thread_id", "=", this.id);
    const last = await requests.select("seq").orderBy("seq", "desc").limit(1).executeTakeFirst();
    await this.trx
      .insertInto("oncall_requests")
      .values({ id, thread_id: this.id, seq: (last?.seq ?? 0) + 1, kind, data: stringify(ask) })
      .execute();
  }

  followUp(text: string, { by, guest }: Partial<Sender>): Promise<void> {
    return this.request("person", { question: redact(text), by, guest: guest ? by : undefined });
  }

  /** Sends a message that the unfinished run reads before its next step. With no such run, it is a follow-up. */
  async steer(text: string, sender: Sender, id: string = randomUUID()): Promise<void> {
    if (!this.isUnfinished) return this.followUp(text, sender);
    await post(asJournal(this.trx), this.id, { type: "steering", id, text: redact(text), ...sender });
    await this.endApprovals(id.startsWith(ALERT_ID) ? "more alerts of the group fire" : "a new message arrived first");
  }

  async note(text: string, by?: string): Promise<void> {
    await post(asJournal(this.trx), this.id, { type: "note", id: randomUUID(), text: redact(text), by });
  }

  /** Withdraws the open requests for approval. Those who were asked are told `why`. */
  endApprovals(why: string): Promise<void> {
    return withdrawAll(asJournal(this.trx), this.id, why);
  }

  async hasSteering(): Promise<boolean> {
    return (await readInbox(asJournal(this.trx), this.id)).some(({ type }) => type === "steering");
  }

  /** Takes messages out of the inbox and returns them: the follow-ups, or with `steering` all that a run would read. */
  async takeMessages({ steering }: { steering: boolean }) {
    const inbox = await readInbox(asJournal(this.trx), this.id);
    const messages = inbox.flatMap((one) =>
      one.type === "follow_up" || (steering && one.type === "steering") ? one : [],
    );
    for (const { id } of messages) {
      await this.trx.deleteFrom("oncall_inbox").where("thread_id", "=", this.id).where("id", "=", id).execute();
    }
    return messages;
  }

  /** Stops the run and drops all that waits, with a note of what that was. Returns the dropped turns, if it did anything. */
  async cancel(by: string): Promise<StoredRequest[] | undefined> {
    const requests = (await requestsOf(this.trx, this.id)).filter(
      ({ takenAfter }) => takenAfter === null || takenAfter >= this.entries,
    );
    const messages = await this.takeMessages({ steering: true });
    if (!this.isUnfinished && requests.length + messages.length === 0) return undefined;
    await this.open();
    await this.trx.deleteFrom("oncall_requests").where("thread_id", "=", this.id).execute();
    await this.mark({ cancelled_by: by });
    // No run will end as cancelled, so nothing else would show it.
    if (this.#row.state === "ready") await this.label({ cancelledBy: by });
    await this.endApprovals(`${by} cancelled the run`);
    const unread = [
      ...messages.map(({ text }) => text),
      ...requests.flatMap(({ ask, takenAfter }) => (takenAfter === null && ask.question) || []),
    ];
    const lines = ["Cancelled.", ...unread.map((text) => `Not read: ${text}`)];
    await this.note(truncate(lines.join("\n"), 100_000), by);
    return requests;
  }

  async #update(change: Updateable<Tables["oncall_threads"]>): Promise<void> {
    await updateRow(asJournal(this.trx), this.#row, change);
    this.#row = { ...this.#row, ...change };
  }
}

/** Locks a thread in the present transaction. */
export type Lock = (threadId: string) => Promise<LockedThread>;

const MAX_NAMED_ALERTS = 20;

/** A turn's alerts or its question, for a notice that says what has become of it. */
export function describeAsk({ alerts = [], question = "" }: Ask): string {
  const named = alerts.slice(0, MAX_NAMED_ALERTS).map(nameAlert);
  if (alerts.length > named.length) named.push(`and ${alerts.length - named.length} more`);
  return named.join("; ") || truncate(question, 300);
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
