/** Compares the loop with its peers: npm run bench [-- WORKLOAD]. Every figure is a median of fresh processes. */
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { median } from "../src/evidence/numbers.js";
import { measureFirstReport } from "./runtime/first-report.js";
import { serveCalls } from "./runtime/server.js";

const SUBJECTS = ["ours", "createAgent", "AI SDK", "bare loop"];
const MEASURE = fileURLToPath(new URL("runtime/measure.js", import.meta.url));

interface Workload {
  name: string;
  /** Processes for each subject. */
  rounds: number;
  /** By the key that measure.js prints, its heading. */
  figures: Record<string, string>;
  spec: { steps: number; calls: number } & Record<string, unknown>;
  /** Played by a server on loopback, which takes this long for each call. */
  gapMs?: number;
}

const CPU = { cpuMsPerStep: "CPU a step, ms" };
const streamed = (toolMs: number[]): Workload => ({
  name: `streamed turn, tools of ${toolMs.join(", ")} ms`,
  rounds: 3,
  figures: { wallMs: "time, ms" },
  spec: { steps: 1, calls: 4, toolMs, streaming: true, warmUpRuns: 1 },
  gapMs: 150,
});

const WORKLOADS: Workload[] = [
  { name: "100 steps", rounds: 11, figures: CPU, spec: { steps: 100, calls: 3, warmUpRuns: 20, repeats: 10 } },
  {
    name: "what a step makes",
    rounds: 1,
    figures: {
      promises: "promises",
      contextRuns: "async-context runs",
      signals: "abort signals",
      timers: "timers",
      allocatedKb: "KB allocated",
    },
    spec: { steps: 100, calls: 3, warmUpRuns: 10, isCounted: true },
  },
  { name: "1,000 steps", rounds: 3, figures: CPU, spec: { steps: 1_000, calls: 3 } },
  {
    name: "1,000 runs at once",
    rounds: 3,
    figures: { wallMs: "time, ms", peakMb: "peak memory, MB" },
    spec: { steps: 10, calls: 3, runs: 1_000, modelMs: 20, toolMs: [20] },
  },
  {
    name: "import, create, run",
    rounds: 9,
    figures: { sinceStartMs: "time, ms" },
    spec: { steps: 1, calls: 1 },
    gapMs: 0,
  },
  streamed([600, 400, 200, 100]),
  streamed([100, 200, 400, 600]),
];

const [only = ""] = process.argv.slice(2);

const rounded = (value: number) => (Number.isFinite(value) ? value.toFixed(value < 50 ? 2 : 0) : "");

async function measure(subject: string, spec: object): Promise<Record<string, number>> {
  const { stdout } = await promisify(execFile)(process.execPath, [MEASURE, subject, JSON.stringify(spec)], { env: {} });
  return JSON.parse(stdout);
}

console.log(`Node ${process.version}\n`);
console.log(`| Work | ${SUBJECTS.join(" | ")} | ours / createAgent | ours / bare loop |`);
console.log(`|---${"|--:".repeat(SUBJECTS.length + 2)}|`);
for (const { name, rounds, figures, spec, gapMs } of WORKLOADS.filter(({ name }) => name.includes(only))) {
  const server = gapMs === undefined ? undefined : await serveCalls(spec.calls, gapMs);
  const samples = SUBJECTS.map((): Record<string, number>[] => []);
  // Interleaved, so that a slow spell of the machine falls on all alike.
  for (let round = 0; round < rounds; round++) {
    for (const [index, subject] of SUBJECTS.entries())
      samples[index]?.push(await measure(subject, { ...spec, url: server?.url }));
  }
  server?.close();
  for (const [key, heading] of Object.entries(figures)) {
    const medians = samples.map((sample) => median(Float64Array.from(sample, (one) => one[key] ?? Number.NaN)));
    const [ours = 0, theirs = 0, , bare = 0] = medians;
    const cells = [...medians, ours / theirs, ours / bare].map(rounded);
    console.log(`| ${name}: ${heading} | ${cells.join(" | ")} |`);
  }
}

if ("first report".includes(only)) {
  const { oursMs, floorMs } = await measureFirstReport(15);
  const against = `${rounded(oursMs / floorMs)} times the ${rounded(floorMs)} ms of importing tools and messages`;
  console.log(`\nThe first report of oncall diagnose: ${rounded(oursMs)} ms, ${against}`);
}
