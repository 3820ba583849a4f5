// Measures what a model is sent first: npm run bench:briefing -- DIR... [--set NAME] [--case NAME] [--verbose]
// Each DIR is an unpacked archive of labelled incidents. docs/measurements.md describes them.
import { parseArgs } from "node:util";
import { getEncoding } from "js-tiktoken";
import { createDiagnoser } from "../src/diagnosis.js";
import { median } from "../src/evidence/numbers.js";
import { groupBy } from "../src/util/collections.js";
import { serveOpenAi } from "../tests/support/openai-core.js";
import { type Case, loadCases } from "./evidence/cases.js";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { set: { type: "string", multiple: true }, case: { type: "string" }, verbose: { type: "boolean" } },
});
const cases = positionals
  .flatMap(loadCases)
  .filter(({ set, name }) => (values.set?.includes(set) ?? true) && name.includes(values.case ?? ""));
if (cases.length === 0) {
  console.error("Usage: npm run bench:briefing -- DIR..., where each DIR holds cases.json or kubernetes/cases.json.");
  process.exit(2);
}

const encoding = getEncoding("o200k_base");
const tokensOf = (text: string) => encoding.encode(text, "all").length;

async function measure(known: Case) {
  const server = await serveOpenAi([JSON.stringify({ summary: "Measured.", suspects: [] })]);
  const diagnoser = await createDiagnoser({ sources: [known.folder], model: server.model() });
  await diagnoser.diagnose(known.request).finally(diagnoser.close).finally(server.close);
  const [request] = server.requests;
  const briefing = String(request?.messages.at(-1)?.content);
  const holds = known.decisive.some((text) => briefing.includes(text));
  if (values.verbose) console.log(`===== ${known.name}\n${briefing}`);
  if (known.decisive.length > 0 && !holds) console.log(`${known.name} lacks "${known.decisive[0]}"`);
  return { ...known, holds, tokens: tokensOf(briefing), requestTokens: tokensOf(JSON.stringify(request)) };
}

const results: Awaited<ReturnType<typeof measure>>[] = [];
for (const known of cases) results.push(await measure(known));

const rows = [...groupBy(results, ({ set }) => set)].map(([set, own]) => [
  set,
  {
    "median tokens": median(Float64Array.from(own, ({ tokens }) => tokens)),
    "most tokens": Math.max(...own.map(({ tokens }) => tokens)),
    "median of the whole request": median(Float64Array.from(own, ({ requestTokens }) => requestTokens)),
    "decisive text": `${own.filter(({ holds }) => holds).length}/${own.filter(({ decisive }) => decisive[0]).length}`,
  },
]);
console.table(Object.fromEntries(rows));
