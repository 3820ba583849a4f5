// An alert storm: 100 groups, each of which gains an alert in every 50th of its deliveries, at 50 connections.
// Usage: npm run bench:storm
import type { ThreadItem } from "../src/service/api/schemas.js";
import { ANSWER, inLanes, judge, percentile, SMALL_LOG, spellTimes, startHost } from "./service/host.js";

const GROUPS = 100;
const CONNECTIONS = 50;
const DELIVERIES = 10_000;

const host = await startHost(SMALL_LOG, () => ANSWER);
/** By thread, the alerts that were acknowledged. */
const acknowledged = new Map<string, Set<string>>();

async function storm(from: number, to: number): Promise<number[]> {
  const times: number[] = [];
  await inLanes(CONNECTIONS, from, to, async (n) => {
    const alertname = `Storm${n % GROUPS}`;
    const instances = Array.from({ length: 1 + Math.floor(n / GROUPS / 50) }, (_, index) => `host-${index}-x`);
    const alerts = instances.map((instance) => ({ status: "firing", labels: { alertname, instance } }));
    const body = { groupKey: alertname, groupLabels: { alertname }, alerts };
    const { ms, reply } = await host.call<{ threadId: string }>("/webhooks/alertmanager", body);
    times.push(ms);
    acknowledged.set(reply.threadId, new Set([...(acknowledged.get(reply.threadId) ?? []), ...instances]));
  });
  return times;
}

const times = await storm(0, DELIVERIES);
judge(`${DELIVERIES} acknowledged: ${spellTimes(times)}`, percentile(times, 0.99) < 250);
await host.settle();
const small = await host.memory();

console.log(`     ${DELIVERIES * 9} more: ${spellTimes(await storm(DELIVERIES, DELIVERIES * 10))}`);
await host.settle();
const large = await host.memory();
const heaps = `${small.heapMb.toFixed(1)} MB, then ${large.heapMb.toFixed(1)} MB`;
judge(
  `heap ${heaps} (resident ${small.rssMb.toFixed(0)}, then ${large.rssMb.toFixed(0)})`,
  large.heapMb <= small.heapMb * 1.1,
);

// One more alert for every group, and kill -9 right behind the last acknowledgement.
await storm(DELIVERIES * 10, DELIVERIES * 10 + GROUPS);
await host.crash();
await host.settle();
const { threads } = await host.get<{ threads: ThreadItem[] }>("/api/threads?limit=1000");
const reported = threads.filter(({ state, status }) => state === "ended" && status);
judge(
  `${threads.length} threads, ${reported.length} with a report`,
  threads.length === GROUPS && reported.length === GROUPS,
);
let [total, lost] = [0, 0];
for (const [threadId, instances] of acknowledged) {
  const stored = JSON.stringify(await host.get(`/api/threads/${threadId}/entries?limit=10000`));
  total += instances.size;
  lost += [...instances].filter((instance) => !stored.includes(instance)).length;
}
judge(`${lost} of ${total} acknowledged alerts lost, after kill -9`, lost === 0);
await host.stop();
