import { z } from "zod";
import type { Analysis, Finding } from "../../analysis/analyse.js";
import { HASH } from "../../analysis/readers/kubernetes/cluster.js";
import { wordsOf } from "../../journal/words.js";

/** A stored fingerprint is checked when it is read, since an import or another version may have written it. */
export const fingerprintSchema = z.object({
  /** The first suspect, without the suffix of a pod. */
  key: z.string(),
  /** The kind of its cause. */
  cause: z.string(),
  /** The kinds of its anomalies. */
  kinds: z.array(z.string()),
  /** The words that say what is wrong, in their order, without ids, times and counts. */
  pattern: z.string(),
});

/** What stays the same when a fault comes back on other pods at another time. */
export type Fingerprint = z.infer<typeof fingerprintSchema>;

/** From this similarity on, two fingerprints are taken for the same fault. */
export const SAME_FAULT = 0.7;

/** The kinds of anomaly count for little, because which of them show depends on the load and on what was read. */
const WEIGHT_OF_KINDS = 0.2;
const MAX_KEY_CHARS = 200;
const MAX_PATTERN_WORDS = 60;
const POD_SUFFIX = new RegExp(`(?:-${HASH}{6,10}|-\\d{8,10})?-${HASH}{5}\\b`, "g");
const TOKEN = /[\w@-]+/g;

export const entityKey = (name: string): string =>
  name.toLowerCase().replace(POD_SUFFIX, "").slice(0, MAX_KEY_CHARS).toWellFormed();

/** The words of `text` without the entity's name, which the key has, and without what differs each time. */
const steadyWordsOf = (text: string, name: string) =>
  wordsOf(
    text
      .replace(POD_SUFFIX, "")
      .replaceAll(name, " ")
      .replace(TOKEN, (token) => (/[\d@]/.test(token) ? " " : token)),
  );

/** Pairs each word with the next. One word that differs then counts twice, which tells "cpu" from "memory" in one sentence. */
const pairsOf = (words: readonly string[]) =>
  words.length === 1 ? words : words.slice(1).map((word, index) => `${words[index]} ${word}`);

/** Undefined for findings with no suspect. It uses what code found, and neither the alert's name nor a model's words. */
export function fingerprint({
  suspects: [first],
  changes = [],
}: Pick<Analysis, "suspects"> & Partial<Pick<Analysis, "changes">>): Fingerprint | undefined {
  if (!first) return undefined;
  const { kind = "unknown", detail = "" } = first.cause ?? {};
  // A cause that only names a change is left out, because the same fault comes back with another commit, or with none.
  const isOwn = kind !== "unknown" && !changes.some(({ summary }) => detail.includes(summary));
  return {
    key: entityKey(first.name),
    cause: isOwn ? kind : "unknown",
    kinds: first.kinds,
    pattern: (isOwn ? steadyWordsOf(detail, first.name) : quotedWordsOf(first)).slice(0, MAX_PATTERN_WORDS).join(" "),
  };
}

/** What a finding's sentence shares with its evidence: a log's message without its header, or a series' name. */
function quotedWordsOf({ name, why, evidence }: Finding): string[] {
  const words = steadyWordsOf(why, name);
  const shares = evidence.map(({ text, derived }) => {
    // A derived quote says what was measured, and after a colon how much it was this time.
    const quoted = new Set(pairsOf(steadyWordsOf(derived ? text.replace(/: .*/, "") : text, name)));
    const isQuoted = (at: number) => quoted.has(`${words[at]} ${words[at + 1]}`);
    return words.filter((_, at) => isQuoted(at - 1) || isQuoted(at));
  });
  // The first quotes are of the anomaly that the sentence opens with.
  return shares.find((shared) => shared.length > 0) ?? words;
}

/** From 0, for faults of different entities or kinds of cause, to 1. */
export function similarity(a: Fingerprint, b: Fingerprint): number {
  if (a.key !== b.key || a.cause !== b.cause) return 0;
  const patterns = overlap(pairsOf(a.pattern.split(" ")), pairsOf(b.pattern.split(" ")));
  return WEIGHT_OF_KINDS * overlap(a.kinds, b.kinds) + (1 - WEIGHT_OF_KINDS) * patterns;
}

/** Jaccard's index. */
function overlap(a: readonly string[], b: readonly string[]): number {
  const all = new Set([...a, ...b]).size;
  return all === 0 ? 1 : (new Set(a).size + new Set(b).size - all) / all;
}
