import { AsyncResource } from "node:async_hooks";
import { setMaxListeners } from "node:events";
import { type BudgetUse, Ledger, type Spend } from "../governance/ledger.js";
import { DEFAULT_LIMITS, type Limits, lowered } from "../governance/limits.js";
import type { Limit, StopReason, Usage } from "../journal/entries.js";
import type { Thread } from "../journal/thread.js";
import { unsettledOf } from "../journal/writes.js";
import { UserFixableError } from "../util/errors.js";
import type { EarlyCalls } from "./calls/early.js";
import { type Toolset, toolsetOf } from "./calls/toolset.js";
import { MessageCopies } from "./context/message-copies.js";
import { readEvidenceTool } from "./context/read-evidence.js";
import { Viewer } from "./context/view.js";
import type { EventData, RunInfo } from "./events.js";
import type { Caller, Host, Hosting } from "./host.js";
import type { SentStep } from "./model/step.js";
import type { Setup } from "./setup.js";
import type { Tracing } from "./telemetry/tracing.js";

const WARN_AT = 0.8;

const topicsSaid = new WeakMap<Thread, Set<string>>();

/** One pass of the loop over a thread. What must outlast the pass is in the journal, not here. */
export class Run {
  /** The run at the top of the delegates. Its journal holds the breakers and the evidence of them all. */
  readonly root: Run;
  readonly caller: Caller | undefined;
  readonly context: unknown;
  readonly limits: Readonly<Required<Limits>>;
  readonly ledger: Ledger;
  readonly signal: AbortSignal;
  readonly copies = new MessageCopies();
  readonly viewer: Viewer;
  readonly host: Host;
  /** Only in a process that records spans. */
  tracing: Tracing | undefined;
  #earlyCalls: EarlyCalls | undefined;
  #lastStep: SentStep | undefined;
  #suspended = false;
  readonly #controller = new AbortController();
  #hasHandedOver = false;
  #isOver = false;
  /** A model that was called under `maxCostUsd` and has no price. */
  #unpriced: string | undefined;
  /** The calls whose sub-agents have started a known write, and whether one of those would make it again on a resume. */
  #haveWritten: Map<string, boolean> | undefined;
  readonly #callersContext = new AsyncResource("oncall-harness.run");
  #narrowed: { key: readonly unknown[]; toolset: Toolset } | undefined;

