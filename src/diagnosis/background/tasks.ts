import { redact } from "../../evidence/redact.js";
import { countOf, truncate } from "../../evidence/text.js";
import type { Call } from "../../journal/entries.js";
import type { Thread } from "../../journal/thread.js";
import { spellCall } from "../report/wording.js";
import { type Condition, spellCondition } from "./condition.js";

/** The middleware's name, and its key in a thread's state. */
export const BACKGROUND = "background";

export const BACKGROUND_TOOLS = ["start_job", "start_watch", "show_background", "stop_background"];

const MAX_ENDED_KEPT = 20;

export interface Job {
  kind: "job";
  call: Omit<Call, "id">;
  minutes: number;
}

export interface Watch extends Omit<Job, "kind"> {
  kind: "watch";
  condition: Condition;
  everySeconds: number;
  /** Checks in a row that must pass. */
  times: number;
}

/** With no process to run it, a job is `lost` and a watch is `paused`. */
export type Status = "running" | "paused" | "lost" | "done" | "failed" | "passed" | "expired" | "stopped";

/** What the journal keeps of a job or a watch. */
export type Task = (Job | Watch) & { id: string; status: Status };

export const isOpen = ({ status }: Task): boolean => status === "running" || status === "paused";

/** The tasks as the journal last saw them. The process of one that is `running` may have ended since. */
export const tasksOf = (thread: Thread): readonly Task[] => (thread.values[BACKGROUND] as Task[] | undefined) ?? [];

/** `tasks` with `changed` laid over them, less the oldest of those that have ended. */
export function withTasks(tasks: readonly Task[], changed: readonly Task[]): Task[] {
  const all = [...new Map([...tasks, ...changed].map((task) => [task.id, task])).values()];
  const dropped = new Set(all.filter((task) => !isOpen(task)).slice(0, -MAX_ENDED_KEPT));
  return all.filter((task) => !dropped.has(task));
}

/** What a task does, on one line. */
export function spellWork(task: Job | Watch): string {
  const call = truncate(redact(spellCall(task.call.name, task.call.args)), 300);
  if (task.kind === "job") return call;
  const bounds = `every ${task.everySeconds} s for ${countOf(task.minutes, "minute")}`;
  return `until ${call} ${redact(spellCondition(task.condition))}, ${bounds}`;
}

export const spellTask = (task: Task): string => `${task.id} ${task.status}: ${spellWork(task)}`;
