import {
  type Approval,
  type ApprovalDecision,
  type Bounded,
  type Entry,
  type EvidenceRef,
  isAside,
  type OpenWrite,
  type Position,
  type Questions,
  type StopReason,
  type ToolResultData,
  type Usage,
  type WrapUp,
} from "./entries.js";
import { resultOf, signatureOf, trackWrites } from "./writes.js";

/** All that the journal says besides messages and state values. Plain data, so that a checkpointer can hold it. */
export interface Progress {
  position: Position;
  /** Counts finished nodes as LangGraph does. */
  graphStep: number;
  run: RunProgress;
  /** By message id. */
  evidence: Map<string, EvidenceRef>;
  /** The greatest number in an evidence id. */
  lastEvidence: number;
  /** Whether the model was ever shown less than a whole result. */
  hasCut: boolean;
  compaction: { count: number; summary?: string; summarized: Set<string>; shrunk: Map<string, number> };
  /** By a result's message id, how often its call had then been made in its run. From the third time on. */
  repeats: Map<string, number>;
  /** The name of the model that the thread was last changed to. */
  model?: string;
  /** By a sub-agent's id, the evidence that holds its messages. */
  delegates: Map<string, string>;
  openWrites: readonly OpenWrite[];
}

/** What a resumed run keeps, and a new user turn starts afresh. */
interface RunProgress extends Bounded {
  id: string;
  steps: number;
  usage: Usage;
  elapsedMs: number;
  /** Up to when `elapsedMs` counts. Undefined while the clock stands: between runs, and while a person is asked. */
  clockAt?: number | undefined;
  wrapUp?: WrapUp | undefined;
  /** Undefined while the run is under way, and after a crash. */
  stopReason?: StopReason | undefined;
  /** By tool, failures in a row. */
  failures: Map<string, number>;
  callCounts: Map<string, number>;
  approvalsDecided: number;
  onlyTools?: Set<string>;
  guarded?: true;
  /** By task. */
  interrupts: Map<string, Questions>;
  round: Round;
}

/** The calls of one reply. Providers reuse call ids from reply to reply, so nothing here outlives it. */
interface Round {
  malformed: Map<string, string>;
  started: Set<string>;
  approvals: (Approval & { decision?: ApprovalDecision })[];
  /** The thread was forked here, so the calls belong to the branch that was left. */
  abandoned?: true;
  /** By message id, the place of the call that it answers. */
  positions: Map<string | undefined, number>;
}

export const NO_USAGE: Usage = {
  inputTokens: 0,
  outputTokens: 0,
  totalTokens: 0,
  estimated: false,
  costUsd: undefined,
};

const newRound = (malformed: Record<string, string> = {}): Round => ({
  malformed: new Map(Object.entries(malformed)),
  started: new Set(),
  approvals: [],
  positions: new Map(),
});

const newRun = (id: string): RunProgress => ({
  id,
  steps: 0,
  usage: NO_USAGE,
  elapsedMs: 0,
  failures: new Map(),
  callCounts: new Map(),
  approvalsDecided: 0,
  interrupts: new Map(),
  round: newRound(),
});

export const newProgress = (): Progress => ({
  position: { stage: "end" },
  graphStep: -2,
  run: newRun(""),
  evidence: new Map(),
  lastEvidence: 0,
  hasCut: false,
  compaction: { count: 0, summarized: new Set(), shrunk: new Map() },
  repeats: new Map(),
  delegates: new Map(),
  openWrites: [],
});

export const taskOfCall = (callId: string) => `tools:${callId}`;

