import { countOf, listSome, truncate } from "../../evidence/text.js";
import type { ToolResultData } from "../../journal/entries.js";
import { LIMIT_REASONS } from "../../runtime/calls/dispatch.js";
import { groupBy, sumBy, unique } from "../../util/collections.js";
import { SCRIPT } from "../computed.js";
import { FIRST_LOOK } from "../first-look/gather.js";
import { isEvidence, labelOf, resultsOf } from "../source-texts.js";
import type { RunRecord } from "../state.js";
import type { BlindSpot } from "./report.js";

const MAX_REASON_CHARS = 500;
/** More sources than this with one reason become one blind spot. */
const MAX_NAMED = 3;

/** Why the run ended before its work was done. */
export function stopsOf({ entries, firstLook, modelSkipped }: RunRecord): BlindSpot[] {
  const end = entries.findLast(({ type }) => type.startsWith("run_"));
  const wrapUp = entries.findLast((entry) => entry.type === "reply")?.wrapUp;
  const stop = (source: string, reason: string) => [{ source, reason }];
  if (modelSkipped) return stop("model", `It was not called: ${modelSkipped.replace(/\.?$/, ".")}`);
  if (end?.type === "run_ended" && end.stopReason === "aborted")
    return stop("run", `It was stopped before its end${end.error ? `: ${end.error.replace(/\.$/, "")}` : ""}.`);
  if (end?.type === "run_ended" && end.stopReason === "awaiting_approval")
    return stop("run", "It waits for an approval.");
  if (end?.type === "run_ended" && end.error) return stop(firstLook ? "model" : "run", end.error);
  if (!wrapUp) return [];
  const outcome = wrapUp.byHarness ? "It gave no conclusion" : "It concluded from what it had seen by then";
  return stop("model", `It had to stop, because ${LIMIT_REASONS[wrapUp.limit]}. ${outcome}. See limits in the config.`);
}

/** Reads that failed or were refused, and were not made good later. */
export function failuresOf({ inquiry, roles }: RunRecord): BlindSpot[] {
  const results = resultsOf(inquiry);
  const isMadeGood = (failure: ToolResultData, index: number) =>
    results.slice(index + 1).some(({ outcome, call }) => {
      // A model that mends its own bad call changes the arguments.
      const wasOwnFault = failure.errorKind === "llm_recoverable" && failure.by !== FIRST_LOOK;
      const isSame = wasOwnFault
        ? call.name === failure.call.name
        : labelOf(call, roles) === labelOf(failure.call, roles);
      return outcome === "done" && isSame;
    });
  return results.flatMap((result, index) => {
    const { call, outcome, write, by, reason = outcome } = result;
    const isAction = write && by !== FIRST_LOOK;
    if (outcome === "done" || isAction || !isEvidence(call, roles) || isMadeGood(result, index)) return [];
    const what = outcome === "failed" || outcome === "unavailable" ? "It failed" : "It was not read";
    return { source: labelOf(call, roles), reason: `${what}: ${reason}` };
  });
}

/** How much the model saw of the outputs that it was not shown whole. */
export function unseenOf({ inquiry, roles, firstLook }: RunRecord): BlindSpot[] {
  const outputs = resultsOf(inquiry).flatMap(({ call, evidence, outcome, by }) => {
    // A script gets each output whole.
    if (outcome !== "done" || !evidence || !isEvidence(call, roles) || by === SCRIPT) return [];
    const shown = by === FIRST_LOOK ? (firstLook?.shown?.[evidence.id] ?? 0) : evidence.shownChars;
    return { source: labelOf(call, roles), chars: evidence.chars, shown };
  });
  const cut = [...groupBy(outputs, ({ source }) => source).values()]
    .map((same) => same.reduce((best, output) => (output.shown > best.shown ? output : best)))
    .filter(({ shown, chars }) => shown < chars)
    .sort((a, b) => b.chars - a.chars);
  if (cut.length === 0) return [];

  const sum = (key: "shown" | "chars") => sumBy(cut, (output) => output[key]);
  const share = `${sum("shown").toLocaleString("en-US")} of ${countOf(sum("chars"), "character")}`;
  const shown = sum("shown") > 0 ? `a digest: ${share}` : "the lines that the checks quote";
  return [{ source: nameAll(cut), reason: `The model was shown ${shown}, and any lines that it asked for.` }];
}

/** Lists each blind spot once, and joins many that have the same reason. */
export function mergeBlindSpots(spots: readonly BlindSpot[]): BlindSpot[] {
  return [...groupBy(spots, ({ reason }) => truncate(reason, MAX_REASON_CHARS))].flatMap(([reason, same]) => {
    const distinct = unique(same.map(({ source }) => source)).map((source) => ({ source, reason }));
    return distinct.length > MAX_NAMED ? { source: nameAll(distinct), reason } : distinct;
  });
}

const nameAll = (items: readonly { source: string }[]) =>
  listSome(
    items.map(({ source }) => source),
    MAX_NAMED,
  );
