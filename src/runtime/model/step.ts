import type { BaseMessage } from "@langchain/core/messages";
import { type Size, sizeOf, sizeOfText, sumOf } from "../../governance/tokens.js";
import { isOverflow } from "../../models/failures.js";
import { profileOf } from "../../tools/profile.js";
import { TIMER_SLACK_MS, within } from "../../util/deadline.js";
import { canStartEarly, EarlyCalls } from "../calls/early.js";
import { type AnyTool, isClientTool } from "../calls/toolset.js";
import { compact } from "../context/compaction.js";
import { roomFor } from "../context/room.js";
import type { View } from "../context/view.js";
import type { ModelOutcome, SendRequest, StepConfig } from "../host.js";
import { textOf } from "../messages.js";
import type { ModelRequest } from "../middleware.js";
import type { Run } from "../run.js";
import { bindTools, type Model, nameOf } from "./binding.js";
import { recordStep } from "./recorded-requests.js";
import type { Reply } from "./reply.js";
import { callModel } from "./request.js";

/** A step's request as it went out, for a summary's request to extend. */
export interface SentStep {
  model: Model;
  /** Binds the step's tools and settings. */
  bind(model: Model): Promise<Model>;
  messages: readonly BaseMessage[];
  inputTokens: number;
  /** The provider read a part of it from its cache, and the model was free to answer in words. */
  isWorthExtending: boolean;
}

/** One step: asks the model what to do next. When the run's time ends first it appends nothing, and the wrap-up follows. */
export async function askModel(run: Run): Promise<void> {
  let outOfTime: Error | undefined;
  const timeoutError = () => (outOfTime = new Error("The run's time is up."));
  const bounds = { signal: run.signal, timeoutMs: run.ledger.remainingMs + TIMER_SLACK_MS, timeoutError };
  try {
    await run.host.runModelTurn((config) =>
      within(bounds, (signal) => decide(run, signal === config.signal ? config : { ...config, signal })),
    );
  } catch (error) {
    if (error !== outOfTime) throw error;
  }
}

async function decide(run: Run, config: StepConfig): Promise<ModelOutcome> {
  let malformed: Reply["malformed"] = {};
  const outcome = await run.host.throughModelHooks(run.tools.offered, config, (request, how) =>
    requestStep(run, request, how, config).then((reply) => {
      malformed = reply.malformed;
      return how.format ? how.format.interpret(reply) : reply.message;
    }),
  );
  return Object.keys(malformed).length > 0 ? { ...outcome, malformed } : outcome;
}

/** Compacts if need be, and once more if the provider still finds the request too large. */
async function requestStep(
  run: Run,
  request: ModelRequest,
  { format, adapt }: Parameters<SendRequest>[1],
  config: StepConfig,
): Promise<Reply> {
  const { model, messages, systemMessage, toolChoice, modelSettings } = request;
  const tools = [...request.tools, ...(format?.tools ?? [])];
  const settings = Object.assign({}, format?.settings, modelSettings, {
    tool_choice: toolChoice || format?.toolChoice,
  });
  const bind = (target: Model) => bindTools(target, tools, settings).then(adapt);
  const bound = await bind(model);
  const system: BaseMessage[] = textOf(systemMessage) === "" ? [] : [systemMessage];
  const fixed = sumOf(sizeOf(system), sizeOfTools(tools));
  const view = () => run.viewer.of(messages, run.thread.progress);

  async function send(shown: View): Promise<Reply> {
    recordStep(run, { model: nameOf(model), system, tools, settings, messages });
    await run.thread.flush();
    const sent = system.concat(shown.messages);
    const inputTokens = fixed.tokens + shown.tokens;
    run.beginStep(!format?.tools.length && canStartEarly(run) ? new EarlyCalls(run) : undefined);
    const reply = await callModel(run, {
      purpose: "step",
      model,
      bound,
      config,
      toolNames: new Set(tools.map(({ name }) => name)),
      patienceMs: run.ledger.remainingMs,
      early: run.earlyCalls,
      messages: sent,
      inputTokens,
    });
    const wasCached = Boolean(reply.message.usage_metadata?.input_token_details?.cache_read);
    run.endStep({ model, bind, isWorthExtending: wasCached && !format && !toolChoice, messages: sent, inputTokens });
    return reply;
  }

  let shown = view();
  const roomChars = roomFor(run, model, shown, fixed);
  if (shown.chars > roomChars && (await compact(run, { messages, model, config, roomChars }))) shown = view();
  try {
    return await send(shown);
  } catch (error) {
    if (!isOverflow(error)) throw error;
    if (!(await compact(run, { messages, model, config, roomChars: Math.floor(shown.chars / 2) }))) throw error;
    return send(view());
  }
}

const toolSizes = new WeakMap<object, Size>();

function sizeOfTools(tools: readonly AnyTool[]): Size {
  const total = { chars: 0, tokens: 0 };
  for (const tool of tools) {
    const size =
      toolSizes.get(tool) ??
      sizeOfText(JSON.stringify(isClientTool(tool) ? [tool.name, tool.description, profileOf(tool).schema] : tool));
    toolSizes.set(tool, size);
    total.chars += size.chars;
    total.tokens += size.tokens;
  }
  return total;
}
