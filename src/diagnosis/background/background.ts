import { z } from "zod";
import type { Thread } from "../../journal/thread.js";
import { withoutReducers } from "../../runtime/langchain/state.js";
import { type Middleware, runOf } from "../../runtime/middleware.js";
import type { Run } from "../../runtime/run.js";
import { messageOf, UserFixableError } from "../../util/errors.js";
import { headlineOf, noticeOf, turnsWithoutPerson, WAKE_QUESTION } from "./notice.js";
import { BACKGROUND, isOpen, type Status, type Task, tasksOf } from "./tasks.js";
import { backgroundTools, findTask } from "./tools.js";
import { vetCall } from "./work.js";
import { Workers } from "./workers.js";

/** Jobs and watches, for a long-lived process. One instance serves all its threads. */
export interface Background {
  /** The middleware to give to the agent. */
  readonly middleware: Middleware;
  /**
   * A request for a turn, if the thread has news that no run has taken; once for each. Ask when told of an ending
   * while the thread is idle, after each run, and after `resume`. Add the thread's permissions and limits to it.
   */
  wake(threadId: string): { threadId: string; question: string } | undefined;
  /** The thread's tasks as they stand in this process, each with the newest line of its output. */
  list(thread: Thread): (Task & { latest: string })[];
  /** Stops a task at once. The journal learns of that in the thread's next turn. */
  stop(thread: Thread, id: string): void;
  /** Starts a paused watch again in the thread's next turn, under the rules of that turn. */
  resume(thread: Thread, id: string): void;
  /** Ends all work, with no notice. In the next process the jobs are lost and the watches paused. */
  close(): Promise<void>;
}

/** `text` is for people: one line, with credentials masked. */
type OnEnd = (ending: { threadId: string; id: string; status: Status; text: string }) => unknown;

const WITHOUT_PROCESS = {
  job: "is lost, because the process that ran it has ended or is another one. There is no result.",
  watch: "is paused, because the process that ran it has ended or is another one. Start it again only if asked to.",
};

/** `onEnd` is called once for each task that ends by itself. It is not awaited, and what it throws is only a warning. */
export function createBackground(onEnd: OnEnd): Background {
  /** The threads with news that `wake` has not told of. */
  const toWake = new Set<string>();
  const toResume = new Map<string, Set<string>>();
  const workers = new Workers((threadId, task, ending) => {
    toWake.add(threadId);
    const tell = async () => onEnd({ threadId, id: task.id, status: ending.status, text: headlineOf(task, ending) });
    tell().catch((error) => process.emitWarning(`The end of ${task.id} could not be announced: ${messageOf(error)}`));
  });

  async function resumeWatches(run: Run) {
    const { thread } = run;
    const wanted = workers
      .list(thread)
      .filter(({ id, status }) => status === "paused" && toResume.get(thread.id)?.has(id));
    toResume.delete(thread.id);
    const outcomes = new Map<string, string>();
    for (const task of wanted) {
      try {
        await vetCall(run, task.call);
        workers.start(run, task);
        outcomes.set(task.id, "runs again, because a person resumed it.");
      } catch (error) {
        outcomes.set(task.id, `cannot be resumed: ${messageOf(error)}`);
      }
    }
    return outcomes;
  }

  /** A task's notice and its new status are stored in one entry, so the model gets each notice exactly once. */
  async function deliverNews(run: Run) {
    const { thread } = run;
    const resumed = await resumeWatches(run);
    toWake.delete(thread.id);
    const recorded = new Map(tasksOf(thread).map(({ id, status }) => [id, status]));
    const tasks = workers.list(thread);
    const changed = tasks.filter(({ id, status }) => recorded.get(id) !== status || resumed.has(id));
    const messages = changed.map((task) => {
      const otherwise = task.status === "running" ? "runs." : WITHOUT_PROCESS[task.kind];
      const { ending } = workers.of(thread.id).get(task.id) ?? {};
      return noticeOf(run, task, ending ?? { words: resumed.get(task.id) ?? otherwise });
    });
    return changed.length > 0 ? { messages, [BACKGROUND]: tasks } : undefined;
  }

  return {
    middleware: {
      name: BACKGROUND,
      leavesCallsAlone: true,
      coversDelegates: false,
      stateSchema: withoutReducers(z.object({ [BACKGROUND]: z.custom<Task[]>().optional() })),
      tools: backgroundTools(workers),
      beforeAgent(_state, runtime) {
        const { thread } = runOf(runtime);
        // No person asked for this turn, so none of its writes may go unasked.
        if (turnsWithoutPerson(thread) > 0) thread.append({ type: "guarded", from: BACKGROUND });
      },
      beforeModel: (_state, runtime) => deliverNews(runOf(runtime)),
      wrapModelCall(request, handler) {
        // The notice is on disk only now, so the ended tasks could not be forgotten earlier.
        workers.release(runOf(request.runtime).thread);
        return handler(request);
      },
    },
    wake: (threadId) => (toWake.delete(threadId) ? { threadId, question: WAKE_QUESTION } : undefined),
    list: (thread) =>
      workers.list(thread).map((task) => ({ ...task, latest: workers.of(thread.id).get(task.id)?.latest ?? "" })),
    stop(thread, id) {
      const task = findTask(workers.list(thread), id);
      if (!isOpen(task)) throw new UserFixableError(`${id} has ended already: it is ${task.status}.`);
      workers.stop(thread.id, task);
    },
    resume(thread, id) {
      const { status } = findTask(workers.list(thread), id);
      if (status !== "paused")
        throw new UserFixableError(`Only a paused watch can be resumed, and ${id} is ${status}.`);
      toResume.set(thread.id, (toResume.get(thread.id) ?? new Set<string>()).add(id));
      toWake.add(thread.id);
    },
    close() {
      toWake.clear();
      return workers.close();
    },
  };
}
