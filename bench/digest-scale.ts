// Feeds generated input to the built `oncall digest`, and prints its time and peak memory.
// Usage: npm run build && npm run bench:digest -- [megabytes of the largest log, default 1000]
import { spawnSync } from "node:child_process";
import { closeSync, mkdtempSync, openSync, rmSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const CLI = process.env.ONCALL_CLI ?? fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));
const PEAK_HOOK = 'data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))';
const MAX_RSS_MB = 300;
const NEEDLE = "ERROR ledger write failed: no space left on device";

let seed = 1;
function random(below: number): number {
  seed = (seed * 48_271) % 2_147_483_647;
  return seed % below;
}

const word = () => String.fromCharCode(...Array.from({ length: 3 + random(6) }, () => 97 + random(26)));
const stamp = (n: number) => new Date(1_700_000_000_000 + n * 7).toISOString();

function serviceLine(n: number): string {
  const messages = [
    `INFO [http-${random(16)}] api.Access: GET /orders/${random(1e6)} 200 took=${random(900)}ms bytes=${random(9000)}`,
    `DEBUG [pool-${random(4)}] db.Pool: lent connection ${random(64)} to 10.0.${random(256)}.${random(256)}`,
    `INFO [worker-${random(8)}] jobs.Runner: finished job ${random(1e9).toString(16)}0 with ${random(500)} rows`,
    `WARN [http-${random(16)}] api.Cache: slow lookup of key item:${random(1e5)} took=${random(3000)}ms`,
  ];
  return `${stamp(n)} ${messages[random(messages.length)]}\n`;
}

const uniqueLine = (n: number) => `${stamp(n)} INFO ${Array.from({ length: 6 + random(10) }, word).join(" ")}\n`;

/** Writes `megabytes` of parts with the needle in the middle, and returns how many parts that took. */
function generate(path: string, megabytes: number, part: (n: number) => string, needle: string): number {
  const file = openSync(path, "w");
  let parts = 0;
  for (let bytes = 0, isPlanted = false; bytes < megabytes * 1e6; ) {
    bytes += writeSync(file, Array.from({ length: 1000 }, () => part(parts++)).join(""));
    if (isPlanted || bytes < megabytes * 5e5) continue;
    writeSync(file, needle);
    isPlanted = true;
  }
  closeSync(file);
  return parts;
}

const largest = Number(process.argv[2] ?? 1000);
const inputs = [
  { name: "service log", megabytes: largest / 10, part: serviceLine },
  { name: "service log", megabytes: largest, part: serviceLine },
  { name: "no two lines alike", megabytes: largest / 50, part: uniqueLine },
  { name: "no two lines alike", megabytes: largest / 10, part: uniqueLine },
  { name: "one line", megabytes: 50, part: () => `${word()} ` },
];
const dir = mkdtempSync(join(tmpdir(), "digest-scale-"));
try {
  const results = inputs.map(({ name, megabytes, part }) => {
    const path = join(dir, "input.log");
    const isOneLine = name === "one line";
    const parts = generate(path, megabytes, part, isOneLine ? `${NEEDLE} ` : `${stamp(0)} ${NEEDLE}\n`);
    const started = performance.now();
    const run = spawnSync(process.execPath, ["--import", PEAK_HOOK, CLI, "digest", path], { encoding: "utf8" });
    const seconds = (performance.now() - started) / 1000;
    if (run.status !== 0) throw new Error(`oncall digest failed: ${run.stderr}`);
    return {
      input: `${name}, ${megabytes} MB`,
      seconds: Number(seconds.toFixed(1)),
      linesPerSecond: isOneLine ? "" : Math.round(parts / seconds),
      peakMb: Math.round(Number(run.stderr) / 1024),
      keptTheError: run.stdout.includes("no space left on device"),
    };
  });
  console.table(results);
  if (!results.every(({ peakMb, keptTheError }) => peakMb < MAX_RSS_MB && keptTheError)) process.exitCode = 1;
} finally {
  rmSync(dir, { recursive: true });
}
