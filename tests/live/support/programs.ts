import { type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { accessSync, constants, existsSync, readdirSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const LOOPBACK = "127.0.0.1";

/** The path of the first of these programs that is installed. Throws when none is, so that no test skips in silence. */
export function findProgram(...names: string[]): string {
  const postgres = "/usr/lib/postgresql";
  const versions = existsSync(postgres) ? readdirSync(postgres).sort((a, b) => Number(b) - Number(a)) : [];
  const folders = [
    ...(process.env.PATH ?? "").split(delimiter),
    "/usr/sbin",
    ...versions.map((version) => join(postgres, version, "bin")),
    join(process.env.ONCALL_LIVE_TOOLS ?? join(homedir(), ".cache/oncall-harness/live-tools"), "bin"),
  ];
  const path = names.flatMap((name) => folders.map((folder) => join(folder, name))).find(isExecutable);
  if (!path) throw new Error(`${names.join(" or ")} is not installed. Run scripts/install-live-tools.sh.`);
  return path;
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** A loopback port on which nothing listens now. */
export async function freePort(): Promise<number> {
  const server = createServer().listen(0, LOOPBACK);
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** A check that throws counts as "not yet". */
type Check = () => unknown;

export const answersHttp = (url: string) => async () => (await fetch(url)).ok;

/** `address` is a loopback port, or the path of a Unix socket. */
export const acceptsConnections = (address: number | string) => async () => {
  const socket = typeof address === "number" ? connect(address, LOOPBACK) : connect(address);
  await once(socket, "connect");
  socket.destroy();
  return true;
};

/** Polls until `check` gives a truthy value. `what` finishes the sentence "Gave up waiting for …". */
export async function waitUntil(what: string, check: Check, timeoutMs = 60_000): Promise<void> {
  const deadline = Date.now() + timeoutMs;
  let cause: unknown;
  while (Date.now() < deadline) {
    try {
      if (await check()) return;
    } catch (error) {
      cause = error;
    }
    await sleep(100);
  }
  throw new Error(`Gave up waiting for ${what} after ${timeoutMs} ms.`, { cause });
}

export interface Program {
  pid: number;
  /** The end of its standard output and error so far. */
  output(): string;
  /** Signals this one process and waits for its end, with SIGKILL after 10 s. May be called again. */
  stop(signal?: NodeJS.Signals): Promise<void>;
}

interface StartOptions extends Pick<SpawnOptions, "cwd" | "env" | "uid" | "gid"> {
  ready: Check;
  timeoutMs?: number;
}

const running = new Set<() => void>();
process.once("exit", () => {
  for (const end of running) end();
});

/** Starts a program, which must stay in the foreground, and waits until it is ready. */
export async function startProgram(path: string, args: string[], options: StartOptions): Promise<Program> {
  const { ready, timeoutMs, ...spawnOptions } = options;
  const child = spawn(path, args, { ...spawnOptions, stdio: ["ignore", "pipe", "pipe"] });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text) => {
      output = (output + text).slice(-100_000);
    });
  }
  await once(child, "spawn");

  const end = () => void child.kill();
  running.add(end);
  const ended = once(child, "exit").then(() => running.delete(end));
  const hasEnded = () => !running.has(end);

  async function stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    child.kill(signal);
    const timer = setTimeout(() => child.kill("SIGKILL"), 10_000);
    await ended;
    clearTimeout(timer);
  }

  try {
    await waitUntil("it to be ready", () => hasEnded() || ready(), timeoutMs);
    if (hasEnded()) throw new Error(`It ended with ${child.signalCode ?? `status ${child.exitCode}`}.`);
  } catch (cause) {
    await stop();
    throw new Error(`${path} did not start. Its output:\n${output}`, { cause });
  }
  return { pid: child.pid as number, output: () => output, stop };
}
