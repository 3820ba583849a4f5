import type { Analysis } from "../../analysis/analyse.js";
import type { CauseKind } from "../../analysis/anomaly.js";
import { unique } from "../../evidence/tables/collections.js";
import { wordsOf } from "../../journal/words.js";

/** What stays the same when a fault comes back on other pods at another time. It is stored, so it is plain JSON. */
export interface Fingerprint {
  /** The first suspect, without the suffix of a pod. Fingerprints with different keys are never alike. */
  key: string;
  cause: CauseKind;
  /** The kinds of its anomalies. */
  kinds: string[];
  /** The words of the lines that show them, without ids, times and counts. */
  pattern: string[];
}

/** From this similarity on, two fingerprints are taken for the same fault. */
export const SAME_FAULT = 0.6;

const MAX_KEY_CHARS = 200;
const MAX_PATTERN_WORDS = 60;
// Kubernetes makes its suffixes from an alphabet without vowels, so that they never spell a word.
const HASH = "[bcdfghjklmnpqrstvwxz24-9]";
const POD_SUFFIX = new RegExp(`(?:-${HASH}{6,10}|-\\d{8,10})?-${HASH}{5}\\b`, "g");

const withoutPods = (text: string) => text.replace(POD_SUFFIX, "");

export const entityKey = (name: string): string =>
  withoutPods(name.toLowerCase()).slice(0, MAX_KEY_CHARS).toWellFormed();

/** Undefined for findings with no suspect. It uses what code found, and neither the alert's name nor a model's words. */
export function fingerprint({ suspects: [first] }: Pick<Analysis, "suspects">): Fingerprint | undefined {
  if (!first) return undefined;
  const lines = [first.cause?.detail ?? "", ...first.evidence.map(({ text }) => text)];
  const words = lines.flatMap((line) => wordsOf(withoutPods(line).replace(/\w*\d\w*/g, " ")));
  return {
    key: entityKey(first.name),
    cause: first.cause?.kind ?? "unknown",
    kinds: first.kinds,
    pattern: unique(words).slice(0, MAX_PATTERN_WORDS),
  };
}

/** From 0, for faults of different entities or kinds of cause, to 1. */
export function similarity(a: Fingerprint, b: Fingerprint): number {
  if (a.key !== b.key || a.cause !== b.cause) return 0;
  return (overlap(a.kinds, b.kinds) + overlap(a.pattern, b.pattern)) / 2;
}

/** Jaccard's index. */
function overlap(a: readonly string[], b: readonly string[]): number {
  const all = new Set([...a, ...b]).size;
  return all === 0 ? 1 : (a.length + b.length - all) / all;
}
