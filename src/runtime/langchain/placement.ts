import { randomUUID } from "node:crypto";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { isFinished } from "../../journal/entries.js";
import { memoryLog, type ThreadLog, type ThreadStore } from "../../journal/store.js";
import { UserFixableError } from "../../util/errors.js";
import { runAround } from "../execute.js";
import type { Caller, RunConfig } from "../host.js";
import { type Address, type Checkpointer, holdCheckpoint } from "./checkpointer.js";
import { Command, GraphInterrupt, isGraphInterrupt, KEYS, type Scratchpad } from "./langgraph.js";
import { type Graph, type OuterNode, outerNodeOf } from "./node.js";
import type { StateFields } from "./state.js";
import { Subagents } from "./subagents.js";

export interface Stores {
  checkpointer?: Checkpointer | boolean | undefined;
  journal?: ThreadStore | undefined;
  /** A delegate is stored only when it has to wait, so that its steps cost no checkpoints. */
  isDelegate?: boolean;
}

/** Where one call of the agent runs. */
interface Placement {
  log: ThreadLog;
  config: RunConfig;
  /** The input, or what stands in for it when a graph around us runs its node again. */
  input: unknown;
  /** A graph or a tool around us keeps the thread, so our interrupts go up to it. */
  nested: boolean;
  caller: Caller | undefined;
  head?: Graph["head"];
  /** Where the thread is, if one of our nodes keeps it. */
  subagents?: Subagents | undefined;
}

const ENDS_WITH_RUN = { endsWithRun: true } as const;

/** `interrupt()` wants to see a checkpointer. With a journal it sees this one, which keeps nothing. */
const NO_SAVER = {
  getTuple: async () => undefined,
  put: async (config: unknown) => config,
  putWrites: async () => {},
  getNextVersion: (current = 0) => current + 1,
};

/** Throws for the question of a graph inside a node on a journal: resumed, it would repeat all that it has done. */
export function assertResumable(error: unknown, { configurable }: Pick<RunConfig, "configurable">): void {
  const { interruptCounter, resume } = configurable[KEYS.scratchpad] as Scratchpad;
  if (!isGraphInterrupt(error) || configurable[KEYS.checkpointer] !== NO_SAVER || interruptCounter >= resume.length)
    return;
  if (outerNodeOf({ configurable })?.subagents?.isWaiting) return;
  throw new UserFixableError(
    "A graph of LangGraph's inside this tool asked a person, and a journal or a delegate cannot keep its place. Call it from an agent with a checkpointer instead, or make it with createAgent from oncall-harness.",
  );
}

