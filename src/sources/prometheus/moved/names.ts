import { unique } from "../../../util/collections.js";

/** Patterns for the server. A histogram is judged by its sum and its count. */
export const NEVER_READ = ".*_(bucket|created)|(go_.*_|scrape_|prometheus_|ALERTS).*|up";
export const COUNTER_NAME = ".*_(total|count|sum)";

/** Runtimes, machines and the monitoring itself export hundreds of figures that move all day. */
const PLUMBING =
  /^(?:go|jvm|nodejs|python|dotnet|node|windows|container|kube|promhttp|alertmanager|net_conntrack|process_(?:virtual|network|heap|runtime|cpu))_/;
/** The few `PLUMBING` metrics that an engineer does look at. */
const VITALS = new Set([
  ...["process_cpu_seconds_total", "go_goroutines", "nodejs_eventloop_lag_mean_seconds"],
  ...["node_cpu_seconds_total", "node_memory_MemAvailable_bytes", "node_filesystem_avail_bytes"],
  ...["container_cpu_usage_seconds_total", "container_cpu_cfs_throttled_seconds_total"],
  "container_memory_working_set_bytes",
]);
/** A clock, a figure of the scrape itself, a record of one past event, or labels with no value. */
const NO_MEASURE =
  /(?:^|_)(?:timestamp|uptime|start_time|scrapes?|exporter|last|latest|peak|id)(?:_|$)|(?<!build)_info$/;

export const isWanted = (name: string) => VITALS.has(name) || !(PLUMBING.test(name) || NO_MEASURE.test(name));

/** A metric with those that it is read with: a histogram's sum and count, or an amount in use and its limit. */
export function familyOf(name: string, known: { has(name: string): boolean }): string[] {
  const pair = ["_sum", "_count"].map((suffix) => name.replace(/_(?:sum|count)$/, suffix));
  const limits = ["max", "limit", "capacity"].map((word) => name.replace(/(?<=_)(?:used|usage)(?=_|$)/, word));
  return unique([...pair, ...limits]).filter((other) => other === name || known.has(other));
}
