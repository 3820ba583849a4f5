import type { BaseMessage } from "@langchain/core/messages";
import { within } from "../deadline.js";
import { type Size, sizeOf, sizeOfText } from "../governance/tokens.js";
import { isOverflow } from "../models/failures.js";
import { profileOf } from "../tools/profile.js";
import { compact } from "./compaction.js";
import { withAgentName } from "./langchain/agent-name.js";
import { bindTools, nameOf } from "./langchain/bind.js";
import type { NodeConfig } from "./langchain/config.js";
import type { ModelRequest } from "./langchain/middleware.js";
import { type Format, formatOf } from "./langchain/structured.js";
import { type ModelOutcome, runModelNode, throughModelHooks } from "./langchain/wrap-model.js";
import { callModel } from "./model-call.js";
import type { Reply } from "./reply.js";
import { recordStep } from "./requests.js";
import { roomFor } from "./room.js";
import type { Run } from "./run.js";
import { type AnyTool, isClientTool } from "./toolset.js";
import { viewOf } from "./view.js";

/** So that the time budget is surely spent when the timer fires. */
const TIMER_SLACK_MS = 5;

/** One step: asks the model what to do next. When the run's time ends first it appends nothing, and the wrap-up follows. */
export async function askModel(run: Run): Promise<void> {
  let outOfTime: Error | undefined;
  const timeoutError = () => (outOfTime = new Error("The run's time is up."));
  const bounds = { signal: run.signal, timeoutMs: run.ledger.remainingMs + TIMER_SLACK_MS, timeoutError };
  try {
    await runModelNode(run, (config) => within(bounds, (signal) => decide(run, { ...config, signal })));
  } catch (error) {
    if (error !== outOfTime) throw error;
  }
}

async function decide(run: Run, config: NodeConfig): Promise<ModelOutcome> {
  let malformed: Reply["malformed"] = {};
  const outcome = await throughModelHooks(run, run.tools.offered, config, async (request) => {
    const format = await formatOf(request);
    const reply = await requestStep(run, request, format, config);
    malformed = reply.malformed;
    return format ? format.interpret(reply) : reply.message;
  });
  return Object.keys(malformed).length > 0 ? { ...outcome, malformed } : outcome;
}

/** Compacts if need be, and once more if the provider still finds the request too large. */
async function requestStep(
  run: Run,
  request: ModelRequest,
  format: Format | undefined,
  config: NodeConfig,
): Promise<Reply> {
  const { model, messages, systemMessage, toolChoice, modelSettings } = request;
  const tools = [...request.tools, ...(format?.tools ?? [])];
  const settings = { ...format?.settings, ...modelSettings, tool_choice: toolChoice || format?.toolChoice };
  const bound = withAgentName(await bindTools(model, tools, settings), run.setup.includeAgentName);
  const system = systemMessage.text === "" ? [] : [systemMessage];
  const toolSize = sizeOfTools(tools);
  const { chars, tokens } = sizeOf(system);
  const fixed = { chars: chars + toolSize.chars, tokens: tokens + toolSize.tokens };
  const view = () => viewOf(messages, run.thread.progress);
  const send = async (shown: readonly BaseMessage[]) => {
    recordStep(run, { model: nameOf(model), system, tools, settings, messages });
    await run.thread.flush();
    return callModel(run, {
      purpose: "step",
      model,
      bound,
      messages: [...system, ...shown],
      toolNames: new Set(tools.map(({ name }) => name)),
      toolTokens: toolSize.tokens,
      config,
      patienceMs: run.ledger.remainingMs,
    });
  };

  await compact(run, { messages, model, config, roomChars: roomFor(run, model, messages, fixed) });
  try {
    return await send(view());
  } catch (error) {
    if (!isOverflow(error)) throw error;
    const roomChars = Math.floor(sizeOf(view()).chars / 2);
    if (!(await compact(run, { messages, model, config, roomChars }))) throw error;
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
