// Times /healthz while the service diagnoses a large log: it reads, masks, assesses, digests and stores it.
// Usage: npm run bench:service-health -- [megabytes, 8 by default]
import { setTimeout as sleep } from "node:timers/promises";
import type { ThreadItem, ThreadView } from "../src/service/api/schemas.js";
import { ANSWER, judge, percentile, spellTimes, startHost } from "./service/host.js";

const megabytes = Number(process.argv[2] ?? 8);
const lines: string[] = [];
for (let chars = 0, n = 0; chars < megabytes * 1e6; n++) {
  const said =
    n % 5_000 === 4_999 ? "ERROR cannot open the ledger" : `INFO GET /orders/${n} 200 user=${n % 977} took ${n % 90}ms`;
  lines.push(`${new Date(Date.UTC(2026, 2, 20) + n * 20).toISOString()} ${said}`);
  chars += (lines.at(-1)?.length ?? 0) + 1;
}
const READ = { calls: [{ name: "read_file", args: { path: "orders.log" } }] };
const host = await startHost(lines.join("\n"), ({ messages }) => (messages.at(-1)?.role === "tool" ? ANSWER : READ));

/** A health check every 10 ms for as long as `work` takes. */
async function probeDuring(what: string, work: () => Promise<unknown>): Promise<void> {
  const times: number[] = [];
  let isOver = false;
  const working = work().finally(() => {
    isOver = true;
  });
  for (; !isOver; await sleep(10)) times.push((await host.call("/healthz")).ms);
  await working;
  judge(`${what}: ${times.length} checks, ${spellTimes(times)}`, percentile(times, 1) < 100);
}

await host.call("/healthz");
await probeDuring("idle", () => sleep(2_000));
let path = "";
for (const which of ["first", "second"]) {
  await probeDuring(`${which} diagnosis of ${megabytes} MB`, async () => {
    const { reply } = await host.call<{ threadId: string }>("/api/threads", { question: "What is wrong?" });
    path = `/api/threads/${reply.threadId}`;
    const hasEnded = async () =>
      (await host.get<{ threads: ThreadItem[] }>("/api/threads?limit=1")).threads[0]?.state === "ended";
    while (!(await hasEnded())) await sleep(200);
    await host.settle();
  });
}
await probeDuring("reading its report", async () => {
  if ((await host.get<ThreadView>(path)).report?.basis !== "model") throw new Error("The model was not called.");
});
await probeDuring("reading its evidence", async () => {
  if ((await host.get<string>(`${path}/evidence/e1`)).length < megabytes * 1e6)
    throw new Error("The log was not read whole.");
});
await host.stop();
