// Times the built `oncall diagnose` on two small logs, beside a Node that only imports LangChain's tools and messages.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { median } from "../../src/evidence/numbers.js";

const CLI = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const FLOOR = fileURLToPath(new URL("import-core.mjs", import.meta.url));
const START = Date.UTC(2026, 2, 1, 9);
const LINES = 200;
const FAULT_AT = 150;

const logOf = (lineAt: (at: number) => string) =>
  Array.from({ length: LINES }, (_, at) => `${new Date(START + 3_000 * at).toISOString()} ${lineAt(at)}\n`).join("");

/** The disk of postgres fills up, and api complains of it. */
const LOGS = {
  "api.log": logOf((at) =>
    at <= FAULT_AT || at % 3 === 0
      ? `INFO GET /orders/${1_000 + at} 200 in ${12 + (at % 9)}ms`
      : `ERROR GET /orders/${1_000 + at} failed: connection to postgres:5432 refused`,
  ),
  "postgres.log": logOf((at) =>
    at < FAULT_AT
      ? `INFO checkpoint complete: wrote ${at % 17} buffers`
      : `FATAL could not write to file "pg_wal/xlogtemp.${at}": No space left on device`,
  ),
};

/**
 * The median wall times of fresh processes, taken in turn. One round before them is not counted: it makes the journal and
 * the command's compiled code, and brings the files of both into the system's cache.
 */
export async function measureFirstReport(rounds: number): Promise<{ oursMs: number; floorMs: number }> {
  const home = mkdtempSync(join(tmpdir(), "oncall-first-report-"));
  function timed(...args: string[]) {
    // A variable such as NODE_EXTRA_CA_CERTS would add the same time to both, and so lower the ratio.
    const env = { PATH: process.env.PATH, HOME: home };
    const started = performance.now();
    const { status, error, stdout, stderr } = spawnSync(process.execPath, args, { cwd: home, env, encoding: "utf8" });
    const ms = performance.now() - started;
    if (status !== 0) throw new Error(`node ${args.join(" ")} failed: ${error ?? stderr + stdout}`);
    return { ms, stdout };
  }
  function round() {
    const ours = timed(CLI, "diagnose", "--from", "logs");
    if (!/^Suspects\n +1\. postgres$/m.test(ours.stdout)) {
      throw new Error(`The first suspect should be postgres:\n${ours.stdout}`);
    }
    if (!existsSync(join(home, ".local/state/oncall/oncall.db"))) throw new Error("The diagnosis was not stored.");
    return { oursMs: ours.ms, floorMs: timed(FLOOR).ms };
  }

  try {
    mkdirSync(join(home, "logs"));
    for (const [name, text] of Object.entries(LOGS)) writeFileSync(join(home, "logs", name), text);
    round();
    const times = Array.from({ length: rounds }, round);
    const middle = (key: "oursMs" | "floorMs") => median(Float64Array.from(times, (one) => one[key]));
    return { oursMs: middle("oursMs"), floorMs: middle("floorMs") };
  } finally {
    rmSync(home, { recursive: true });
  }
}
