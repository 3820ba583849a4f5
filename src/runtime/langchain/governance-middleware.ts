import { isDeepStrictEqual } from "node:util";
import { AIMessage, RemoveMessage } from "@langchain/core/messages";
import { mergeConfigs, type RunnableConfig, type RunnableInterface } from "@langchain/core/runnables";
import type { ClientTool } from "@langchain/core/tools";
import { z } from "zod";
import { createPolicy } from "../../governance/policy.js";
import type { Call } from "../../journal/entries.js";
import { newId } from "../../journal/id.js";
import { REMOVE_ALL } from "../../journal/transcript.js";
import { copyOf } from "../../tools/arguments.js";
import { checkMeta, type ToolMeta, withMeta } from "../../tools/meta.js";
import { UserFixableError } from "../../util/errors.js";
import { ReadWriteLock } from "../../util/read-write-lock.js";
import { settleCall } from "../calls/call.js";
import { closeCalls, LIMIT_REASONS, prepareCall } from "../calls/dispatch.js";
import { type AnyTool, isClientTool, type Toolset, toolsetOf } from "../calls/toolset.js";
import type { Host, ModelOutcome, StepConfig } from "../host.js";
import { identified } from "../messages.js";
import type { Middleware, ModelRequest, ModelResponse, ToolCallRequest, ToolOutput } from "../middleware.js";
import { wrapUp } from "../model/wrap-up.js";
import type { GovernanceParams } from "../params.js";
import type { Run } from "../run.js";
import { createSetup, GOVERNANCE_MIDDLEWARE, type Setup } from "../setup.js";
import { profilesBelow, resolveDelegates } from "../subagents/tools.js";
import { Guest, type Saved } from "./guest-run.js";
import { isCommand, isGraphInterrupt } from "./langgraph.js";
import { NO_QUESTIONS, recordInterrupt } from "./node.js";
import { formatOf } from "./structured.js";

export interface GovernanceMiddlewareParams
  extends Pick<GovernanceParams, "limits" | "prices" | "permissions" | "onEvent" | "logger"> {
  /** What `withMeta` would say, by name, of tools that other middleware brings. */
  meta?: Record<string, ToolMeta>;
}

const PARAMETERS = ["limits", "prices", "permissions", "onEvent", "logger", "meta"];
const LIMITS_OF_OUR_LOOP = ["maxResultChars", "maxResultLines", "compactAtChars", "maxParallel"];

/** A private field of the agent's state. */
const FIELD = "_governance";

/**
 * Gives LangChain's own `createAgent`, and so deepagents, this package's gate, ledger and breakers. Put it last in
 * `middleware`, so that it sees each call as it will run.
 */
export function governanceMiddleware(params: GovernanceMiddlewareParams = {}): { name: string } {
  checkParams(params);
  const { meta = {}, permissions: { approve, ...rules } = {}, ...others } = params;
  // The rules are checked against the tools of the first request.
  const base: Setup = { ...createSetup({ model: "none", ...others }), policy: createPolicy(rules), approve };
  const described = new WeakMap<ClientTool, ClientTool>();
  let isChecked = false;

  function describe(tool: ClientTool): ClientTool {
    const known = described.get(tool) ?? withMeta(tool, meta[tool.name] ?? {});
    described.set(tool, known);
    return known;
  }
  const toolsetFor = (tools: readonly unknown[], known: readonly AnyTool[] = []) =>
    resolveDelegates(toolsetOf([...tools.filter(isClientTool).map(describe), ...known]));

  function checkOnce(tools: Toolset): void {
    if (isChecked) return;
    for (const warning of base.policy.check(profilesBelow(tools))) base.warnOnce(warning);
    for (const name of Object.keys(meta).filter((key) => !tools.profiles.has(key)))
      base.warnOnce(`governanceMiddleware has meta for ${name}, which is no tool of this agent.`);
    isChecked = true;
  }

  const middleware: Middleware = {
    name: GOVERNANCE_MIDDLEWARE,
    stateSchema: z.object({ [FIELD]: z.custom<Saved>().optional() }),
    beforeAgent: (_state, runtime) => ({ [FIELD]: new Guest(runtime).save() }),

    async wrapModelCall(request, handler) {
      const guest = Guest.of(request.runtime, request.state[FIELD] as Saved | undefined);
      const tools = toolsetFor(request.tools);
      checkOnce(tools);
      guest.request = { model: request.model, tools };
      guest.writes.clear();
      const response = await step(guest, { ...base, tools: () => tools }, request, handler);
      if (guest.thread.progress.run.wrapUp || !AIMessage.isInstance(response)) return response;
      // LangChain keeps the reply that `handler` gave, and applies this beside it.
      const { Command } = await import("@langchain/langgraph");
      return new Command({ update: { [FIELD]: guest.save() } });
    },

    wrapToolCall(request, handler) {
      const guest = Guest.of(request.runtime, request.state[FIELD] as Saved | undefined);
      const tools = toolsetFor([request.tool], guest.request.tools.offered);
      return call(guest, { ...base, tools: () => tools }, request, handler);
    },
  };
  return middleware;
}