  constructor(
    readonly setup: Setup,
    readonly thread: Thread,
    { config, createHost, caller }: Hosting,
    readonly parent?: Run,
  ) {
    this.root = parent?.root ?? this;
    this.caller = caller ?? (parent && { run: parent });
    this.context = config.context;
    this.viewer = new Viewer(setup.hooks.wrapModelCall.length > 0);
    const own = { ...DEFAULT_LIMITS, maxSteps: Math.ceil(config.recursionLimit / 2), ...setup.limits };
    const limits = lowered(own, setup.ceiling);
    const maxParallel = Math.min(limits.maxParallel, config.maxConcurrency ?? limits.maxParallel);
    this.limits = Object.assign({}, limits, { maxParallel });
    // The caller's own, because a graph in between may pass an abort on late.
    const outer = [config.signal, this.caller?.run.signal].filter((signal) => signal !== undefined);
    this.signal = outer.length > 0 ? AbortSignal.any([this.#controller.signal, ...outer]) : this.#controller.signal;
    setMaxListeners(0, this.signal);
    const onCharge = (spend: Spend, usage: Usage) => this.#onCharge(spend, usage);
    this.ledger = new Ledger({ thread, delegate: this.delegate, limits: this.limits, prices: setup.prices, onCharge });
    this.host = createHost(this);
  }

  /** The reads that were started while the last reply was still streaming. */
  get earlyCalls(): EarlyCalls | undefined {
    return this.#earlyCalls;
  }

  /** The request of the last step, if it got its reply. */
  get lastStep(): SentStep | undefined {
    return this.#lastStep;
  }

  /** A step waits for a person, so the loop stops after it. */
  get suspended(): boolean {
    return this.#suspended;
  }

  /** A tool has passed the conversation on to another agent, so the run ends after it. */
  get hasHandedOver(): boolean {
    return this.#hasHandedOver;
  }

  /** The name of the sub-agent that this run is. */
  get delegate(): string | undefined {
    return this.parent && this.setup.name;
  }

  /** How the journals of the runs around it name it. */
  get label(): string {
    return this.setup.name ?? "agent";
  }

  /**
   * The runs around this one that keep breakers and open writes, innermost first, each with its call that this run is
   * in. A delegate keeps none, and a run that has ended takes no more entries.
   */
  get outerRuns(): Caller[] {
    const { caller } = this;
    if (!caller || (!this.parent && caller.run.isOver)) return [];
    return [...(caller.run.parent ? [] : [caller]), ...caller.run.outerRuns];
  }

  /** The runs whose breakers, open writes and stops hold for this one's calls. */
  get governors(): Run[] {
    const outer = this.outerRuns.map(({ run }) => run);
    return this.parent ? outer : [this, ...outer];
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  /** The agent's tools as the run has narrowed them, and `read_evidence` once there is something to read. */
  get tools(): Toolset {
    const all = this.setup.tools();
    const { hasCut, run } = this.thread.progress;
    if (!hasCut && !run.onlyTools) return all;
    const key = [all, hasCut, run.onlyTools];
    if (this.#narrowed?.key.every((part, index) => part === key[index])) return this.#narrowed.toolset;
    const kept = all.offered.filter(({ name }) => run.onlyTools?.has(String(name)) ?? true);
    const toolset = toolsetOf(hasCut && !all.profiles.has(readEvidenceTool.name) ? [...kept, readEvidenceTool] : kept);
    this.#narrowed = { key, toolset };
    return toolset;
  }

  /** Calls a function in the caller's context, where a model call is not traced and charged as part of this run. */
  outside<Args extends unknown[], Result>(work: (...args: Args) => Result, ...args: Args): Result {
    return this.#callersContext.runInAsyncScope(work, undefined, ...args);
  }

  beginStep(earlyCalls: EarlyCalls | undefined): void {
    this.#earlyCalls = earlyCalls;
    this.#lastStep = undefined;
  }

  endStep(step: SentStep): void {
    this.#lastStep = step;
  }

  suspend(): void {
    this.#suspended = true;
  }

  handOver(): void {
    this.#hasHandedOver = true;
  }

  close(): void {
    this.#isOver = true;
    this.ledger.close();
    this.tracing?.close();
  }

  /** Notes that this call, and each call around it, has led to a known write and so must not be tried again. */
  noteWriteIn(callId: string | undefined, isDetached = false): void {
    const key = `${this.thread.progress.graphStep} ${callId}`;
    this.#haveWritten ??= new Map();
    this.#haveWritten.set(key, isDetached || this.#haveWritten.get(key) === true);
    this.caller?.run.noteWriteIn(this.caller.callId, this.caller.isDetached);
  }

  /** Whether to suspend this run would start a tool again whose other sub-agent would then repeat a write. */
  get wouldRepeatWrite(): boolean {
    if (!this.caller || this.caller.isDetached) return false;
    const { run, callId } = this.caller;
    return run.#haveWritten?.get(`${run.thread.progress.graphStep} ${callId}`) === true || run.wouldRepeatWrite;
  }

  hasWrittenIn(callId: string): boolean {
    return this.#haveWritten?.has(`${this.thread.progress.graphStep} ${callId}`) ?? false;
  }

  /** The error for a cost limit that cannot be kept, here or in a run around this one. */
  get missingPrice(): Error | undefined {
    if (this.#unpriced === undefined) return this.caller?.run.missingPrice;
    const fix = `Give it one, as in prices: { "${this.#unpriced || "*"}": { input: 2, output: 8 } }.`;
    const model = this.#unpriced || "a model without a name";
    return new UserFixableError(`There is no price for ${model}, so limits.maxCostUsd cannot be kept. ${fix}`);
  }

  /** Treats the run's time as spent, so that it wraps up. */
  expire(): void {
    Object.assign(this.limits, { maxDurationMs: 0 });
  }

  /** The budget gate: the limit that forbids another step, if any. */
  limitReached(): Limit | undefined {
    const use = this.#checkBudget();
    if (use && use.used >= use.limit) {
      if (this.isFirst(`${use.budget} ${use.limit} exceeded`)) this.emit({ type: "budget_exceeded", ...use });
      return "budget";
    }
    return this.thread.progress.run.steps >= this.limits.maxSteps ? "max_steps" : undefined;
  }

  emit(event: EventData): void {
    this.tracing?.observe(event);
    // To its parent's listeners a delegate is a part of that run.
    if (!this.parent || (event.type !== "run_start" && event.type !== "run_end")) this.tell(event);
  }

  /** Passes an event to the listeners of this run and of those around it. */
  tell(event: EventData): void {
    const { delegate, root, setup } = this;
    if (setup.emit) root.outside(setup.emit, { ...(delegate && { delegate }), ...event, ...root.identity });
    if (!root.caller || root.caller.run.isOver || /^(run_start|run_end|token)$/.test(event.type)) return;
    root.caller.run.tell(Object.assign({ delegate: this.label }, event));
  }

  /** What events and requests for approval say of the run that they belong to. */
  get identity(): { threadId: string; runId: string; context?: unknown } {
    const { thread, context } = this;
    return { threadId: thread.id, runId: thread.progress.run.id, ...(context !== undefined && { context }) };
  }

  warn(message: string): void {
    if (this.isFirst(message)) this.emit({ type: "warning", message: this.setup.mask(message) });
  }

  /** True once for each topic, over the run and its sub-agents. */
  isFirst(topic: string): boolean {
    const said = topicsSaid.get(this.root.thread) ?? new Set();
    topicsSaid.set(this.root.thread, said);
    const key = `${this.root.thread.progress.run.id} ${topic}`;
    return !said.has(key) && Boolean(said.add(key));
  }

  /** Stops all that the run still has going. */
  abort(reason: unknown): void {
    this.earlyCalls?.cancel();
    this.#controller.abort(reason);
  }

  info(stopReason: StopReason): RunInfo {
    const { steps, usage } = this.thread.progress.run;
    const unsettled = unsettledOf(this.thread.unknownWrites);
    const info = {
      threadId: this.thread.id,
      steps,
      messages: [...this.thread.messages],
      usage: { ...usage },
      stopReason,
    };
    return unsettled.length > 0 ? { ...info, unsettled } : info;
  }

  #checkBudget(): BudgetUse | undefined {
    const use = this.ledger.tightestOf();
    if (use && use.used >= use.limit * WARN_AT && this.isFirst(`${use.budget} ${use.limit}`))
      this.emit({ type: "budget_warning", ...use });
    return use;
  }

  #onCharge({ models: [model = ""] }: Spend, usage: Usage): void {
    if (usage.costUsd === undefined && Number.isFinite(this.limits.maxCostUsd)) this.#unpriced ??= model;
    this.#checkBudget();
  }
}
