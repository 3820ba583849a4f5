import { parseIsoTime } from "../../evidence/clock.js";
import { redact } from "../../evidence/redact.js";
import { countOf, truncate } from "../../evidence/text.js";
import type { RecoveryCheck, Verdict } from "../../journal/aftermath.js";
import type { Entry } from "../../journal/entries.js";
import { type Journal, noSuchThread } from "../../journal/journal.js";
import { unique } from "../../util/collections.js";
import { UserFixableError } from "../../util/errors.js";
import { alertsIn } from "../alert-lines.js";
import { code, describeQuote, text as markdownText } from "../report/markdown.js";
import { describeOrigin } from "../report/origin.js";
import { outlineQuote } from "../report/outline.js";
import type { Quote, Report } from "../report/report.js";
import { describeSeen } from "../report/wording.js";
import { spell } from "../window.js";
import { diagnosisOf } from "./diagnosis.js";
import { timelineOf } from "./timeline.js";
import { describeRecovery } from "./wording.js";

type Block = string | false | undefined;

const MAX_MOMENT_CHARS = 500;

const text = (raw: string) => markdownText(redact(raw));
const gap = (question: string) => `> **To fill in:** ${question}`;
const list = (items: readonly string[]) => items.map((item) => `- ${item}`).join("\n");
const quotes = (evidence: readonly Quote[]) => list(evidence.map((quote) => describeQuote(outlineQuote(quote))));

/** A postmortem of the thread in Markdown, from the journal alone. What only a person knows is left as a marked gap. */
export async function draftPostmortem(journal: Journal, threadId: string): Promise<string> {
  const summary = await journal.thread(threadId);
  if (!summary) throw noSuchThread(threadId);
  const { verdict, recovery, labels } = summary;
  const log = await journal.peek(threadId);
  const diagnosis = await diagnosisOf(log, verdict);
  if (!diagnosis) throw new UserFixableError(`Thread ${threadId} has no diagnosis to write a postmortem of.`);
  const { report } = diagnosis;
  // A refuted suspect's onset says nothing of this incident.
  const { onset, ...rest } = report;
  const moments = timelineOf(log.entries, verdict?.verdict === "wrong" ? rest : report).map(
    ({ at, text: what, call }) => {
      return `${spell(at)}: ${text(truncate(what, MAX_MOMENT_CHARS))}${call ? `: ${code(redact(call))}` : ""}`;
    },
  );
  const origin = [
    `Thread ${code(threadId)}`,
    labels.continues && `continues ${code(labels.continues)}`,
    labels.continuedIn && `is continued in ${code(labels.continuedIn)}`,
  ];

  const sections: Record<string, Block[]> = {
    Impact: impactOf(report, log.entries, verdict, recovery),
    Timeline: [list(moments), gap("What did people see, decide and do outside this thread?")],
    Cause: causeOf(report, verdict),
    Evidence: evidenceOf(report, verdict),
    "Fix and recovery": [
      verdict?.fix ? text(verdict.fix) : gap("What ended the incident?"),
      recovery
        ? text(`The last check: ${describeRecovery(recovery)}. ${recovery.summary}`)
        : "No recovery check was made.",
      recovery && quotes(recovery.evidence),
    ],
    "Seen before": [list(report.seenBefore.map((seen) => text(describeSeen(seen))))],
    "Blind spots": [
      list(report.blindSpots.map(({ source, reason }) => `${code(source)}: ${text(reason)}`)) ||
        "The report lists none.",
    ],
    "Follow-up": [gap("What would prevent this or find it sooner? Give each action an owner and a date.")],
  };
  const blocks = [
    `# Postmortem draft: ${text(labels.title ?? summary.title)}`,
    `${origin.filter(Boolean).join(", ")}. The diagnosis: ${describeOrigin(report).join(" · ")}.`,
    ...Object.entries(sections).flatMap(([title, parts]) => (parts.some(Boolean) ? [`## ${title}`, ...parts] : [])),
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}

function impactOf(report: Report, entries: readonly Entry[], verdict?: Verdict, recovery?: RecoveryCheck): Block[] {
  // A refuted suspect's onset and chain say nothing of this incident.
  const [first] = verdict?.verdict === "wrong" ? [] : report.suspects;
  const began = parseIsoTime(first && report.onset) ?? Number.NaN;
  const minutes = Math.round(((recovery?.recoveredAt ?? Number.NaN) - began) / 60_000);
  const alerts = unique(alertsIn(entries).map(({ name }) => name));
  const facts = [
    Number.isFinite(began) && `Began: ${spell(began)}`,
    minutes >= 0 && `Lasted: ${minutes === 0 ? "under a minute" : countOf(minutes, "minute")}`,
    first && `Affected: ${(first.chain ?? [first.name]).join(" → ")}`,
    alerts.length > 0 && `Alerts: ${alerts.join(", ")}`,
  ];
  return [
    list(facts.flatMap((fact) => (fact ? text(fact) : []))),
    gap("Which users were affected, how many, and how?"),
  ];
}

function causeOf({ summary }: Report, verdict: Verdict | undefined): Block[] {
  const standing = verdict
    ? `${verdict.verdict === "right" ? "confirmed" : "refuted"} by ${verdict.by ?? "a person"}`
    : "which nobody has confirmed";
  const truth = [verdict?.suspect, verdict?.cause].filter(Boolean).join(": ");
  const isKnown = verdict?.verdict === "right" || verdict?.cause !== undefined;
  return [
    truth && text(`According to ${verdict?.by ?? "a person"}: ${truth}`),
    text(`The diagnosis, ${standing}: ${summary}`),
    gap(isKnown ? "What let this happen?" : "What was the true cause, and what let it happen?"),
  ];
}

function evidenceOf({ suspects, alsoWrong, ruledOut, changes }: Report, verdict: Verdict | undefined): Block[] {
  const isTrue = ({ name }: { name: string }) => name.toLowerCase() === verdict?.suspect?.toLowerCase();
  const isRefuted = verdict?.verdict === "wrong";
  const claim = isRefuted ? [...suspects, ...alsoWrong, ...ruledOut].find(isTrue) : suspects[0];
  if (!claim) return [gap("What shows the cause? The diagnosis holds no evidence of it.")];
  const change = changes.find(({ entity }) => entity === claim.name);
  return [
    text(claim.why),
    quotes(claim.evidence),
    change && text(`The change: ${change.summary}`),
    change && quotes(change.evidence),
  ];
}
