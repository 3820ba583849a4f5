import { randomUUID } from "node:crypto";
import type { SystemMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import { type ClientTool, tool } from "@langchain/core/tools";
import pLimit, { type LimitFunction } from "p-limit";
import { z } from "zod";
import { checkLimits, type Limits } from "../governance/limits.js";
import { temporaryLog } from "../journal/store.js";
import { currentRun } from "./current-run.js";
import { childToolsOf, markDelegate } from "./delegate-tools.js";
import { LIMIT_REASONS } from "./dispatch.js";
import { execute, type RunResult } from "./execute.js";
import type { Model } from "./langchain/bind.js";
import { resolveConfig } from "./langchain/config.js";
import { hooksOf } from "./langchain/middleware.js";
import { StateFields } from "./langchain/state.js";
import { textOf } from "./messages.js";
import type { Run } from "./run.js";
import { modelLoader, type Setup, systemMessageOf } from "./setup.js";

export interface DelegateParams {
  name: string;
  /** Tells the parent's model what to hand over. */
  description: string;
  /** Defaults to the parent's. */
  model?: string | Model;
  /** Some of the parent's tools, and other delegates. Defaults to all of the parent's that are not delegates. */
  tools?: readonly ClientTool[];
  systemPrompt?: string | SystemMessage;
  /** Laid over the parent's. The parent's budget binds the sub-agent whatever is set here. */
  limits?: Limits;
}

const schema = z.object({
  task: z.string().describe("What to find out, with all the context that it needs: the sub-agent sees nothing else"),
});

/** A tool that hands a task to a sub-agent, which shares its parent's ledger, breakers and rules. */
export function delegateTool({ name, description, model, tools, systemPrompt, limits }: DelegateParams) {
  const own = {
    systemMessage: systemMessageOf(systemPrompt),
    ...(model && { model: modelLoader(model) }),
  };
  const ownLimits = checkLimits(limits);

  async function run({ task }: z.infer<typeof schema>, config: RunnableConfig): Promise<string> {
    const parent = currentRun();
    const toolset = childToolsOf(delegate, parent.tools);
    const setup = { ...own, name, tools: () => toolset, limits: ownLimits };
    const { run } = await poolOf(parent)(() => runChild(parent, setup, { messages: task }, config));
    const last = run.messages.at(-1);
    const limit = run.stopReason === "max_steps" || run.stopReason === "budget" ? run.stopReason : undefined;
    return `${limit ? `[The sub-agent stopped early: ${LIMIT_REASONS[limit]}.]\n` : ""}${last ? textOf(last) : ""}`;
  }
  const delegate: ClientTool = markDelegate(tool(run, { name, description, schema }), tools);
  return delegate;
}

/** Runs a sub-agent on a thread of its own. It has no middleware, and never asks a person. */
export function runChild(
  parent: Run,
  own: Partial<Setup>,
  input: unknown,
  config?: RunnableConfig,
): Promise<RunResult> {
  const { maxTokens, maxCostUsd, maxDurationMs, ...inherited } = parent.limits;
  const setup: Setup = {
    ...parent.setup,
    hooks: hooksOf([]),
    state: new StateFields(undefined, []),
    contextSchema: undefined,
    responseFormat: undefined,
    ...own,
    limits: { ...inherited, ...own.limits },
    approve: false,
    wantsTokens: false,
  };
  const log = temporaryLog(randomUUID());
  return execute({ setup, log, input, parent, config: resolveConfig({ runName: own.name }, config) });
}

const pools = new WeakMap<Run, LimitFunction[]>();

/** One pool for each depth. A sub-agent only ever waits for deeper ones, so nesting cannot deadlock. */
function poolOf(parent: Run): LimitFunction {
  let depth = 0;
  for (let run = parent; run.parent; run = run.parent) depth += 1;
  const byDepth = pools.get(parent.root) ?? [];
  pools.set(parent.root, byDepth);
  const pool = byDepth[depth] ?? pLimit(parent.root.limits.maxDelegates);
  byDepth[depth] = pool;
  return pool;
}
