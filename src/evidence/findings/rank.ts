import { groupBy, unique } from "../tables/collections.js";
import type { Citation } from "./document.js";
import type { Grade, Signal } from "./signal.js";

export interface Finding {
  name: string;
  why: string;
  /** Stable labels of what was seen, free of counts and times. */
  kinds: string[];
  evidence: Citation[];
}

/** Strongest first. */
const GRADES: readonly Grade[] = [
  "platform", // a node, a node's service or a quota stops what depends on it
  "refusing", // a data store turns its clients away
  "down", // crashes, or cannot be created, scheduled or started
  "misconfigured", // a port, selector or host name cannot work
  "unready", // runs, but fails its readiness check
  "restarting",
  "sharedHost", // the slow components have a node in common
  "saturated", // out of CPU, memory or disk
  "slow",
  "unreachable", // its callers cannot connect
  "newErrors", // errors that began while it was running
  "flapping", // warnings keep coming while it counts as ready
  "errors", // errors with no clear beginning
  "odd", // may be intended
  "symptom", // an alert names it, and nothing else does
  "noise", // old, over or constant: never a suspect
];

const MAX_QUOTES = 8;

/** Sets aside what another component's trouble explains, and orders the rest by its strongest signal. */
export function rank(
  signals: readonly Signal[],
  question: string,
): { suspects: Finding[]; ruledOut: Finding[]; nextSteps: string[] } {
  const byName = groupBy(signals.toSorted(compare), (signal) => signal.name);
  const explainers = findExplainers(byName);
  const stands = (signal: Signal) => signal.grade !== "noise" && !explainers.has(signal);
  // In a large system several things are always broken. Of equals, the one that was asked about comes first.
  const words = new Set(question.toLowerCase().split(/[^\w-]+/));
  const isAsked = (signal: Signal) => Number(words.has(signal.name.toLowerCase()));
  const standing = signals
    .filter(stands)
    .sort((a, b) => placeOf(a) - placeOf(b) || isAsked(b) - isAsked(a) || compare(a, b));
  const suspects = groupBy(standing, (signal) => signal.name);
  const complaints = groupBy([...explainers.keys()], (signal) => explainers.get(signal));
  return {
    suspects: [...suspects].map(([name, own]) => describeSuspect(name, own, complaints.get(name) ?? [])),
    ruledOut: [...byName]
      .filter(([name]) => !suspects.has(name))
      .map(([name, own]) => describeBystander(name, own, explainers)),
    nextSteps: unique([...suspects.values()].slice(0, 3).flatMap((own) => own.find((s) => s.nextStep)?.nextStep ?? [])),
  };
}

function compare(a: Signal, b: Signal): number {
  return placeOf(a) - placeOf(b) || (b.size ?? 0) - (a.size ?? 0);
}

function placeOf(signal: Signal): number {
  return GRADES.indexOf(signal.grade);
}

/**
 * A signal is explained by a component it blames that is in trouble of at least the same grade. Weak signals are
 * settled first and none may close a circle, so components that blame each other leave one suspect.
 */
function findExplainers(byName: ReadonlyMap<string, Signal[]>): Map<Signal, string> {
  const explainers = new Map<Signal, string>();
  const leadsTo = (from: string, to: string, seen = new Set<string>()): boolean => {
    if (from === to) return true;
    if (seen.has(from)) return false;
    seen.add(from);
    const strongest = byName.get(from)?.[0];
    const next = strongest && explainers.get(strongest);
    return next !== undefined && leadsTo(next, to, seen);
  };
  for (const signal of [...byName.values()].flat().sort(compare).reverse()) {
    if (signal.grade === "noise") continue;
    const [cause] = (signal.blames ?? [])
      .flatMap((name) => byName.get(name)?.[0] ?? [])
      .filter((other) => explains(other, signal) && !leadsTo(other.name, signal.name))
      .sort(compare);
    if (cause) explainers.set(signal, cause.name);
  }
  return explainers;
}

/** A callee's log often begins with its errors, so errors explain errors whether or not either are new. */
function explains(cause: Signal, effect: Signal): boolean {
  return placeOf(cause) <= placeOf(effect) || (cause.grade === "errors" && effect.grade === "newErrors");
}

function describeSuspect(name: string, own: Signal[], complaints: Signal[]): Finding {
  const [first, second] = unique(own.map((signal) => signal.why));
  const others = unique(complaints.map((signal) => signal.name));
  const affected = others.length > 0 ? `That would explain the trouble of ${listNames(others)}.` : undefined;
  const finding = describe(name, [first, affected ?? second].filter(Boolean).join(" "), own);
  return { ...finding, evidence: pickQuotes([...own, ...complaints.sort(compare).slice(0, 2)]) };
}

function describeBystander(name: string, own: Signal[], explainers: ReadonlyMap<Signal, string>): Finding {
  const [strongest] = own;
  const cause = strongest && explainers.get(strongest);
  const why = [strongest?.why, cause && `This follows from the trouble of ${cause}.`].filter(Boolean).join(" ");
  return describe(name, why, own.slice(0, 2));
}

function describe(name: string, why: string, signals: Signal[]): Finding {
  return { name, why, kinds: unique(signals.map((signal) => signal.kind)).sort(), evidence: pickQuotes(signals) };
}

/** Every signal's first quote is chosen before any signal's second. */
function pickQuotes(signals: Signal[]): Citation[] {
  const all = signals.flatMap((signal) => signal.evidence);
  const chosen = new Set(
    unique([...signals.flatMap((signal) => signal.evidence[0] ?? []), ...all]).slice(0, MAX_QUOTES),
  );
  const quotes = all.filter((quote) => chosen.has(quote));
  return [...new Map(quotes.map((quote) => [`${quote.evidenceId}:${quote.line}:${quote.text}`, quote])).values()];
}

function listNames(names: string[]): string {
  const shown = names.length > 4 ? [...names.slice(0, 3), `${names.length - 3} more`] : names;
  return new Intl.ListFormat("en-GB").format(shown);
}
