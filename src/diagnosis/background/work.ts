import { countOf } from "../../evidence/text.js";
import type { ToolResultData } from "../../journal/entries.js";
import { readToolsDetached } from "../../runtime/calls/direct.js";
import { prepare } from "../../runtime/calls/gate.js";
import { readEvidenceTool } from "../../runtime/context/read-evidence.js";
import type { Run } from "../../runtime/run.js";
import { isDelegate } from "../../runtime/subagents/tools.js";
import { LlmRecoverableError, messageOf } from "../../util/errors.js";
import { judge, type Reading } from "./condition.js";
import { BACKGROUND_TOOLS, type Job, type Status, type Task, type Watch } from "./tasks.js";

const CHECK_TIMEOUT_MS = 60_000;

type Result = ToolResultData & { text: string };

export interface Ending {
  status: Status;
  /** Completes a sentence that starts with the task's id. */
  words: string;
  /** A job's result, or a watch's last check. */
  result?: Result | undefined;
}

/** The work of a task, which outlives the run that started it. It rejects when the signal aborts. */
export type Work = (signal: AbortSignal, print: (line: string) => void) => Promise<Ending>;

/** Throws unless the run could make this call by itself, as a read. Each call passes the gate again later. */
export async function vetCall({ tools, setup }: Run, { name, args }: Job["call"]): Promise<void> {
  const usable = [...tools.profiles.values()].filter(
    ({ name, tool }) => !BACKGROUND_TOOLS.includes(name) && name !== readEvidenceTool.name && !isDelegate(tool),
  );
  const profile = usable.find((one) => one.name === name);
  if (!profile) {
    const names = usable.map((one) => one.name).join(", ");
    throw new LlmRecoverableError(`${name} cannot run in the background. Use a read of one of: ${names}.`);
  }
  const call = await prepare(profile, { id: name, args });
  if (!call.effect.readOnly) {
    throw new LlmRecoverableError(`Only reads run in the background, and this call of ${name} is not known to be one.`);
  }
  const { verdict, reason } = setup.policy.decide(call);
  if (verdict === "run") return;
  throw new LlmRecoverableError(verdict === "ask" ? `${reason} Nobody is asked in the background.` : reason);
}

/** The task's work, with the tools and rules of the run. */
export function workFor(run: Run, task: Task): Work {
  return (signal, print) => {
    const call = async (timeoutMs: number, onProgress?: (progress: unknown) => void) => {
      const [result] = await readToolsDetached(run, {
        name: task.id,
        calls: [task.call],
        timeoutMs,
        signal,
        onProgress,
      });
      if (!result) throw new Error("the call was not made");
      return result;
    };
    return task.kind === "job"
      ? call(task.minutes * 60_000, (progress) => print(spellProgress(progress))).then(endingOfJob)
      : keepWatch(task, call, signal, print);
  };
}

function endingOfJob(result: Result): Ending {
  if (result.outcome === "done") return { status: "done", words: "is done", result };
  return { status: "failed", words: "failed", result };
}

/** MCP servers report `{ progress, total, message }`, and other tools whatever they like. */
function spellProgress(progress: unknown): string {
  if (typeof progress === "string") return progress;
  const { message } = Object(progress);
  return typeof message === "string" ? message : (JSON.stringify(progress) ?? "");
}

async function keepWatch(
  { condition, everySeconds, times, minutes }: Watch,
  call: (timeoutMs: number) => Promise<Result>,
  signal: AbortSignal,
  print: (line: string) => void,
): Promise<Ending> {
  const deadline = Date.now() + minutes * 60_000;
  let streak = 0;
  for (let checks = 1; ; checks++) {
    const { result, passes, seen } = await call(CHECK_TIMEOUT_MS).then(
      (result) => ({ result, ...(result.outcome === "done" ? judge(condition, result.text) : failed(result.reason)) }),
      (error) => ({ result: undefined, ...failed(messageOf(error)) }),
    );
    signal.throwIfAborted();
    streak = passes ? streak + 1 : 0;
    print(`${new Date().toISOString()} ${passes ? `met (${streak} of ${times})` : "not met"}: ${seen}`);
    if (streak >= times) return { status: "passed", words: `passed. It saw: ${seen}`, result };
    if (Date.now() + everySeconds * 1_000 > deadline) {
      const words = `did not pass in ${countOf(checks, "check")}, and has ended. It last saw: ${seen}`;
      return { status: "expired", words, result };
    }
    await pause(everySeconds * 1_000, signal);
  }
}

const failed = (reason = ""): Reading => ({ passes: false, seen: `the check failed: ${reason}` });

/** Ends early when the signal aborts. */
function pause(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, ms);
    signal.addEventListener("abort", end);
  });
}
