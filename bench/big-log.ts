// Times the built `oncall diagnose` on the last ten minutes of a large log: npm run bench:big-log -- [MEGABYTES]
// It fails when the incident is missed or miscounted, or takes five times one `grep -ciE` of the log, or 300 MB.
import { spawnSync } from "node:child_process";
import { closeSync, mkdtempSync, openSync, rmSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { median } from "../src/evidence/numbers.js";

const CLI = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));
const USAGE_HOOK = 'data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))';
const LIMITS = { greps: 5, peakMb: 300 };
const ROUNDS = 3;
/** At this pace, 1 GB is about a day. A smaller log is shorter, and has as much in its window. */
const LINES_A_SECOND = 100;
const START = Date.UTC(2026, 2, 20);
const WINDOW_MS = 600_000;
const INCIDENT_MS = 240_000;
const FAULT = "connect ECONNREFUSED 10.0.4.9:5432";
const ROUTES = ["GET /orders", "POST /orders", "GET /carts", "PUT /carts", "GET /invoices", "GET /products"];

const megabytes = Number(process.argv[2] ?? 1_000);
if (!(megabytes >= 40)) {
  console.error("Usage: npm run bench:big-log -- [MEGABYTES], with at least 40, so that the log is not read whole.");
  process.exit(2);
}

function ordinaryLine(count: number): string {
  const mixed = Math.imul(count, 0x9e3779b1) >>> 0;
  const request = `request=${mixed.toString(16).padStart(8, "0")} user=${mixed % 90_000}`;
  if (count % 997 === 0) return `ERROR [coupons] no such coupon ${request}`;
  if (count % 101 === 0) return `WARN [cache] entry expired early, loading it again ${request}`;
  const route = `${ROUTES[mixed % ROUTES.length]}/${mixed % 1e6}`;
  return `INFO [http-${count % 16}] ${route} status=200 took=${5 + (mixed % 80)}ms bytes=${mixed % 9_000} ${request}`;
}

/** Ordinary work with steady errors of its own, and then a fault in every tenth line. */
function writeLog(path: string) {
  const file = openSync(path, "w");
  const log = { bytes: 0, faults: 0, end: START };
  const writeSecond = (isFailing: boolean) => {
    const first = ((log.end - START) / 1_000) * LINES_A_SECOND;
    const lines = Array.from({ length: LINES_A_SECOND }, (_, at) => {
      const isFault = isFailing && at % 10 === 0;
      log.faults += Number(isFault);
      const time = new Date(log.end + (1_000 * at) / LINES_A_SECOND).toISOString();
      return `${time} ${isFault ? `ERROR [db] ${FAULT}` : ordinaryLine(first + at)}\n`;
    });
    log.bytes += writeSync(file, lines.join(""));
    log.end += 1_000;
  };
  while (log.bytes < megabytes * 1e6) writeSecond(false);
  for (const began = log.end; log.end < began + INCIDENT_MS; ) writeSecond(true);
  closeSync(file);
  return log;
}

const scratch = mkdtempSync(join(tmpdir(), "oncall-big-log-"));

function timed(program: string, args: string[]) {
  const started = performance.now();
  const run = spawnSync(program, args, {
    encoding: "utf8",
    cwd: scratch,
    env: { ...process.env, ONCALL_HOME: scratch },
  });
  if (run.status !== 0) throw new Error(`${program} failed: ${run.error ?? run.stderr + run.stdout}`);
  return { ...run, seconds: (performance.now() - started) / 1_000 };
}

try {
  const { bytes, faults, end } = writeLog(join(scratch, "orders.log"));
  const window = ["--since", new Date(end - WINDOW_MS).toISOString(), "--until", new Date(end).toISOString()];
  const command = ["--import", USAGE_HOOK, CLI, "diagnose", "What is wrong?", "--from", "orders.log", "--json"];
  const rounds = Array.from({ length: ROUNDS }, () => {
    const grep = timed("grep", ["-ciE", "error|fatal|exception|panic", "orders.log"]);
    const { stdout, stderr, seconds } = timed(process.execPath, [...command, ...window]);
    const { suspects, blindSpots } = JSON.parse(stdout);
    const expected = `"${FAULT}" ${faults.toLocaleString("en-US")} times`;
    if (!suspects[0]?.why.includes(expected) || blindSpots.length > 0) {
      throw new Error(`The report should say ${expected} and have no blind spot: ${stdout}`);
    }
    return { grep: grep.seconds, seconds, peakMb: Number(stderr.trim().split("\n").at(-1)) / 1024 };
  });
  const middle = (key: "grep" | "seconds") => median(Float64Array.from(rounds, (round) => round[key]));
  const greps = middle("seconds") / middle("grep");
  const peakMb = Math.max(...rounds.map((round) => round.peakMb));
  console.table([
    {
      "log, MB": Math.round(bytes / 1e6),
      "grep, s": middle("grep").toFixed(2),
      "diagnose, s": middle("seconds").toFixed(2),
      "times grep": greps.toFixed(1),
      "peak, MB": Math.round(peakMb),
    },
  ]);
  if (!(greps < LIMITS.greps && peakMb < LIMITS.peakMb)) {
    console.error(`That misses a limit for a log of 1 GB: ${LIMITS.greps} times grep, or ${LIMITS.peakMb} MB.`);
    process.exitCode = 1;
  }
} finally {
  rmSync(scratch, { recursive: true });
}
