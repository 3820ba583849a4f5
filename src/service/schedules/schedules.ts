import { Cron } from "croner";
import { sql } from "kysely";
import type { Journal } from "../../journal/journal.js";
import type { AgentLogger } from "../../runtime/events.js";
import type { ScheduleSettings } from "../../settings/schedules.js";
import type { ScheduleItem } from "../api/schemas.js";
import { threadItem } from "../api/view.js";
import type { Timetable } from "../queue/queue.js";
import type { Ask } from "../store/case.js";
import type { Desk } from "../store/desk.js";

/** The database's clock says when to fire, and ours may be behind it. */
const SKEW_MS = 5_000;

export function askOf({ question, runbook, since, limits, mode }: ScheduleSettings): Ask {
  const asked = question ?? `Follow the runbook ${runbook}. Is anything wrong?`;
  return { question: asked, runbook, since, limits, permissions: { mode } };
}

/** Turns the times of the configured schedules into threads, each time at most once. */
export class Schedules {
  readonly #schedules: ReadonlyMap<string, ScheduleSettings>;
  readonly #desk: Desk;
  readonly #logger: AgentLogger;

  constructor(schedules: Record<string, ScheduleSettings>, desk: Desk, logger: AgentLogger) {
    this.#schedules = new Map(Object.entries(schedules));
    this.#desk = desk;
    this.#logger = logger;
  }

  get timetables(): Timetable[] {
    return [...this.#schedules].map(([name, { cron, timezone }]) => ({ name, cron, timezone }));
  }

  has(name: string): boolean {
    return this.#schedules.has(name);
  }

  /** One run for each schedule that has missed any number of times. A new one has missed none. */
  async catchUp(): Promise<void> {
    for (const name of this.#schedules.keys()) {
      const row = this.#desk.db.insertInto("oncall_schedules").values({ name, fired_for: Date.now() });
      await row.onConflict((conflict) => conflict.doNothing()).execute();
      await this.fire(name);
    }
  }

  /**
   * Starts a run for the last time that has come, unless that has had one. With `by`, a person wants one now. Returns
   * its thread, or nothing when there is no new one, as while the one before is still open.
   */
  async fire(name: string, by?: string): Promise<string | undefined> {
    const schedule = this.#schedules.get(name);
    if (!schedule) return undefined;
    const [last] = cronOf(schedule).previousRuns(1, new Date(Date.now() + SKEW_MS));
    const time = by ? Date.now() : (last?.getTime() ?? 0);

    return this.#desk.transact(async (trx, lock) => {
      const update = trx.updateTable("oncall_schedules").where("name", "=", name);
      // Either update locks the row, so that replicas take turns.
      const claim = by
        ? update.set({ name: sql`name` })
        : update.set({ fired_for: time }).where("fired_for", "<", time);
      if ((await claim.executeTakeFirstOrThrow()).numUpdatedRows === 0n) return undefined;
      const row = await trx.selectFrom("oncall_schedules").selectAll().where("name", "=", name).executeTakeFirst();
      if (row?.thread_id && (await this.#desk.isOpen(row.thread_id, trx))) {
        this.#logger.warn({ schedule: name, threadId: row.thread_id }, "A run was skipped: the last is not over.");
        return undefined;
      }
      const thread = await lock(`${name}-${new Date(time).toISOString().replace(/[-:]|\.000/g, "")}`);
      await thread.open("*");
      await thread.label({ source: "schedule", schedule: name, title: `Schedule ${name}` });
      await thread.request("schedule", { ...askOf(schedule), by });
      await update.set({ thread_id: thread.id }).execute();
      return thread.id;
    });
  }

  async list(journal: Journal): Promise<ScheduleItem[]> {
    const rows = await this.#desk.db.selectFrom("oncall_schedules").selectAll().execute();
    const items = [...this.#schedules].map(async ([name, schedule]): Promise<ScheduleItem> => {
      const threadId = rows.find((row) => row.name === name)?.thread_id;
      const summary = threadId ? await journal.thread(threadId) : undefined;
      const change = summary?.labels.change;
      const last = summary && {
        threadId: summary.id,
        at: summary.createdAt,
        status: summary.state === "ended" ? threadItem(summary).status : undefined,
        changed: change ? change === "changed" || change === "recovered" : undefined,
      };
      const { cron, timezone } = schedule;
      return { name, cron, timezone, next: cronOf(schedule).nextRun()?.getTime(), last };
    });
    return Promise.all(items);
  }
}

const cronOf = ({ cron, timezone }: ScheduleSettings) => new Cron(cron, { timezone });
