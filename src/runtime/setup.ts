import { SystemMessage } from "@langchain/core/messages";
import { UserFixableError } from "../errors.js";
import { redact } from "../evidence/redact.js";
import { checkLimits, type Limits, type Prices } from "../governance/limits.js";
import { createPolicy, type Policy } from "../governance/policy.js";
import { PRESET_NAMES } from "../models/presets.js";
import { nearest } from "../tools/nearest.js";
import { type AgentEvent, type AgentLogger, createEmitter } from "./events.js";
import { assertNoBoundTools, type Model } from "./langchain/bind.js";
import { unsupported } from "./langchain/langgraph.js";
import { type Hooks, hooksOf } from "./langchain/middleware.js";
import { StateFields } from "./langchain/state.js";
import type { AgentParams, Approver } from "./params.js";
import { Toolbox } from "./toolbox.js";
import type { Toolset } from "./toolset.js";

/** An agent's parameters, checked and made ready once for all its runs. */
export interface Setup {
  name: string | undefined;
  model(): Promise<Model>;
  systemMessage: SystemMessage;
  tools(): Toolset;
  hooks: Hooks;
  state: StateFields;
  contextSchema: unknown;
  responseFormat: unknown;
  includeAgentName: "inline" | undefined;
  /** Only those that were set. */
  limits: Limits;
  prices: Prices | undefined;
  policy: Policy;
  /** `false`: nobody is asked, not even on a thread. */
  approve: Approver | false | undefined;
  mask(text: string): string;
  emit(event: AgentEvent): void;
  /** Someone listens for `token` events, so replies are streamed. */
  wantsTokens: boolean;
  logger: AgentLogger | undefined;
}

const PARAMETERS = [
  ...["model", "tools", "systemPrompt", "middleware", "responseFormat", "stateSchema", "contextSchema", "checkpointer"],
  ...["store", "name", "description", "includeAgentName", "signal", "version", "streamTransformers"],
  ...["limits", "prices", "permissions", "redact", "journal", "onEvent", "logger"],
];

export function createSetup(params: AgentParams): Setup {
  const { model, middleware = [], onEvent, logger } = params;
  if (!model) throw new UserFixableError("`model` option is required to create an agent.");
  if (params.journal && params.checkpointer) {
    throw new UserFixableError("An agent takes a journal or a checkpointer, not both. Remove one of them.");
  }
  if ([params, ...middleware].some(({ streamTransformers }) => streamTransformers?.length)) {
    throw unsupported("streamTransformers");
  }
  if (params.includeAgentName !== undefined && params.includeAgentName !== "inline") {
    throw new UserFixableError(`Invalid agent name mode: ${params.includeAgentName}. Needs to be one of: "inline"`);
  }

  const emit = createEmitter(onEvent, logger);
  // With nobody listening, a rule that does nothing would go unnoticed.
  const warn = (message: string) =>
    onEvent || logger ? emit({ type: "warning", message }) : process.emitWarning(message);
  checkParameterNames(params, warn);
  const { approve, ...rules } = params.permissions ?? {};
  const policy = createPolicy(rules);
  const toolbox = new Toolbox([params.tools ?? [], ...middleware.map(({ tools = [] }) => tools)], policy, warn);
  return {
    name: params.name,
    model: modelLoader(model),
    systemMessage: systemMessageOf(params.systemPrompt),
    tools: () => toolbox.current,
    hooks: hooksOf(middleware),
    state: new StateFields(params.stateSchema, middleware),
    contextSchema: params.contextSchema,
    responseFormat: params.responseFormat,
    includeAgentName: params.includeAgentName,
    limits: checkLimits(params.limits, params.prices),
    prices: params.prices,
    policy,
    approve,
    mask: params.redact ? redact : (text) => text,
    emit,
    wantsTokens: onEvent !== undefined,
    logger,
  };
}

/** A misspelt `permissions` would leave an agent ungoverned, so a near miss is an error. */
function checkParameterNames(params: AgentParams, warn: (message: string) => void): void {
  for (const name of Object.keys(params).filter((key) => !PARAMETERS.includes(key))) {
    const meant = nearest(name, ["limits", "permissions", "journal", "redact"]);
    if (meant) throw new UserFixableError(`createAgent has no parameter "${name}". Did you mean ${meant}?`);
    warn(`createAgent has no parameter "${name}", so it has no effect.`);
  }
}

export function systemMessageOf(prompt: unknown): SystemMessage {
  if (prompt == null) return new SystemMessage("");
  if (SystemMessage.isInstance(prompt)) return prompt;
  if (typeof prompt === "string") return new SystemMessage({ content: [{ type: "text", text: prompt }] });
  throw new UserFixableError(`Invalid systemPrompt type: expected string or SystemMessage, got ${typeof prompt}`);
}

/** A model given by name is made on first use, so that importing the package loads no provider. */
export function modelLoader(model: string | Model): () => Promise<Model> {
  if (typeof model !== "string") {
    assertNoBoundTools(model);
    return async () => model;
  }
  let loaded: Model | undefined;
  return async () => (loaded ??= await loadModel(model));
}

async function loadModel(name: string): Promise<Model> {
  if (PRESET_NAMES.some((preset) => name.startsWith(`${preset}:`))) {
    const { createModel } = await import("../models/create.js");
    return createModel(name);
  }
  const { initChatModel } = await import("langchain/chat_models/universal").catch((cause) => {
    const presets = PRESET_NAMES.map((preset) => `${preset}:`).join(", ");
    const fix = `Start it with one of ${presets}, or pass a model instance, or run npm install langchain.`;
    throw new UserFixableError(`The model "${name}" is of no built-in provider. ${fix}`, { cause });
  });
  return initChatModel(name);
}
