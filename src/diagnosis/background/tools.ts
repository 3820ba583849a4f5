import { isDeepStrictEqual } from "node:util";
import { type ClientTool, tool } from "@langchain/core/tools";
import { z } from "zod";
import type { Thread } from "../../journal/thread.js";
import { runOf } from "../../runtime/middleware.js";
import type { Run } from "../../runtime/run.js";
import { withMeta } from "../../tools/meta.js";
import { within } from "../../util/deadline.js";
import { LlmRecoverableError } from "../../util/errors.js";
import { checkCondition, TESTS } from "./condition.js";
import { turnsWithoutPerson } from "./notice.js";
import { BACKGROUND, isOpen, type Job, spellTask, type Task, tasksOf, type Watch, withTasks } from "./tasks.js";
import { vetCall } from "./work.js";
import type { Workers } from "./workers.js";

const MAX_OPEN = 10;
/** Each ending starts a turn that could start more work, and so on for ever. */
const MAX_TURNS_WITHOUT_PERSON = 3;
const FIRST_CHECK_WAIT_MS = 10_000;
const ADVICE = "A notice comes when it ends. Do not wait or poll for it: go on, or answer now.";

const call = {
  tool: z.string().describe("A read-only tool"),
  args: z.looseObject({}).optional().describe("Its arguments"),
};

const jobSchema = z.object({
  ...call,
  minutes: z.number().int().min(1).max(60).optional().describe("Time limit. Default: 10"),
});

const watchSchema = z.object({
  ...call,
  until: z.enum(TESTS),
  value: z.string().trim().min(1).max(200).describe("The text, or the number with the unit that the output gives it"),
  after: z.string().max(200).optional().describe("The text before the number, on the last such line. Not for PromQL"),
  everySeconds: z.number().int().min(5).max(3_600).optional().describe("Default: 30"),
  minutes: z.number().int().min(1).max(1_440).optional().describe("When to give up. Default: 60"),
  times: z.number().int().min(1).max(10).optional().describe("Checks in a row that must pass. Default: 2"),
});

/** The tools for jobs and watches. They count as reads, because what they start can only read. */
export function backgroundTools(workers: Workers): ClientTool[] {
  const startJob = tool(
    async ({ tool: name, args = {}, minutes = 10 }, config) => {
      const { task } = await start(runOf(config), workers, { kind: "job", call: { name, args }, minutes });
      return `Job ${task.id} runs. ${ADVICE}`;
    },
    { name: "start_job", description: "Run one slow read in the background.", schema: jobSchema },
  );

  const startWatch = tool(
    async ({ tool: name, args = {}, until, value, after, everySeconds = 30, minutes = 60, times = 2 }, config) => {
      const condition = { until, value, ...(after && { after }) };
      const pace = { everySeconds, minutes, times };
      checkCondition(condition, args);
      if ((times - 1) * everySeconds >= minutes * 60) {
        throw new LlmRecoverableError(`${times} checks do not fit in that time. Raise minutes.`);
      }
      const { task, begun } = await start(runOf(config), workers, {
        kind: "watch",
        call: { name, args },
        condition,
        ...pace,
      });
      // The first check shows a mistake in the condition while the model can still mend it.
      await within({ signal: config.signal, timeoutMs: FIRST_CHECK_WAIT_MS }, async () => begun).catch(() => {});
      return `Watch ${task.id} runs. ${ADVICE}\n${outputOf(runOf(config), workers, task)}`;
    },
    {
      name: "start_watch",
      description: "Repeat a read in the background until its output passes a test. Every PromQL series must pass.",
      schema: watchSchema,
    },
  );

  const show = tool(
    async ({ id }, config) => {
      const tasks = workers.list(runOf(config).root.thread);
      if (!id) return tasks.map(spellTask).join("\n") || "There are no jobs or watches.";
      const task = findTask(tasks, id);
      return `${spellTask(task)}\n${outputOf(runOf(config), workers, task)}`;
    },
    {
      name: "show_background",
      description: "List the jobs and watches, or read the new output of one.",
      schema: z.object({ id: z.string().optional() }),
    },
  );

  const stop = tool(
    async ({ id }, config) => {
      const { thread } = runOf(config).root;
      const task = findTask(workers.list(thread), id);
      if (!isOpen(task)) return `It had ended: ${spellTask(task)}`;
      workers.stop(thread.id, task);
      record(thread, { ...task, status: "stopped" });
      return `${id} is stopped.`;
    },
    { name: "stop_background", description: "Stop a job or a watch.", schema: z.object({ id: z.string() }) },
  );

  const meta = { readOnly: true, concurrencySafe: false };
  const withValueAsText = ({ value, ...rest }: Record<string, unknown>) => ({
    ...rest,
    value: typeof value === "number" ? String(value) : value,
  });
  return [
    withMeta(startJob, meta),
    withMeta(startWatch, { ...meta, prepareArguments: withValueAsText }),
    withMeta(show, meta),
    withMeta(stop, meta),
  ];
}

/** Work that is open already keeps its id: it goes on if it runs, and starts again if it is paused. */
async function start(run: Run, workers: Workers, wanted: Job | Watch): Promise<{ task: Task; begun?: Promise<void> }> {
  await vetCall(run, wanted.call);
  const { thread } = run.root;
  const open = workers.list(thread).filter(isOpen);
  const twin = open.find(({ id, status, ...work }) => isDeepStrictEqual(work, wanted));
  if (twin?.status === "running") return { task: twin };
  if (!twin && open.length >= MAX_OPEN) {
    throw new LlmRecoverableError(`A thread may have ${MAX_OPEN} jobs and watches open. Stop one first.`);
  }
  if (turnsWithoutPerson(thread) >= MAX_TURNS_WITHOUT_PERSON) {
    throw new LlmRecoverableError("No more background work can start until a person writes. Answer now.");
  }
  // The id is made from an evidence number, because those are never used twice, not even on another branch.
  const id = twin?.id ?? `${wanted.kind[0]}${thread.nextEvidenceId().slice(1)}`;
  const task: Task = { ...wanted, id, status: "running" };
  const begun = workers.start(run, task);
  record(thread, task);
  return { task, begun };
}

function record(thread: Thread, task: Task): void {
  thread.append({ type: "update", by: BACKGROUND, values: { [BACKGROUND]: withTasks(tasksOf(thread), [task]) } });
}

const outputOf = (run: Run, workers: Workers, { id }: Task) =>
  workers.of(run.root.thread.id).get(id)?.read() || "There is no new output.";

export function findTask(tasks: readonly Task[], id: string): Task {
  const task = tasks.find((one) => one.id === id);
  if (task) return task;
  const ids = tasks.map((one) => one.id).join(", ") || "none";
  throw new LlmRecoverableError(`No job or watch has the id ${JSON.stringify(id)}. There are: ${ids}.`);
}
