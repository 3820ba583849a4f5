import { redact } from "../../evidence/redact.js";
import { toPlainJson } from "../../evidence/text.js";
import type { Entry } from "../../journal/entries.js";
import type { Thread } from "../../journal/thread.js";
import { SUGGESTED_KEYS } from "../../sources/index.js";
import { type Answer, answerOf } from "../answer/parse.js";
import { hadNoTools } from "../answer/small-models.js";
import { computedTextsOf } from "../computed.js";
import { describeAlert } from "../first-look/briefing.js";
import { type Findings, findingsOf, NO_FINDINGS } from "../first-look/findings.js";
import { FIRST_LOOK } from "../first-look/gather.js";
import { hasReadMemory } from "../memory/hearsay.js";
import { resultsOf, sourceTextsOf } from "../source-texts.js";
import { asksWhatIsWrong, lastRunOf, type RunRecord, type State } from "../state.js";
import { actionsOf } from "./actions.js";
import { failuresOf, mergeBlindSpots, stopsOf, unseenOf } from "./blind-spots.js";
import { type Conclusion, concludeFromChecks, firingIn, sayUnchanged } from "./conclusion.js";
import { besideProse, concludeFromAnswer, findOverruled } from "./model-conclusion.js";
import { createQuoteFinder } from "./quotes.js";
import { type BlindSpot, type Claim, isSupported, type Report } from "./report.js";
import { derivedTextsOf } from "./shown.js";

const MEND = "Mend the blind spots, and ask again.";
const NO_SOURCES = [
  "Give logs or other captured output: oncall diagnose --from PATH, or pipe it in with --from -",
  "Or read a Kubernetes namespace with your kubeconfig: oncall diagnose --namespace NAME",
  `Or set ${SUGGESTED_KEYS.join(", ")} or mcpServers in the config. oncall init writes one.`,
];

/** Quotes are looked for in the run's own evidence, and in this many characters of what the thread's earlier runs have read. */
const MAX_EARLIER_CHARS = 16_000_000;

/**
 * The report of the last run on the thread's path. A run that has ended stored its own, and one that has not shows its
 * first look, so neither reads any evidence. Only a run that ended under format 1 has its report built now.
 */
export async function reportOf(thread: Thread): Promise<Report> {
  const end = thread.entries.findLast(({ type }) => type.startsWith("run_"));
  if (end?.type !== "run_ended") return firstLookReport(thread);
  if (!end.report) return buildReport(thread);
  // A write can be settled after its run, and a thread can be imported under another id.
  const lists = { changes: [], alsoWrong: [], seenBefore: [] };
  return { ...lists, ...(end.report as Report), threadId: thread.id, actions: withoutControls(actionsOf(thread)) };
}

/** The report of a run that is under way. `unwritten` is state that is about to be appended. */
export function firstLookReport(thread: Thread, unwritten?: State): Report {
  const record = lastRunOf(thread, unwritten);
  const findings = record.firstLook?.findings ?? NO_FINDINGS;
  return assemble(thread, record, { findings, conclusion: concludeFromChecks(findings, record), answer: undefined });
}

/** Assesses the evidence of the run that has just ended, and checks the model's quotes against it. */
export async function buildReport(thread: Thread): Promise<Report> {
  const record = lastRunOf(thread);
  const { entries, inquiry, incident, roles, firstLook } = record;
  const answer = answerOf(entries);
  // With no quote to check and nothing read since the first look, its outputs need not be loaded again.
  if (firstLook && !answer && resultsOf(inquiry).every(({ by }) => by === FIRST_LOOK)) return firstLookReport(thread);

  const sourceTexts = await sourceTextsOf(thread, inquiry, roles);
  const findings = await findingsOf(sourceTexts, incident, firstLook?.findings);
  const checks = concludeFromChecks(findings, record);
  if (typeof answer !== "object") {
    return assemble(thread, record, { findings, conclusion: answer ? besideProse(answer, checks) : checks, answer });
  }

  const earlier = await sourceTextsOf(thread, newestResults(thread.entries.slice(0, -inquiry.length)), roles);
  const all = [...earlier, ...sourceTexts];
  const computed = await computedTextsOf(thread, thread.entries, roles);
  const concluded = concludeFromAnswer(answer, {
    checks,
    findQuote: createQuoteFinder({
      sourceTexts: [...computed, ...all],
      derivedTexts: derivedTextsOf(all, thread.entries, firstLook),
      entries: thread.entries,
      alerts: { text: incident.alerts.map(describeAlert).join("\n"), ids: findings.alertLists ?? [] },
    }),
    labels: computed.flatMap((one) => one.labels),
    isIncident: asksWhatIsWrong(incident),
    remembers: hasReadMemory(thread.entries),
  });
  if (!concluded) return assemble(thread, record, { findings, conclusion: checks, answer: undefined });
  const overruled = findOverruled(checks, concluded);
  const summary = [concluded.summary, ...caveatsOf(concluded, findings, overruled)].filter(Boolean).join("\n");
  return assemble(thread, record, { findings, conclusion: { ...concluded, summary }, answer, overruled });
}

