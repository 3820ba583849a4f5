import { isDeepStrictEqual } from "node:util";
import { isFinished } from "../../journal/entries.js";
import type { Thread } from "../../journal/thread.js";
import { signatureOf } from "../../journal/writes.js";
import { FIRST_LOOK } from "../first-look/gather.js";
import { unseenOf } from "../report/blind-spots.js";
import { reportOf } from "../report/build.js";
import type { Claim } from "../report/report.js";
import { spellCall } from "../report/wording.js";
import { lastRunOf } from "../state.js";
import { ofType, wasPrevented, withSteps } from "./recording.js";

export interface Divergence {
  /** `call`: it was made on one side only. `decision`: it was asked about, let through or refused in another way. */
  kind: "call" | "decision" | "report";
  subject: string;
  recorded: string;
  replayed: string;
}

/** Whether the last run got to an end that a replay can reach too, and was not ended by a person or a crash. */
export function ranToItsEnd({ progress: { run } }: Thread): boolean {
  return isFinished(run.stopReason) || run.stopReason === "model_error";
}

/** How the last runs of two threads differ. */
export async function compareRuns(recorded: Thread, replayed: Thread): Promise<Divergence[]> {
  const isWhole = ranToItsEnd(recorded);
  const [before, after] = [callsOf(recorded), callsOf(replayed)];
  const calls = [...new Map([...before, ...after])].flatMap(([key, { subject }]): Divergence[] => {
    const [then, now] = [before.get(key), after.get(key)];
    if (then?.decision === now?.decision || (!then && !isWhole)) return [];
    const kind = then && now ? "decision" : "call";
    return [{ kind, subject, recorded: then?.words ?? "not made", replayed: now?.words ?? "not made" }];
  });
  if (!isWhole) return calls;

  const [then, now] = [await conclusionOf(recorded), await conclusionOf(replayed)];
  const changed = Object.keys(then).filter((field) => !isDeepStrictEqual(then[field], now[field]));
  return [...calls, ...changed.map((field) => difference(field, then[field], now[field]))];
}

/** The model's calls by their place, and the first look's by what they are. */
function callsOf(thread: Thread) {
  const run = withSteps(lastRunOf(thread).entries);
  const asked = new Set(ofType(run, "approval_requested").map(({ step, approval }) => `${step} ${approval.call.id}`));
  const results = ofType(run, "tool_result").filter(
    (result) => (result.by ?? FIRST_LOOK) === FIRST_LOOK && !wasPrevented(result),
  );
  return new Map(
    results.map(({ by, step, position, call, outcome, reason }) => {
      const decision = `${!by && asked.has(`${step} ${call.id}`) ? "asked a person, then " : ""}${outcome}`;
      const subject = `${by ? "first look" : `step ${step}`}, ${spellCall(call.name, call.args)}`;
      const key = by ? signatureOf(call) : `${step} ${position}`;
      return [key, { subject, decision, words: reason ? `${decision} (${reason})` : decision }];
    }),
  );
}

/** The report without what no two runs share: ids, times, spend, and the sizes of digests. */
async function conclusionOf(thread: Thread): Promise<Record<string, unknown>> {
  const record = lastRunOf(thread);
  const { stopReason } = thread.progress.run;
  if (!record.firstLook) return { stopReason, answer: thread.messages.findLast(({ type }) => type === "ai")?.text };

  const { status, basis, summary, answer, suspects, ruledOut, nextSteps, actions, blindSpots } = await reportOf(thread);
  const digested = unseenOf(record).map(({ reason }) => reason);
  const withoutIds = ({ evidence, ...claim }: Claim) => ({
    ...claim,
    evidence: evidence.map(({ evidenceId, ...quote }) => quote),
  });
  return {
    stopReason,
    status,
    basis,
    "first look's suspects": record.firstLook.findings.suspects.map(({ name }) => name),
    summary,
    answer: answer?.text,
    suspects: suspects.map(withoutIds),
    ruledOut: ruledOut.map(withoutIds),
    nextSteps,
    actions: actions
      .map(({ tool, args, status, settled }) => JSON.stringify({ tool, args, status: settled ? "unknown" : status }))
      .sort(),
    blindSpots: blindSpots.flatMap(({ source, reason }) => (digested.includes(reason) ? [] : source)).sort(),
  };
}

/** Goes down to the first place where two values differ. */
function difference(subject: string, then: unknown, now: unknown): Divergence {
  if (typeof then === "object" && typeof now === "object" && then && now) {
    const [a, b] = [then, now] as Record<string, unknown>[];
    const key = Object.keys({ ...a, ...b }).find((one) => !isDeepStrictEqual(a?.[one], b?.[one])) ?? "";
    return difference(Array.isArray(then) ? `${subject}[${key}]` : `${subject}.${key}`, a?.[key], b?.[key]);
  }
  const spell = (value: unknown) => (typeof value === "string" ? value : (JSON.stringify(value) ?? "nothing"));
  return { kind: "report", subject, recorded: spell(then), replayed: spell(now) };
}
