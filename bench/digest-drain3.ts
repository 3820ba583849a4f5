// Compares the built `oncall digest` with Python's Drain3 on the logs under DIR, repeated to 100 MB.
// Usage: npm run build && PYTHON=venv/bin/python npm run bench:drain3 -- DIR
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { runDigest } from "./digest-command.js";

const BYTES = 100e6;
const LEAST_RATIO = 3;
const DRAIN3 = fileURLToPath(new URL("digest-drain3.py", import.meta.url));

function readLogs(dir: string): Buffer {
  const logs = readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => /\.log$|[\\/]logs[\\/]/.test(path))
    .sort()
    .map((path) => readFileSync(path, "utf8").replace(/(?<=[^\n])$/, "\n"));
  return Buffer.from(logs.join(""));
}

function runDrain3(path: string): number {
  const run = spawnSync(process.env.PYTHON ?? "python3", [DRAIN3, path], { encoding: "utf8" });
  if (run.status === 0) return Number(run.stdout);
  throw new Error(
    `Drain3 did not run. Set PYTHON to a Python that has it (pip install drain3).\n${run.error ?? run.stderr}`,
  );
}

const [dir = ""] = process.argv.slice(2);
const logs = existsSync(dir) ? readLogs(dir) : Buffer.alloc(0);
if (logs.length === 0) {
  console.error("Usage: npm run bench:drain3 -- DIR, where DIR holds *.log files or folders named logs.");
  process.exit(2);
}

const scratch = mkdtempSync(join(tmpdir(), "digest-drain3-"));
try {
  const path = join(scratch, "input.log");
  const input = Buffer.alloc(BYTES, logs);
  writeFileSync(path, input);
  let lines = 0;
  for (let at = input.indexOf("\n"); at >= 0; at = input.indexOf("\n", at + 1)) lines++;

  const theirs = runDrain3(path);
  const ours = runDigest(path).cpuSeconds;
  const row = (seconds: number) => ({ cpuSeconds: +seconds.toFixed(1), linesPerSecond: Math.round(lines / seconds) });
  console.log(`${(logs.length / 1e6).toFixed(1)} MB of logs, repeated or cut to 100 MB: ${lines} lines`);
  console.table({ "oncall digest": row(ours), Drain3: row(theirs) });
  console.log(`oncall digest is ${(theirs / ours).toFixed(1)} times as fast. The target is ${LEAST_RATIO}.`);
  if (theirs / ours < LEAST_RATIO) process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true });
}
