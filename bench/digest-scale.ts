// Feeds generated input to the built `oncall digest`, and prints its CPU time and peak memory.
// Usage: npm run build && npm run bench:digest -- [megabytes of the largest log, default 1000]
import { closeSync, mkdtempSync, openSync, rmSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { runDigest } from "./digest-command.js";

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

/** Writes `megabytes` of parts between the start, needle and end of `frame`, and returns how many parts that took. */
function generate(path: string, megabytes: number, part: (n: number) => string, frame: string[]): number {
  const [start = "", needle = "", end = ""] = frame;
  const file = openSync(path, "w");
  writeSync(file, start);
  let parts = 0;
  for (let bytes = 0, isPlanted = false; bytes < megabytes * 1e6; ) {
    bytes += writeSync(file, Array.from({ length: 1000 }, () => part(parts++)).join(""));
    if (isPlanted || bytes < megabytes * 5e5) continue;
    writeSync(file, needle);
    isPlanted = true;
  }
  writeSync(file, end);
  closeSync(file);
  return parts;
}

const largest = Number(process.argv[2] ?? 1000);
const inputs = [
  { name: "service log", megabytes: largest / 10, part: serviceLine },
  { name: "service log", megabytes: largest, part: serviceLine },
  { name: "no two lines alike", megabytes: largest / 50, part: uniqueLine },
  { name: "no two lines alike", megabytes: largest / 10, part: uniqueLine },
  { name: "one line", megabytes: 50, part: () => `${word()} `, frame: ["", `${NEEDLE} `, ""] },
  { name: "tiny JSON values", megabytes: 7.9, part: () => '{"key":[1]},{},', frame: ["[", `"${NEEDLE}",`, "{}]"] },
  { name: "tiny lines", megabytes: 7.9, part: () => "a\n", frame: ["", `${NEEDLE}\n`, ""] },
];
const dir = mkdtempSync(join(tmpdir(), "digest-scale-"));
try {
  const results = inputs.map(({ name, megabytes, part, frame }) => {
    const path = join(dir, "input.log");
    const parts = generate(path, megabytes, part, frame ?? ["", `${stamp(0)} ${NEEDLE}\n`, ""]);
    const { output, cpuSeconds, peakMb } = runDigest(path);
    return {
      input: `${name}, ${megabytes} MB`,
      cpuSeconds: Number(cpuSeconds.toFixed(1)),
      linesPerSecond: frame ? "" : Math.round(parts / cpuSeconds),
      peakMb,
      keptTheError: output.includes("no space left on device"),
    };
  });
  console.table(results);
  if (!results.every(({ peakMb, keptTheError }) => peakMb < MAX_RSS_MB && keptTheError)) process.exitCode = 1;
} finally {
  rmSync(dir, { recursive: true });
}
