import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { connectServers } from "../../../src/tools/mcp/connect.js";

const require = createRequire(import.meta.url);
const node = (...args) => ({ command: process.execPath, args });

export const HOST = require.resolve("./host.mjs");
export const LOOPBACK = require.resolve("./loopback.mjs");

export const fixture = (options = {}) => node(require.resolve("./stdio-server.mjs"), JSON.stringify(options));
export const filesystem = (folder) =>
  node(require.resolve("@modelcontextprotocol/server-filesystem/dist/index.js"), folder);
export const everything = (...args) =>
  node(require.resolve("@modelcontextprotocol/server-everything/dist/index.js"), ...args);

/** Connects for the length of the test, and collects the warnings. */
export async function connect(outside, builtIn = []) {
  const warnings = [];
  const mcp = await connectServers({ builtIn, outside }, { onWarning: (message) => warnings.push(message) });
  onTestFinished(() => mcp.close());
  const tool = (name) => mcp.tools.find((tool) => tool.name === name);
  return {
    mcp,
    warnings,
    tool,
    names: () => mcp.tools.map(({ name }) => name),
    call: (name, args = {}, config?) => tool(name).invoke(args, config),
    state: async (server = "s") => JSON.parse(await tool(`${server}__state`).invoke({})),
  };
}

/** The error that `promise` rejects with. */
export const failure = (promise) =>
  promise.then(
    (value) => Promise.reject(new Error(`Expected a failure, got ${JSON.stringify(value)}`)),
    (error) => error,
  );

export const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 20 });

/** A folder with these files, for the length of the test. */
export function folderWith(files = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "oncall-mcp-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export const pidsIn = (file) => readFileSync(file, "utf8").split("\n").filter(Boolean).map(Number);

/** A zombie does not count: in a container, nothing may ever collect it. */
export function isRunning(pid) {
  try {
    process.kill(pid, 0);
    const state =
      process.platform === "linux"
        ? readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1)
        : execFileSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" });
    return !state.startsWith("Z");
  } catch {
    return false;
  }
}

/** `server`, started by a shell that first writes down its process id. */
export const recordingPid = (pidFile, { command, args }) => ({
  command: "/bin/sh",
  args: ["-c", 'echo $$ >> "$0"; exec "$@"', pidFile, command, ...args],
});
