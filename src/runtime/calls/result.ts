import { type BaseMessage, ToolMessage } from "@langchain/core/messages";
import { digest, fits } from "../../evidence/digest.js";
import { redact } from "../../evidence/redact.js";
import { toPlainJson, truncate } from "../../evidence/text.js";
import type { Call, EvidenceRef, Patch, ToolResultData } from "../../journal/entries.js";
import type { OpenCall } from "../../journal/transcript.js";
import { copyOf } from "../../tools/arguments.js";
import type { ToolProfile } from "../../tools/profile.js";
import { recordsIn } from "../../tools/records.js";
import { TIMER_SLACK_MS } from "../../util/deadline.js";
import { classifyError, type ErrorKind, messageOf } from "../../util/errors.js";
import { offload } from "../../util/offload.js";
import { type Failure, identified, isFailureMessage, mapText, textOf, withFields, withText } from "../messages.js";
import type { ToolOutput } from "../middleware.js";
import type { Run } from "../run.js";
import { isBreakerOpen } from "./gate.js";
import { returnsDirectly } from "./toolset.js";

interface Presented {
  patch: Patch;
  evidence?: EvidenceRef | undefined;
  failure?: Failure | undefined;
}

/** An error's text is cut here and not with the result, so that the label and the advice always survive. */
const MAX_REASON_CHARS = 2_000;

/** Enough for the console to tell what kind of output it is. */
const START_CHARS = 2_000;

const ADVICE: Partial<Record<ErrorKind, string>> = {
  llm_recoverable: "Fix the call and try again.",
  transient: "It may work later. Go on with other evidence, and say what you could not see.",
  user_fixable: "Only the operator can mend this, so do not try again. Say so in your answer.",
};

/** What an error means for the call, the breaker and the operator. */
export function describeFailure(run: Run, error: unknown): Failure {
  const { mask, logger } = run.setup;
  if (run.signal.aborted)
    return { outcome: "not_executed", reason: "the run was aborted", advice: "It gave no result." };
  const errorKind = classifyError(error);
  const reason = digest(mask(messageOf(error)), {
    maxChars: Math.min(MAX_REASON_CHARS, Math.ceil(run.limits.maxResultChars / 2)),
  });
  if (errorKind === "user_fixable") run.warn(reason);
  if (errorKind === "code_bug" && error instanceof Error) logger?.error({ stack: mask(error.stack ?? "") }, reason);
  return {
    outcome: errorKind === "tool_unavailable" ? "unavailable" : "failed",
    reason,
    advice: ADVICE[errorKind],
    errorKind,
  };
}

/** Makes of a tool's output what the model may see: masked, stored whole, and cut to size. */
export async function presentOutput(
  run: Run,
  call: OpenCall,
  output: ToolOutput,
  profile: ToolProfile | undefined,
  note: string | undefined,
): Promise<Presented & { update: Record<string, unknown> }> {
  const records = ToolMessage.isInstance(output) ? recordsIn(output.artifact) : undefined;
  const own = ToolMessage.isInstance(output)
    ? answering(run, call, records ? withoutArtifact(output) : output)
    : output;
  const read = run.host.readOutput(own, call.id);
  const { update, patch } = read instanceof Promise ? await read : read;
  const given = (patch.messages ?? []).map(withBlocksAsText);
  const masked = run.setup.mask === redact ? await Promise.all(given.map(maskedCopy)) : given;
  const result =
    masked.find(
      (message): message is ToolMessage => ToolMessage.isInstance(message) && message.tool_call_id === call.id,
    ) ?? identified(new ToolMessage({ status: "success", name: call.name, tool_call_id: call.id, content: "Done." }));

  const text = textOf(result);
  const id = call.evidenceId ?? run.root.thread.nextEvidenceId();
  const maxChars = profile?.meta.maxResultChars ?? run.limits.maxResultChars;
  const maxLines = profile?.meta.maxResultLines ?? run.limits.maxResultLines;
  // A direct result goes to the caller, not to the model.
  const isWhole = isFailureMessage(output) || returnsDirectly(profile?.tool);
  const room = { maxChars, maxLines, evidenceId: id };
  const fitted = isWhole || fits(text, room) ? text : await cutToSize(run, text, room);
  const cut = fitted !== text;
  if (cut) run.root.thread.storeEvidence(id, text);
  if (records) run.root.thread.storeRecords(id, await maskedJson(run, records));
  const shownText = note ? `${note}\n${fitted}` : fitted;
  const shown = shownText === text ? result : withText(result, shownText);

  const messages = masked.includes(result)
    ? masked.map((message) => (message === result ? shown : message))
    : [shown, ...masked];
  const evidence: EvidenceRef = { id, chars: text.length, shownChars: fitted.length, cut };
  if (records) evidence.hasRecords = true;
  // Adapters report a failure by status and not by throwing, and their text is all there is to go by.
  const failure = result.status === "error" ? failureOfText(text) : undefined;
  update.messages = patch.messages = messages;
  return { update, patch, evidence, failure };
}

