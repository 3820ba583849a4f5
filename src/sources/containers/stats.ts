import pLimit from "p-limit";
import { z } from "zod";
import { scaleBytes } from "../../evidence/numbers.js";
import { messageOf } from "../../util/errors.js";
import { firstOf, formatTable } from "../shared/format.js";
import type { Engine } from "./engine.js";

const MAX_CONTAINERS = 100;
/** The engine takes two samples a second apart, so this is mostly waiting. */
const AT_ONCE = 20;

const count = z.number().optional().catch(undefined);
const counts = z.record(z.string(), count).catch({});
const Cpu = z.object({ cpu_usage: counts, system_cpu_usage: count, online_cpus: count, throttling_data: counts });

const Stats = z.object({
  cpu_stats: Cpu,
  precpu_stats: Cpu,
  memory_stats: z.object({ usage: count, limit: count, stats: counts }),
  pids_stats: counts,
  networks: z.record(z.string(), counts).catch({}),
});

const COLUMNS = ["NAME", "CPU %", "THROTTLED %", "MEM USAGE / LIMIT", "MEM %", "NET I/O", "PIDS"];

/** As `docker stats --no-stream` prints it. A container that stops meanwhile costs only its own row. */
export async function readStats(engine: Engine, running: readonly { Id: string; name: string }[], signal: AbortSignal) {
  if (running.length === 0) return "No container is running.";
  const [shown, more] = firstOf(running, MAX_CONTAINERS, "Ask for others by name.");
  const failures: { name: string; error: unknown }[] = [];
  const rows = await pLimit(AT_ONCE).map(shown, ({ Id, name }) =>
    engine.get(`/containers/${Id}/stats`, { signal, query: { stream: false } }, Stats).then(
      (stats) => [[name, ...cellsOf(stats)]],
      (error) => void failures.push({ name, error }),
    ),
  );
  if (failures.length === shown.length) throw failures[0]?.error;
  const table = formatTable(
    COLUMNS,
    rows.flatMap((row) => row ?? []),
  );
  return [table, ...failures.map(({ name, error }) => `[No figures for ${name}: ${messageOf(error)}]`), ...more].join(
    "\n",
  );
}

function cellsOf({ cpu_stats: now, precpu_stats: before, memory_stats, pids_stats, networks }: z.output<typeof Stats>) {
  const rise = (read: (cpu: z.output<typeof Cpu>) => number | undefined) => (read(now) ?? 0) - (read(before) ?? 0);
  const { usage, limit, stats } = memory_stats;
  // The file cache that the kernel can drop is not use. Its name differs between cgroup v1 and v2.
  const used = usage && Math.max(0, usage - (stats.total_inactive_file ?? stats.inactive_file ?? 0));
  const traffic = (key: string) => formatBytes(Object.values(networks).reduce((sum, one) => sum + (one[key] ?? 0), 0));
  return [
    percent(
      rise((cpu) => cpu.cpu_usage.total_usage) * (now.online_cpus ?? 1),
      rise((cpu) => cpu.system_cpu_usage),
    ),
    percent(
      rise((cpu) => cpu.throttling_data.throttled_periods),
      rise((cpu) => cpu.throttling_data.periods),
    ),
    used && limit ? `${formatBytes(used)} / ${formatBytes(limit)}` : "",
    used && limit ? percent(used, limit) : "",
    `${traffic("rx_bytes")} / ${traffic("tx_bytes")}`,
    pids_stats.current ?? "",
  ];
}

const percent = (part: number, whole: number) =>
  whole > 0 && part >= 0 ? `${((100 * part) / whole).toFixed(1)}%` : "";

/** As Docker writes it, such as 12.5MiB. */
export function formatBytes(bytes: number): string {
  const { value, unit } = scaleBytes(bytes);
  return `${Number(value.toFixed(1))}${unit}`;
}
