// Scores the first look, with no model: npm run bench:evidence -- DIR... [--set NAME] [--half tuning|held] [--verbose]
// Each DIR is an unpacked archive of labelled incidents. docs/measurements.md describes them.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { createDiagnoser } from "../src/diagnosis.js";
import { groupBy } from "../src/util/collections.js";
import { measureSurvival } from "./digest-survival.js";
import { type Case, loadCases } from "./evidence/cases.js";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    set: { type: "string", multiple: true },
    half: { type: "string" },
    case: { type: "string" },
    verbose: { type: "boolean" },
  },
});
const cases = positionals
  .flatMap(loadCases)
  .filter(
    ({ set, half, name }) =>
      (values.set?.includes(set) ?? true) && (values.half ?? half) === half && name.includes(values.case ?? ""),
  );
if (cases.length === 0) {
  console.error("Usage: npm run bench:evidence -- DIR..., where each DIR holds cases.json or kubernetes/cases.json.");
  process.exit(2);
}

/** What `oncall diagnose QUESTION --from FOLDER` does: through the files server, the gate, masking and the journal. */
async function score(known: Case) {
  const started = performance.now();
  const diagnoser = await createDiagnoser({ sources: [known.folder] });
  const report = await diagnoser.diagnose(known.request).finally(diagnoser.close);
  const seconds = (performance.now() - started) / 1_000;
  const marks = known.judge(report);
  // A miss of the half that is held out is only counted, so that nobody tunes on it by reading it.
  if (values.verbose || (!marks.withCause && known.half === "tuning")) {
    const [first] = report.suspects;
    const got = report.suspects.map(({ name }) => name).join(", ") || report.status;
    const mark = marks.withCause ? "right" : marks.isRight ? "cause" : "wrong";
    console.log(`${mark} ${known.name} (${known.kind}): expected ${known.expected}, got ${got}. ${first?.why ?? ""}`);
  }
  return { ...known, ...marks, seconds, baseline: known.baseline() };
}

type Result = Awaited<ReturnType<typeof score>>;
const results: Result[] = [];
for (const known of cases) results.push(await score(known));

const rowOf = (some: typeof results) => {
  const share = (test: (result: Result) => boolean, among = some) => `${among.filter(test).length}/${among.length}`;
  const ofHalf = (half: Case["half"]) =>
    share(
      ({ isRight }) => isRight,
      some.filter((result) => result.half === half),
    );
  return {
    "first suspect": share(({ isRight }) => isRight),
    tuning: ofHalf("tuning"),
    held: ofHalf("held"),
    "with cause": share(({ withCause }) => withCause),
    "held, with cause": share(
      ({ withCause }) => withCause,
      some.filter(({ half }) => half === "held"),
    ),
    baseline: share(({ baseline }) => baseline),
    "slowest s": Math.max(...some.map(({ seconds }) => seconds)).toFixed(1),
  };
};
const rows = [...groupBy(results, ({ set }) => set)].flatMap(([set, own]) => {
  const kinds = [...groupBy(own, ({ kind }) => kind)];
  const byKind = kinds.length > 1 && kinds.length < own.length ? kinds : [];
  return [[set, rowOf(own)], ...byKind.map(([kind, some]) => [`${set}: ${kind}`, rowOf(some)])];
});
console.table(Object.fromEntries(rows));

const incidents = positionals.find((dir) => existsSync(join(dir, "outputs", "cases.json")));
if (incidents && !values.set && !values.case) {
  const { total, kept, lost } = measureSurvival(incidents);
  console.log("The decisive text survives in 1,000 characters of an output of over 20 KB");
  console.table(
    Object.fromEntries(Object.entries(kept).map(([method, count]) => [method, { kept: `${count}/${total}` }])),
  );
  for (const text of lost) console.log(`lost ${text}`);
}
