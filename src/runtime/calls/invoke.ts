import { setTimeout as sleep } from "node:timers/promises";
import { type ClientTool, DynamicStructuredTool } from "@langchain/core/tools";
import { redact } from "../../evidence/redact.js";
import type { Ledger } from "../../governance/ledger.js";
import { insideTool, type ToolScope } from "../../governance/meter.js";
import { copyOf } from "../../tools/arguments.js";
import { withoutMeta } from "../../tools/meta.js";
import { pinArguments } from "../../tools/pinned.js";
import type { Effect, ToolProfile } from "../../tools/profile.js";
import { within } from "../../util/deadline.js";
import {
  causeChain,
  classifyError,
  type ErrorKind,
  LlmRecoverableError,
  messageOf,
  NoReplyError,
} from "../../util/errors.js";
import type { StepConfig } from "../host.js";
import type { Failure } from "../messages.js";
import type { ToolOutput } from "../middleware.js";
import type { Run } from "../run.js";
import { isDelegate } from "../subagents/tools.js";
import { isKnownWrite, type ReadyCall } from "./gate.js";

const RETRY_DELAYS_MS = [200, 800];

/** A write started, and nothing says how it ended. */
export class OutcomeUnknown extends Error {
  readonly failure: Failure;

  constructor(reason: string, errorKind?: ErrorKind) {
    super(reason);
    this.failure = { outcome: "unknown", reason, errorKind };
  }
}

interface Invocation {
  call: ReadyCall;
  approved: boolean;
  state: object;
  config: StepConfig;
}

/** Stores that a write starts, so that after a crash it is never taken for one that did not run. */
export async function storeWriteStart(run: Run, invocation: Invocation): Promise<void> {
  const { id, profile, input } = invocation.call;
  run.signal.throwIfAborted();
  const call = { id, name: profile.name, args: input };
  const known = isKnownWrite(run, invocation.call, invocation.approved) && { known: true as const };
  if (known) run.caller?.run.noteWriteIn(run.caller.callId, run.caller.isDetached);
  run.thread.append({ type: "tool_started", call, ...known });
  for (const { run: outer, callId: via } of run.outerRuns)
    outer.thread.append({ type: "tool_started", call, by: run.label, ...(via && { via }), ...known });
  for (const { thread } of run.governors) await thread.flush();
  run.signal.throwIfAborted();
}

/** Tells the other readers of a shared journal that a read is under way. */
export function noteRead({ root: { thread }, delegate }: Run, { id, profile, input }: ReadyCall): void {
  if (!thread.shared) return;
  thread.append({ type: "tool_running", call: { id, name: profile.name, args: input }, by: delegate });
  // A read does not wait for the disk. If this fails, so does the flush of its result.
  thread.flush().catch(() => {});
}

/** Runs the tool, under a deadline that holds even when the tool ignores its signal. */
export function runTool(run: Run, invocation: Invocation): Promise<ToolOutput> {
  const { id, profile, input, effect } = invocation.call;
  run.emit({ type: "tool_start", callId: id, tool: profile.name, args: input });

  const timeoutMs = timeoutOf(run, invocation);
  const timeoutError = () => new NoReplyError(`${profile.name} timed out after ${timeoutMs} ms`);
  const delaysMs = effect.readOnly && !isDelegate(profile.tool) ? RETRY_DELAYS_MS : [];
  const output = within({ signal: invocation.config.signal, timeoutMs, timeoutError }, (signal) =>
    tryTool(run, invocation, signal, delaysMs),
  );
  if (effect.readOnly) return output;
  return output.catch((error) => {
    if (run.host.controlFlowOf(error)) throw error;
    if (run.signal.aborted) throw new OutcomeUnknown("the run was aborted during the call");
    if (gotNoReply(error, effect)) throw new OutcomeUnknown(run.setup.mask(messageOf(error)), "transient");
    throw error;
  });
}

