import type { AIMessage, BaseMessage, SystemMessage, ToolMessage } from "@langchain/core/messages";
import type { HookStage } from "../journal/entries.js";
import { within } from "../util/deadline.js";
import { CodeBugError, LlmRecoverableError, messageOf, UserFixableError } from "../util/errors.js";
import type { AnyTool } from "./calls/toolset.js";
import type { StepConfig } from "./host.js";
import type { Model } from "./model/binding.js";
import type { Run } from "./run.js";

// biome-ignore lint/suspicious/noExplicitAny: LangChain types these as `any`, and programs written for it must compile
export type Loose = any;

export type JumpTarget = "model" | "tools" | "end";
export type HookState = { messages: BaseMessage[] } & Record<string, unknown>;
export type HookRuntime = Pick<StepConfig, "configurable" | "writer" | "interrupt" | "signal"> & {
  context?: Loose;
  store?: Loose;
};

type Awaitable<Value> = Value | Promise<Value>;
// biome-ignore lint/suspicious/noConfusingVoidType: a hook that only observes has no return statement
type HookResult = (Record<string, unknown> & { jumpTo?: JumpTarget }) | void;
type HookFunction = (state: HookState, runtime: HookRuntime) => Awaitable<HookResult>;
type Hook = HookFunction | { hook: HookFunction; canJumpTo?: readonly JumpTarget[] };

export interface ModelRequest {
  model: Model;
  messages: BaseMessage[];
  systemPrompt: string;
  systemMessage: SystemMessage;
  tools: AnyTool[];
  toolChoice?: unknown;
  responseFormat?: unknown;
  modelSettings?: Record<string, unknown>;
  state: HookState;
  runtime: HookRuntime;
}

/** LangGraph's `Command`, with which a hook or a tool changes the state. Only the host looks inside. */
export interface CommandLike {
  update?: unknown;
  resume?: unknown;
  goto?: unknown;
  graph?: string;
}

export type ModelResponse = AIMessage | CommandLike | { structuredResponse: unknown; messages: BaseMessage[] };

export interface ToolCallRequest {
  toolCall: { name: string; args: Record<string, Loose>; id?: string; type?: "tool_call" };
  tool: AnyTool | undefined;
  state: HookState;
  runtime: HookRuntime;
}

export type ToolOutput = ToolMessage | CommandLike;

/** LangChain's middleware, taken by its shape. */
export interface Middleware {
  name: string;
  stateSchema?: unknown;
  contextSchema?: unknown;
  tools?: readonly AnyTool[];
  streamTransformers?: readonly unknown[];
  tracePolicy?: object;
  /** Its hooks never change, drop or answer a call, so `startToolsEarly` can stay on. */
  leavesCallsAlone?: boolean;
  /** `false`: its hooks do not run in the agent's delegates. */
  coversDelegates?: boolean;
  beforeAgent?: Hook;
  beforeModel?: Hook;
  afterModel?: Hook;
  afterAgent?: Hook;
  wrapModelCall?: (
    request: ModelRequest,
    handler: (request: ModelRequest) => Promise<ModelResponse>,
  ) => Awaitable<ModelResponse>;
  wrapToolCall?: (
    request: ToolCallRequest,
    handler: (request: ToolCallRequest) => Promise<ToolOutput>,
  ) => Awaitable<ToolOutput>;
}

/** Middleware from LangChain's `createMiddleware`, which has types of its own, or a plain object of hooks. */
export type AnyMiddleware = Middleware | { name: string; readonly "~middlewareTypes"?: object };

/** One middleware's hook for one stage. */
export interface NodeHook {
  middleware: Middleware;
  stage: HookStage;
  /** The node's name in streams and traces. */
  name: string;
  call: HookFunction;
  canJumpTo: readonly JumpTarget[];
}

/** The hooks of each stage in the order that they run, and the wrapping middleware outermost first. */
export type Hooks = Record<HookStage, NodeHook[]> & Record<"wrapModelCall" | "wrapToolCall", Middleware[]>;

export const HOOK_NAMES = {
  before_agent: "beforeAgent",
  before_model: "beforeModel",
  after_model: "afterModel",
  after_agent: "afterAgent",
} as const;

export function hooksOf(all: readonly Middleware[]): Hooks {
  const twin = all.find(({ name }, index) => all.findIndex((other) => other.name === name) < index);
  if (twin) throw new UserFixableError(`Middleware ${twin.name} is defined multiple times`);
  const at = (stage: HookStage) =>
    all.flatMap((middleware): NodeHook[] => {
      const given = middleware[HOOK_NAMES[stage]];
      if (!given) return [];
      const { hook, canJumpTo = [] } = typeof given === "function" ? { hook: given } : given;
      return [{ middleware, stage, name: `${middleware.name}.${stage}`, call: hook, canJumpTo }];
    });
  return {
    before_agent: at("before_agent"),
    before_model: at("before_model"),
    after_model: at("after_model").reverse(),
    after_agent: at("after_agent").reverse(),
    wrapModelCall: all.filter(({ wrapModelCall }) => wrapModelCall),
    wrapToolCall: all.filter(({ wrapToolCall }) => wrapToolCall),
  };
}

/** The key in a step's `configurable` under which its run is. It holds a function, so that no run is ever serialised. */
export const RUN_KEY = "__oncall_harness_run";

/** The run that a hook's `runtime`, or a tool's config, belongs to. */
export function runOf({ configurable }: { configurable?: Record<string, unknown> }): Run {
  const getRun = configurable?.[RUN_KEY];
  if (typeof getRun !== "function")
    throw new CodeBugError("This works only inside a run of an agent from oncall-harness.");
  return getRun();
}

/** An error that a wrapping hook raised itself. It fails the run, where a tool's error would become a result. */
export class HookError extends Error {}

/** A hook wants the run to end with a tool's error, which is the `cause`. The call still gets its result. */
export class RaisedError extends Error {}

/** A hook has passed on arguments that do not fit the tool. */
export class InvalidCallError extends LlmRecoverableError {
  constructor(cause: unknown) {
    super(messageOf(cause));
  }
}

/** A hook has outlasted the run's time. */
export class HookTimeout extends Error {}

/** Hooks run before the wrap-up too, so they get its time on top of the run's. */
export function inHookTime<Result>(run: Run, name: string, hook: () => Promise<Result>): Promise<Result> {
  const timeoutMs = Math.max(run.ledger.remainingMs, 0) + run.limits.wrapUpTimeoutMs;
  const timeoutError = () => new HookTimeout(`The hook ${name} was still running when the run's time was up.`);
  return within({ signal: run.signal, timeoutMs, timeoutError }, hook);
}
