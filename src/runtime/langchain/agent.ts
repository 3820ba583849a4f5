import { mergeConfigs, Runnable, type RunnableBatchOptions, type RunnableConfig } from "@langchain/core/runnables";
import type { Graph } from "@langchain/core/runnables/graph";
import { IterableReadableStream } from "@langchain/core/utils/stream";
import pLimit from "p-limit";
import type { Settlement } from "../../journal/entries.js";
import { Thread } from "../../journal/thread.js";
import { UserFixableError } from "../../util/errors.js";
import type { RunConfig } from "../host.js";
import type { AgentParams, Bounds } from "../params.js";
import type { Setup } from "../setup.js";
import type { Checkpointer } from "./checkpointer.js";
import { boundsIn, resolveConfig, type StreamedConfig } from "./config.js";
import { outlineOf, pictureOf } from "./drawing.js";
import { hostOf } from "./host.js";
import { type RunResult, runAgent } from "./invocation.js";
import { builderOf, KEYS, noCheckpointer } from "./langgraph.js";
import { addressOf, place } from "./placement.js";
import { openRunStream } from "./run-stream.js";
import { StateFields } from "./state.js";
import { type StreamOptions, streamRun } from "./stream.js";
import { type StateSnapshot, stateOfCheckpoint, stateOfThread, updateThread } from "./thread-state.js";

type Options = RunnableConfig & StreamOptions;

/** Where `streamEvents` keeps the config from core's defaults, which would turn 20 steps into 13. */
const RESOLVED = "oncall_harness_config";

/** What `createAgent` returns. Its types are in langchain/types.ts. Unlike LangChain's, it is a Runnable and its own `graph`. */
export class GovernedAgent extends Runnable<unknown, unknown> {
  readonly lc_namespace = ["oncall-harness"];
  checkpointer: Checkpointer | boolean | undefined;
  store: object | undefined;
  readonly description: string | undefined;
  readonly #setup: Setup;
  readonly #state: StateFields;
  readonly #defaults: RunnableConfig;
  readonly #bounds: readonly Bounds[];

  constructor(
    readonly options: AgentParams,
    setup: Setup,
    defaults: RunnableConfig = {},
    bounds: readonly Bounds[] = [],
  ) {
    super();
    const { name, signal, stateSchema, middleware = [] } = options;
    if (options.includeAgentName !== undefined && options.includeAgentName !== "inline") {
      throw new UserFixableError(`Invalid agent name mode: ${options.includeAgentName}. Needs to be one of: "inline"`);
    }
    this.name = name ?? "LangGraph";
    this.description = options.description;
    this.checkpointer = options.checkpointer as Checkpointer | boolean | undefined;
    this.store = options.store;
    this.#setup = setup;
    this.#bounds = bounds;
    this.#state = new StateFields(stateSchema, middleware);
    const metadata = { ls_integration: "langchain_create_agent", ...(name && { lc_agent_name: name }) };
    this.#defaults = mergeConfigs({ metadata, configurable: { ls_agent_type: "root" }, signal }, defaults);
  }

  get graph(): this {
    return this;
  }

  /** What `withConfig` has set. */
  get config(): RunnableConfig {
    return this.#defaults;
  }

