import type { Selectable } from "kysely";
import pLimit from "p-limit";
import type { Entry } from "../../journal/entries.js";
import { DamagedThreadError } from "../../journal/sql/checksums.js";
import type { Hold } from "../../journal/sql/holds.js";
import { CodeBugError, HarnessError, messageOf } from "../../util/errors.js";
import type { Tables } from "../store/tables.js";
import { abandon } from "./abandon.js";
import { HeldThread, tryHold } from "./held.js";
import { Publisher } from "./publisher.js";
import { runSteps, type StepParts } from "./steps.js";

interface Parts extends Omit<StepParts, "isDraining" | "takeNews"> {
  /** The threads whose locks this process holds. The diagnoser reads and writes them through this map. */
  held: Map<string, HeldThread>;
}

type Served = Selectable<Tables["oncall_served"]>;

/** Without a limit, a thread that crashes its process would do so at every start. One or two kills may be chance. */
const MAX_ATTEMPTS = 3;
/** Entries that count as progress. A run has a limited number, so it ends even if it crashes after each. */
const STEPS: readonly Entry["type"][] = ["update", "reply", "run_ended"];

/** Takes a thread's lock and has its steps run. It counts the attempts, and gives up a thread that keeps failing. */
export class Runner {
  readonly #parts: Parts;
  readonly #working = new Set<Promise<unknown>>();
  /** The threads whose jobs or watches in this process may have news. */
  readonly #news = new Set<string>();
  readonly #again = new Set<string>();
  /** By thread, the count that could not be stored when an attempt was taken back, because the store was down. */
  readonly #unstoredAttempts = new Map<string, number>();
  readonly #oneAtATime = pLimit(1);
  #draining = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Does nothing if another has the thread, or if it needs nothing. */
  async work(threadId: string): Promise<undefined> {
    if (this.#draining) return;
    // The worker that holds the thread may be past its last look for work, so the thread gets another pass.
    if (this.#parts.held.has(threadId)) return void this.#again.add(threadId);
    const working = this.#hold(threadId);
    this.#working.add(working);
    await working.finally(() => this.#working.delete(working));
    return this.#again.delete(threadId) ? this.work(threadId) : undefined;
  }

  /** Background work lives in this process, so its news does not go through the queue. */
  wake(threadId: string): void {
    this.#news.add(threadId);
  }

  /** Looks for what the queue does not deliver: a cancel made in another process, and news of background work. */
  async poll(): Promise<void> {
    const { store, held, logger } = this.#parts;
    for (const threadId of this.#news) {
      this.work(threadId).catch((error) => logger.error({ threadId }, messageOf(error)));
    }
    // The runs are listed first, so that a cancel cannot reach a run that begins while the database answers.
    const runs = new Map([...held].map(([threadId, { run }]) => [threadId, run]));
    for (const { thread_id, cancelled_by } of await store.cancelled([...runs.keys()])) {
      runs.get(thread_id)?.abort(new Error(`${cancelled_by} cancelled it`));
    }
  }

  /** Lets the runs finish for up to `ms`. Those that have not by then are left as cut off, for the next process. */
  async drain(ms: number): Promise<void> {
    const { held } = this.#parts;
    this.#draining = true;
    for (const thread of held.values()) thread.drain();
    const timer = setTimeout(() => {
      for (const thread of held.values()) thread.cutOff();
    }, ms);
    await Promise.allSettled(this.#working);
    clearTimeout(timer);
  }

  async #hold(threadId: string): Promise<void> {
    const { journal, store, logger } = this.#parts;
    const hold = await tryHold(journal, threadId);
    if (!hold) return;
    try {
      const query = store.db.selectFrom("oncall_served").selectAll().where("thread_id", "=", threadId);
      const stored = await query.executeTakeFirst();
      if (!stored || this.#draining) return void this.#news.delete(threadId);
      const served = { ...stored, attempts: this.#unstoredAttempts.get(threadId) ?? stored.attempts };
      if (served.attempts >= MAX_ATTEMPTS) {
        return await this.#abandon(threadId, `the service failed ${MAX_ATTEMPTS} times while it worked on it`);
      }
      // On a last attempt, a crash must not count against the threads that only happened to be under way too.
      const isLast = served.attempts === MAX_ATTEMPTS - 1;
      await (isLast ? this.#oneAtATime(() => this.#attempt(served, hold)) : this.#attempt(served, hold));
    } catch (error) {
      if (!this.#draining) throw error;
      logger.info({ threadId }, "A run was cut off. The next start resumes it.");
    } finally {
      await hold.release();
    }
  }

  /** The attempt is counted before the thread is read and uncounted afterwards, so only a crash or a bug leaves it counted. */
  async #attempt({ thread_id: threadId, attempts, published_seq }: Served, hold: Hold): Promise<void> {
    const { journal, store, outbox, logger } = this.#parts;
    if (this.#draining) return;
    const count = (attempts: number) =>
      store.db.updateTable("oncall_served").set({ attempts }).where("thread_id", "=", threadId).execute();
    await count(attempts + 1);
    this.#unstoredAttempts.delete(threadId);
    let publisher: Publisher | undefined;
    try {
      const held = await HeldThread.read(journal, threadId, hold);
      this.#parts.held.set(threadId, held);
      publisher = new Publisher(store.db, outbox, held, published_seq);
      held.onWrite = (entries) => {
        // A run that has got a step further is not what stopped the workers before this one.
        if (attempts > 0 && entries.some(({ type }) => STEPS.includes(type))) {
          attempts = 0;
          count(1).catch(() => {});
        }
        if (!entries.some(({ type }) => type === "spend" || type === "approval_decided")) return;
        // If this fails, the end of the run publishes the same entries.
        publisher?.catchUp().catch((error) => logger.warn({ threadId }, messageOf(error)));
      };
      const takeNews = (id: string) => this.#news.delete(id);
      await runSteps({ ...this.#parts, isDraining: () => this.#draining, takeNews }, held, publisher);
      await count(attempts);
    } catch (error) {
      // A store that is down or full is not the thread's fault.
      if (error instanceof HarnessError && !(error instanceof CodeBugError)) {
        await count(attempts).catch(() => this.#unstoredAttempts.set(threadId, attempts));
      }
      if (!(error instanceof DamagedThreadError)) throw error;
      logger.error({ threadId }, error.message);
      await this.#abandon(threadId, "its stored entries or outputs are damaged");
    } finally {
      await publisher?.idle();
      this.#parts.held.delete(threadId);
    }
  }

  async #abandon(threadId: string, reason: string): Promise<void> {
    const { store, outbox, logger } = this.#parts;
    if (!(await store.isOpen(threadId))) return;
    const continuedIn = await abandon(store, outbox, threadId, reason);
    logger.error({ threadId, continuedIn }, `A thread was given up, because ${reason}.`);
  }
}