function checkParams(params: GovernanceMiddlewareParams): void {
  const unknown = Object.keys(params).find((key) => !PARAMETERS.includes(key));
  if (unknown) {
    throw new UserFixableError(`governanceMiddleware has no parameter "${unknown}". It has: ${PARAMETERS.join(", ")}.`);
  }
  const limit = LIMITS_OF_OUR_LOOP.find((key) => Reflect.get(params.limits ?? {}, key) !== undefined);
  if (limit) {
    throw new UserFixableError(`limits.${limit} needs createAgent from oncall-harness. Middleware cannot keep it.`);
  }
  for (const [name, meta] of Object.entries(params.meta ?? {})) checkMeta(name, meta);
}

/** One call of the model, under the ledger. At a limit the wrap-up stands in for it. */
function step(
  guest: Guest,
  setup: Setup,
  request: ModelRequest,
  handler: (request: ModelRequest) => Promise<ModelResponse>,
) {
  const { thread } = guest;
  let conclusion: ModelOutcome = { messages: [] };
  const hosting = (config: StepConfig): Partial<Host> => ({
    async runModelTurn(turn) {
      conclusion = await turn(config);
    },
    async throughModelHooks(_tools, _config, send) {
      const response = await send(request, { format: await formatOf(request), adapt: (model) => model });
      return "structuredResponse" in response ? response : { messages: [response as AIMessage] };
    },
  });
  return guest.run(setup, request.runtime, hosting, async (run): Promise<ModelResponse> => {
    if (run.missingPrice) throw run.missingPrice;
    const limit = run.limitReached();
    if (!limit) {
      const response = await handler(request);
      run.ledger.settle();
      thread.append({ type: "reply" });
      if (run.missingPrice) throw run.missingPrice;
      return response;
    }
    thread.transcript.merge([new RemoveMessage({ id: REMOVE_ALL }), ...request.messages.map(identified)]);
    await wrapUp(run, limit);
    const { messages, structuredResponse } = conclusion;
    thread.append({ type: "reply", wrapUp: conclusion.wrapUp });
    return structuredResponse === undefined ? (messages[0] as AIMessage) : { structuredResponse, messages };
  });
}

/** One tool call, through the same gate, deadline and record as in our loop. */
function call(
  guest: Guest,
  setup: Setup,
  request: ToolCallRequest,
  handler: (request: ToolCallRequest) => Promise<ToolOutput>,
) {
  const { toolCall, tool } = request;
  const open = {
    id: toolCall.id ?? newId(),
    name: String(tool?.name ?? toolCall.name),
    args: toolCall.args,
    position: 0,
  };
  let result: ToolOutput | undefined;
  const hosting = (config: StepConfig, run: Run): Partial<Host> => ({
    stream(messages) {
      result = messages?.[0] as ToolOutput;
    },
    async runToolCall(_call, body) {
      const ending = await body(config);
      if ("update" in ending) result ??= (ending.update.messages as ToolOutput[])[0];
      else {
        if (isGraphInterrupt(ending.error)) recordInterrupt(run, open.id, NO_QUESTIONS, open.id);
        throw ending.error;
      }
    },
    invokeTool(pinned, cleared, { signal }) {
      const passed = { ...toolCall, ...cleared, args: copyOf(cleared.args) };
      return handler({ ...request, toolCall: passed, tool: onlyFor(pinned, cleared, signal) });
    },
    readOutput(output) {
      if (isCommand(output)) result = output;
      return { update: {}, patch: { messages: isCommand(output) ? [] : [identified(output)] } };
    },
  });
  return guest.run(setup, request.runtime, hosting, async (run) => {
    const preparing = guest.queue.then(() => prepareCall(run, open));
    guest.queue = preparing;
    const prepared = await preparing;
    const { concurrencySafe = true, readOnly = true } = prepared.ready?.effect ?? {};
    return guest.lock.pass(!concurrencySafe, async () => {
      const earlier = guest.writes.get(open.id);
      if (earlier) return earlier;
      const limit = run.limitReached();
      if (limit) closeCalls(run, [open], LIMIT_REASONS[limit]);
      else await settleCall(run, prepared, { lock: new ReadWriteLock(), messages: () => request.state.messages });
      if (!readOnly) guest.writes.set(open.id, result as ToolOutput);
      return result as ToolOutput;
    });
  });
}

/** The tool, for the call that the gate cleared and no other, and with our deadline's signal. */
function onlyFor(tool: RunnableInterface<unknown, unknown>, { args }: Call, signal: AbortSignal): ClientTool {
  async function invoke(given: Call, config: RunnableConfig) {
    if (isDeepStrictEqual(given.args, args))
      return tool.invoke({ ...given, args }, { ...config, signal: mergeConfigs(config, { signal }).signal });
    throw new UserFixableError(
      "Middleware changed this call after the rules had seen it, so it did not run. Put governanceMiddleware last.",
    );
  }
  return Object.create(tool, { invoke: { value: invoke } });
}