  override withConfig(config: RunnableConfig): GovernedAgent {
    const { checkpointer, store } = this;
    const bounds = [...this.#bounds, ...boundsIn(config)];
    const agent = new GovernedAgent(this.options, this.#setup, mergeConfigs(this.#defaults, config), bounds);
    return Object.assign(agent, { checkpointer, store });
  }

  override async invoke(input: unknown, options?: Options): Promise<unknown> {
    if (options?.streamMode === undefined || options.streamMode === "values")
      return this.#run(input, this.#resolve(options));
    const chunks: unknown[] = [];
    for await (const chunk of this._streamIterator(input, { ...options, encoding: undefined })) chunks.push(chunk);
    return chunks;
  }

  ainvoke(input: unknown, options?: Options): Promise<unknown> {
    return this.invoke(input, options);
  }

  override async batch(
    inputs: unknown[],
    options?: Options | Options[],
    batchOptions?: RunnableBatchOptions,
  ): Promise<unknown[]> {
    const optionsAt = (index: number) => (Array.isArray(options) ? options[index] : options);
    const pool = pLimit(optionsAt(0)?.maxConcurrency ?? batchOptions?.maxConcurrency ?? Number.POSITIVE_INFINITY);
    const results = inputs.map((input, index) => pool(() => this.invoke(input, optionsAt(index))));
    return Promise.all(
      batchOptions?.returnExceptions ? results.map((result) => result.catch((error) => error)) : results,
    );
  }

  override async stream(input: unknown, options?: Options): Promise<IterableReadableStream<unknown>> {
    return IterableReadableStream.fromAsyncGenerator(this._streamIterator(input, options));
  }

  astream(input: unknown, options?: Options): Promise<IterableReadableStream<unknown>> {
    return this.stream(input, options);
  }

  override _streamIterator(input: unknown, options: Options = {}): AsyncGenerator<unknown> {
    // Core has laid the event stream's callback and signal over what `streamEvents` resolved.
    const resolved = Reflect.get(options, RESOLVED) as RunConfig | undefined;
    const config = resolved
      ? { ...resolved, callbacks: options.callbacks, signal: options.signal, runId: options.runId }
      : this.#resolve(options);
    const { streamMode = config.configurable[KEYS.taskId] ? "values" : "updates", subgraphs, encoding } = options;
    return streamRun(config, { streamMode, subgraphs, encoding: resolved ? undefined : encoding }, (streamed) =>
      this.#run(input, streamed),
    );
  }

  override streamEvents(
    input: unknown,
    options?: Options & { version?: string; transformers?: readonly unknown[] },
    filter?: object,
  ): IterableReadableStream<never> {
    const { version = "v2", streamMode, subgraphs, encoding } = options ?? {};
    const config = this.#resolve(options);
    if (version === "v3") {
      const stream = (modes: StreamOptions, signal: AbortSignal) =>
        streamRun({ ...config, signal: mergeConfigs(config, { signal }).signal }, modes, (streamed) =>
          this.#run(input, streamed),
        );
      // This version returns a promise of a run, as core's type for it does not say.
      return openRunStream(stream, [...this.streamTransformers, ...(options?.transformers ?? [])], encoding) as never;
    }
    const forCore = { ...config, timeout: undefined, streamMode, subgraphs, encoding, version, [RESOLVED]: config };
    return super.streamEvents(input, forCore as { version: "v2" }, filter) as IterableReadableStream<never>;
  }

  async getState(options: RunnableConfig): Promise<StateSnapshot> {
    const config = this.#resolve(options);
    await this.#state.ready();
    const { thread_id } = addressOf(this.#withStore(config));
    const { journal } = this.options;
    if (journal)
      return stateOfThread(new Thread(await journal.peek(thread_id)), this.#parts, { configurable: { thread_id } });
    const tuple = await this.#saver().getTuple({ configurable: addressOf(config) });
    return tuple ? stateOfCheckpoint(tuple, this.#parts) : { values: {}, next: [], tasks: [], config: options };
  }

  async *getStateHistory(options: RunnableConfig, filter?: object): AsyncGenerator<StateSnapshot> {
    await this.#state.ready();
    if (this.options.journal) {
      throw new UserFixableError(
        "A journal has entries, and no checkpoints. Read a thread's with journal.read(threadId).",
      );
    }
    const saver = this.#saver();
    for await (const tuple of saver.list({ configurable: addressOf(this.#resolve(options)) }, filter)) {
      yield stateOfCheckpoint(tuple, this.#parts);
    }
  }

  async updateState(
    options: RunnableConfig,
    values: object | null | undefined,
    asNode?: string,
  ): Promise<RunnableConfig> {
    const config = this.#withStore(this.#resolve(options));
    const { thread_id } = addressOf(config);
    const { log } = await this.#place(null, config);
    try {
      await updateThread(new Thread(log), this.#parts, values, asNode);
    } finally {
      await log.release();
    }
    return (await this.getState({ configurable: { thread_id } })).config;
  }

  async settle(options: RunnableConfig, writeId: string, settlement: Settlement): Promise<void> {
    const { log } = await this.#place(null, this.#withStore(this.#resolve(options)));
    try {
      const thread = new Thread(log);
      await thread.receive();
      if (typeof settlement?.happened !== "boolean" || !thread.progress.openWrites.some(({ id }) => id === writeId)) {
        throw new UserFixableError("settle takes the id of a write in run.unsettled, and { happened: true } or false.");
      }
      thread.settle(writeId, settlement);
      await thread.flush();
    } finally {
      await log.release();
    }
  }

  #run(input: unknown, { timeout, ...config }: RunConfig): Promise<RunResult> {
    if (timeout === undefined) {
      const { checkpointer } = this;
      const { journal, contextSchema, includeAgentName } = this.options;
      const agent = { ...this.#parts, checkpointer, journal, contextSchema, includeAgentName };
      return runAgent(agent, input, config, hostOf);
    }
    const controller = new AbortController();
    const expire = () =>
      controller.abort(new DOMException(`The run took longer than its timeout of ${timeout} ms.`, "TimeoutError"));
    const timer = setTimeout(expire, timeout);
    const { signal } = mergeConfigs(config, { signal: controller.signal });
    return this.#run(input, { ...config, signal }).finally(() => clearTimeout(timer));
  }

  async #place(input: unknown, config: RunConfig) {
    await this.#state.ready();
    return place({ checkpointer: this.checkpointer, journal: this.options.journal }, this.#state, input, config);
  }

  get #parts() {
    return { setup: this.#setup, state: this.#state };
  }

  #resolve(options: object | undefined): StreamedConfig {
    const config = resolveConfig(this.#defaults, options);
    return { ...config, store: config.store ?? this.store, bounds: [...this.#bounds, ...boundsIn(options)] };
  }

  #withStore(config: RunConfig): RunConfig {
    if (!this.options.journal) this.#saver();
    return config;
  }

  #saver(): Checkpointer {
    if (typeof this.checkpointer !== "object") throw noCheckpointer();
    return this.checkpointer;
  }

  /** LangGraph's server looks here for the state's schema. There is no graph to add to. */
  get builder(): object {
    return builderOf(() => this.#state.jsonSchema());
  }

  get streamTransformers(): unknown[] {
    const { middleware = [], streamTransformers = [] } = this.options;
    return [...middleware.flatMap((one) => one.streamTransformers ?? []), ...streamTransformers];
  }

  override getGraph(): Graph {
    return outlineOf(this.#setup);
  }

  getGraphAsync(config?: RunnableConfig): Promise<Graph> {
    return pictureOf(this.options, this.#setup, config);
  }

  async drawMermaid(params?: Parameters<Graph["drawMermaid"]>[0]): Promise<string> {
    return (await this.getGraphAsync()).drawMermaid(params);
  }

  async drawMermaidPng(params?: Parameters<Graph["drawMermaidPng"]>[0]): Promise<Uint8Array> {
    const image = await (await this.getGraphAsync()).drawMermaidPng(params);
    return new Uint8Array(await image.arrayBuffer());
  }

  /** As in LangChain, an agent inside a tool is not known until it runs. */
  *getSubgraphs(): Generator<never> {}

  async *getSubgraphsAsync(): AsyncGenerator<never> {}
}
