// Measures the first look with no model: npm run bench:evidence -- DIR [--verbose]
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { createDiagnoser } from "../src/diagnosis.js";
import { groupBy } from "../src/evidence/tables/collections.js";

import { measureSurvival } from "./digest-survival.js";

interface Case {
  folder: string;
  question: string;
  category: string;
  suspect: string;
}

const textsIn = (folder: string) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .sort()
    .map((path) => readFileSync(path, "utf8"));

/** What `oncall diagnose QUESTION --from FOLDER` does: through the files server, the gate, masking and the journal. */
async function takeFirstLook(folder: string, question: string) {
  const diagnoser = await createDiagnoser({ sources: [folder] });
  return diagnoser.diagnose({ question }).finally(diagnoser.close);
}

/** The baseline: the first deployment with fewer replicas ready than it wants. */
function findUnreadyDeployment(texts: readonly string[]): string | undefined {
  const listing = texts.find((text) => /^NAME +READY +UP-TO-DATE/m.test(text)) ?? "";
  return [...listing.matchAll(/^(\S+) +(\d+)\/(\d+) /gm)].find(
    ([, , ready, wanted]) => Number(ready) < Number(wanted),
  )?.[1];
}

function share(hits: number, total: number): string {
  return `${hits}/${total} (${Math.round((100 * hits) / total)}%)`;
}

const { values, positionals } = parseArgs({ allowPositionals: true, options: { verbose: { type: "boolean" } } });
const [dir = ""] = positionals;
const labels = join(dir, "kubernetes", "cases.json");
if (!dir || !existsSync(labels)) {
  console.error("Usage: npm run bench:evidence -- DIR [--verbose], where DIR holds kubernetes/cases.json.");
  process.exit(2);
}

const cases: Case[] = JSON.parse(readFileSync(labels, "utf8"));
async function measure(known: Case) {
  const folder = join(dir, "kubernetes", known.folder);
  const started = performance.now();
  const { suspects } = await takeFirstLook(folder, known.question);
  const millis = performance.now() - started;
  const isRight = suspects[0]?.name === known.suspect;
  if (values.verbose || !isRight) {
    const names = suspects.map((suspect) => suspect.name).join(", ") || "no suspect";
    console.log(
      `${isRight ? "right" : "wrong"} ${known.folder}: expected ${known.suspect}, got ${names}. ${suspects[0]?.why ?? ""}`,
    );
  }
  return { ...known, millis, isRight, isBaselineRight: findUnreadyDeployment(textsIn(folder)) === known.suspect };
}

const results: Awaited<ReturnType<typeof measure>>[] = [];
for (const known of cases) results.push(await measure(known));

console.log("\nThe first suspect is the faulty object");
const rows = [...groupBy(results, (result) => result.category), ["all", results] as const].map(([category, group]) => [
  category,
  {
    "first look": share(group.filter((result) => result.isRight).length, group.length),
    "unready deployment": share(group.filter((result) => result.isBaselineRight).length, group.length),
  },
]);
console.table(Object.fromEntries(rows));
const times = results.map((result) => Math.round(result.millis)).sort((a, b) => a - b);
console.log(`A folder takes ${times[times.length >> 1]} ms at the median and ${times.at(-1)} ms at most.\n`);

const { total, kept, lost } = measureSurvival(dir);
console.log("The decisive text survives in 1,000 characters of an output of over 20 KB");
console.table(
  Object.fromEntries(Object.entries(kept).map(([method, count]) => [method, { kept: share(count, total) }])),
);
for (const text of lost) console.log(`lost ${text}`);
