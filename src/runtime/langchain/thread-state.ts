import type { BaseMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import { type Interrupt, isFinished, type Position } from "../../journal/entries.js";
import { taskOfCall } from "../../journal/progress.js";
import { memoryLog } from "../../journal/store.js";
import { Thread } from "../../journal/thread.js";
import { UserFixableError } from "../../util/errors.js";
import { MessageCopies } from "../context/message-copies.js";
import type { Loose } from "../middleware.js";
import { nextStep } from "../route.js";
import type { Setup } from "../setup.js";
import { type CheckpointTuple, snapshotOf } from "./checkpointer.js";
import { pathOf } from "./langgraph.js";
import { patchOf } from "./patch.js";
import type { StateFields } from "./state.js";

/** What `getState` returns, in LangGraph's shape. */
export interface StateSnapshot<Values = Record<string, unknown>> {
  values: Values & { messages?: BaseMessage[] };
  /** The nodes that run next; none when the thread has its answer. */
  next: string[];
  tasks: { id: string; name: string; path: Loose; interrupts: Interrupt<Loose>[] }[];
  config: RunnableConfig;
  metadata?: Loose;
  createdAt?: string;
  parentConfig?: RunnableConfig;
}

type Agent = { setup: Setup; state: StateFields };

export function stateOfThread(thread: Thread, { setup, state }: Agent, config: RunnableConfig): StateSnapshot {
  const { run } = thread.progress;
  const step = !run.id || isFinished(run.stopReason) ? "end" : nextStep(thread, setup);
  const taskOf = (name: string, id = name, position?: number) => {
    const path = pathOf(name, position);
    return { id, name, path, interrupts: run.interrupts.get(id)?.interrupts ?? [] };
  };
  const tasks =
    step === "tools"
      ? thread.transcript.openCalls().map(({ id, position }) => taskOf("tools", taskOfCall(id), position))
      : step === "end"
        ? []
        : [taskOf(step === "model" ? "model_request" : step.name)];
  const isEmpty = !run.id && thread.messages.length === 0 && Object.keys(thread.values).length === 0;
  const values = isEmpty ? {} : { messages: [...thread.messages], ...state.tracked(thread.values) };
  return { values, next: tasks.map(({ name }) => name), tasks, config };
}

export function stateOfCheckpoint(tuple: CheckpointTuple, agent: Agent): StateSnapshot {
  const { config, checkpoint, metadata, parentConfig } = tuple;
  const threadId = config.configurable?.thread_id;
  const thread = new Thread({ ...memoryLog(threadId), base: snapshotOf(tuple, agent.state) });
  return {
    ...stateOfThread(thread, agent, config),
    metadata: { ...metadata, thread_id: threadId },
    createdAt: checkpoint.ts,
    parentConfig,
  };
}

/** `updateState`. With `asNode`, the run goes on as if that node had just made the update. */
export async function updateThread(
  thread: Thread,
  { setup, state }: Agent,
  values: object | null | undefined,
  asNode?: string,
): Promise<void> {
  const next = asNode === undefined ? undefined : positionAfterNode(setup, asNode);
  const patch = await patchOf({ run: { thread, copies: new MessageCopies() }, state }, { ...values });
  thread.append({ type: "update", by: "updateState", ...patch, ...(next && { next }) });
  await thread.flush();
}

function positionAfterNode({ hooks }: Setup, node: string): Position {
  if (node === "model_request") return { stage: "after_model" };
  if (node === "tools") return { stage: "before_model" };
  if (node === "__start__") return { stage: "before_agent" };
  const hook = [hooks.before_agent, hooks.before_model, hooks.after_model, hooks.after_agent]
    .flat()
    .find(({ name }) => name === node);
  if (hook) return { stage: hook.stage, after: hook.middleware.name };
  throw new UserFixableError(
    `Node "${node}" does not exist. Use model_request, tools, or a hook's, such as "name.after_model".`,
  );
}
