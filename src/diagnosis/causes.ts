import type { Finding } from "../analysis/analyse.js";
import { findSubject } from "../analysis/readers/alerts.js";
import type { Alert } from "./alert.js";
import type { Findings } from "./first-look/findings.js";

/**
 * The likeliest suspect with a chain to what each of the alerts is about. A first look reads all sources, so its first suspect
 * may be another incident's, and only the chain ties a suspect to these alerts.
 */
export function causeOf(findings: Findings, alerts: readonly Alert[]): Finding | undefined {
  const subjects = alerts.map(({ labels }) => entityOf(findings, findSubject(labels) ?? ""));
  if (subjects.length === 0) return undefined;
  return findings.suspects.find(
    (suspect) => isFault(suspect, alerts) && subjects.every((name) => suspect.chain?.includes(name)),
  );
}

/** The cause of `alerts`, if the thread's earlier look did not have it and it has begun since. */
export function newCauseOf(findings: Findings, alerts: readonly Alert[], earlier: Findings, lookedAt: number) {
  const cause = causeOf(findings, alerts) ?? findings.suspects.slice(0, 1).find((first) => isFault(first, alerts));
  if (!cause || (cause.onset ?? Infinity) < lookedAt) return undefined;
  // Two looks at one fault may see more or less of it. A crash is only how a fault shows.
  const isVague = ({ cause }: Finding) => !cause || cause.kind === "unknown" || cause.kind === "crash";
  const isSame = (old: Finding) =>
    old.name === cause.name &&
    (old.cause?.kind === cause.cause?.kind ||
      isVague(old) ||
      isVague(cause) ||
      cause.kinds.every((kind) => old.kinds.includes(kind)));
  return earlier.suspects.some(isSame) ? undefined : cause;
}

/** Whether a finding is more than the alert itself, which the ranking makes a suspect when it has nothing else. */
const isFault = ({ kinds, confidence, onset }: Finding, alerts: readonly Alert[]) =>
  kinds.some((kind) => alerts.every(({ name }) => name !== kind)) && (confidence !== "low" || onset !== undefined);

function entityOf({ entities = [] }: Findings, subject: string): string {
  const isSubject = (name: string) => name.toLowerCase() === subject.toLowerCase();
  return entities.find(({ name, aliases }) => [name, ...aliases].some(isSubject))?.name ?? subject;
}
