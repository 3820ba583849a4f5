import { clockOf, formatTime } from "../evidence/clock.js";
import { countOf, joinWithAnd } from "../evidence/text.js";
import { firstOfEach, unique } from "../util/collections.js";
import type { Anomaly } from "./anomaly.js";
import { type Cause, Weight } from "./anomaly.js";
import type { Citation } from "./document.js";
import { type Candidate, type Explanation, onsetOf, relapseOf } from "./explain.js";

export type Confidence = "high" | "medium" | "low";

/** What is said of one entity. One that is ruled out has no cause, confidence or chain. */
export interface Finding {
  name: string;
  /** One or two sentences. */
  why: string;
  /** Stable labels of what was seen, free of counts and times. */
  kinds: string[];
  evidence: Citation[];
  cause?: Cause;
  confidence?: Confidence;
  /** From this entity to the symptom. */
  chain?: string[];
  /** When its trouble began, in epoch milliseconds. */
  onset?: number;
}

const MAX_QUOTES = 8;
const MAX_WHY = 420;
/** An anomaly names its entity's cause only if it has this share of the strongest one's weight. */
const LEAST_SHARE = 0.4;
/** A suspect must lead its rival by this much for high confidence. */
const CLEAR_LEAD = 0.1;
const RIGHT_AFTER_MILLIS = 5 * 60_000;

/** `rival` is the likeliest other suspect. */
export function describeSuspect(candidate: Candidate, rival: Candidate | undefined): Finding {
  const { name, anomalies, effects, chain } = candidate;
  const [first] = anomalies;
  const second = anomalies.find(({ kind, weight }) => kind !== first?.kind && weight > Weight.symptom)?.why;
  const affected = unique(effects.map((effect) => effect.name));
  const more = affected.length > 0 ? `That would explain the trouble of ${listNames(affected)}.` : second;
  const why = [first?.why, more].filter(Boolean).join(" ");
  const telling = anomalies.filter(({ cause, weight }) => cause && weight >= (first?.weight ?? 0) * LEAST_SHARE);
  const cause = (telling.find(({ isOutward }) => !isOutward) ?? telling[0])?.cause;
  const onset = relapseOf(anomalies, candidate.change ? [candidate.change] : []) ?? onsetOf(anomalies);
  return {
    name,
    why: why.length > MAX_WHY && first ? first.why : why,
    kinds: kindsOf(anomalies),
    evidence: pickQuotes([...anomalies, ...effects.slice(0, 2)]),
    cause: cause ?? blameChange(candidate) ?? { kind: "unknown", detail: "only the place is known" },
    confidence: confidenceOf(candidate, cause, rival),
    chain,
    ...(Number.isFinite(onset) && { onset }),
  };
}

/** Trouble that shows no cause of its own, and that began right after a change, is put down to that change. */
function blameChange({ anomalies, change }: Candidate): Cause | undefined {
  const delay = onsetOf(anomalies) - (change?.time ?? -Infinity);
  if (!change?.kind || delay > RIGHT_AFTER_MILLIS) return undefined;
  return { kind: change.kind, detail: `its trouble began right after this change: ${change.summary}` };
}

/** What a report opens with. */
export function headlineOf({ name, anomalies, effects, change }: Candidate): string {
  const what = (anomalies[0]?.why ?? name).replace(/\.$/, "");
  const relapse = relapseOf(anomalies, change ? [change] : []);
  const onset = relapse ?? onsetOf(anomalies);
  const isTimed = Number.isFinite(onset);
  const from = isTimed && !/\d\d:\d\d/.test(what) ? `, from ${clockOf(onset)} on` : "";
  const since = relapse ? `; after a pause it began again at ${clockOf(relapse)}` : from;
  const delay =
    isTimed && change?.time !== undefined && onset >= change.time ? `${spellDelay(onset - change.time)} ` : "";
  const after = change ? `, ${delay}after this change: ${change.summary.replace(/\.$/, "")}` : "";
  const affected = unique(effects.map((effect) => effect.name));
  const harm =
    affected.length > 0 ? `; ${listNames(affected)} ${affected.length > 1 ? "suffer" : "suffers"} from it` : "";
  const later = isTimed && anomalies.find(({ seenAfterLogs }) => seenAfterLogs);
  const apart = later ? ` That was on ${formatTime(onset).slice(0, 10)}, long before this check: ${later.why}` : "";
  return `${what}${since}${after}${harm}.${apart}`;
}

function spellDelay(millis: number): string {
  const seconds = Math.max(Math.round(millis / 1_000), 1);
  return seconds < 120 ? countOf(seconds, "second") : countOf(Math.round(seconds / 60), "minute");
}

export function describeBystander({ name, anomalies, explainedBy }: Explanation["bystanders"][number]): Finding {
  const [first] = anomalies;
  const reason = explainedBy
    ? `That likely comes from ${explainedBy}.`
    : first?.weight === Weight.symptom && "Nothing else points at it.";
  const why = [first?.why, reason].filter(Boolean).join(" ");
  return { name, why, kinds: kindsOf(anomalies), evidence: pickQuotes(anomalies.slice(0, 2)) };
}

function confidenceOf(
  { score, change }: Candidate,
  cause: Cause | undefined,
  rival: Candidate | undefined,
): Confidence {
  const lead = score - (rival?.score ?? 0);
  if (score < Weight.possible - CLEAR_LEAD || lead < -CLEAR_LEAD || (!cause && !change)) return "low";
  const isStrong = score >= Weight.likely || (cause && change);
  return isStrong && lead >= CLEAR_LEAD ? "high" : "medium";
}

const kindsOf = (anomalies: readonly Anomaly[]): string[] => unique(anomalies.map(({ kind }) => kind)).sort();

/** Every anomaly's first quote is chosen before any anomaly's second. A line that two sources hold is quoted once. */
function pickQuotes(anomalies: readonly Anomaly[]): Citation[] {
  const all = anomalies.flatMap(({ evidence }) => evidence);
  const texts = [...anomalies.flatMap(({ evidence }) => evidence[0] ?? []), ...all].map((quote) => quote.text);
  const chosen = new Set(unique(texts).slice(0, MAX_QUOTES));
  return firstOfEach(all, ({ text }) => text).filter(({ text }) => chosen.has(text));
}

function listNames(names: readonly string[]): string {
  const shown = names.length > 4 ? [...names.slice(0, 3), `${names.length - 3} more`] : names;
  return joinWithAnd(shown);
}
