import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { replay } from "../../src/diagnosis/replay/replay.js";
import { reportOf } from "../../src/diagnosis/report/build.js";
import { createDiagnoser } from "../../src/diagnosis.js";
import { createAgent } from "../../src/index.js";
import { openJournal } from "../../src/journal.js";
import { connectServers } from "../../src/tools/mcp/connect.js";
import { defineServer, readTool } from "../../src/tools/mcp/server.js";
import { scratchFolder } from "../support/cli.js";

import { modelOf } from "../support/scripted-model.js";
import { deadServer, standIn } from "../support/stand-ins.js";

async function newJournal() {
  const journal = await openJournal(join(scratchFolder(), "oncall.db"));
  onTestFinished(() => journal.close());
  return journal;
}

it("analyses a tool's records and not its words, also in a replay", async () => {
  const journal = await newJournal();
  const diagnoser = await createDiagnoser({ host: { endpoints: { shop: (await deadServer()).url } }, journal });
  onTestFinished(diagnoser.close);
  const { suspects } = await diagnoser.diagnose({ question: "Is it up?", threadId: "t" });
  expect(suspects[0]).toMatchObject({ name: "shop", evidence: [{ verified: true }] });

  const reworded = JSON.stringify(await journal.export("t")).replaceAll("HTTP check of", "Asked");
  const names = [];
  for await (const { replayed } of replay(JSON.parse(reworded)))
    names.push((await reportOf(replayed)).suspects[0]?.name);
  expect(names).toEqual(["shop"]);
});

it.each([
  [
    "an error",
    "examples/logs",
    /^orders logged .* after this change.* That was on 2026-03-02, .*check of orders fails: "[^"]+"\.$/m,
  ],
  [
    "only a deploy",
    { name: "orders.log", text: "2026-03-02T09:29:51Z INFO deployed v1.8.0\n" },
    /^The HTTP check of orders fails: "[^"]+"\.$/m,
  ],
])("does not date a check that fails today by old logs with %s", async (_, source, summary) => {
  const diagnoser = await createDiagnoser({
    sources: [source],
    host: { endpoints: { orders: (await deadServer()).url } },
  });
  onTestFinished(diagnoser.close);
  expect((await diagnoser.diagnose()).summary).toMatch(summary);
});

it("does not explain a check that fails today by the old logs of what it calls", async () => {
  const failing = await standIn((_, response) => response.writeHead(503).end());
  const diagnoser = await createDiagnoser({
    sources: ["examples/logs"],
    host: { endpoints: { storefront: failing.url } },
  });
  onTestFinished(diagnoser.close);
  const { suspects } = await diagnoser.diagnose();
  expect(suspects.map(({ name }) => name).sort()).toEqual(["orders", "storefront"]);
  expect(suspects.find(({ name }) => name === "storefront").why).toContain("The HTTP check of storefront fails");
});

it("stores records masked and beside the transcript", async () => {
  const journal = await newJournal();
  const records = { rows: [{ password: "hunter2-hunter2", note: "postgres://me:\x1b[1ms3cr3t-s3cr3t@db/x", size: 7 }] };
  const look = readTool({ description: "Looks.", input: {}, run: () => ({ text: "One row.", records }) });
  const { tools, close } = await connectServers({ builtIn: [defineServer("own", { look })] });
  onTestFinished(close);
  const agent = createAgent({ model: modelOf([[["look", {}]]]), tools, journal, redact: true });
  const { messages } = await agent.invoke({ messages: ["Look."] }, { configurable: { thread_id: "t" } });

  expect(messages.find(({ type }) => type === "tool")).toMatchObject({ content: "One row.", artifact: undefined });
  const exported = await journal.export("t");
  expect(JSON.parse(exported.evidence["e1.records"]).rows[0].size).toBe(7);
  expect(JSON.stringify(exported)).not.toMatch(/hunter2|s3cr3t/);
});
