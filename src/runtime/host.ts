import type { BaseMessage } from "@langchain/core/messages";
import type { RunnableConfig, RunnableInterface } from "@langchain/core/runnables";
import type { Approval, Call, Patch, WrapUp } from "../journal/entries.js";
import type { OpenCall } from "../journal/transcript.js";
import type { AnyTool } from "./calls/toolset.js";
import type { RunInfo } from "./events.js";
import type { ModelRequest, ModelResponse, NodeHook, ToolCallRequest, ToolOutput } from "./middleware.js";
import type { Model } from "./model/binding.js";
import type { Reply } from "./model/reply.js";
import type { Run } from "./run.js";
import type { Setup } from "./setup.js";

/**
 * All that the core asks of the framework around it: spans, streams, state fields, and how hooks and tools are called.
 * Each run has one. `langchain/host.ts` implements it so that LangChain's programs find what they expect, and no other
 * part of the core imports that folder.
 */
export interface Host {
  /** Runs all of the run's work under its span. */
  trace<Result extends object>(input: unknown, work: () => Promise<Result>): Promise<Result>;
  /** How to host a run inside this one, which has no middleware and no state fields. */
  nest(...configs: (RunnableConfig | undefined)[]): Hosting;
  /** Runs a delegate under the config of its tool. If it waits for a person, this throws the interrupt that says so. */
  runDelegate(
    setup: Setup,
    input: object,
    config: RunnableConfig,
  ): Promise<{ run: RunInfo; structuredResponse?: unknown }>;
  /** Sends the thread's state to the caller's stream, or the results of calls that were closed without running. */
  stream(results?: readonly BaseMessage[]): void;

  /** A new turn's messages, and the state fields as that turn starts with them. */
  readInput(input: unknown): Promise<Patch>;
  /** Runs one of the four hooks that stand between steps, and appends what it returns. */
  runHook(hook: NodeHook): Promise<void>;

  /** Runs one turn of the model, and appends its outcome. */
  runModelTurn(turn: (config: StepConfig) => Promise<ModelOutcome>): Promise<void>;
  throughModelHooks(tools: readonly AnyTool[], config: StepConfig, send: SendRequest): Promise<ModelOutcome>;

  /** Runs all of one call. If it ends in an interrupt, the run is suspended. */
  runToolCall(call: OpenCall, body: (config: StepConfig) => Promise<Ending>): Promise<void>;
  /** Runs `work` under the config that the call at `position` will have, before that call's turn. */
  runEarly<Result>(position: number, work: (config: StepConfig) => Result): Result;
  throughToolHooks(request: Omit<ToolCallRequest, "runtime">, config: StepConfig, run: RunTool): Promise<ToolOutput>;
  invokeTool(tool: RunnableInterface<unknown, unknown>, call: Call, config: StepConfig): Promise<ToolOutput>;
  /** What a tool's output changes. Only a command, whose state fields are validated, takes a promise. */
  readOutput(output: ToolOutput, callId: string): Changes | Promise<Changes>;

  /** The error that suspends the run until this request is decided. */
  interruptFor(approval: Approval): Error;
  /** What kind of control flow the error is, if it is not a failure. Fail isolation must let these through. */
  controlFlowOf(error: unknown): "interrupt" | "other" | undefined;
}

export interface Changes {
  patch: Patch;
  /** The same, in the form that the stream shows. */
  update: Record<string, unknown>;
}

export interface Hosting {
  config: RunConfig;
  createHost(run: Run): Host;
  caller?: Caller | undefined;
}

/** The run in whose tool or hook another one runs. */
export interface Caller {
  run: Run;
  /** The id of that tool's call. */
  callId?: string | undefined;
  /** The inner run has no thread of its own, so its requests for approval stand in the caller's. */
  keepsApprovals?: boolean;
  /** The caller's thread does not keep the inner run, which would start afresh if the tool ran again. */
  isDetached?: boolean;
}

export interface RunConfig extends RunnableConfig<Record<string, unknown>> {
  recursionLimit: number;
  configurable: Record<string, unknown>;
  context?: unknown;
  store?: object;
  writer?: (chunk: unknown) => void;
}

/** What a hook, a model or a tool runs under. */
export interface StepConfig extends RunConfig {
  signal: AbortSignal;
  writer: (chunk: unknown) => void;
  interrupt(value: unknown, options?: { responseSchema?: object }): unknown;
}

/** What the innermost `wrapModelCall` hook calls. `adapt` must be applied to the model once its tools are bound. */
export type SendRequest = (
  request: ModelRequest,
  how: { format: ResponseFormat | undefined; adapt(model: Model): Model },
) => Promise<ModelResponse>;

/** What the innermost `wrapToolCall` hook calls. */
export type RunTool = (request: Omit<ToolCallRequest, "runtime">) => Promise<ToolOutput>;

/** How one request asks for a structured response, and reads it. */
export interface ResponseFormat {
  tools: AnyTool[];
  toolChoice?: "any";
  settings: object;
  /** For a prompt. */
  schema: object;
  interpret(reply: Reply): Promise<ModelResponse>;
  /** A response that fits, from wherever in a reply the model put it. */
  salvage(reply: BaseMessage): unknown;
}

/** What a model's turn adds to the thread. */
export interface ModelOutcome {
  messages: BaseMessage[];
  structuredResponse?: unknown;
  /** What hooks changed in the request's messages in place. LangChain keeps such changes, so we do. */
  edits?: BaseMessage[];
  /** State updates from the commands that hooks returned. */
  updates?: Record<string, unknown>[];
  /** The structured response was refused, and the model is to try again. */
  retry?: boolean;
  malformed?: Record<string, string>;
  wrapUp?: WrapUp;
}

/** A step has its update, or an error leaves it open. With `mayRestart`, resuming after an interrupt runs it again. */
export type Ending = { update: Record<string, unknown> } | { error: unknown; mayRestart: boolean };
