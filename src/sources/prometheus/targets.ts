import { z } from "zod";
import { findSubject } from "../../analysis/readers/alerts.js";
import { addressOf, type Probe } from "../../analysis/readers/probes.js";
import type { Placed } from "../../analysis/records.js";
import { formatTime } from "../../evidence/clock.js";
import { countOf } from "../../evidence/text.js";
import { type Backend, ifFound } from "../shared/backend.js";
import { excerpt, firstOf, formatTable } from "../shared/format.js";
import { Labels } from "../shared/metrics.js";
import type { Output } from "../source.js";

const MAX_TARGETS = 1_000;
const HAD_TARGETS = "count(last_over_time(up[1d]))";
/** The count and the table's heading come before the first target. */
const FIRST_ROW = 3;

const Target = z.object({ labels: Labels, health: z.string(), lastError: z.string(), lastScrape: z.string() });
const TargetsReply = z.object({ data: z.object({ activeTargets: z.array(Target).nullable() }) });
const UpReply = z.object({
  data: z.object({
    result: z.array(z.object({ metric: Labels, value: z.tuple([z.number(), z.string()]).optional() })),
  }),
});

export async function listTargets(
  prometheus: Backend,
  search: string | undefined,
  signal: AbortSignal,
): Promise<Output> {
  const targets = await readTargets(prometheus, signal);
  const wanted = search?.toLowerCase();
  const found = targets.filter(
    ({ labels }) => !wanted || Object.values(labels).some((value) => value.toLowerCase().includes(wanted)),
  );
  if (found.length === 0) {
    // A server that only receives what services push has never had targets, and nothing is wrong with that.
    const hasLostAll = targets.length === 0 && (await ask(prometheus, HAD_TARGETS, signal)).length > 0;
    const problem = hasLostAll ? "Prometheus has stopped scraping its targets. Check its scrape_configs." : undefined;
    return {
      text: `No target matches. Prometheus scrapes ${countOf(targets.length, "target")}.`,
      records: { problem },
    };
  }

  const rank = ({ health }: { health: string }) => ["up", "unknown", "down"].indexOf(health);
  found.sort((a, b) => rank(b) - rank(a) || (a.labels.job ?? "").localeCompare(b.labels.job ?? ""));
  const [shown, more] = firstOf(found, MAX_TARGETS, "Narrow it with search.");
  const rows = shown.map(({ labels, health, lastScrape, lastError }) => {
    const [name = "", job = "", instance = ""] = [findSubject(labels), labels.job, labels.instance].map((text = "") =>
      excerpt(text, 100),
    );
    const time = Date.parse(lastScrape);
    return {
      name,
      job,
      instance,
      health,
      when: time > 0 ? formatTime(time) : "never",
      detail: excerpt(lastError, 300),
    };
  });
  const probes = rows.flatMap(({ name, instance, health, detail }, at): Placed<Probe> | [] => {
    if (health !== "up" && health !== "down") return [];
    const outcome = health === "up" ? "passed" : "failed";
    return { name, address: addressOf(instance), kind: "scrape", outcome, detail, line: FIRST_ROW + at };
  });
  const up = found.filter(({ health }) => health === "up").length;
  const table = formatTable(
    ["COMPONENT", "JOB", "INSTANCE", "HEALTH", "LAST SCRAPE", "REASON"],
    rows.map(Object.values),
  );
  return { text: [`Up: ${up} of ${countOf(found.length, "target")}.`, table, ...more].join("\n"), records: { probes } };
}

/** A store such as Mimir scrapes nothing itself, and has no list of targets or an empty one. Its `up` tells the same. */
async function readTargets(prometheus: Backend, signal: AbortSignal) {
  const reply = await ifFound(prometheus.get("api/v1/targets", { state: "active" }, TargetsReply, signal));
  const listed = reply?.data.activeTargets ?? [];
  if (listed.length > 0) return listed;
  return (await ask(prometheus, "up", signal)).map(
    ({ metric: { __name__, ...labels }, value: [seconds, up] = [0, "0"] }) => ({
      labels,
      health: up === "0" ? "down" : "up",
      lastError: up === "0" ? "up is 0" : "",
      lastScrape: new Date(seconds * 1_000).toISOString(),
    }),
  );
}

const ask = async (prometheus: Backend, query: string, signal: AbortSignal) =>
  (await prometheus.get("api/v1/query", { query }, UpReply, signal)).data.result;
