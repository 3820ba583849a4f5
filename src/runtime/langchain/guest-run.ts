import { z } from "zod";
import { DEFAULT_LIMITS } from "../../governance/limits.js";
import { parse, stringify } from "../../journal/codec.js";
import { decisionSchema } from "../../journal/decision.js";
import { newId } from "../../journal/id.js";
import type { Progress } from "../../journal/progress.js";
import { memoryLog } from "../../journal/store.js";
import { Thread } from "../../journal/thread.js";
import { ReadWriteLock } from "../../util/read-write-lock.js";
import { type Toolset, toolsetOf } from "../calls/toolset.js";
import { activeRun, runAround, withRun } from "../execute.js";
import type { Caller, Host, StepConfig } from "../host.js";
import type { HookRuntime, ToolOutput } from "../middleware.js";
import type { Model } from "../model/binding.js";
import type { Approver } from "../params.js";
import type { Run } from "../run.js";
import type { Setup } from "../setup.js";
import { approversOf, underCaller } from "../subagents/bounds.js";
import { questionOf } from "./approval-shape.js";
import { resolveConfig } from "./config.js";
import { hostOf } from "./host.js";
import { KEYS } from "./langgraph.js";
import { graphOf, outerNodeOf } from "./node.js";
import { StateFields } from "./state.js";

/** What a `Guest` keeps in the agent's state: the fold of its journal. */
export interface Saved {
  progress: string;
}

/** By the value in the state, which stays one object until the agent reads it from a checkpoint. */
const guests = new WeakMap<Saved, Guest>();

/** One turn of LangChain's own agent. Each hook of `governanceMiddleware` is a short run of ours over its journal. */
export class Guest {
  readonly thread: Thread;
  /** Of the last request. After a resume each call brings its own tool. */
  request: { model?: Model; tools: Toolset } = { tools: toolsetOf([]) };
  /** LangChain starts all calls of a reply at once. They take the lock in their order. */
  queue: Promise<unknown> = Promise.resolve();
  readonly lock = new ReadWriteLock();
  /** By call id, the results of this reply's writes, for middleware that tries a call again. */
  readonly writes = new Map<string, ToolOutput>();
  #savedUnknown = 0;
  readonly #caller: Caller | undefined;

  constructor({ configurable }: HookRuntime, saved?: Saved) {
    const around = outerNodeOf({ configurable: configurable ?? {} });
    const outer = runAround(around?.run);
    this.#caller =
      outer && !outer.isOver ? { run: outer, ...(around?.run === outer && { callId: around.callId }) } : undefined;
    const log = memoryLog(String(configurable?.thread_id ?? newId()));
    const base = saved && { messages: [], values: {}, progress: parse<Progress>(saved.progress) };
    this.thread = new Thread({ ...log, base });
    this.thread.append({ type: saved ? "run_resumed" : "run_started" });
    this.#savedUnknown = this.thread.unknownWrites.length;
  }

  static of(runtime: HookRuntime, saved: Saved | undefined): Guest {
    const guest = (saved && guests.get(saved)) ?? new Guest(runtime, saved);
    if (saved) guests.set(saved, guest);
    return guest;
  }

  save(): Saved {
    const saved = { progress: stringify(this.thread.progress) };
    this.#savedUnknown = this.thread.unknownWrites.length;
    guests.set(saved, this);
    return saved;
  }

  /** Does `work` as a run. `hosting` gives what LangChain's agent does in our loop's place. */
  run<Result extends object>(
    given: Setup,
    runtime: HookRuntime,
    hosting: (config: StepConfig, run: Run) => Partial<Host>,
    work: (run: Run) => Promise<Result>,
  ): Promise<Result> {
    const { thread } = this;
    const { signal, context, writer = () => {}, interrupt } = runtime;
    // LangChain's own limit counts the nodes of its graph, and is not ours to halve.
    const config = resolveConfig({ signal, context, recursionLimit: DEFAULT_LIMITS.maxSteps * 2 });
    const caller = this.#caller;
    const outer = caller?.run ?? activeRun.getStore();
    const own = { ...given, name: config.metadata?.lc_agent_name as string | undefined };
    const bound = outer ? underCaller(own, outer) : own;
    // A resumed call would not know of a write that was lost since the last save, and so would not wait for its answer.
    const suspend = () =>
      config.configurable[KEYS.checkpointer] && thread.unknownWrites.length === this.#savedUnknown
        ? byInterrupt
        : false;
    const setup: Setup = {
      ...bound,
      limits: { ...bound.limits, ...WHOLE_RESULTS },
      ceiling: { ...bound.ceiling, ...WHOLE_RESULTS },
      model: async () => this.request.model ?? given.model(undefined),
      approversOf: (call) => approversOf(bound, call).map((approve) => approve ?? suspend()),
      wantsTokens: false,
    };
    const fields = { state: new StateFields(undefined, []), includeAgentName: undefined };
    const createHost = (run: Run): Host => ({
      ...hostOf(graphOf(run, config, fields)),
      trace: (_input, traced) => traced(),
      ...hosting({ ...config, signal: run.signal, writer, interrupt }, run),
    });
    return withRun({ setup, thread, log: memoryLog(thread.id), input: undefined, config, createHost, caller }, work);
  }
}

/** The agent has no `read_evidence`, so a cut result would be lost. */
const WHOLE_RESULTS = { maxResultChars: Number.POSITIVE_INFINITY, maxResultLines: Number.POSITIVE_INFINITY };

const answerSchema = z.object({ decisions: z.tuple([decisionSchema]), by: z.string().optional() });

/** Suspends the graph. When the call runs again, this returns the answer. */
const byInterrupt: Approver = async ({ tool, args, reason }) => {
  const { interrupt } = await import("@langchain/langgraph");
  const { data } = answerSchema.safeParse(interrupt(questionOf({ name: tool, args }, reason)));
  if (data) return { ...data.decisions[0], by: data.by };
  return { type: "reject", message: 'the answer was not one decision, as in { decisions: [{ type: "approve" }] }' };
};
