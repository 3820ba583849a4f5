// Scores recall, with no model: npm run bench:recall -- DIR... [--set NAME] [--verbose]
// Each DIR is an archive of labelled incidents, as for bench:evidence. docs/measurements.md describes the measures.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { type Fingerprint, SAME_FAULT, similarity } from "../src/diagnosis/memory/fingerprint.js";
import { lastRunOf } from "../src/diagnosis/state.js";
import { createDiagnoser, giveVerdict, type Report } from "../src/diagnosis.js";
import { Thread } from "../src/journal/thread.js";
import { type Journal, openJournal } from "../src/journal.js";
import { groupBy } from "../src/util/collections.js";
import { type Case, loadCases } from "./evidence/cases.js";
import { moved } from "./recall/move.js";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { set: { type: "string", multiple: true }, verbose: { type: "boolean" } },
});
// The cases of "formats" are one fault in many formats, and no incidents of one system.
const faults = positionals
  .flatMap(loadCases)
  .filter(({ set, expected }) => !expected.startsWith("clear") && (values.set?.includes(set) ?? set !== "formats"));
if (faults.length === 0) {
  console.error("Usage: npm run bench:recall -- DIR..., where each DIR holds cases.json or kubernetes/cases.json.");
  process.exit(2);
}

/** Cases are the same fault if their labels name the same suspect and kind of fault. Without a kind, each is its own. */
const faultOf = ({ expected, kind, name }: Case) => (kind === "all" ? name : expected);

async function diagnose(journal: Journal, { folder, request }: Pick<Case, "folder" | "request">, threadId: string) {
  const diagnoser = await createDiagnoser({ sources: [folder], journal });
  return diagnoser.diagnose({ ...request, threadId }).finally(diagnoser.close);
}

interface Met {
  known: Case;
  print: Fingerprint | undefined;
  isRepeat: boolean;
  isRecalled: boolean;
  hasOther: boolean;
}

/** One team meets the faults in turn and judges each. Then each comes back, moved to other pods and another time. */
async function scoreTeam(cases: readonly Case[], scratch: string) {
  const journal = await openJournal(join(scratch, "oncall.db"));
  const byName = new Map(cases.map((known) => [known.name, known]));
  const tally = (known: Case, { seenBefore }: Report, what: string) => {
    const recalled = seenBefore.flatMap(({ threadId }) => byName.get(threadId) ?? []);
    const others = recalled.filter((past) => faultOf(past) !== faultOf(known));
    if (values.verbose) console.log(`${what} ${known.name} (${known.expected}): ${recalled.map(({ name }) => name)}`);
    return { isRecalled: others.length < recalled.length, hasOther: others.length > 0 };
  };

  const met: Met[] = [];
  for (const [index, known] of cases.entries()) {
    const report = await diagnose(journal, known, known.name);
    const cause = faultOf(known);
    const truth = known.judge(report).isRight ? { verdict: "right" as const } : { verdict: "wrong" as const };
    await giveVerdict(journal, known.name, { ...truth, cause });
    const { firstLook } = lastRunOf(new Thread(await journal.peek(known.name)));
    const isRepeat = cases.slice(0, index).some((past) => faultOf(past) === cause);
    met.push({ known, print: firstLook?.fingerprint, isRepeat, ...tally(known, report, isRepeat ? "repeat" : "new") });
  }

  const copies = [];
  for (const known of cases) {
    const copy = moved(known, join(scratch, "moved"));
    copies.push(tally(known, await diagnose(journal, copy, "moved"), "moved"));
    await journal.delete("moved");
    rmSync(copy.folder, { recursive: true });
  }
  await journal.close();

  const pairs = met.flatMap((a, index) =>
    met
      .slice(0, index)
      .filter(({ known }) => known.request.question === a.known.request.question && faultOf(known) !== faultOf(a.known))
      .map((b) => ({ isMatch: Boolean(a.print && b.print && similarity(a.print, b.print) >= SAME_FAULT) })),
  );
  return { met, copies, pairs };
}

const teams: [string, Awaited<ReturnType<typeof scoreTeam>>][] = [];
for (const [set, cases] of groupBy(faults, ({ set }) => set)) {
  const scratch = mkdtempSync(join(tmpdir(), "oncall-recall-"));
  teams.push([set, await scoreTeam(cases, scratch).finally(() => rmSync(scratch, { recursive: true }))]);
}

const share = <Item>(items: readonly Item[], test: (item: Item) => boolean) =>
  `${items.filter(test).length}/${items.length}`;

function rowOf(some: readonly (typeof teams)[number][1][]) {
  const met = some.flatMap((team) => team.met);
  return {
    "real repeat recalled": share(
      met.filter(({ isRepeat }) => isRepeat),
      ({ isRecalled }) => isRecalled,
    ),
    "moved copy recalled": share(
      some.flatMap(({ copies }) => copies),
      ({ isRecalled }) => isRecalled,
    ),
    "another fault recalled": share(met, ({ hasOther }) => hasOther),
    "same alert, other cause": share(
      some.flatMap(({ pairs }) => pairs),
      ({ isMatch }) => isMatch,
    ),
  };
}
const rows = teams.map(([set, team]) => [set, rowOf([team])]);
console.table(Object.fromEntries([...rows, ["all", rowOf(teams.map(([, team]) => team))]]));