function newestResults(entries: readonly Entry[]): Entry[] {
  let room = MAX_EARLIER_CHARS;
  const fits = (entry: Entry) => {
    const chars = entry.type === "tool_result" ? entry.evidence?.chars : undefined;
    if (chars === undefined || chars > room) return false;
    room -= chars;
    return true;
  };
  return entries.toReversed().filter(fits).reverse();
}

interface Parts {
  findings: Findings;
  conclusion: Conclusion;
  answer: Answer | string | undefined;
  /** The suspect of the checks that the model has set aside. */
  overruled?: Claim | undefined;
}

function assemble(thread: Thread, record: RunRecord, { findings, conclusion, answer, overruled }: Parts): Report {
  const { incident, firstLook } = record;
  const { stopReason = "running", usage, steps, wrapUp } = thread.progress.run;
  const unread = findings.unread.filter(({ needsModel }) => !(needsModel && answer));
  const sawNothing = findings.read.length === 0 && unread.length === findings.unread.length;
  const wasCutShort = !firstLook && conclusion.suspects.length === 0;
  const isBlind =
    (sawNothing || wasCutShort) && ![...conclusion.suspects, conclusion.answer].some((one) => one && isSupported(one));
  const stops = stopsOf(record);
  const missed = [...(firstLook?.gaps ?? []), ...failuresOf(record), ...unread];
  const hasReplied = stopReason !== "running" && (steps > 0 || wrapUp?.byHarness === false);
  const noTools = hadNoTools(record.entries) ? [NO_TOOLS] : [];
  const formFault = hasReplied && (answer || stops.length === 0) ? formFaultOf(answer) : [];

  if (isBlind) {
    const nothing = unread.length > 0 ? "No source held anything usable" : "No source could be read";
    const verdict = `${sawNothing ? nothing : "Not all was read"}, so this says nothing of the system's health.`;
    const advice = missed.length + stops.length > 0 ? [MEND] : NO_SOURCES;
    // What stopped the run says more than that nothing was read.
    const stop = thread.progress.run.stopReason === "aborted" && stops[0]?.reason.replace(/^It/, "The diagnosis");
    const summary = [stop && redact(stop), verdict, answer && conclusion.summary].filter(Boolean).join("\n");
    conclusion = { ...conclusion, summary, nextSteps: [...advice, ...conclusion.nextSteps] };
  }
  // With no suspect, "clear" claims that every source was read and understood, and that no alert or doubt is left.
  const hasGaps = missed.some((spot) => !("isQuiet" in spot && spot.isQuiet));
  // A plain answer lists no suspect, and must not pass for an all-clear.
  const hasFindings = conclusion.suspects.length > 0 || (conclusion.answer && findings.suspects.length > 0);
  const isOpen = !hasFindings && (hasGaps || overruled !== undefined || firingIn(incident) !== undefined);
  if (isOpen && hasGaps && !isBlind) {
    const summary = `${conclusion.summary}\nNot all could be read, so this is no all-clear.`.trimStart();
    conclusion = { ...conclusion, summary, nextSteps: [MEND, ...conclusion.nextSteps] };
  }
  const { window } = incident;
  const blindSpots = [...stops, ...formFault, ...noTools, ...missed, ...(answer ? unseenOf(record) : [])];
  return withoutControls({
    version: 1,
    threadId: thread.id,
    status: isBlind || isOpen ? "inconclusive" : hasFindings ? "findings" : "clear",
    basis: answer ? "model" : "checks",
    ...(window && { window: { since: isoOf(window.since), until: isoOf(window.until) } }),
    ...conclusion,
    summary: [conclusion.summary, ...(findings.ignored ?? []).map(redact)].join("\n").trim(),
    seenBefore: firstLook?.seenBefore ?? [],
    actions: actionsOf(thread),
    blindSpots: mergeBlindSpots(blindSpots).map(maskSpot),
    stopReason,
    usage,
  });
}

/** Sentences to add to a model's summary, for what the checks know and the model's words may hide. */
function caveatsOf(
  { answer, suspects, changes }: Conclusion,
  findings: Findings,
  overruled: Claim | undefined,
): string[] {
  const names = findings.suspects.slice(0, 3).map(({ name }) => name);
  if (answer && suspects.length === 0 && names[0])
    return [`You did not ask, but the checks suspect ${names.join(", ")}.`];
  const blamesChange = suspects.some(({ cause }) => cause?.unsupported) || changes.some((one) => one.unsupported);
  return [
    ...(overruled ? [`The checks suspect ${overruled.name}, and the model does not.`] : []),
    ...(blamesChange && changes.every(({ unsupported }) => unsupported) ? [sayUnchanged(findings)] : []),
  ];
}

const NO_TOOLS: BlindSpot = { source: "model", reason: "It cannot call tools, so it saw only the first look." };

function formFaultOf(answer: Answer | string | undefined): BlindSpot[] {
  if (typeof answer === "object") return [];
  const reason = answer
    ? "It did not keep the report's form. The summary is its own text, unchecked, and the rest comes from the checks."
    : "It gave no answer that could be used, so this report comes from the checks.";
  return [{ source: "model", reason }];
}

const isoOf = (time: number) => new Date(time).toISOString();

/** A call's label holds the arguments that a model wrote. */
const maskSpot = ({ source, reason }: BlindSpot) => ({ source: redact(source), reason: redact(reason) });

const withoutControls = <Data extends object>(data: Data): Data => JSON.parse(toPlainJson(data));