/** Where no model gets the result, its start will do: a digest would parse all that the analysis is about to parse. */
function cutToSize({ setup }: Run, text: string, room: { maxChars: number; maxLines: number; evidenceId: string }) {
  if (!setup.skipsDigests) return offload(text.length, digest, text, room);
  return truncate(text, Math.min(START_CHARS, room.maxChars));
}

/** Records can be large, and the transcript is loaded whole with its thread. */
const withoutArtifact = (message: ToolMessage) => withFields(message, { artifact: undefined });

async function maskedJson({ setup }: Run, records: object): Promise<string> {
  const json = toPlainJson(records);
  return setup.mask === redact ? offload(json.length, redact, json) : json;
}

async function maskedCopy(message: BaseMessage): Promise<BaseMessage> {
  const { content } = message;
  const whole = typeof content === "string" && (await offload(content.length, redact, content));
  const masked = mapText(message, whole === false ? redact : () => whole);
  const hasArtifact = ToolMessage.isInstance(masked) && masked.artifact !== undefined;
  return hasArtifact ? withFields(masked, { artifact: copyOf(masked.artifact, redact) }) : masked;
}

/** A tool or a cache may hand back a message that was made for another call. */
function answering(run: Run, call: Call, message: ToolMessage): ToolMessage {
  const fits = message.tool_call_id === call.id && !run.thread.transcript.get(message.id);
  return fits ? message : withFields(message, { tool_call_id: call.id, id: undefined });
}

const BLOCK_TYPES =
  /^(text|text-plain|image|image_url|audio|video|file|document|input_\w+|resource|resource_link|\w+_(result|reference|screenshot))$/;

/** LangChain takes any list whose items have a `type`, such as Kubernetes events, for content blocks. Providers do not. */
function withBlocksAsText(message: BaseMessage): BaseMessage {
  const { content } = message;
  if (typeof content === "string" || message.type !== "tool") return message;
  const areBlocks =
    Array.isArray(content) && content.length > 0 && content.every((block) => BLOCK_TYPES.test(block?.type));
  return areBlocks ? message : withFields(message, { content: JSON.stringify(content) ?? "" });
}

function failureOfText(text: string): Failure {
  const reason = truncate(text, MAX_REASON_CHARS);
  const errorKind = classifyError(reason);
  return { outcome: errorKind === "tool_unavailable" ? "unavailable" : "failed", reason, errorKind };
}

interface Result extends Presented, Pick<ToolResultData, "call" | "position" | "write" | "effect"> {
  durationMs: number;
}

/** Appends a call's one result. A sub-agent's goes to the journals around it too, which hold the breakers. */
export function recordResult(run: Run, result: Result): void {
  const { position, effect, write, patch, evidence, failure, durationMs } = result;
  const { id, name, args } = result.call;
  const outcome = failure?.outcome ?? "done";
  const why = failure && {
    reason: failure.reason,
    ...(failure.rule && { rule: failure.rule }),
    ...(failure.errorKind && { errorKind: failure.errorKind }),
  };
  const call = { id, name, args };
  const entry: ToolResultData = { type: "tool_result", call, position, outcome, durationMs, effect, write, evidence };
  Object.assign(entry, why, patch);
  if (failure?.writesStopped) entry.writesStopped = true;
  if (failure?.errorKind === "transient" && run.ledger.remainingMs <= TIMER_SLACK_MS) entry.outOfTime = true;
  const wasOpen = isBreakerOpen(run, name);
  run.thread.append(entry);
  for (const { run: outer } of run.outerRuns) {
    // An agent with a journal of its own numbers its outputs by itself.
    const { messages, values, transient, evidence, ...facts } = entry;
    outer.thread.append({ ...(outer === run.root ? entry : facts), by: run.label });
  }

  run.emit({ type: "tool_end", callId: id, tool: name, args, durationMs, outcome, ...why });
  if (!wasOpen && isBreakerOpen(run, name)) {
    run.emit({ type: "breaker_open", tool: name, failures: run.root.limits.breakerThreshold });
  }
}
