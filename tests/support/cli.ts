import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

const MAIN = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
/** Shared by all tests, so that the command is compiled once. */
const CACHE = join(tmpdir(), "oncall-tests-cache");

interface CliOptions {
  /** By default an empty folder. */
  cwd?: string;
  /** Added to `PATH`, and a `HOME` and `ONCALL_HOME` of its own. The developer's keys and config never get in. */
  env?: NodeJS.ProcessEnv;
  input?: string | Buffer;
}

/** A folder with these files in it, removed when the test ends. */
export function scratchFolder(files: Record<string, string | Buffer> = {}): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "oncall-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** Starts the built command as a real process, for a test that signals it or watches its output. */
export function startCli(args: readonly string[], { cwd, env, input = "" }: CliOptions = {}) {
  const home = scratchFolder();
  const child = spawn(process.execPath, [MAIN, ...args], {
    cwd: cwd ?? home,
    env: { PATH: process.env.PATH, XDG_CACHE_HOME: CACHE, HOME: home, ONCALL_HOME: join(home, "state"), ...env },
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  // The command may end without reading its input.
  child.stdin.on("error", () => {}).end(input);
  const ended = once(child, "close").then(([code]) => ({ code: code as number | null, ...output }));
  return { child, output, ended };
}

/** Runs the built command to its end. */
export const runCli = (args: readonly string[], options?: CliOptions) => startCli(args, options).ended;
