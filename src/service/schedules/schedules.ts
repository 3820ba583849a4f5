import { Cron } from "croner";
import { sql } from "kysely";
import { truncate } from "../../evidence/text.js";
import { standingOf } from "../../journal/standing.js";
import type { AgentLogger } from "../../runtime/events.js";
import type { ScheduleSettings } from "../../settings/schedules.js";
import type { ScheduleItem } from "../api/schemas.js";
import { threadItem } from "../api/view.js";
import type { Outbox } from "../chat/outbox.js";
import type { Ask, Lock, LockedThread } from "../store/locked-thread.js";
import type { Summaries } from "../store/summaries.js";
import type { Db } from "../store/tables.js";
import type { WorkStore } from "../store/work-store.js";
import { handoverMessage } from "./handover.js";

/** The clocks of replicas may differ by this much. A time that was stored further ahead came from a wrong clock. */
const MAX_SKEW_MS = 60_000;

const MAX_NOTE_CHARS = 500_000;

interface Parts {
  store: WorkStore;
  summaries: Summaries;
  outbox: Outbox;
  logger: AgentLogger;
}

/** What one time of a schedule does with its new thread. */
type Task = (thread: LockedThread) => Promise<void>;

export function askOf({ question, runbook, since, limits, mode }: ScheduleSettings): Ask {
  const asked = question ?? `Follow the runbook ${runbook}. Is anything wrong?`;
  return { question: asked, runbook, since, limits, permissions: { mode } };
}

/**
 * Turns the times of the configured schedules into threads. Every replica watches its own clock, and the schedule's row
 * lets only the first of them fire each time.
 */
export class Schedules {
  readonly #schedules: ReadonlyMap<string, ScheduleSettings>;
  readonly #store: WorkStore;
  readonly #summaries: Summaries;
  readonly #outbox: Outbox;
  readonly #logger: AgentLogger;
  /** By schedule, the span from the last time that this process has dealt with to the next. */
  readonly #settled = new Map<string, { last: number; next: number }>();

  constructor(schedules: Record<string, ScheduleSettings>, { store, summaries, outbox, logger }: Parts) {
    this.#schedules = new Map(Object.entries(schedules));
    this.#store = store;
    this.#summaries = summaries;
    this.#outbox = outbox;
    this.#logger = logger;
  }

  has(name: string): boolean {
    return this.#schedules.has(name);
  }

  /** Starts one run for each schedule whose time has come, however many times it has missed. A new one has missed none. */
  async fireDue(): Promise<void> {
    for (const [name, schedule] of this.#schedules) {
      const now = Date.now();
      const settled = this.#settled.get(name);
      if (settled && settled.last <= now && now < settled.next) continue;
      const span = timesAround(schedule, now);
      const task = await this.#taskOf(schedule);
      await this.#store.transact(async (trx, lock) => {
        if (await this.#claim(trx, name, span.last)) await this.#start(trx, lock, name, span.last, task);
      });
      this.#settled.set(name, span);
    }
  }

  /** Starts a run now, for a person. Returns its thread, or nothing while the one before is still open. */
  async fire(name: string, by: string): Promise<string | undefined> {
    const schedule = this.#schedules.get(name);
    if (!schedule) return undefined;
    const task = await this.#taskOf(schedule, by);
    return this.#store.transact(async (trx, lock) => {
      await lockSchedule(trx, name);
      return this.#start(trx, lock, name, Date.now(), task);
    });
  }

  async list(): Promise<ScheduleItem[]> {
    const rows = await this.#store.db.selectFrom("oncall_schedules").selectAll().execute();
    const items = [...this.#schedules].map(async ([name, schedule]): Promise<ScheduleItem> => {
      const threadId = rows.find((row) => row.name === name)?.thread_id;
      const summary = threadId ? await this.#summaries.thread(threadId) : undefined;
      const change = summary?.labels.change;
      const last = summary && {
        threadId: summary.id,
        at: summary.createdAt,
        standing: standingOf(summary),
        status: summary.state === "ended" ? threadItem(summary).status : undefined,
        changed: change ? change === "changed" || change === "recovered" : undefined,
      };
      const { cron, timezone } = schedule;
      return { name, cron, timezone, next: cronOf(schedule).nextRun()?.getTime(), last };
    });
    return Promise.all(items);
  }

  /** A handover is read here, since the journal cannot be read inside a transaction. */
  async #taskOf(schedule: ScheduleSettings, by?: string): Promise<Task> {
    if (!schedule.handover) return (thread) => thread.request("schedule", { ...askOf(schedule), by });
    const message = await handoverMessage(this.#summaries, schedule.handover);
    return async (thread) => {
      await thread.label({ handover: schedule.handover });
      await thread.note(truncate(message.markdown, MAX_NOTE_CHARS), by);
      await this.#outbox.put(thread, "handover", message);
    };
  }

  /** Says whether `time` has yet to fire, and records that it has. */
  async #claim(trx: Db, name: string, time: number): Promise<boolean> {
    const { fired_for: firedFor } = await lockSchedule(trx, name);
    if (firedFor > Date.now() + MAX_SKEW_MS) {
      const facts = { schedule: name, firedFor: new Date(firedFor).toISOString() };
      this.#logger.warn(facts, "The schedule's last time lies ahead, so a clock is or was wrong. It goes on from now.");
    } else if (firedFor >= time) return false;
    await trx.updateTable("oncall_schedules").set({ fired_for: time }).where("name", "=", name).execute();
    // After a clock has been set back, only its thread shows that a time has fired.
    const thread = trx.selectFrom("oncall_threads").select("id").where("id", "=", threadIdOf(name, time));
    return !(await thread.executeTakeFirst());
  }

  async #start(trx: Db, lock: Lock, name: string, time: number, task: Task): Promise<string | undefined> {
    const row = await trx.selectFrom("oncall_schedules").selectAll().where("name", "=", name).executeTakeFirst();
    if (row?.thread_id && (await this.#store.isOpen(row.thread_id, trx))) {
      this.#logger.warn({ schedule: name, threadId: row.thread_id }, "A run was skipped: the last is not over.");
      return undefined;
    }
    const thread = await lock(threadIdOf(name, time));
    await thread.open("*");
    await thread.label({ source: "schedule", schedule: name, title: `Schedule ${name}` });
    await task(thread);
    await trx.updateTable("oncall_schedules").set({ thread_id: thread.id }).where("name", "=", name).execute();
    return thread.id;
  }
}

/** Creates the schedule's row if need be, and locks it until the transaction ends, so that replicas take turns. */
function lockSchedule(trx: Db, name: string) {
  return trx
    .insertInto("oncall_schedules")
    .values({ name, fired_for: Date.now() })
    .onConflict((conflict) => conflict.column("name").doUpdateSet({ fired_for: sql`oncall_schedules.fired_for` }))
    .returning("fired_for")
    .executeTakeFirstOrThrow();
}

const threadIdOf = (name: string, time: number) => `${name}-${new Date(time).toISOString().replace(/[-:]|\.000/g, "")}`;

const cronOf = ({ cron, timezone }: ScheduleSettings) => new Cron(cron, { timezone });

/** The last time that has come by `now`, and the one after it. */
function timesAround(schedule: ScheduleSettings, now: number) {
  const cron = cronOf(schedule);
  // Croner leaves out a time that equals the one that it is given.
  const [last] = cron.previousRuns(1, new Date(now + 1));
  return { last: last?.getTime() ?? 0, next: cron.nextRun(new Date(now))?.getTime() ?? Infinity };
}