function timeoutOf(run: Run, { call: { profile, effect }, approved }: Invocation): number {
  // A sub-agent watches the run's deadline itself, and needs the time to wrap up.
  if (isDelegate(profile.tool)) return profile.meta.timeoutMs ?? Number.POSITIVE_INFINITY;
  const timeoutMs = profile.meta.timeoutMs ?? run.limits.toolTimeoutMs;
  // Cutting a known write short to save time would only leave its outcome unknown.
  return effect.declaredWrite || approved ? timeoutMs : Math.min(timeoutMs, Math.max(run.ledger.remainingMs, 1));
}

/** After a transient error it waits for the first of `delaysMs`, and tries again with the rest. */
async function tryTool(
  run: Run,
  invocation: Invocation,
  signal: AbortSignal,
  delaysMs: readonly number[],
): Promise<ToolOutput> {
  const { call, state, config } = invocation;
  const { id, profile } = call;
  let running = true;
  const writer = (progress: unknown) => {
    if (!running || signal.aborted) return;
    config.writer(progress);
    run.emit({ type: "tool_progress", callId: id, tool: profile.name, progress: masked(run, progress) });
  };
  const runtime = Object.assign({}, config, { config, toolCallId: id, state, signal, writer });
  const { tool, args } = pinArguments(profile, call);
  const start = () => run.host.invokeTool(tool, { id, name: profile.name, args }, runtime);
  try {
    return await insideTool(new CallScope(run, profile), () => (run.tracing ? run.tracing.inCall(id, start) : start()));
  } catch (error) {
    if (delaysMs.length === 0 || run.host.controlFlowOf(error) || classifyError(error) !== "transient") throw error;
    if (run.hasWrittenIn(id)) throw error;
  } finally {
    running = false;
  }
  await sleep(delaysMs[0], undefined, { signal });
  return tryTool(run, invocation, signal, delaysMs.slice(1));
}

/** The budget stops any model inside the tool. The rules reach only those agents there that have our gate. */
class CallScope implements ToolScope {
  readonly ledger: Ledger;
  pending: boolean;

  constructor(
    private readonly run: Run,
    private readonly profile: ToolProfile,
  ) {
    this.ledger = run.ledger;
    this.pending = isStock(profile.tool);
  }

  refusal(): Error | undefined {
    const { run, profile } = this;
    const use = run.ledger.tightestOf(["maxTokens", "maxCostUsd"]);
    if (!use || use.used < use.limit) return run.isOver ? undefined : run.missingPrice;
    return new LlmRecoverableError(
      `The budget is spent (${use.budget}), so no model is called inside ${profile.name}.`,
    );
  }

  onUngoverned(): void {
    const { setup } = this.run;
    if (!setup.policy.restricts) return;
    setup.warnOnce(
      `The tool ${this.profile.name} runs an agent whose own tool calls the permission rules cannot reach. Make that agent with createAgent from oncall-harness, or give it governanceMiddleware().`,
    );
  }
}

/** What `tool()` makes, with no method replaced by one that could call a model before the tool's span opens. */
function isStock(tool: ClientTool): boolean {
  const { invoke, call } = withoutMeta(tool) as DynamicStructuredTool;
  return invoke === DynamicStructuredTool.prototype.invoke && call === DynamicStructuredTool.prototype.call;
}

const masked = ({ setup }: Run, value: unknown) => (setup.mask === redact ? copyOf(value, redact) : value);

const LOST_CONNECTION = /^(ETIMEDOUT|ECONNRESET|EPIPE|UND_ERR_(SOCKET|HEADERS_TIMEOUT|BODY_TIMEOUT))$/;

/** Our own deadline; and for a known write, the tool's own or a connection that broke after the request went out. */
function gotNoReply(error: unknown, { declaredWrite }: Effect): boolean {
  return causeChain(error).some(
    ({ name, code }) =>
      name === "NoReplyError" || (declaredWrite && (name === "TimeoutError" || LOST_CONNECTION.test(String(code)))),
  );
}
