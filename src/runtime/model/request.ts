import { callbackHandlerPrefersStreaming } from "@langchain/core/callbacks/base";
import { CallbackManager } from "@langchain/core/callbacks/manager";
import { ContextOverflowError } from "@langchain/core/errors";
import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, BaseMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import { Ledger } from "../../governance/ledger.js";
import { spendOf } from "../../governance/meter.js";
import { sizeOf } from "../../governance/tokens.js";
import { finishProblem, isOverflow, statusOf } from "../../models/failures.js";
import { withOutputLimit } from "../../models/output-limit.js";
import { patience } from "../../models/patience.js";
import { within } from "../../util/deadline.js";
import { CodeBugError, HarnessError, messageOf, TransientError } from "../../util/errors.js";
import type { EarlyCalls } from "../calls/early.js";
import type { ModelPurpose } from "../events.js";
import type { StepConfig } from "../host.js";
import { textOf } from "../messages.js";
import type { Run } from "../run.js";
import { canStream, type Model, mayStreamUnasked, nameOf } from "./binding.js";
import { type RawReply, type Reply, readReply } from "./reply.js";
import type { SentStep } from "./step.js";
import { StreamTap } from "./stream-tap.js";

export interface ModelCall {
  purpose: ModelPurpose;
  /** The model as it was given. */
  model: Model;
  /** The same with its tools and settings bound. */
  bound: Model;
  messages: readonly BaseMessage[];
  toolNames: ReadonlySet<unknown>;
  /** Our estimate, with the tool definitions. */
  inputTokens: number;
  config: RunnableConfig & { signal: AbortSignal };
  /** How long a model may wait between its retries. */
  patienceMs: number;
  early?: EarlyCalls | undefined;
}

/** One request: streamed where someone listens, read strictly, and charged to the ledger. */
export async function callModel(run: Run, call: ModelCall): Promise<Reply> {
  const { purpose, config } = call;
  const step = run.thread.progress.run.steps + 1;
  const startedAt = Date.now();
  config.signal.throwIfAborted();
  run.emit({ type: "model_start", purpose, step, model: nameOf(call.model) });
  try {
    const raw = await (mayStream(run, call) ? requestStream(run, call) : request(run, call, config));
    call.early?.close();
    const estimate = call.inputTokens;
    const spend = spendOf(nameOf(call.model), raw.reply, () => estimate);
    const usage = run.ledger.charge(spend, Date.now() - startedAt);
    if (!spend.estimated && estimate > 4_000 && spend.inputTokens < estimate * 0.4 && run.isFirst("input dropped")) {
      run.warn(
        `The model counted ${spend.inputTokens} input tokens of about ${estimate} sent, so its server may be dropping input. Raise its context window, or lower limits.compactAtChars.`,
      );
    }
    rejectFailedFinish(raw.finishReason);
    run.emit({ type: "model_end", purpose, step, durationMs: Date.now() - startedAt, usage });
    return readReply(raw, call.toolNames, (name) => run.tools.profiles.get(name)?.meta.readOnly === true);
  } catch (error) {
    call.early?.cancel();
    run.emit({
      type: "model_end",
      purpose,
      step,
      durationMs: Date.now() - startedAt,
      error: run.setup.mask(messageOf(error)),
    });
    throw error;
  }
}

const wantsTokens = ({ setup }: Run, { purpose }: ModelCall) => setup.wantsTokens && purpose !== "summary";

const mayStream = (run: Run, call: ModelCall) =>
  wantsTokens(run, call) || call.early || call.config.callbacks || mayStreamUnasked(call.model);

/** A stream that breaks falls back to one plain call. */
async function requestStream(run: Run, call: ModelCall): Promise<RawReply> {
  const { config } = call;
  const onToken = wantsTokens(run, call) ? (text: string) => run.emit({ type: "token", text }) : undefined;
  const tap = new StreamTap(onToken, call.early);
  const callbacks = CallbackManager.configure(config.callbacks, [tap]) ?? new CallbackManager();
  // Inheritable, because the model may be one step of a sequence.
  callbacks.inheritableHandlers.push(tap);
  const streamed = canStream(call.model) && callbacks.handlers.some(callbackHandlerPrefersStreaming);
  try {
    const { reply } = await request(run, call, { ...config, callbacks });
    const finishReason = tap.finishReason ?? finishReasonOf(reply);
    const lostCalls =
      reply.type !== "ai" && tap.fragments.length === 0 && (finishReason === "tool_calls" || !textOf(reply));
    if (streamed && lostCalls) throw new TransientError("the stream had no role, so its calls were lost");
    return { reply, fragments: tap.fragments, finishReason };
  } catch (error) {
    call.early?.cancel();
    // The provider charges for a reply that it began, whether or not it arrived.
    if (tap.began) run.ledger.charge(spendOf(nameOf(call.model), new AIMessage(tap.text), () => call.inputTokens));
    const refused = statusOf(error) !== undefined && !/stream/i.test(messageOf(error));
    if (!streamed || config.signal.aborted || isOverflow(error) || (!tap.began && (refused || isOurs(error))))
      throw error;
    run.warn(`The model's stream broke, so the request is made again without streaming: ${messageOf(error)}`);
    const plain = callbacks.copy();
    for (const handler of callbacks.handlers.filter(callbackHandlerPrefersStreaming)) plain.removeHandler(handler);
    return request(run, call, { ...config, callbacks: plain, maxRetries: 0 });
  }
}

