import { isDeepStrictEqual } from "node:util";
import { AIMessage, type BaseMessage, SystemMessage } from "@langchain/core/messages";
import { interopParse, isInteropZodSchema } from "@langchain/core/utils/types";
import type { EntryData } from "../../journal/entries.js";
import { isArguments } from "../../tools/arguments.js";
import { type AnyTool, isClientTool } from "../calls/toolset.js";
import type { ModelOutcome, SendRequest, StepConfig } from "../host.js";
import { asWholeMessage, callsOf, identified, textOf, withFields } from "../messages.js";
import type { CommandLike, Middleware, ModelRequest, ModelResponse } from "../middleware.js";
import type { Model } from "../model/binding.js";
import { assertNoBoundTools } from "../model/binding.js";
import { withCallIds } from "../model/reply.js";
import type { Run } from "../run.js";
import { withAgentName } from "./agent-name.js";
import { callWrappingHook, runtimeOf } from "./hooks.js";
import { isCommand, updateOf } from "./langgraph.js";
import type { Graph } from "./node.js";
import { runNode } from "./node.js";
import { messagesToMerge, patchOf, recognised } from "./patch.js";
import { stateFor } from "./state.js";
import { formatOf, Retry } from "./structured.js";

type ReplyData = Extract<EntryData, { type: "reply" }>;
type Handler = (request: ModelRequest) => Promise<ModelResponse>;

/** Runs one turn of the model as the node `model_request`, and appends its outcome. */
export function runModelNode(graph: Graph, turn: (config: StepConfig) => Promise<ModelOutcome>): Promise<void> {
  const { run } = graph;
  const { thread } = run;
  return runNode(graph, { name: "model_request" }, async (config) => {
    const {
      messages: given,
      structuredResponse,
      edits = [],
      updates = [],
      retry,
      malformed,
      wrapUp,
    } = await turn(config);
    const structured = structuredResponse !== undefined && { structuredResponse };
    const messages = given.map((message, index) => {
      const known = thread.transcript.get(message.id);
      // Some providers give every reply the same id, which would overwrite the last one.
      const fresh = known && !isReplayOf(known, message) ? withFields(message, { id: undefined }) : message;
      if (index === 0 && !structured) fresh.name = fresh.lc_kwargs.name = run.setup.name ?? "model";
      return identified(fresh);
    });
    const own = edits.concat(messages);
    const patch =
      structured || updates.length > 0
        ? await patchOf(graph, { messages: own, ...structured }, ...updates)
        : { messages: messagesToMerge(run, own) };
    const entry: ReplyData = Object.assign({ type: "reply" as const }, patch);
    if (malformed) entry.malformed = malformed;
    if (wrapUp) entry.wrapUp = wrapUp;
    // The route back to the model knows only the agent's own format, not one that a hook has set.
    if (retry && !run.setup.responseFormat) entry.next = { stage: "model" };
    thread.append(entry);

    const added = (messages as unknown[]).concat(...updates.map((update) => update.messages ?? []));
    return {
      update: Object.assign({}, ...updates, { messages: structured ? [...thread.messages] : added }, structured),
    };
  });
}

