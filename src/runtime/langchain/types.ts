import type { BaseMessage, BaseMessageLike } from "@langchain/core/messages";
import type { Runnable, RunnableBatchOptions, RunnableConfig } from "@langchain/core/runnables";
import type { Graph } from "@langchain/core/runnables/graph";
import type { StreamEvent } from "@langchain/core/tracers/log_stream";
import type { IterableReadableStream } from "@langchain/core/utils/stream";
import type { Interrupt, Settlement } from "../../journal/entries.js";
import type { RunInfo } from "../events.js";
import type { CommandLike, Loose } from "../middleware.js";
import type { AgentParams, Bounds } from "../params.js";
import type { StreamMode } from "./stream.js";
import type { StateSnapshot } from "./thread-state.js";

// biome-ignore lint/complexity/noBannedTypes: it stands for "adds no keys" in intersections
type Nothing = {};
type Standard<Input, Output> = { "~standard": { types?: { input: Input; output: Output } | undefined } };
type Public<Fields> = { [Key in keyof Fields as Key extends `_${string}` ? never : Key]: Fields[Key] };
type IsAny<Type> = 0 extends 1 & Type ? true : false;

type OutputOf<Schema> =
  IsAny<Schema> extends true
    ? Nothing
    : Schema extends { State: infer Values }
      ? Values
      : Schema extends Standard<unknown, infer Output>
        ? Output
        : Nothing;
type InputOf<Schema> =
  IsAny<Schema> extends true
    ? Nothing
    : Schema extends { Update: infer Update }
      ? Update
      : Schema extends Standard<infer Input, unknown>
        ? Input
        : Nothing;

type SchemaAt<Item, Key extends string> = Key extends keyof Item ? Exclude<Item[Key], undefined> : never;
type Declared<Schema, Side> = [Schema] extends [never]
  ? Nothing
  : Side extends "input"
    ? OrEmpty<InputOf<Schema>>
    : OutputOf<Schema>;
/** An optional schema asks for none of its keys. */
type OrEmpty<Fields> = undefined extends Fields ? Partial<NonNullable<Fields>> : Fields;

/** What the schemas under `Key` of all middleware in the list declare together. */
type OfMiddleware<List, Key extends string, Side extends "input" | "output"> = List extends readonly [
  infer First,
  ...infer Rest,
]
  ? Public<Declared<SchemaAt<First, Key>, Side>> & OfMiddleware<Rest, Key, Side>
  : Nothing;

/** The type of `structuredResponse`: from a schema, a strategy, or a list of either. */
export type ResponseOf<Format> =
  Format extends Standard<unknown, infer Output>
    ? Output
    : Format extends readonly (infer Item)[]
      ? "_schemaType" extends keyof Format
        ? Exclude<Format["_schemaType"], undefined>
        : ResponseOf<Item>
      : ProviderResponseOf<Format>;

// biome-ignore lint/suspicious/noTsIgnore: whether the next line is an error depends on what the user has installed
/** @ts-ignore Only LangChain's own class knows a provider strategy's type, and LangChain may not be installed. */
type ProvidedBy<Format> = Format extends import("langchain").ProviderStrategy<infer Response> ? Response : unknown;
type ProviderResponseOf<Format> = unknown extends ProvidedBy<Format> ? Record<string, unknown> : ProvidedBy<Format>;

/** The types of the parameters that an agent was created with. */
export interface AgentTypes {
  Format: unknown;
  State: unknown;
  Context: unknown;
  Middleware: readonly unknown[];
  Tools?: unknown;
  Transformers?: unknown;
}

type Messages = BaseMessageLike | readonly BaseMessageLike[];

export type AgentState<Types extends AgentTypes> = { messages: BaseMessage[]; __interrupt__?: Interrupt[] } & OutputOf<
  Types["State"]
> &
  OfMiddleware<Types["Middleware"], "stateSchema", "output"> &
  (Types["Format"] extends undefined ? Nothing : { structuredResponse: ResponseOf<Types["Format"]> });

export type AgentResult<Types extends AgentTypes> = AgentState<Types> & { readonly run: RunInfo };

type AgentInput<Types extends AgentTypes> =
  | ({ messages: Messages } & Omit<InputOf<Types["State"]>, "messages"> &
      OfMiddleware<Types["Middleware"], "stateSchema", "input">)
  | CommandLike
  | null;

type ContextOf<Types extends AgentTypes> = OrEmpty<InputOf<Types["Context"]>> &
  OfMiddleware<Types["Middleware"], "contextSchema", "input">;

