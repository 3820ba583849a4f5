import { stripControls, truncate } from "../../evidence/text.js";
import type { Thread } from "../../journal/thread.js";
import { type Answer, answerOf } from "../answer.js";
import { exhibitsOf } from "../exhibits.js";
import { findingsOf } from "../first-look/findings.js";
import { maskText } from "../mask.js";
import { lastRunOf, type State } from "../state.js";
import { actionsOf } from "./actions.js";
import { condense, failuresOf, stopsOf, unseenOf } from "./blind-spots.js";
import {
  type Conclusion,
  concludeFromAnswer,
  concludeFromChecks,
  MAX_SUMMARY_CHARS,
  markAsChecks,
} from "./conclusion.js";
import { createQuoteFinder } from "./quotes.js";
import { type BlindSpot, isSupported, type Report } from "./report.js";

const NO_SOURCES = [
  "Give logs or other captured output: oncall diagnose --from PATH, or pipe it in with --from -",
  "Or set sources, prometheus, loki, host, containers or mcpServers in the config. oncall init writes one.",
];

/**
 * The report of the last run on the thread's path, as far as that got. It needs nothing but the thread, so any process
 * can rebuild it: `reportOf(new Thread(await journal.peek(id), leafId))`. `unwritten` is state that is about to be appended.
 */
export async function reportOf(thread: Thread, unwritten?: State): Promise<Report> {
  const record = lastRunOf(thread, unwritten);
  const { entries, inquiry, incident, roles, firstLook } = record;
  const { stopReason = "running", usage, steps, wrapUp } = thread.progress.run;
  const findings = await findingsOf(await exhibitsOf(thread, inquiry, roles), incident, firstLook?.findings);
  const checks = concludeFromChecks(findings, record);
  const answer = answerOf(entries);

  let conclusion = typeof answer === "string" ? besideProse(answer, checks) : checks;
  if (typeof answer === "object") {
    // A follow-up may quote what an earlier run on the thread has read.
    const exhibits = await exhibitsOf(thread, thread.entries, roles);
    conclusion = concludeFromAnswer(answer, checks, createQuoteFinder(exhibits, thread.entries));
  }

  const unread = findings.unread.filter(({ needsModel }) => !(needsModel && answer));
  const sawNothing = findings.read.length === 0 && unread.length === findings.unread.length;
  const wasCutShort = !firstLook && conclusion.suspects.length === 0;
  const isBlind = (sawNothing || wasCutShort) && !conclusion.suspects.some(isSupported);
  const stops = stopsOf(record);
  const missed = [...(firstLook?.gaps ?? []), ...failuresOf(record), ...unread];
  const hasReplied = steps > 0 || wrapUp?.byHarness === false;
  const formFault = hasReplied && (answer || stops.length === 0) ? formFaultOf(answer) : [];

  if (isBlind) {
    const nothing = unread.length > 0 ? "No source held anything usable" : "No source could be read";
    const verdict = `${sawNothing ? nothing : "Not all was read"}, so this says nothing of the system's health.`;
    const advice = missed.length + stops.length > 0 ? ["Mend the blind spots, and ask again."] : NO_SOURCES;
    const summary = answer ? `${verdict}\n${conclusion.summary}` : verdict;
    conclusion = { ...conclusion, summary, nextSteps: [...advice, ...conclusion.nextSteps] };
  }
  const { window } = incident;
  return withoutControls({
    version: 1,
    threadId: thread.id,
    status: isBlind ? "inconclusive" : conclusion.suspects.length > 0 ? "findings" : "clear",
    basis: answer ? "model" : "checks",
    ...(window && { window: { since: isoOf(window.since), until: isoOf(window.until) } }),
    ...conclusion,
    actions: actionsOf(entries),
    blindSpots: condense([...stops, ...formFault, ...missed, ...(answer ? unseenOf(record) : [])]).map(maskSpot),
    stopReason,
    usage,
  });
}

function besideProse(prose: string, { suspects, ruledOut, nextSteps }: Conclusion): Conclusion {
  const summary = truncate(maskText(prose), MAX_SUMMARY_CHARS);
  return { summary, suspects: markAsChecks(suspects), ruledOut: markAsChecks(ruledOut), nextSteps };
}

function formFaultOf(answer: Answer | string | undefined): BlindSpot[] {
  if (typeof answer === "object") return [];
  const reason = answer
    ? "It did not keep the report's form. The summary is its own text, unchecked, and the rest comes from the checks."
    : "It gave no answer that could be used, so this report comes from the checks.";
  return [{ source: "model", reason }];
}

const isoOf = (time: number) => new Date(time).toISOString();

/** A call's label holds the arguments that a model wrote. */
const maskSpot = ({ source, reason }: BlindSpot) => ({ source: maskText(source), reason: maskText(reason) });

const withoutControls = (report: Report): Report =>
  JSON.parse(JSON.stringify(report), (_key, value) => (typeof value === "string" ? stripControls(value) : value));
