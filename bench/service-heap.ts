// The service's heap after 1,000 diagnoses and after 10,000. Each has a first look, a tool call and two model calls.
// Usage: npm run bench:service-heap
import { ANSWER, inLanes, judge, SMALL_LOG, startHost } from "./service/host.js";

const SEARCH = { calls: [{ name: "search_files", args: { text: "ledger" } }] };
const BATCH = 100;

const host = await startHost(SMALL_LOG, ({ messages }) => (messages.at(-1)?.role === "tool" ? ANSWER : SEARCH));

async function runUpTo(from: number, to: number) {
  for (let done = from; done < to; done += BATCH) {
    await inLanes(4, 0, BATCH, (n) => host.call("/api/threads", { question: `What is wrong with order ${done + n}?` }));
    await host.drainTo(BATCH / 2);
  }
  await host.settle();
  const answered = /^oncall_runs_total\{stop_reason="answered"\} (\d+)$/m.exec(await host.get("/metrics"))?.[1];
  const searched = /^oncall_tool_calls_total\{tool="search_files",outcome="done"\} (\d+)$/m.exec(
    await host.get("/metrics"),
  )?.[1];
  const { heapMb, rssMb } = await host.memory();
  const counts = `${answered} runs answered, ${searched} searches`;
  judge(
    `${counts}: heap ${heapMb.toFixed(1)} MB, resident ${rssMb.toFixed(0)} MB`,
    Number(answered) === to && Number(searched) === to,
  );
  return heapMb;
}

const early = await runUpTo(0, 1_000);
const growth = (await runUpTo(1_000, 10_000)) / early - 1;
judge(`the heap has grown by ${(growth * 100).toFixed(1)}%`, growth <= 0.1);
await host.stop();