type CallConfig<Types extends AgentTypes> = RunnableConfig &
  Bounds & {
    store?: object;
    /** Every step is stored before the next begins, whatever is asked for here. */
    durability?: "sync" | "async" | "exit";
    subgraphs?: boolean;
  } & (Nothing extends ContextOf<Types> ? { context?: ContextOf<Types> } : { context: ContextOf<Types> });

type Modes = StreamMode | readonly StreamMode[] | undefined;

interface Payloads<State> {
  values: State;
  updates: Record<string, State>;
  messages: [BaseMessage, Record<string, Loose>];
  custom: Loose;
  tasks: Record<string, Loose>;
  checkpoints: StateSnapshot<State>;
  debug: Record<string, Loose>;
  tools: { toolCallId?: string; name: string } & (
    | { event: "on_tool_start"; input: unknown }
    | { event: "on_tool_event"; data: unknown }
    | { event: "on_tool_end"; output: unknown }
    | { event: "on_tool_error"; error: unknown }
  );
}

type Prefix<Subgraphs> = [Subgraphs] extends [true] ? [namespace: string[]] : [];

type StreamChunk<State, Mode extends Modes, Subgraphs> = Mode extends readonly (infer Each extends StreamMode)[]
  ? { [Name in Each]: [...Prefix<Subgraphs>, Name, Payloads<State>[Name]] }[Each]
  : [Subgraphs] extends [true]
    ? [string[], Payloads<State>[Mode extends StreamMode ? Mode : "updates"]]
    : Payloads<State>[Mode extends StreamMode ? Mode : "updates"];

type Stream<Types extends AgentTypes> = <
  Mode extends Modes = undefined,
  Subgraphs extends boolean = false,
  Encoding extends "text/event-stream" | undefined = undefined,
>(
  input: AgentInput<Types>,
  config?: CallConfig<Types> & { streamMode?: Mode; subgraphs?: Subgraphs; encoding?: Encoding },
) => Promise<
  IterableReadableStream<Encoding extends string ? Uint8Array : StreamChunk<AgentState<Types>, Mode, Subgraphs>>
>;

interface Threads<Types extends AgentTypes> {
  checkpointer: Loose;
  store: Loose;
  getState(config: RunnableConfig, options?: { subgraphs?: boolean }): Promise<StateSnapshot<AgentState<Types>>>;
  /** With a checkpointer: its checkpoints, newest first. */
  getStateHistory(
    config: RunnableConfig,
    options?: { limit?: number; before?: RunnableConfig },
  ): AsyncIterable<StateSnapshot<AgentState<Types>>>;
  updateState(config: RunnableConfig, values: object | null | undefined, asNode?: string): Promise<RunnableConfig>;
  /** Says whether a write in `run.unsettled` took effect, so that the thread no longer asks before every write. */
  settle(config: RunnableConfig, writeId: string, settlement: Settlement): Promise<void>;
}

export interface Agent<Types extends AgentTypes = AgentTypes & { Format: undefined }> extends Threads<Types> {
  readonly options: AgentParams;
  /** The agent as a Runnable, for use as a node of a `StateGraph`. */
  readonly graph: { stream: Stream<Types> } & Runnable<Loose, AgentState<Types>> & Threads<Types>;
  invoke(input: AgentInput<Types>, config?: CallConfig<Types>): Promise<AgentResult<Types>>;
  /** The same as `invoke`. */
  ainvoke(input: AgentInput<Types>, config?: CallConfig<Types>): Promise<AgentResult<Types>>;
  batch(
    inputs: AgentInput<Types>[],
    config?: CallConfig<Types> | CallConfig<Types>[],
    options?: RunnableBatchOptions & { returnExceptions?: false },
  ): Promise<AgentResult<Types>[]>;
  batch(
    inputs: AgentInput<Types>[],
    config: CallConfig<Types> | CallConfig<Types>[] | undefined,
    options: RunnableBatchOptions,
  ): Promise<(AgentResult<Types> | Error)[]>;
  stream: Stream<Types>;
  /** The same as `stream`. */
  astream: Stream<Types>;
  streamEvents(
    input: AgentInput<Types>,
    config?: CallConfig<Types> & { version?: "v1" | "v2"; streamMode?: Modes; encoding?: "text/event-stream" },
    filter?: Parameters<Runnable["streamEvents"]>[2],
  ): IterableReadableStream<StreamEvent>;
  withConfig(config: RunnableConfig & Bounds & { context?: Partial<ContextOf<Types>> }): this;
  drawMermaid(params?: Parameters<Graph["drawMermaid"]>[0]): Promise<string>;
  /** Sends the picture's text to mermaid.ink, as LangChain does. */
  drawMermaidPng(params?: Parameters<Graph["drawMermaidPng"]>[0]): Promise<Uint8Array<ArrayBuffer>>;
  getGraphAsync(config?: RunnableConfig): Promise<Graph>;
}
