import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { digest } from "../src/evidence/digest.js";
import { redact } from "../src/evidence/redact.js";

const MAX_CHARS = 1000;
const LEAST_BYTES = 20_000;

const Cases = z.array(
  z.object({ folder: z.string(), decisive: z.array(z.object({ file: z.string(), text: z.string() })) }),
);

const METHODS = {
  digest: (text: string) => digest(redact(text), { maxChars: MAX_CHARS, evidenceId: "e1" }),
  headAndTail: (text: string) => text.slice(0, MAX_CHARS / 2) + text.slice(-MAX_CHARS / 2),
  keywordGrep: (text: string) =>
    text
      .split("\n")
      .filter((line) => /error|fail|warn|exception|fatal/i.test(line))
      .join("\n")
      .slice(0, MAX_CHARS),
};

export interface Survival {
  /** Decisive texts in outputs of over 20 KB. */
  total: number;
  /** How many of them each method keeps in 1,000 characters. */
  kept: Record<keyof typeof METHODS, number>;
  /** Those that the digest loses, as "file: text". */
  lost: string[];
}

/** `dir` holds `kubernetes/` and `outputs/`, each with a `cases.json` that names the decisive text of its files. */
export function measureSurvival(dir: string): Survival {
  const sets = ["kubernetes", "outputs"]
    .map((set) => join(dir, set))
    .filter((set) => existsSync(join(set, "cases.json")));
  if (sets.length === 0) throw new Error(`Found no kubernetes/cases.json or outputs/cases.json in ${dir}.`);
  const survival: Survival = { total: 0, kept: { digest: 0, headAndTail: 0, keywordGrep: 0 }, lost: [] };
  for (const set of sets) {
    for (const { folder, decisive } of Cases.parse(JSON.parse(readFileSync(join(set, "cases.json"), "utf8")))) {
      for (const { file, text } of decisive) {
        const path = join(set, folder, file);
        const output = readFileSync(path, "utf8");
        if (Buffer.byteLength(output) <= LEAST_BYTES) continue;
        survival.total++;
        for (const method of ["digest", "headAndTail", "keywordGrep"] as const) {
          if (METHODS[method](output).includes(text)) survival.kept[method]++;
          else if (method === "digest") survival.lost.push(`${path}: ${text}`);
        }
      }
    }
  }
  return survival;
}
