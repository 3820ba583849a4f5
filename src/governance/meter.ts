import { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import { getContextVariable, registerConfigureHook, setContextVariable } from "@langchain/core/context";
import type { Serialized } from "@langchain/core/load/serializable";
import { AIMessage, type BaseMessage, HumanMessage } from "@langchain/core/messages";
import type { ChatGeneration, LLMResult } from "@langchain/core/outputs";
import { Ambient } from "../util/ambient.js";
import { Ledger, type OpenCall, type Spend } from "./ledger.js";
import { sizeOf } from "./tokens.js";

export const METER_NAME = "oncall_harness_meter";

/** What the meter knows of the tool call that it is in. */
export interface ToolScope {
  /** That of the run which made the call. An agent inside the tool has its own, and keeps to the budget by itself. */
  ledger: Ledger;
  /** The next span is surely the tool's own, and so no model's. */
  pending: boolean;
  /** Why no model may be called any more. */
  refusal(): Error | undefined;
  /** A model inside the tool has had another tool run, which no gate saw. */
  onUngoverned(): void;
  sawModel?: true;
}

const toolScope = new Ambient<ToolScope>();

function ownScope(): ToolScope | undefined {
  const scope = toolScope.getStore();
  return scope?.ledger === Ledger.active ? scope : undefined;
}

/**
 * From here on in this asynchronous context, every LangChain model call is charged to the active ledger. A configure
 * hook, because callbacks in the config would miss a tool that passes callbacks of its own.
 */
export function meterModelCalls(): void {
  if (getContextVariable(METER_NAME)) return;
  registerConfigureHook({
    // Any handler makes LangChain open a span, so the meter stays out of those that it has no use for.
    get contextVar() {
      const tool = toolScope.getStore();
      if (!tool?.pending) return Ledger.active && METER_NAME;
      tool.pending = false;
      return undefined;
    },
  });
  setContextVariable(METER_NAME, new Meter());
}

export const insideTool = <Result>(scope: ToolScope, call: () => Result): Result => toolScope.run(scope, call);

/** What a call used by its provider's word, or else by our estimate of the request and the reply. */
export function spendOf(model: string | undefined, reply: BaseMessage, estimateInput: () => number): Spend {
  const usage = AIMessage.isInstance(reply) ? reply.usage_metadata : undefined;
  const { model_name: answeredAs } = reply.response_metadata as { model_name?: unknown };
  const models = [model, answeredAs].filter((name) => typeof name === "string");
  // No request is free, so zero means that the provider did not count.
  if (!usage || !(usage.input_tokens > 0 || usage.output_tokens > 0)) {
    const outputTokens = sizeOf([reply]).tokens;
    return { models, inputTokens: estimateInput(), cachedTokens: 0, outputTokens, estimated: true };
  }
  return {
    models,
    inputTokens: usage.input_tokens || 0,
    cachedTokens: usage.input_token_details?.cache_read || 0,
    cacheWriteTokens: usage.input_token_details?.cache_creation || cacheWritesOf(reply),
    // Gemini counts its thinking in the total alone, and charges for it as output.
    outputTokens: Math.max(usage.output_tokens || 0, usage.total_tokens - usage.input_tokens || 0),
    estimated: false,
  };
}

/** LangChain does not read them from OpenAI's two APIs, nor from a gateway in front of Claude. */
function cacheWritesOf({ response_metadata }: BaseMessage): number {
  const usage = Object(Object(response_metadata).usage);
  const details = usage.input_tokens_details ?? usage.prompt_tokens_details;
  return Number(details?.cache_write_tokens ?? usage.cache_creation_input_tokens) || 0;
}

/** A call that the meter has seen begin. */
class MeteredCall implements OpenCall {
  readonly startedAt = Date.now();
  /** What has been streamed. Undefined until the reply begins. */
  text: string | undefined;
  #inputTokens: number | undefined;

  constructor(
    readonly ledger: Ledger,
    readonly model: string | undefined,
    readonly input: readonly BaseMessage[],
  ) {}

  spendWith(reply: BaseMessage): Spend {
    return spendOf(this.model, reply, () => (this.#inputTokens ??= sizeOf(this.input).tokens));
  }

  estimate(): Spend {
    return this.spendWith(new AIMessage(this.text ?? ""));
  }
}

class Meter extends BaseCallbackHandler {
  override name = METER_NAME;
  // The budget gate must see a call as soon as it returns.
  override awaitHandlers = true;
  // It is how a model inside a tool is stopped.
  override raiseError = true;
  readonly #calls = new Map<string, MeteredCall>();

  override handleChatModelStart(
    _model: Serialized,
    [input = []]: BaseMessage[][],
    runId: string,
    ...[, , , metadata]: [string?, Record<string, unknown>?, string[]?, Record<string, unknown>?]
  ): void {
    const ledger = Ledger.active;
    if (!ledger) return;
    const scope = ownScope();
    const refusal = scope?.refusal();
    if (refusal) throw refusal;
    if (scope) scope.sawModel = true;
    const call = new MeteredCall(ledger, metadata?.ls_model_name as string | undefined, input);
    this.#calls.set(runId, call);
    ledger.begin(call);
  }

  override handleToolStart(): void {
    const scope = ownScope();
    if (scope?.sawModel) scope.onUngoverned();
  }

  override handleLLMStart(model: Serialized, prompts: string[], runId: string): void {
    this.handleChatModelStart(model, [prompts.map((prompt) => new HumanMessage(prompt))], runId);
  }

  override handleLLMEnd({ generations }: LLMResult, runId: string, ...rest: [string?, string[]?, object?]): void {
    const call = this.#calls.get(runId);
    this.#calls.delete(runId);
    const first = generations[0]?.[0] as Partial<ChatGeneration> | undefined;
    const isCached = rest[2] && "cached" in rest[2];
    const reply = first?.message ?? new AIMessage(first?.text ?? "");
    call?.ledger.end(call, isCached ? undefined : call.spendWith(reply));
  }

  override handleLLMNewToken(token: string, _index: unknown, runId: string): void {
    const call = this.#calls.get(runId);
    if (call) call.text = (call.text ?? "") + token;
  }

  /** The provider charges for a reply that it began, whether or not it arrived. */
  override handleLLMError(_error: unknown, runId: string): void {
    const call = this.#calls.get(runId);
    this.#calls.delete(runId);
    call?.ledger.end(call, call.text === undefined ? undefined : call.estimate());
  }
}
