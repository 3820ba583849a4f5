import type { ToolResultData } from "../../journal/entries.js";
import { readTools } from "../../runtime/calls/direct.js";
import type { Run } from "../../runtime/run.js";
import type { Results, Round, Source, ToolCall } from "../../sources/source.js";
import type { BlindSpot } from "../report/report.js";
import type { Incident } from "../state.js";

/** The `by` of the first look's journal entries, and the `delegate` of its events. */
export const FIRST_LOOK = "first_look";

const TIMEOUT_MS = 15_000;
/** A round in which a call hangs leaves this share of the remaining time to the rounds that follow from its other calls. */
const LATER_SHARE = 0.2;

type Read = (calls: readonly ToolCall[], timeoutMs: number) => Promise<Results>;

/**
 * Reads the sources and makes the runbook's checks. Their results are in the journal; this returns what was left out.
 * Each source goes through its rounds at its own pace, so one that hangs holds up no other.
 */
export async function gather(
  run: Run,
  sources: readonly Pick<Source, "firstLook">[],
  incident: Incident,
  checks: readonly ToolCall[],
): Promise<BlindSpot[]> {
  const plans = await Promise.all(sources.map((source) => source.firstLook(incident)));
  const endsAt = Date.now() + TIMEOUT_MS;
  const read = createReader(run);

  async function follow({ calls, gaps = [], next }: Round): Promise<BlindSpot[]> {
    const timeoutMs = Math.round((endsAt - Date.now()) * (next ? 1 - LATER_SHARE : 1));
    const results = await read(calls, Math.max(timeoutMs, 1));
    return next ? [...gaps, ...(await follow(await next(results)))] : gaps;
  }

  // The checks begin last, so that a source which makes the same call does not wait for the other checks.
  const looks = [...plans, { calls: [...checks] }].map(follow);
  // All sources end before an error is thrown, so that none writes to the journal afterwards.
  await Promise.allSettled(looks);
  return (await Promise.all(looks)).flat();
}

/** Makes each distinct call once, whichever source or round asks for it. */
function createReader(run: Run): Read {
  const keyOf = ({ name, args }: ToolCall) => JSON.stringify([name, args]);
  const made = new Map<string, Promise<void>>();
  const byCall = new Map<string, ToolResultData | undefined>();
  const results: Results = {
    recordsOf: (call) => run.thread.readRecords(byCall.get(keyOf(call))?.evidence),
    async textOf(call) {
      const result = byCall.get(keyOf(call));
      if (result?.outcome !== "done") return undefined;
      return (await run.thread.readEvidence(result.evidence?.id ?? "")) ?? "";
    },
  };

  return async (asked, timeoutMs) => {
    const fresh = new Map(asked.filter((call) => !made.has(keyOf(call))).map((call) => [keyOf(call), call]));
    const calls = [...fresh.values()].map((call) => ({ ...call, evidenceId: run.root.thread.nextEvidenceId() }));
    const reads = { name: FIRST_LOOK, calls, timeoutMs };
    const round = readTools(run, reads).then((answers) => {
      for (const [index, key] of [...fresh.keys()].entries()) byCall.set(key, answers[index]);
    });
    for (const key of fresh.keys()) made.set(key, round);
    await Promise.all(asked.map((call) => made.get(keyOf(call))));
    return results;
  };
}