/** Finds and locks the thread of a call: the agent's own, a part of the thread of a graph around it, or a temporary one. */
export async function place(stores: Stores, state: StateFields, input: unknown, given: RunConfig): Promise<Placement> {
  const { checkpointer, journal } = stores;
  const { configurable, signal } = given;
  const outer = configurable[KEYS.scratchpad] as Scratchpad | undefined;
  const ambientThread = AsyncLocalStorageProviderSingleton.getRunnableConfig()?.configurable?.thread_id;
  const threadId = configurable.thread_id === undefined ? undefined : String(configurable.thread_id);
  const ownSaver = typeof checkpointer === "object" ? checkpointer : undefined;
  // An agent that is given a thread of its own keeps it, wherever it is called from.
  const isRoot = !outer || (Boolean(ownSaver ?? journal) && configurable.thread_id !== ambientThread);
  if (isRoot && checkpointer === true) throw new UserFixableError("checkpointer: true cannot be used for root graphs.");

  const { caller, node } = callerOf(given, isRoot);
  if (caller) caller.isDetached = isRoot || checkpointer === false;
  const inherited =
    configurable[KEYS.checkpointer] === NO_SAVER || stores.isDelegate
      ? undefined
      : (configurable[KEYS.checkpointer] as Checkpointer | undefined);
  const saver = checkpointer === false ? undefined : isRoot ? ownSaver : inherited;
  const keptByNode = !saver && checkpointer !== false && node?.run.thread.durable ? node : undefined;
  const overAllCalls = checkpointer === true && !keptByNode;
  const checkpoint_ns =
    outer && !isRoot ? nestedNamespace(String(configurable.checkpoint_ns), outer, overAllCalls) : "";
  const keptByJournal = isRoot && journal !== undefined && threadId !== undefined;
  const metadata = Object.assign({}, given.metadata, threadId !== undefined && { thread_id: threadId });
  const own = { checkpoint_ns, [KEYS.checkpointer]: keptByJournal || keptByNode ? NO_SAVER : saver };
  const config = { ...given, metadata, configurable: Object.assign({}, configurable, own) };

  const placed = { config, input, caller, nested: false };
  const isNode = outer !== undefined && String(given.metadata?.thread_id) === threadId;
  if (keptByJournal && configurable.checkpoint_id) {
    throw new UserFixableError("A journal has no checkpoint_id. To go on from an earlier entry, use journal.fork.");
  }
  if (keptByJournal) return { ...placed, log: await journal.hold(threadId, signal), nested: isNode };
  if (keptByNode) keptByNode.subagents ??= new Subagents(keptByNode.run.thread, keptByNode.waiting?.subagents);
  const subagents = keptByNode?.subagents;
  const checkpoints = saver && (await holdCheckpoint(saver, addressOf(config), state, signal));
  const log = checkpoints ?? (await subagents?.hold(checkpoint_ns, threadId ?? randomUUID()));
  const head = checkpoints?.head;
  if (!log || !outer || isRoot)
    return { ...placed, head, log: log ?? Object.assign(memoryLog(threadId ?? randomUUID()), ENDS_WITH_RUN) };

  // The node around us runs again from its start, with the input that began our run.
  const run = log.base?.progress?.run;
  const again = run && (!overAllCalls || (configurable[KEYS.resuming] === true && !isFinished(run.stopReason)));
  const resumed =
    again && new Command({ resume: run.interrupts.size > 0 ? answerFrom(configurable, outer) : undefined });
  return { ...placed, head, log, input: resumed || input, nested: true, subagents };
}

/** The run that a call of the agent is made in, and its `node` if no graph and no thread of the agent's own is between. */
function callerOf(config: RunConfig, isRoot: boolean): { caller?: Caller; node?: OuterNode | undefined } {
  const around = outerNodeOf(config);
  const run = runAround(around?.run);
  if (!run || run.isOver) return {};
  if (around?.run !== run) return { caller: { run } };
  if (around.isEarly) {
    // The agent may write or ask, so the tool has to run again in its turn.
    run.earlyCalls?.cancel();
    throw new GraphInterrupt([]);
  }
  const node = !isRoot && around.scratchpad === config.configurable[KEYS.scratchpad] ? around : undefined;
  return { caller: { run, callId: around.callId, keepsApprovals: node !== undefined }, node };
}

export function addressOf({ configurable }: RunConfig): Address {
  const { thread_id, checkpoint_ns = "", checkpoint_id } = configurable as Partial<Address>;
  if (thread_id !== undefined) return { thread_id, checkpoint_ns, checkpoint_id };
  throw new UserFixableError(
    'The agent has a checkpointer, and the config is missing a required "thread_id" field. Pass { configurable: { thread_id: "…" } }.',
  );
}

/** `checkpointer: true` keeps one thread over all calls from a node. Otherwise each call has its own. */
function nestedNamespace(namespace: string, outer: Scratchpad, overAllCalls: boolean): string {
  if (overAllCalls) return namespace.replace(/:[^|]*/g, "");
  const earlierCalls = outer.subgraphCounter++;
  return earlierCalls === 0 ? namespace : `${namespace}|${earlierCalls}`;
}

function answerFrom(configurable: RunConfig["configurable"], outer: Scratchpad): unknown {
  const byId = configurable[KEYS.resumeMap] ?? {};
  return Object.keys(byId).length > 0 ? byId : outer.consumeNullResume();
}
