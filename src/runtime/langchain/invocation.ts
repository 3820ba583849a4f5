import { type Interrupt, isFinished } from "../../journal/entries.js";
import type { ThreadLog } from "../../journal/store.js";
import { Thread } from "../../journal/thread.js";
import type { RunInfo } from "../events.js";
import { activeRun, runTurns, withRun } from "../execute.js";
import type { Host } from "../host.js";
import type { Bounds } from "../params.js";
import type { Run } from "../run.js";
import type { Setup } from "../setup.js";
import type { KeptBounds } from "../subagents/bounds.js";
import { underCaller, withBounds } from "../subagents/bounds.js";
import { checkContext, type StreamedConfig } from "./config.js";
import { handoffTo } from "./handoff.js";
import { admit } from "./input.js";
import { GraphInterrupt, isCommand } from "./langgraph.js";
import { type Graph, graphOf } from "./node.js";
import { place, type Stores } from "./placement.js";
import { streamCheckpoint, streamInterrupts } from "./stream.js";

export type RunResult = Record<string, unknown> & { __interrupt__?: Interrupt[]; readonly run: RunInfo };

interface Agent extends Omit<Stores, "isDelegate">, Pick<Graph, "state" | "includeAgentName"> {
  setup: Setup;
  contextSchema?: unknown;
  /** The run whose delegate this is. */
  parent?: Run;
}

/** Takes one input to its result: a new turn, an answer to a question, or `null` to go on. */
export async function runAgent(
  agent: Agent,
  given: unknown,
  { bounds = [], ...resolved }: StreamedConfig,
  hostOf: (graph: Graph) => Host,
): Promise<RunResult> {
  const { state, parent, includeAgentName } = agent;
  await state.ready();
  const stores = { ...agent, isDelegate: parent !== undefined };
  const { log, input, config, nested, caller, subagents, head } = await place(stores, state, given, resolved);
  let graph!: Graph;
  const createHost = (run: Run) => {
    graph = graphOf(run, config, { state, includeAgentName, head });
    return hostOf(graph);
  };
  const job = await readied(log, () => {
    const thread = new Thread(log);
    // The parent's hooks run in a delegate too, and may need what they have noted in the state.
    if (parent && !log.base)
      Object.assign(thread.values, state.tracked({ ...parent.root.thread.values, ...parent.thread.values }));
    // Work that a tool leaves behind keeps the rules of its run, even when that has ended.
    const outer = caller?.run ?? activeRun.getStore();
    // A thread of its own can be resumed from outside the caller, so it stores the caller's rules.
    const inherited = thread.durable && outer && (caller?.isDetached ?? !parent) ? outer.setup.policy.rules : [];
    const own = [
      ...boundsToResume(thread, input, bounds),
      ...bounds,
      ...inherited.map((permissions) => ({ permissions, isInherited: true })),
    ].reduce(withBounds, agent.setup);
    return { thread, setup: outer && !parent ? underCaller(own, outer) : own };
  });

  const result = await withRun({ ...job, log, input, config, createHost, caller, parent }, async (run) => {
    checkContext(agent.contextSchema, config);
    const admission = await admit(graph, input, log.waited);
    if (admission !== "nothing_to_do")
      return resultOf(graph, await runTurns(run, { resumed: admission === "resumed" }));
    await run.thread.flush();
    run.host.stream();
    return resultOf(graph, run.info(run.thread.progress.run.stopReason ?? "aborted"));
  });
  if (graph.handoff && !result.__interrupt__)
    throw handoffTo(resolved.configurable.checkpoint_ns, graph.handoff, graph.run.thread.messages);
  if (!nested || !result.__interrupt__) return result;
  if (subagents) subagents.isWaiting = true;
  throw new GraphInterrupt(result.__interrupt__);
}

/** Lets go of the thread if the run cannot be set up. */
async function readied<Job>(log: ThreadLog, prepare: () => Job): Promise<Job> {
  try {
    return prepare();
  } catch (error) {
    await log.release();
    throw error;
  }
}

/** Whoever resumes a run, such as an approver's screen, need not know what its caller had added. */
function boundsToResume({ progress: { run } }: Thread, input: unknown, given: readonly Bounds[]): KeptBounds[] {
  const resumes = (input == null || isCommand(input)) && !isFinished(run.stopReason);
  const kept = (resumes && (run.bounds as KeptBounds[] | undefined)) || [];
  const hasApprover = given.some(({ permissions }) => permissions?.approve);
  // Nobody may approve in the place of an approver that is gone.
  return kept.map((one) =>
    one.hadApprover && !hasApprover ? { ...one, permissions: { ...one.permissions, approve: false } } : one,
  );
}

function resultOf(graph: Graph, info: RunInfo): RunResult {
  const { thread } = graph.run;
  const { interrupts } = thread;
  streamCheckpoint(graph);
  if (interrupts.length > 0) streamInterrupts(graph, interrupts);
  const result = {
    messages: [...thread.messages],
    ...graph.state.output(thread.values),
    ...(interrupts.length > 0 && { __interrupt__: interrupts }),
  };
  // Not enumerable, so that the result has exactly LangChain's keys.
  return Object.defineProperty(result, "run", { value: info }) as typeof result & RunResult;
}
