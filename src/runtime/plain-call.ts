import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import type { AIMessage, BaseMessage } from "@langchain/core/messages";
import { within } from "../deadline.js";
import { TransientError } from "../errors.js";
import { withOutputLimit } from "../models/output-limit.js";
import type { ModelPurpose } from "./events.js";
import { type Model, nameOf } from "./langchain/bind.js";
import type { NodeConfig } from "./langchain/config.js";
import { callModel } from "./model-call.js";
import type { Run } from "./run.js";

/** One short call with no tools bound, for the wrap-up turn and for summaries. `options` go to the model. */
export async function callPlainly(
  run: Run,
  purpose: Exclude<ModelPurpose, "step">,
  model: Model,
  messages: readonly BaseMessage[],
  options: NodeConfig,
): Promise<AIMessage> {
  const { wrapUpTokens, wrapUpTimeoutMs: timeoutMs } = run.limits;
  const bound = Number.isFinite(wrapUpTokens) ? withOutputLimit(model as BaseChatModel, wrapUpTokens) : model;
  const timeoutError = () => new TransientError(`the model gave no answer within ${timeoutMs} ms`);
  if (run.thread.shared) run.thread.append({ type: "request", purpose, model: nameOf(model), sent: [...messages] });
  const { message } = await within({ signal: options.signal, timeoutMs, timeoutError }, (signal) => {
    const config = { ...options, signal, maxRetries: 0 };
    return callModel(run, {
      purpose,
      model,
      bound,
      messages,
      config,
      toolNames: new Set(),
      toolTokens: 0,
      patienceMs: timeoutMs,
    });
  });
  return message;
}
