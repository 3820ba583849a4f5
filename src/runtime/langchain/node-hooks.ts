import { getInteropZodObjectShape, interopParse, isInteropZodObject } from "@langchain/core/utils/types";
import type { Patch, Position } from "../../journal/entries.js";
import { Transcript } from "../../journal/transcript.js";
import { UserFixableError } from "../../util/errors.js";
import { callsOf } from "../messages.js";
import { HOOK_NAMES, type HookState, inHookTime, type JumpTarget, type NodeHook } from "../middleware.js";
import type { Run } from "../run.js";
import { runtimeOf } from "./hooks.js";
import type { Graph } from "./node.js";
import { runNode } from "./node.js";
import { patchOf } from "./patch.js";
import { stateFor } from "./state.js";

/** Runs one of the four hooks that stand between steps, and appends its patch with the place where the run goes on. */
export function runNodeHook(graph: Graph, hook: NodeHook): Promise<void> {
  const { run } = graph;
  const { thread, copies } = run;
  const { middleware, name } = hook;
  const before = [...thread.messages];
  const messages = copies.of(before);
  const { structuredResponse } = thread.values;
  const own = stateFor(middleware, { ...thread.values, messages });
  const state = { ...own, ...(structuredResponse !== undefined && { structuredResponse }) };

  return runNode(graph, { name, input: state, tracePolicy: middleware.tracePolicy }, async (config) => {
    const runtime = Object.freeze({ ...runtimeOf(config), context: contextFor(hook, config.context) });
    const given: HookState = { ...state };
    const returned = await inHookTime(run, name, async () => hook.call(given, runtime));
    // LangChain takes the whole state back from a hook that returns anything, so what it assigned there counts.
    const assigned = Object.entries(given).filter(([key, value]) => value !== Reflect.get(state, key));
    const { jumpTo, ...update } = returned ? { ...Object.fromEntries(assigned), ...unwrapControl(returned) } : {};
    const jump = checkJump(hook, jumpTo);

    const patch = await patchOf(graph, { messages: copies.changesTo(before, messages) }, update);
    thread.append({ type: "update", by: middleware.name, ...patch, next: positionAfter(run, hook, jump, patch) });
    return { update: returned ? { ...state, ...update, jumpTo } : { jumpTo } };
  });
}

/** A hook sees only the keys of the context that its schema names. */
function contextFor({ middleware: { contextSchema } }: NodeHook, context: unknown): object {
  if (!isInteropZodObject(contextSchema)) return Object.freeze({});
  const keys = Object.keys(getInteropZodObjectShape(contextSchema));
  const own = Object.entries(context ?? {}).filter(([key]) => keys.includes(key));
  return Object.freeze(interopParse(contextSchema, Object.fromEntries(own)));
}

/** LangChain's older form of a hook's result. */
function unwrapControl(result: Record<string, unknown>): Record<string, unknown> {
  if (!("type" in result)) return result;
  if (result.type !== "terminate") throw new UserFixableError(`Invalid control action: ${JSON.stringify(result)}`);
  if (result.error) throw result.error;
  return { ...(result.result as object | undefined), jumpTo: result.jumpTo };
}

function checkJump({ canJumpTo, stage, middleware }: NodeHook, jumpTo: unknown): JumpTarget | undefined {
  const target = canJumpTo.find((allowed) => allowed === jumpTo);
  if (target || typeof jumpTo !== "string") return target;
  const fix =
    canJumpTo.length > 0
      ? `must be one of: ${canJumpTo.join(", ")}.`
      : `no ${HOOK_NAMES[stage]}.canJumpTo defined in middleware ${middleware.name}`;
  throw new UserFixableError(`Invalid jump target: ${jumpTo}, ${fix}.`);
}

/** Jumps land where LangChain's routers send them. None gets round a limit. */
function positionAfter(run: Run, hook: NodeHook, jump: JumpTarget | undefined, patch: Patch): Position {
  const { stage, middleware } = hook;
  const { wrapUp, steps } = run.thread.progress.run;
  const onward = { stage, after: middleware.name };
  if (!jump) return onward;
  const isLastAfterModel = hook === run.setup.hooks.after_model.at(-1);
  const hasNoTools = run.tools.profiles.size === 0 && run.setup.hooks.wrapToolCall.length === 0;
  const ends = jump === "end" || (jump === "tools" && hasNoTools);
  if (ends) return { stage: stage === "before_agent" || isLastAfterModel ? "after_agent" : "end" };
  if (wrapUp || (stage === "before_model" && steps >= run.limits.maxSteps)) return onward;
  return isLastAfterModel && endsWithAnswer(run, patch) ? onward : { stage: jump };
}

function endsWithAnswer({ thread }: Run, { messages = [] }: Patch): boolean {
  const draft = new Transcript();
  draft.merge(thread.messages);
  draft.merge(messages);
  const last = draft.messages.at(-1);
  return last?.type === "ai" && callsOf(last).length === 0;
}
