import { parseAlerts } from "../../../src/diagnosis/alert.js";
import { shopTraces } from "../../support/traces.js";

const [SECOND, MINUTE] = [1_000, 60_000];
const iso = (at: number) => new Date(at).toISOString();

export const SECRET = "hunter2-of-the-ledger";
export const LONG_NAME = "结算对账服务-华东二区-reconciliation-of-settlements-and-refunds";
export const REFUSED = "ERROR ledger pool exhausted: too many connections, waited 2000ms";

/** The files of an incident that ends at `end`: a commit shrinks the pool of payments, and checkout and gateway fail. */
export function shopIncident(end = Math.floor(Date.now() / MINUTE) * MINUTE) {
  const [start, since, onset] = [end - 60 * MINUTE, end - 30 * MINUTE, end - 12 * MINUTE];
  const changed = onset - 100 * SECOND;
  const every = <Item>(step: number, make: (at: number, count: number) => Item) =>
    Array.from({ length: (end - start) / step }, (_, count) => make(start + count * step, count));
  const jitter = (count: number) => ((count * count * 7 + count * 3) % 17) / 17;
  const log = (usual: string, failure: string) =>
    every(2 * SECOND, (at, count) => {
      const fails = at === onset || (at > onset && jitter(count) < 0.3 + (at - onset) / (30 * MINUTE));
      return `${iso(at)} ${fails ? failure : `INFO ${usual} 200 in ${20 + (count % 31)}ms`}\n`;
    }).join("");
  const series = (name: string, service: string, usual: number, failing = usual) => ({
    metric: { __name__: name, service },
    values: every(30 * SECOND, (at, count) => [
      at / SECOND,
      ((at < onset ? usual : failing) * (1 + jitter(count) / 10)).toPrecision(4),
    ]),
  });
  const result = [
    series("latency_p99_seconds", "payments", 0.08, 2),
    series("error_ratio", "gateway", 0.002, 0.31),
    series("memory_bytes", LONG_NAME, 1.21e9),
    ...Array.from({ length: 432 }, (_, shard) => series("cpu_percent", `shard-${shard}`, 20)),
  ];
  const commit = [
    "commit 4be1c07d9a52f6e3b8c1d0a7f3e2b5c6d7e8f901",
    "Author: deploy <deploy@example.com>",
    `Date:   ${iso(changed).slice(0, 19).replace("T", " ")} +0000`,
    "\n    Trim the pool of payments\n",
    "diff --git a/payments/config.yaml b/payments/config.yaml",
    "--- a/payments/config.yaml",
    "+++ b/payments/config.yaml",
    "@@ -4,2 +4,2 @@",
    `   url: postgres://app:${SECRET}@ledger/main`,
    "-  poolSize: 50",
    "+  poolSize: 5\n",
  ];
  const changes = { payments: { millis: 2_000, error: "too many connections" } };
  const files = {
    "payments.log": log("POST /charge", REFUSED),
    "checkout.log": log("POST /orders", "ERROR payments returned 500"),
    "gateway.log": log("POST /orders", "ERROR checkout returned 500"),
    "git-log.txt": commit.join("\n"),
    "metrics.json": JSON.stringify({ data: { resultType: "matrix", result } }),
    "traces.json": JSON.stringify(shopTraces(start, end, 20 * SECOND, { since: onset, changes })),
  };
  const labels = { alertname: "OrdersFail", service: "gateway" };
  const alerts = parseAlerts(JSON.stringify({ labels, startsAt: iso(onset + 3 * MINUTE) }));
  return { files, alerts, onset, window: { since: iso(since), until: iso(end) } };
}