/** Runs the `wrapModelCall` hooks, outermost first, around `send`. */
export async function throughModelHooks(
  { run, includeAgentName }: Graph,
  tools: readonly AnyTool[],
  config: StepConfig,
  send: SendRequest,
): Promise<ModelOutcome> {
  const { setup, thread } = run;
  const hooks = setup.hooks.wrapModelCall;
  const messages = hooks.length > 0 ? run.copies.of(thread.messages) : [...thread.messages];
  const state = Object.assign({}, thread.values, { messages });
  const commands = new Set<CommandLike>();
  let lastReply: AIMessage | undefined;

  const remember = (response: ModelResponse) => {
    if (AIMessage.isInstance(response)) lastReply = response;
    if (response instanceof Retry) lastReply = response.reply;
    if (isCommand(response)) commands.add(response);
    return response;
  };
  const descend = async (depth: number, request: ModelRequest): Promise<ModelResponse> => {
    const middleware = hooks[depth];
    if (!middleware) {
      assertNoBoundTools(request.model);
      // Only the last attempt's verdict on a structured response counts.
      for (const command of commands) if (command instanceof Retry) commands.delete(command);
      const sent = hooks.length > 0 ? { ...request, messages: recognised(request.messages, thread.messages) } : request;
      const adapt = (model: Model) => withAgentName(model, includeAgentName);
      const format = sent.responseFormat ? await formatOf(sent) : undefined;
      return remember(await send(sent, { format, adapt }));
    }
    const { contextSchema } = middleware;
    const context = isInteropZodSchema(contextSchema)
      ? interopParse(contextSchema, config.context ?? {})
      : config.context;
    const own = {
      ...request,
      state: stateFor(middleware, state),
      runtime: Object.freeze({ ...runtimeOf(config), context }),
    };
    const hook = async (handler: Handler) => {
      const response = await middleware.wrapModelCall?.(own, async (passed) => {
        checkTools(run, middleware, passed.tools ?? []);
        const below = await handler({ ...passed, tools: passed.tools ?? [...tools], ...systemOf(request, passed) });
        // A hook above gets the reply, and the command is applied at the end.
        return isCommand(below) && lastReply ? lastReply : below;
      });
      if (isModelResponse(response)) return remember(response);
      throw new Error(
        `Invalid response from "wrapModelCall" in middleware "${middleware.name}": expected AIMessage or Command, got ${typeof response}`,
      );
    };
    return callWrappingHook(middleware, hook, (passed) => descend(depth + 1, passed));
  };

  const { systemMessage, responseFormat } = setup;
  const model = await setup.model(run.root.thread.progress.model);
  const runtime = runtimeOf(config);
  const response = await descend(0, {
    model,
    messages,
    systemMessage,
    systemPrompt: textOf(systemMessage),
    tools: [...tools],
    responseFormat,
    state,
    runtime,
  });

  const edits = hooks.length > 0 ? run.copies.changesTo(thread.messages, messages) : [];
  const retry = [...commands].find((command) => command instanceof Retry);
  const updates = [...commands].filter((command) => command !== retry).map((command) => updateOf(command));
  if ("structuredResponse" in response) return { ...response, edits, updates };
  const reply = lastReply ? [withCallIds(asWholeMessage(lastReply) as AIMessage)] : [];
  return { messages: [...reply, ...(retry?.results ?? [])], edits, updates, retry: retry !== undefined };
}

/** A test's fake model, which has no provider's metadata, has run out of replies. As in LangChain, that ends the run. */
const isReplayOf = (known: BaseMessage, reply: BaseMessage) =>
  callsOf(reply).length > 0 &&
  Object.keys(reply.response_metadata).length === 0 &&
  isDeepStrictEqual(callsOf(reply), callsOf(known));

function isModelResponse(response: unknown): response is ModelResponse {
  const isStructured = isArguments(response) && "structuredResponse" in response && "messages" in response;
  return isStructured || AIMessage.isInstance(response) || isCommand(response);
}

/** A hook may change the prompt as text or as a message. */
function systemOf(given: ModelRequest, passed: Partial<ModelRequest>) {
  const { systemPrompt = "", systemMessage } = passed;
  const textChanged = "systemPrompt" in passed && systemPrompt !== given.systemPrompt;
  const messageChanged = "systemMessage" in passed && systemMessage !== given.systemMessage;
  if (textChanged && messageChanged)
    throw new Error("Cannot change both systemPrompt and systemMessage in the same request.");
  const message = textChanged
    ? new SystemMessage({ content: [{ type: "text", text: systemPrompt }] })
    : messageChanged
      ? (systemMessage ?? new SystemMessage(""))
      : given.systemMessage;
  return { systemMessage: message, systemPrompt: message.text };
}

function checkTools(run: Run, { name }: Middleware, tools: readonly AnyTool[]): void {
  const { profiles } = run.tools;
  const strangers = tools.filter(isClientTool).filter((tool) => !run.tools.offered.includes(tool));
  const added = strangers.filter((tool) => !profiles.has(tool.name)).map((tool) => tool.name);
  const replaced = strangers.filter(
    (tool) => profiles.has(tool.name) && !isSameTool(tool, profiles.get(tool.name)?.tool),
  );
  if (added.length > 0 && run.setup.hooks.wrapToolCall.length === 0) {
    throw new Error(
      `You have added a new tool in "wrapModelCall" hook of middleware "${name}": ${added.join(", ")}. This is not supported unless a middleware provides a "wrapToolCall" handler to execute it.`,
    );
  }
  if (replaced.length > 0) {
    throw new Error(
      `You have modified a tool in "wrapModelCall" hook of middleware "${name}": ${replaced.map((tool) => tool.name).join(", ")}. This is not supported.`,
    );
  }
}

/** `withMeta` makes an heir of the tool, and a hook may well name the tool itself. */
const isSameTool = (tool: object, registered: object | undefined) =>
  registered !== undefined && Object.prototype.isPrototypeOf.call(tool, registered);
