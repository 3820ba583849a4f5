import { type ChildProcessWithoutNullStreams, execFile, spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

const GRACE_MS = 1_000;
const HAS_GROUPS = process.platform !== "win32";

// The watchdog's input closes when this process dies, in any way. So no signal handler is needed, the host program's own
// handlers are left alone, and even kill -9 leaves no server behind.
const WATCHDOG = 'read _; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"';

export interface ProcessTree {
  child: ChildProcessWithoutNullStreams;
  /** Ends the child and all that it started: by closing its input, then by SIGTERM, then by SIGKILL. */
  end(): Promise<void>;
}

/** The child leads a process group of its own, which Ctrl-C in a terminal does not reach. */
export function spawnTree(
  command: string,
  args: readonly string[],
  options: { env: NodeJS.ProcessEnv; cwd?: string },
): ProcessTree {
  const child = spawn(command, args, { ...options, detached: HAS_GROUPS, windowsHide: true });
  const { pid } = child;
  if (pid === undefined) return { child, end: async () => {} };
  const watchdog = HAS_GROUPS ? watch(pid) : undefined;
  const hasExited = () => child.exitCode !== null || child.signalCode !== null;

  async function end(leader: number): Promise<void> {
    const targets = HAS_GROUPS ? (hasExited() ? [leader] : await groupsUnder(leader)).map((id) => -id) : [leader];
    child.stdin.end();
    await waitUntil(hasExited);
    let left = targets.filter((target) => send(target, "SIGTERM"));
    await waitUntil(() => {
      left = left.filter((target) => send(target, 0));
      return left.length === 0;
    });
    for (const target of left) send(target, "SIGKILL");
    await waitUntil(hasExited);
    watchdog?.kill("SIGKILL");
    child.stdout.destroy();
    child.stderr.destroy();
  }

  let ending: Promise<void> | undefined;
  return { child, end: () => (ending ??= end(pid)) };
}

function watch(group: number) {
  const watchdog = spawn("/bin/sh", ["-c", WATCHDOG, "mcp-watchdog", String(group)], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
    env: { PATH: process.env.PATH },
  });
  // An image with no shell has no watchdog. There, the end of the container ends the servers.
  return watchdog.on("error", () => {});
}

/** The leader's own group, and those that its descendants have founded. Without `ps`, only the first. */
async function groupsUnder(leader: number): Promise<number[]> {
  const table = await promisify(execFile)("ps", ["-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="], {
    timeout: GRACE_MS,
  }).catch(() => ({ stdout: "" }));
  const rows = table.stdout.split("\n").map((row) => row.trim().split(/\s+/).map(Number));
  const family = new Set([leader]);
  const groups = [leader];
  for (const member of family) {
    for (const [pid, parent, group] of rows) {
      if (!pid || parent !== member) continue;
      family.add(pid);
      if (group === pid) groups.push(pid);
    }
  }
  return groups;
}

/** False when nothing is left to take the signal. */
function send(target: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(target, signal);
  } catch {
    return false;
  }
}

async function waitUntil(isDone: () => boolean): Promise<void> {
  for (let waited = 0; waited < GRACE_MS && !isDone(); waited += 10) await sleep(10);
}