/** Our own models have done their retrying before they throw. */
const isOurs = (error: unknown) => error instanceof HarnessError;

async function request(run: Run, { bound, messages, patienceMs }: ModelCall, options: object): Promise<RawReply> {
  const deadline = Number.isFinite(patienceMs) ? Date.now() + patienceMs : undefined;
  const onWait = (message: string) => run.emit({ type: "warning", message });
  // Charged by the caller, which knows the tool definitions too.
  const reply = await Ledger.untracked(() =>
    patience.run({ deadline, onWait }, () => bound.invoke([...messages], options)),
  );
  if (BaseMessage.isInstance(reply)) return { reply, fragments: [], finishReason: finishReasonOf(reply) };
  throw new CodeBugError(`The model returned ${typeof reply} and not a message. Give the agent a chat model.`);
}

function rejectFailedFinish(reason: unknown): void {
  const problem = finishProblem(reason);
  if (problem === "overflow") throw new ContextOverflowError(`The model's reply ended with ${reason}.`);
  if (problem) throw new TransientError(`The model's reply ended with ${reason}.`);
}

function finishReasonOf({ response_metadata: metadata, additional_kwargs: extra }: BaseMessage): unknown {
  const { finish_reason, stop_reason } = metadata as Record<string, unknown>;
  return finish_reason ?? stop_reason ?? extra.stop_reason;
}

/**
 * One short call, for the wrap-up turn and for summaries. `options` go to the model. It has no tools bound, unless it
 * extends a `step`: then it is that request with `added` at its end.
 */
export async function callPlainly(
  run: Run,
  purpose: Exclude<ModelPurpose, "step">,
  model: Model,
  added: readonly BaseMessage[],
  options: StepConfig,
  step?: SentStep,
): Promise<AIMessage> {
  const { wrapUpTokens, wrapUpTimeoutMs: timeoutMs } = run.limits;
  const timeoutError = () => new TransientError(`the model gave no answer within ${timeoutMs} ms`);
  const send = async (target: Model) => {
    const call = {
      purpose,
      model,
      bound: (await step?.bind(target)) ?? target,
      messages: [...(step?.messages ?? []), ...added],
      inputTokens: (step?.inputTokens ?? 0) + sizeOf(added).tokens,
      toolNames: new Set(),
      patienceMs: timeoutMs,
    };
    if (run.thread.shared) {
      run.thread.append({
        type: "request",
        purpose,
        model: nameOf(model),
        sent: [...added],
        extendsStep: step && true,
      });
    }
    return within({ signal: options.signal, timeoutMs, timeoutError }, (signal) =>
      callModel(run, { ...call, config: Object.assign({}, options, { signal, maxRetries: 0 }) }),
    );
  };

  // Providers count thought against the cap, so a model that thinks keeps the cap that its steps have.
  const isCapped = Number.isFinite(wrapUpTokens) && !run.thread.messages.some(showsThought);
  const capped = isCapped ? withOutputLimit(model as BaseChatModel, wrapUpTokens) : model;
  const { message, isCutOff } = await send(capped);
  const wentToThought = capped !== model && isCutOff && (showsThought(message) || !textOf(message).trim());
  return wentToThought ? (await send(model)).message : message;
}

function showsThought(message: BaseMessage): boolean {
  if (!AIMessage.isInstance(message)) return false;
  const { additional_kwargs: extra, usage_metadata: usage, content } = message;
  const isInContent =
    typeof content === "string"
      ? content.startsWith("<think>")
      : content.some(({ type }) => type === "reasoning" || type === "thinking");
  return isInContent || Boolean(extra.reasoning_content || extra.reasoning || usage?.output_token_details?.reasoning);
}
