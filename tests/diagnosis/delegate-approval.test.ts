import { expect, it } from "vitest";
import { actionsOf } from "../../src/diagnosis/report/actions.js";
import { createAgent } from "../../src/index.js";
import { Thread } from "../../src/journal/thread.js";
import { newJournal, on } from "../journal/support.js";
import { modelOf } from "../support/scripted-model.js";
import { below } from "../support/subagents.js";
import { restarter } from "../support/tools.js";

it.each([
  ["approve", { status: "done" }],
  ["reject", { status: "denied", approval: "rejected" }],
])("lists a delegate's write once when the decision is %s", async (type, expected) => {
  const journal = await newJournal();
  const inner = { model: modelOf([[["restart", { container: "db" }]]]), tools: [restarter().restart] };
  const agent = createAgent({ ...below(["delegate"], inner), journal, permissions: { mode: "ask_destructive" } });
  const restarts = async () => actionsOf(new Thread(await journal.peek("t"))).filter(({ tool }) => tool === "restart");
  const [{ id }] = (await agent.invoke({ messages: "Fix it." }, on("t"))).__interrupt__;
  expect(await restarts()).toMatchObject([{ status: "proposed" }]);
  await journal.decide(id, { type });
  await agent.invoke(null, on("t"));
  expect(await restarts()).toMatchObject([expected]);
});
