import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage } from "@langchain/core/messages";
import type { ChatResult } from "@langchain/core/outputs";
import type { Entry } from "../../journal/entries.js";
import type { Thread } from "../../journal/thread.js";
import { signatureOf } from "../../journal/writes.js";
import type { AgentEvent, ModelPurpose } from "../../runtime/events.js";
import { callsOf, failureMessage, withFields } from "../../runtime/messages.js";
import { type HookRuntime, type HookState, type Middleware, runOf } from "../../runtime/middleware.js";
import type { Approver } from "../../runtime/params.js";
import { BACKGROUND } from "../background/tasks.js";
import { SCRIPT } from "../computed.js";
import { FIRST_LOOK } from "../first-look/gather.js";
import { ofType, type Stepped, wasPrevented } from "./recording.js";

const NAME = "replay";

/** Gives the replies of one recorded run, whatever it is asked. */
export class RecordedModel extends BaseChatModel {
  #purpose: ModelPurpose = "step";
  /** The thread of the replay, since neither a model nor an approver is told where its run stands. */
  thread: Thread | undefined;

  readonly middleware: Middleware = {
    coversDelegates: false,
    name: `${NAME}_thread`,
    beforeAgent: (_state, runtime) => {
      this.thread = runOf(runtime).thread;
    },
  };

  constructor(readonly run: readonly Stepped[]) {
    super({});
  }

  _llmType(): string {
    return "recorded";
  }

  override bindTools(): this {
    return this;
  }

  /** A request does not say what it is for, but the event before it does. */
  readonly listen = (event: AgentEvent): void => {
    if (event.type === "model_start") this.#purpose = event.purpose;
  };

  async _generate(): Promise<ChatResult> {
    const message = this.#purpose === "summary" ? new AIMessage("(Not read in a replay.)") : this.#reply();
    return { generations: [{ message, text: message.text }] };
  }

  #reply(): BaseMessage {
    const steps = this.thread?.progress.run.steps ?? 0;
    const reply = ofType(this.run, "reply").find(({ wrapUp, step }) =>
      this.#purpose === "wrap_up" ? wrapUp && !wrapUp.byHarness : !wrapUp && step === steps + 1,
    );
    const message = reply?.messages?.findLast((one) => AIMessage.isInstance(one));
    if (!message) throw new Error(ofType(this.run, "run_ended").at(-1)?.error ?? "The recording has no further reply.");
    // The journal does not keep arguments that could not be read, so any unreadable text stands in.
    const tool_calls = callsOf(message).map(({ id = "", name, args }) => ({
      id,
      type: "function" as const,
      function: { name, arguments: reply?.malformed?.[id] ? "{" : JSON.stringify(args) },
    }));
    return withFields(message, { additional_kwargs: tool_calls.length > 0 ? { tool_calls } : {} });
  }
}

/** Decides as the people in the recording did. `false` when they were asked nothing. */
export function recordedApprover(run: readonly Stepped[], playback: RecordedModel): Approver | false {
  const requests = ofType(run, "approval_requested").map(({ approval }) => approval);
  if (requests.length === 0) return false;
  return ({ tool: name }) => {
    const args = playback.thread?.progress.run.round.approvals.at(-1)?.input ?? {};
    const index = requests.findIndex(
      ({ call, input }) => signatureOf({ ...call, args: input }) === signatureOf({ name, args }),
    );
    const [request] = index < 0 ? [] : requests.splice(index, 1);
    const decided = ofType(run, "approval_decided").find(({ approvalId }) => approvalId === request?.id);
    return decided?.decision ?? { type: "reject", message: "nobody decided on this call in the recording" };
  };
}

/**
 * Puts back what came into a run from outside, at the step where it came: steering, notices, and what sub-agents and
 * jobs read. With the recorded turns, it also ends the calls and the budget where people or the clock ended them.
 */
export function outsideEvents(run: readonly Stepped[], hasRecordedTurns: boolean): Middleware {
  const pending = run.filter((entry) => cameFromOutside(entry, hasRecordedTurns));

  function catchUp(_state: HookState, runtime: HookRuntime) {
    const { thread } = runOf(runtime);
    const { steps } = thread.progress.run;
    const due = pending.splice(0, pending.findLastIndex(({ step }) => step <= steps) + 1);
    for (const { step, ...entry } of due) {
      if (entry.type === "tool_result" || entry.type === "guarded" || entry.type === "continued") thread.append(entry);
      if (entry.type !== "settled") continue;
      // The replay's writes have ids of their own.
      const write = thread.unknownWrites.find(({ call }) => signatureOf(call) === signatureOf(entry.call));
      if (write) thread.settle(write.id, entry);
    }
    const isSpent = ofType(run, "reply").some(({ wrapUp, step }) => wrapUp?.limit === "budget" && step === steps);
    if (hasRecordedTurns && isSpent) runOf(runtime).expire();
    return {
      messages: due.flatMap(
        (entry) =>
          (entry.type !== "tool_result" && entry.type !== "settled" && "messages" in entry && entry.messages) || [],
      ),
    };
  }

  function closePrevented(_state: HookState, runtime: HookRuntime) {
    const { thread } = runOf(runtime);
    const results = ofType(run, "tool_result").filter(({ by, step }) => !by && step === thread.progress.run.steps);
    const messages = thread.transcript.openCalls().flatMap(({ position, ...call }) => {
      const result = results.find((one) => one.position === position);
      if (result && !wasPrevented(result)) return [];
      const { write = false, writesStopped } = result ?? {};
      const outcome = writesStopped ? "denied" : "not_executed";
      const failure = { outcome, reason: result?.reason ?? "the recording ends here" } as const;
      thread.append({ type: "tool_result", call, position, write, writesStopped, ...failure });
      return failureMessage(call, failure);
    });
    if (messages.length === 0) return;
    // Appending a result moves the run on to its tools. It is moved back, because a jump from there would count as a step.
    thread.append({ type: "update", by: NAME, next: { stage: "after_model" } });
    return { messages, jumpTo: "tools" as const };
  }

  return {
    name: NAME,
    beforeModel: catchUp,
    ...(hasRecordedTurns && { afterModel: { canJumpTo: ["tools"], hook: closePrevented } }),
  };
}

function cameFromOutside(entry: Entry, withWrites: boolean): boolean {
  if (entry.type === "tool_result") {
    // The first look and scripts make their calls again.
    return Boolean(entry.by) && entry.by !== FIRST_LOOK && entry.by !== SCRIPT && (withWrites || !entry.write);
  }
  return (
    ["steered", "guarded", "forked", "settled", "continued"].includes(entry.type) ||
    (entry.type === "update" && entry.by === BACKGROUND)
  );
}
