import { redact } from "../../evidence/redact.js";
import { countOf, sliceWhole, truncate } from "../../evidence/text.js";
import type { Thread } from "../../journal/thread.js";
import type { Run } from "../../runtime/run.js";
import { LlmRecoverableError, messageOf } from "../../util/errors.js";
import { isOpen, type Task, tasksOf, withTasks } from "./tasks.js";
import { type Ending, type Work, workFor } from "./work.js";

const MAX_RUNNING = 100;
const MAX_UNREAD_CHARS = 8_000;
const MAX_LINE_CHARS = 2_000;
/** An ending that no run comes for is forgotten, and its task then counts as one without a process. */
const KEEP_ENDING_MS = 24 * 3_600_000;

const STOPPED: Ending = { status: "stopped", words: "was stopped" };

/** A task in this process, from its start until the journal has its end. */
class Worker {
  ending: Ending | undefined;
  expiry: NodeJS.Timeout | undefined;
  /** The newest line of its output. */
  latest = "";
  readonly controller = new AbortController();
  #unread = "";
  #droppedChars = 0;

  constructor(readonly task: Task) {}

  print(line: string): void {
    this.latest = truncate(redact(line), MAX_LINE_CHARS);
    const all = `${this.#unread}${this.latest}\n`;
    this.#unread = sliceWhole(all, Math.max(0, all.length - MAX_UNREAD_CHARS), all.length);
    this.#droppedChars += all.length - this.#unread.length;
  }

  /** What was printed since the last read. */
  read(): string {
    const dropped = this.#droppedChars > 0 ? `[${countOf(this.#droppedChars, "earlier character")} dropped]\n` : "";
    const text = dropped + this.#unread.trimEnd();
    this.#unread = "";
    this.#droppedChars = 0;
    return text;
  }
}

/** The tasks of this process. */
export class Workers {
  readonly #byThread = new Map<string, Map<string, Worker>>();
  readonly #running = new Set<Promise<void>>();
  readonly #onEnd: (threadId: string, task: Task, ending: Ending) => void;
  #isClosed = false;

  constructor(onEnd: (threadId: string, task: Task, ending: Ending) => void) {
    this.#onEnd = onEnd;
  }

  of(threadId: string): ReadonlyMap<string, Worker> {
    return this.#byThread.get(threadId) ?? new Map();
  }

  /** The thread's tasks as they stand now, which the journal may not know yet. */
  list(thread: Thread): Task[] {
    const recorded = tasksOf(thread);
    const orphans = recorded
      .filter(({ status }) => status === "running")
      .map((task): Task => ({ ...task, status: task.kind === "job" ? "lost" : "paused" }));
    const own = [...this.of(thread.id).values()]
      .map(({ task, ending }): Task => ({ ...task, status: ending?.status ?? "running" }))
      // A task that the journal has as ended stays so, even if another process wrote that.
      .filter(({ id }) => !recorded.some((task) => task.id === id && !isOpen(task)));
    return withTasks(recorded, [...orphans, ...own]);
  }

  /** Starts the work from within a run. Resolves at its first line of output, or at its end. */
  start(run: Run, task: Task): Promise<void> {
    const { id: threadId } = run.root.thread;
    if (this.#isClosed) throw new LlmRecoverableError("The process is ending, so nothing can start in the background.");
    if (this.#running.size >= MAX_RUNNING) {
      throw new LlmRecoverableError(`This process has ${MAX_RUNNING} jobs and watches already, which is the most.`);
    }
    const worker = this.#add(threadId, task);
    return new Promise((resolve) => {
      // The work leaves the run's async context. Otherwise a turn that its ending starts would count as part of this run.
      const running = run.root.outside(() => this.#carryOut(threadId, worker, workFor(run, task), resolve));
      this.#running.add(running);
      running.then(() => this.#running.delete(running));
    });
  }

  /** Stops an open task. The caller knows of this ending, so `onEnd` is not called. */
  stop(threadId: string, task: Task): void {
    const worker = this.of(threadId).get(task.id) ?? this.#add(threadId, task);
    this.#end(threadId, worker, STOPPED);
    worker.controller.abort();
  }

  /** Lets go of the tasks whose end the journal has. */
  release(thread: Thread): void {
    for (const task of tasksOf(thread)) if (!isOpen(task)) this.#forget(thread.id, task.id);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const [threadId, workers] of this.#byThread) for (const id of workers.keys()) this.#forget(threadId, id);
    await Promise.all(this.#running);
  }

  async #carryOut(threadId: string, worker: Worker, work: Work, onBegun: () => void): Promise<void> {
    const { signal } = worker.controller;
    const print = (line: string) => {
      worker.print(line);
      onBegun();
    };
    const ending = await work(signal, print).catch(
      (error): Ending => ({ status: "failed", words: `failed: ${messageOf(error)}` }),
    );
    onBegun();
    if (signal.aborted) return;
    this.#end(threadId, worker, ending);
    this.#onEnd(threadId, worker.task, ending);
  }

  #add(threadId: string, task: Task): Worker {
    const worker = new Worker(task);
    this.#byThread.set(threadId, (this.#byThread.get(threadId) ?? new Map()).set(task.id, worker));
    return worker;
  }

  #end(threadId: string, worker: Worker, ending: Ending): void {
    worker.ending = ending;
    worker.expiry = setTimeout(() => this.#forget(threadId, worker.task.id), KEEP_ENDING_MS).unref();
  }

  #forget(threadId: string, id: string): void {
    const workers = this.#byThread.get(threadId);
    workers?.get(id)?.controller.abort();
    clearTimeout(workers?.get(id)?.expiry);
    workers?.delete(id);
    if (workers?.size === 0) this.#byThread.delete(threadId);
  }
}
