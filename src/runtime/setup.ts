import { SystemMessage } from "@langchain/core/messages";
import { redact } from "../evidence/redact.js";
import { checkLimits, type Limits, type Prices } from "../governance/limits.js";
import { createPolicy, type Policy, type PolicyCall } from "../governance/policy.js";
import type { Bounded } from "../journal/entries.js";
import type { ThreadStore } from "../journal/store.js";
import type { Thread } from "../journal/thread.js";
import { nearest } from "../tools/nearest.js";
import { UserFixableError } from "../util/errors.js";
import { Toolbox } from "./calls/toolbox.js";
import type { Toolset } from "./calls/toolset.js";
import { type AgentEvent, type AgentLogger, createEmitter } from "./events.js";
import { type Hooks, hooksOf, type Middleware } from "./middleware.js";
import type { Model } from "./model/binding.js";
import { modelLoader } from "./model/binding.js";
import type { AgentParams, Approver } from "./params.js";

/** An agent's parameters, checked and made ready once for all its runs. */
export interface Setup {
  name: string | undefined;
  /** What spans call an agent that has no name. */
  spanName?: string;
  /** `provider:name`, if the model was given so. */
  modelSpec: string | undefined;
  /** The agent's model, or the one that its thread was changed to. */
  model(changedTo: string | undefined): Promise<Model>;
  journal: ThreadStore | undefined;
  systemMessage: SystemMessage;
  tools(): Toolset;
  hooks: Hooks;
  middleware: readonly Middleware[];
  responseFormat: unknown;
  /** Only those that were set. */
  limits: Limits;
  /** What callers have set. No limit of the run is higher, whether it was set or is a default. */
  ceiling: Limits;
  /** What was added for this run, as its journal keeps it. */
  bounds?: Bounded["bounds"];
  prices: Prices | undefined;
  policy: Policy;
  /** `false`: nobody is asked, not even on a thread. */
  approve: Approver | false | undefined;
  /** Who must all approve this call, where the rules of several parties hold. By default, `approve` alone. */
  approversOf?: ((call: PolicyCall & { isDoubted?: boolean }) => Setup["approve"][]) | undefined;
  mask(text: string): string;
  /** Warns once in the agent's life, and on the process's standard error if nobody listens. */
  warnOnce(message: string): void;
  /** Undefined when there is neither a listener nor a logger. */
  emit: ((event: AgentEvent) => void) | undefined;
  startToolsEarly: boolean;
  /** Someone listens for `token` events, so replies are streamed. */
  wantsTokens: boolean;
  logger: AgentLogger | undefined;
  /** No model gets its results, so a long one is stored whole and not digested. */
  skipsDigests?: boolean;
  /** Makes the report of each run that ends. It is stored in the run's last entry. */
  report?: ((thread: Thread) => Promise<unknown>) | undefined;
}

export const GOVERNANCE_MIDDLEWARE = "GovernanceMiddleware";

const PARAMETERS = [
  ...["model", "tools", "systemPrompt", "middleware", "responseFormat", "stateSchema", "contextSchema", "checkpointer"],
  ...["store", "name", "description", "includeAgentName", "signal", "version", "streamTransformers"],
  ...["limits", "prices", "permissions", "redact", "startToolsEarly", "journal", "resolveModel", "onEvent", "logger"],
];

export function createSetup(params: AgentParams): Setup {
  const { model, middleware = [], onEvent, logger } = params;
  if (!model) throw new UserFixableError("`model` option is required to create an agent.");
  if (params.journal && params.checkpointer) {
    throw new UserFixableError("An agent takes a journal or a checkpointer, not both. Remove one of them.");
  }

  if (params.journal && typeof params.journal.hold !== "function") {
    const fix =
      'import { openJournal } from "oncall-harness/journal", and pass journal: await openJournal("threads.db").';
    throw new UserFixableError(`journal must be an open journal, not a ${typeof params.journal}: ${fix}`);
  }

  if (middleware.some(({ name }) => name === GOVERNANCE_MIDDLEWARE)) {
    throw new UserFixableError(
      "governanceMiddleware is for LangChain's own createAgent. Pass its limits and permissions to this createAgent instead.",
    );
  }

  const emit = (onEvent ?? logger) && createEmitter(onEvent, logger);
  // With nobody listening, a rule that does nothing would go unnoticed.
  const warn = (message: string) => (emit ? emit({ type: "warning", message }) : process.emitWarning(message));
  const warned = new Set<string>();
  checkParameterNames(params, warn);
  const { approve, ...rules } = params.permissions ?? {};
  const policy = createPolicy(rules);
  const toolbox = new Toolbox([params.tools ?? [], ...middleware.map(({ tools = [] }) => tools)], policy, warn);
  return {
    name: params.name,
    modelSpec: typeof model === "string" ? model : undefined,
    model: modelLoader(model, params.resolveModel),
    journal: params.journal,
    systemMessage: systemMessageOf(params.systemPrompt),
    tools: () => toolbox.current,
    hooks: hooksOf(middleware),
    middleware,
    responseFormat: params.responseFormat,
    limits: checkLimits(params.limits, params.prices),
    ceiling: {},
    prices: params.prices,
    policy,
    approve,
    mask: params.redact ? redact : (text) => text,
    warnOnce: (message) => warned.has(message) || (warned.add(message) && warn(message)),
    emit,
    startToolsEarly: params.startToolsEarly === true,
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
