import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

const CLI = process.env.ONCALL_CLI ?? fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));
const USAGE_HOOK = 'data:text/javascript,process.on("exit",()=>console.error(JSON.stringify(process.resourceUsage())))';

/** Runs the built `oncall digest` on a file. CPU time is that of all its threads, start-up included. */
export function runDigest(path: string): { output: string; cpuSeconds: number; peakMb: number } {
  const run = spawnSync(process.execPath, ["--import", USAGE_HOOK, CLI, "digest", path], { encoding: "utf8" });
  if (run.status !== 0) throw new Error(`oncall digest failed: ${run.stderr}`);
  const { userCPUTime, systemCPUTime, maxRSS }: NodeJS.ResourceUsage = JSON.parse(run.stderr);
  return { output: run.stdout, cpuSeconds: (userCPUTime + systemCPUTime) / 1e6, peakMb: Math.round(maxRSS / 1024) };
}
