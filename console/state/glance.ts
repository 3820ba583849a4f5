import { type Action, CHANGES_UNSEEN, isSupported, type Report } from "../../src/diagnosis/report/report.js";
import { countOf, truncate } from "../../src/evidence/text.js";
import { unique } from "../../src/util/collections.js";
import { capitalize } from "./format.js";
import type { Tone } from "./notices.js";

export interface Answer {
  question: string;
  answer: string;
  detail: string;
  tone: Tone;
  /** The id of the section that says more. */
  section?: string;
}

export type ShownAction = Omit<Action, "status"> & { status: Action["status"] | "running" };

/** A report gives a write with no result as of unknown outcome. `running` is the tool of one that is still under way. */
export function actionsOf({ actions }: Report, running: string | undefined): ShownAction[] {
  const open = actions.findLast(({ tool, status }) => tool === running && status === "unknown");
  return actions.map((action) => (action === open ? { ...action, status: "running" } : action));
}

const MAX_REASON_CHARS = 100;

type Reply = Omit<Answer, "question">;

/** The four things that a reader wants first. `waiting` names the tools of the calls that wait for approval. */
export const glanceAt = (report: Report, actions: readonly ShownAction[], waiting: readonly string[]): Answer[] => [
  { question: "What broke", ...culpritOf(report) },
  { question: "How we know", ...supportOf(report) },
  { question: "What we could not see", ...blindnessOf(report) },
  { question: "Your decision", ...decisionOf(actions, waiting) },
];

function culpritOf({ status, answer, suspects: [first, ...others], basis, stopReason }: Report): Reply {
  if (status === "inconclusive") return { answer: "Unknown", detail: "This is no all-clear", tone: "bad" };
  const isEarly = basis === "checks" && (stopReason === "running" || stopReason === "awaiting_approval");
  const origin = isEarly ? "First look, so far" : basis === "model" ? "Says the model" : "From checks alone";
  if (!first && answer) return { answer: "Not asked", detail: "See the answer", tone: "plain", section: "answer" };
  if (!first) return { answer: "Nothing stands out", detail: origin, tone: "plain" };
  const rivals = others.length > 0 ? ` · ${countOf(others.length, "other suspect")}` : "";
  return { answer: first.name, detail: origin + rivals, tone: "plain", section: "suspects" };
}

function supportOf({ answer, ruledOut, ...report }: Report): Reply {
  const suspects = report.suspects.length === 0 && answer ? [answer] : report.suspects;
  const [first] = suspects;
  const quotes = (first ? suspects : ruledOut).flatMap(({ evidence }) => evidence);
  const verified = quotes.filter((quote) => quote.verified);
  const missing = [...suspects, ...ruledOut].flatMap(({ evidence }) => evidence.filter((quote) => !quote.verified));
  const section = report.suspects[0] ? "suspects" : answer ? "answer" : "ruled-out";
  const notFound = `${countOf(missing.length, "quote")} not found`;
  if (first && !isSupported(first)) {
    return { answer: "Unsupported", detail: missing.length > 0 ? notFound : "It quotes nothing", tone: "bad", section };
  }
  if (missing.length > 0) return { answer: notFound, detail: `${verified.length} verified`, tone: "bad", section };
  if (verified.length === 0) return { answer: "No quotes", detail: "See the run", tone: "plain", section: "run" };
  const sources = countOf(new Set(verified.map(({ source }) => source)).size, "source");
  return { answer: countOf(verified.length, "verified quote"), detail: `From ${sources}`, tone: "plain", section };
}

function blindnessOf({ blindSpots, status, summary }: Report): Reply {
  const stop = blindSpots.find(({ source }) => source === "run" || source === "model");
  // Those two are no source's name, and say nothing without their reason.
  const detail = stop
    ? `${capitalize(stop.source)}: ${truncate(stop.reason, MAX_REASON_CHARS)}`
    : unique(blindSpots.map(({ source }) => source)).join(", ");
  if (detail) return { answer: countOf(blindSpots.length, "blind spot"), detail, tone: "warn", section: "blind-spots" };
  if (status === "inconclusive") return { answer: "Everything", detail: "No source was read", tone: "warn" };
  if (summary.includes(CHANGES_UNSEEN)) return { answer: "Changes", detail: "No source holds any", tone: "plain" };
  return { answer: "No blind spots", detail: "Every read succeeded", tone: "plain" };
}

function decisionOf(actions: readonly ShownAction[], waiting: readonly string[]): Reply {
  const toolsThat = (status: string) => actions.flatMap((action) => (action.status === status ? action.tool : []));
  const cases = [
    { tools: waiting, noun: "approval", after: " waiting", tone: "warn", section: "decisions" },
    { tools: toolsThat("unknown"), noun: "outcome", after: " to check", tone: "bad", section: "actions" },
    { tools: toolsThat("proposed"), noun: "action", after: " proposed", tone: "warn", section: "actions" },
  ] as const;
  const found = cases.find(({ tools }) => tools.length > 0);
  if (!found) return { answer: "None needed", detail: "Nothing waits", tone: "plain" };
  const { tools, noun, after, tone, section } = found;
  return { answer: countOf(tools.length, noun) + after, detail: unique(tools).join(", "), tone, section };
}
