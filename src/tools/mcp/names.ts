import { createHash } from "node:crypto";

const MAX_LENGTH = 64;

export interface NameRequest {
  /** Tells the tool from every other. */
  key: string;
  wanted: string;
}

/**
 * Gives each new tool a name that providers accept, in `given`, by its key. A name is never taken back or given to a
 * second tool, since rules, approvals and the transcript refer to it.
 */
export function assignNames(requests: readonly NameRequest[], given: Map<string, string>): void {
  const taken = new Set(given.values());
  const fresh = requests.filter(({ key }) => !given.has(key));
  const rivals = new Map<string, number>();
  for (const { wanted } of fresh) rivals.set(spell(wanted), (rivals.get(spell(wanted)) ?? 0) + 1);

  for (const { key, wanted } of fresh) {
    const plain = spell(wanted);
    // Of several with one spelling, only the tool that really has this name keeps it, whatever their order.
    const keepsPlain = plain.length <= MAX_LENGTH && !taken.has(plain) && (plain === wanted || rivals.get(plain) === 1);
    let name = keepsPlain ? plain : withSuffix(plain, key);
    while (taken.has(name)) name = withSuffix(plain, name);
    taken.add(name);
    given.set(key, name);
  }
}

const spell = (name: string) => name.replace(/[^\w-]/gu, "_");

function withSuffix(name: string, seed: string): string {
  const suffix = `_${createHash("sha256").update(seed).digest("hex").slice(0, 6)}`;
  return name.slice(0, MAX_LENGTH - suffix.length) + suffix;
}
