import os from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { formatTime } from "../../evidence/clock.js";
import { countOf } from "../../evidence/text.js";
import { formatDuration } from "../../tools/durations.js";
import type { Output } from "../source.js";
import { formatBytes, hasProc, numberAfter, readProc, SAMPLE_MS } from "./proc.js";

const percentOf = (part: number, whole: number) => (whole > 0 ? Math.round((100 * part) / whole) : 0);

/** One fact a line, each of which can be quoted alone. */
export async function describeLoad(proc: string, signal: AbortSignal): Promise<Output> {
  const [host, loads, cores] = [os.hostname(), os.loadavg(), os.cpus().length];
  const lines = [
    `Host ${host} (${os.type()} ${os.release()}) at ${formatTime(Date.now())}, up ${formatDuration(os.uptime() * 1000)}`,
  ];
  const figure = (value: number, text: string) => ({ value, line: lines.push(text) });
  const averages = `${loads.map((load) => load.toFixed(2)).join(", ")} over 1, 5 and 15 minutes`;
  // Windows has no load average, and Node reports 0 there.
  const perCore =
    process.platform === "win32" || cores === 0
      ? undefined
      : figure((loads[0] ?? 0) / cores, `Load average: ${averages}, on ${countOf(cores, "core")}`);

  if (!(await hasProc(proc))) {
    lines.push(
      `Memory: ${formatBytes(os.freemem())} free of ${formatBytes(os.totalmem())}; caches may count as used`,
      "CPU use, swap and pressure are only read on Linux.",
    );
    return { text: lines.join("\n"), records: { loads: [{ host, perCore }] } };
  }
  lines.push(await describeCpu(proc, signal));
  const info = await readProc(proc, "meminfo");
  const [ram, swap] = [useOf(info, "MemTotal", "MemAvailable"), useOf(info, "SwapTotal", "SwapFree")];
  const memory = figure(ram.percent, `Memory: ${ram.text}`);
  lines.push(`Swap: ${swap.text}`, ...(await describeStrain(proc)).filter((line) => line !== false));
  return { text: lines.join("\n"), records: { loads: [{ host, perCore, memory }] } };
}

async function describeCpu(proc: string, signal: AbortSignal): Promise<string> {
  // The columns after the eighth, for guests, are part of the first two.
  const read = async () => (await readProc(proc, "stat")).split(/\s+/, 9).slice(1).map(Number);
  const before = await read();
  await sleep(SAMPLE_MS, undefined, { signal });
  const ticks = (await read()).map((now, index) => Math.max(0, now - (before[index] ?? 0)));
  const [user = 0, nice = 0, system = 0, idle = 0, iowait = 0, irq = 0, softIrq = 0, steal = 0] = ticks;
  const total = ticks.reduce((sum, count) => sum + count, 0);
  const shares = Object.entries({ user: user + nice, system: system + irq + softIrq, iowait, steal, idle });
  return `CPU: ${shares.map(([name, count]) => `${percentOf(count, total)}% ${name}`).join(", ")}`;
}

function useOf(meminfo: string, ...names: [total: string, left: string]) {
  const [total = 0, left = 0] = names.map((name) => numberAfter(`${name}:`, meminfo) * 1024);
  const percent = percentOf(total - left, total);
  const text = total > 0 ? `${percent}% used, ${formatBytes(left)} of ${formatBytes(total)} available` : "none";
  return { percent, text };
}

async function describeStrain(proc: string): Promise<(string | false)[]> {
  const waits: string[] = [];
  for (const resource of ["cpu", "memory", "io"]) {
    const share = /^some .*avg60=([\d.]+)/.exec(await readProc(proc, "pressure", resource))?.[1];
    if (share) waits.push(`${share}% for ${resource}`);
  }
  const kills = numberAfter("oom_kill", await readProc(proc, "vmstat"));
  const [open = 0, , max = 0] = (await readProc(proc, "sys/fs/file-nr")).split(/\s+/).map(Number);
  return [
    waits.length > 0 && `Share of the last minute in which tasks waited: ${waits.join(", ")}`,
    kills > 0 && `Processes ended by the kernel for lack of memory, since boot: ${kills}`,
    open > max / 2 && `File handles: ${percentOf(open, max)}% used, ${open} of ${max}`,
  ];
}
