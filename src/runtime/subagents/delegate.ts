import {
  type BaseMessage,
  mapChatMessagesToStoredMessages,
  mapStoredMessagesToChatMessages,
  type SystemMessage,
} from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import { type ClientTool, tool } from "@langchain/core/tools";
import pLimit, { type LimitFunction } from "p-limit";
import { z } from "zod";
import { checkLimits, type Limits } from "../../governance/limits.js";
import { LlmRecoverableError } from "../../util/errors.js";
import { LIMIT_REASONS } from "../calls/dispatch.js";
import { runAround } from "../execute.js";
import { callsOf, textOf } from "../messages.js";
import { type AnyMiddleware, hooksOf, type Middleware, runOf } from "../middleware.js";
import type { Model } from "../model/binding.js";
import { modelLoader } from "../model/binding.js";
import type { Run } from "../run.js";
import { type Setup, systemMessageOf } from "../setup.js";
import { withoutBudgets } from "./bounds.js";
import { inheritedMiddleware } from "./inherited-middleware.js";
import { childToolsOf, markDelegate } from "./tools.js";

export interface DelegateParams {
  name: string;
  /** Tells the parent's model what to hand over. */
  description: string;
  /** Defaults to the parent's. */
  model?: string | Model;
  /** Any tools, and other delegates, under the parent's rules. Defaults to all of the parent's that are not delegates. */
  tools?: readonly ClientTool[];
  systemPrompt?: string | SystemMessage;
  /** Besides the parent's, which still sees what goes to the sub-agent's model and tools. */
  middleware?: readonly AnyMiddleware[];
  /** As in `createAgent`. The answer is then the structured response, as JSON. */
  responseFormat?: unknown;
  /** Laid over the parent's. The parent's budget binds the sub-agent whatever is set here. */
  limits?: Limits;
  /** Each answer names an id, by which the model can ask the same sub-agent again, with its history. */
  resumable?: boolean;
}

const schema = z.object({
  task: z.string().describe("What to find out, with all the context that it needs: the sub-agent sees nothing else"),
});

const resumableSchema = schema.extend({
  id: z
    .string()
    .optional()
    .describe("The id of a sub-agent that has answered before, to ask it again with its history"),
});

/** A tool that hands a task to a sub-agent, which shares its parent's ledger, breakers and rules. */
export function delegateTool(params: DelegateParams): ClientTool {
  const { name, description, model, tools, systemPrompt, limits, resumable, responseFormat } = params;
  const middleware = (params.middleware ?? []) as readonly Middleware[];
  const load = model && modelLoader(model);
  const own = {
    name,
    systemMessage: systemMessageOf(systemPrompt),
    // A cost limit goes by the parent's prices.
    limits: checkLimits(limits, ANY_PRICES),
    responseFormat,
    ...(load && { model: () => load(undefined), modelSpec: typeof model === "string" ? model : undefined }),
  };
  // Throws for two of one name.
  hooksOf(middleware);

  function setupUnder(parent: Run): Setup {
    const { approve, approversOf } = parent.setup;
    const toolset = childToolsOf(delegate, parent.tools, parent.setup.tools());
    const inherited = inheritedMiddleware(
      parent.setup.middleware.filter((one) => !middleware.includes(one)),
      // Tools that were given to the delegate by name are meant for it, even if the parent's model is not offered them.
      (tool) => !tools && parent.tools.profiles.has(String(tool.name)),
    );
    // Both run, since the delegate's own must not switch off the parent's.
    const renamed = inherited.map((one) =>
      middleware.some((other) => other.name === one.name) ? { ...one, name: `${one.name}(above ${name})` } : one,
    );
    const all = [...middleware, ...renamed];
    return childSetup(parent, { ...own, approve, approversOf, middleware: all, tools: () => toolset });
  }

  async function ask({ task, id }: z.infer<typeof resumableSchema>, config: RunnableConfig): Promise<string> {
    const parent = runAround(runOf(config)) ?? runOf(config);
    const messages = [...(id ? await recall(parent, name, id) : []), task];
    const { run, structuredResponse } = await poolOf(parent)(() =>
      parent.host.runDelegate(setupUnder(parent), { messages }, config),
    );
    const limit = run.stopReason === "max_steps" || run.stopReason === "budget" ? run.stopReason : undefined;
    return [
      ...(resumable ? [`[Sub-agent id: ${remember(parent, name, id, run.messages)}]`] : []),
      ...(limit ? [`[The sub-agent stopped early: ${LIMIT_REASONS[limit]}.]`] : []),
      ...(structuredResponse === undefined ? answerIn(run.messages) : [JSON.stringify(structuredResponse)]),
    ].join("\n");
  }
  const delegate: ClientTool = markDelegate(
    tool(ask, { name, description, schema: resumable ? resumableSchema : schema }),
    { tools, added: middleware.flatMap((one) => one.tools ?? []) },
  );
  return delegate;
}

/** A hook of the parent's may add a message of its own after the model's. */
function answerIn(messages: readonly BaseMessage[]): string[] {
  const before = messages.findLastIndex((message) => message.type !== "ai" || callsOf(message).length > 0);
  return messages.slice(Math.min(before + 1, messages.length - 1)).map(textOf);
}

const ANY_PRICES = { "*": { input: 0, output: 0 } };

/** Keeps a sub-agent's messages beside the journal, and returns its id. */
function remember({ root: { thread } }: Run, name: string, id: string | undefined, messages: BaseMessage[]): string {
  const history = thread.nextEvidenceId();
  const agentId = id ?? `${name}-${history.slice(1)}`;
  thread.storeEvidence(history, JSON.stringify(mapChatMessagesToStoredMessages(messages)));
  thread.append({ type: "delegated", agentId, history });
  return agentId;
}

async function recall({ root: { thread } }: Run, name: string, id: string): Promise<BaseMessage[]> {
  const own = [...thread.progress.delegates].filter(([agentId]) => agentId.replace(/-\d+$/, "") === name);
  const [, history] = own.find(([agentId]) => agentId === id) ?? [];
  const stored = history && (await thread.readEvidence(history));
  if (stored) return mapStoredMessagesToChatMessages(JSON.parse(stored));
  const ids = own.map(([agentId]) => agentId).join(", ") || "none yet";
  throw new LlmRecoverableError(`No sub-agent has the id "${id}". Leave it out for a new one, or use one of: ${ids}.`);
}

/** A run below `parent`, with its rules and limits. Unless `own` says otherwise, it has no hooks and nobody to ask. */
export function childSetup({ setup, limits }: Run, own: Partial<Setup>): Setup {
  return {
    ...setup,
    // `middleware` stays, for a delegate that such a run calls.
    hooks: hooksOf(own.middleware ?? []),
    report: undefined,
    responseFormat: undefined,
    approve: false,
    approversOf: undefined,
    bounds: undefined,
    ...own,
    limits: { ...withoutBudgets(limits), ...own.limits },
    ceiling: withoutBudgets(setup.ceiling),
    wantsTokens: false,
  };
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