/** Folds one entry into `progress`, in place. */
export function advance(progress: Progress, entry: Entry): void {
  if (entry.type === "run_started") progress.run = newRun(entry.id);
  const { run } = progress;
  if ("bounds" in entry) run.bounds = entry.bounds;
  // These can be written long after a crash, when the clock was never stopped.
  const afterGap = entry.type === "run_resumed" || entry.type === "forked" || isAside(entry) || isFromOutside(entry);
  if (run.clockAt !== undefined && !afterGap) run.elapsedMs += Math.max(0, entry.at - run.clockAt);
  progress.openWrites = trackWrites(progress.openWrites, entry, run.id);

  switch (entry.type) {
    case "run_started":
      progress.graphStep += 1;
      moveTo(progress, { stage: "before_agent" });
      break;
    case "run_resumed":
      run.stopReason = undefined;
      break;
    case "run_ended":
      run.stopReason = entry.stopReason;
      break;
    case "update":
      // Middleware that skips the model could otherwise go round for ever.
      if (entry.next?.stage === "tools" && progress.position.stage !== "after_model") run.steps += 1;
      if (entry.next) moveTo(progress, entry.next);
      break;
    case "reply":
      if (entry.wrapUp) run.wrapUp = entry.wrapUp;
      else run.steps += 1;
      run.round = newRound(entry.malformed);
      moveTo(progress, entry.next ?? { stage: "after_model" });
      break;
    case "spend":
      run.usage = addUsage(run.usage, entry.usage);
      break;
    case "tool_started":
      if (!entry.by) run.round.started.add(entry.call.id);
      // Made again after a crash, the call would repeat its sub-agent's write.
      if (entry.via) run.round.started.add(entry.via);
      break;
    case "tool_result":
      countOutcome(run, entry);
      progress.lastEvidence = Math.max(progress.lastEvidence, numberOf(entry.evidence?.id));
      progress.hasCut ||= entry.evidence?.cut === true;
      if (!entry.by) closeCall(progress, entry);
      break;
    case "approval_requested":
      // A call waits on one request at a time: the newer replaces one made for other arguments.
      run.round.approvals = run.round.approvals.filter((old) => old.decision || old.call.id !== entry.approval.call.id);
      run.round.approvals.push({ ...entry.approval });
      break;
    case "approval_decided": {
      const approval = run.round.approvals.find(({ id }) => id === entry.approvalId);
      if (!approval || approval.decision) break;
      approval.decision = entry.decision;
      run.approvalsDecided += 1;
      for (const waiting of run.interrupts.values())
        waiting.interrupts = waiting.interrupts.filter(({ id }) => id !== approval.id);
      break;
    }
    case "interrupted": {
      const { task, interrupts, answers, nested, subagents, restarts, by } = entry;
      if (by) break;
      run.interrupts.set(task, { interrupts, answers, nested, ...(subagents && { subagents }) });
      if (restarts) run.round.started.delete(restarts);
      break;
    }
    case "compacted":
      progress.compaction.count += 1;
      if (entry.summary !== undefined) progress.compaction.summary = entry.summary;
      for (const id of entry.summarized) progress.compaction.summarized.add(id);
      for (const [id, chars] of Object.entries(entry.shrunk)) progress.compaction.shrunk.set(id, chars);
      progress.hasCut = true;
      break;
    case "narrowed":
      run.onlyTools = new Set(entry.tools.filter((name) => run.onlyTools?.has(name) ?? true));
      break;
    case "guarded":
      run.guarded = true;
      break;
    case "steered":
      run.callCounts.clear();
      moveTo(progress, { stage: "before_model" });
      break;
    case "model_changed":
      progress.model = entry.model;
      break;
    case "delegated":
      progress.delegates.set(entry.agentId, entry.history);
      progress.lastEvidence = Math.max(progress.lastEvidence, numberOf(entry.history));
      break;
    case "forked":
      progress.lastEvidence = entry.lastEvidence;
      run.interrupts.clear();
      run.round = { ...run.round, approvals: [], abandoned: true };
      break;
  }
  const paused = run.stopReason !== undefined || run.round.approvals.some(({ decision }) => !decision);
  run.clockAt = paused ? undefined : entry.at;
}

const isFromOutside = (entry: Entry) => entry.type === "update" && entry.by === "updateState";

const numberOf = (evidenceId = "e0") => Number(evidenceId.slice(1));

function moveTo(progress: Progress, position: Position): void {
  progress.position = position;
  progress.graphStep += 1;
  progress.run.interrupts.clear();
}

function countOutcome(run: RunProgress, { call, outcome, errorKind, outOfTime }: ToolResultData): void {
  if (outOfTime) return;
  if (outcome === "done") run.failures.delete(call.name);
  if (errorKind && errorKind !== "llm_recoverable") run.failures.set(call.name, (run.failures.get(call.name) ?? 0) + 1);
}

function closeCall(progress: Progress, entry: ToolResultData): void {
  const { call, position, evidence, messages = [] } = entry;
  const { run } = progress;
  if (progress.position.stage === "after_model") progress.position = { stage: "tools" };
  run.interrupts.delete(taskOfCall(call.id));
  run.round.started.delete(call.id);
  run.round.malformed.delete(call.id);
  run.round.approvals = run.round.approvals.filter((approval) => (approval.via ?? approval.call.id) !== call.id);
  for (const { id } of messages) run.round.positions.set(id, position);

  const signature = signatureOf(call);
  const count = (run.callCounts.get(signature) ?? 0) + 1;
  run.callCounts.set(signature, count);
  const resultId = resultOf(entry)?.id;
  if (resultId && count >= 3) progress.repeats.set(resultId, count);
  if (resultId && evidence) progress.evidence.set(resultId, evidence);
}

function addUsage(a: Usage, b: Usage): Usage {
  return {
    inputTokens: a.inputTokens + b.inputTokens,
    outputTokens: a.outputTokens + b.outputTokens,
    totalTokens: a.totalTokens + b.totalTokens,
    estimated: a.estimated || b.estimated,
    costUsd: b.costUsd === undefined ? a.costUsd : (a.costUsd ?? 0) + b.costUsd,
  };
}
