import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { truncate } from "../../evidence/text.js";
import { formatDuration } from "../../tools/durations.js";
import { groupBy } from "../../util/collections.js";
import { excerpt, formatTable, maskCommand } from "../shared/format.js";
import { formatBytes, listPids, numberAfter, readProc, requireProc, SAMPLE_MS } from "./proc.js";

interface Sample {
  pid: string;
  name: string;
  state: string;
  threads: number;
  /** These two are in ticks. */
  cpuTime: number;
  started: number;
  residentPages: number;
  readAt: number;
}

/** A tick, as /proc counts on every architecture that Node runs on. */
const TICK_MS = 10;
const MAX_SEARCHED_CHARS = 16_000;
const MAX_COMMAND_CHARS = 300;
const STATES: Readonly<Record<string, string>> = {
  R: "running",
  S: "sleeping",
  I: "sleeping",
  D: "blocked",
  T: "stopped",
  t: "stopped",
  Z: "zombie",
};

export async function describeProcesses(
  proc: string,
  { search, sort, limit }: { search?: string | undefined; sort: "cpu" | "memory"; limit: number },
  signal: AbortSignal,
): Promise<string> {
  await requireProc(proc, "Processes");
  const before = new Map((await sampleAll(proc)).map((sample) => [`${sample.pid} ${sample.started}`, sample]));
  await sleep(SAMPLE_MS, undefined, { signal });
  const all = (await sampleAll(proc)).map((now) => {
    const then = before.get(`${now.pid} ${now.started}`) ?? { cpuTime: 0, readAt: now.readAt - SAMPLE_MS };
    return { ...now, cpu: (100 * TICK_MS * (now.cpuTime - then.cpuTime)) / (now.readAt - then.readAt) };
  });
  all.sort((a, b) => (sort === "cpu" && b.cpu - a.cpu) || b.residentPages - a.residentPages);

  const uptimeMs = Number.parseFloat(await readProc(proc, "uptime")) * 1000;
  const accounts = (await readProc("/etc/passwd")).split("\n").map((line) => line.split(":"));
  const users = new Map(accounts.map(([name, , id]) => [Number(id), name]));
  const rows: (string | number)[][] = [];
  const more: string[] = [];
  for (const { pid, name, state, threads, started, cpu } of all) {
    signal.throwIfAborted();
    // The search sees only masked text, or it could spell out a secret letter by letter.
    const args = (await readProc(proc, pid, "cmdline")).split("\0");
    const command = excerpt(maskCommand(args), MAX_SEARCHED_CHARS) || `[${name}]`;
    if (search && search !== pid && !command.toLowerCase().includes(search.toLowerCase())) continue;
    if (rows.length === limit) {
      more.push(`[Shown: the top ${limit} by ${sort}.]`);
      break;
    }
    const status = await readProc(proc, pid, "status");
    const uid = numberAfter("Uid:", status);
    rows.push([
      pid,
      users.get(uid) ?? (uid || ""),
      state,
      Math.round(cpu),
      formatBytes(numberAfter("VmRSS:", status) * 1024 || 0),
      threads,
      await describeOpenFiles(proc, pid),
      formatDuration(uptimeMs - started * TICK_MS),
      truncate(command, MAX_COMMAND_CHARS),
    ]);
  }

  const states = [...groupBy(all, ({ state }) => state)].map(([state, same]) => `${same.length} ${state}`);
  const header = ["PID", "USER", "STATE", "CPU%", "MEMORY", "THREADS", "FILES", "AGE", "COMMAND"];
  const table = rows.length > 0 ? formatTable(header, rows) : "No process matches.";
  return [`Processes: ${all.length} (${states.join(", ")}). 100% CPU is one core.`, table, ...more].join("\n");
}

async function sampleAll(proc: string): Promise<Sample[]> {
  const samples = await pLimit(16).map(await listPids(proc), async (pid): Promise<Sample[]> => {
    // A name may hold spaces and brackets, so it runs to the last bracket.
    const [, name = "", rest] = /^\d+ \((.*)\) (.*)$/s.exec(await readProc(proc, pid, "stat")) ?? [];
    if (!rest) return [];
    const fields = rest.split(" ");
    // By the numbers of the manual page proc_pid_stat(5).
    const field = (number: number) => Number(fields[number - 3]);
    const state = STATES[fields[0] ?? ""] ?? "other";
    const counts = { cpuTime: field(14) + field(15), threads: field(20), started: field(22), residentPages: field(24) };
    return [{ pid, name, state, ...counts, readAt: performance.now() }];
  });
  return samples.flat();
}

/** Open files against their limit. Only root may count those of another user. */
async function describeOpenFiles(proc: string, pid: string): Promise<string> {
  const open = await readdir(join(proc, pid, "fd")).catch(() => undefined);
  const max = numberAfter("Max open files", await readProc(proc, pid, "limits"));
  return open ? `${open.length}${max ? `/${max}` : ""}` : "";
}
