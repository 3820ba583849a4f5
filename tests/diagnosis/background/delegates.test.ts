import { join } from "node:path";
import { expect, it } from "vitest";
import { createAgent, delegateTool } from "../../../src/index.js";
import { openJournal } from "../../../src/journal.js";
import { scratchFolder } from "../../support/cli.js";
import { startOpenAiServer } from "../../support/openai-server.js";
import { calling, read, resultsOf } from "../../support/tools.js";

it("asks a sub-agent again, with its history, after the journal was closed and opened", async () => {
  const file = join(scratchFolder(), "oncall.db");
  const logs = read("logs", () => "12:01 pool exhausted");
  async function ask(parentScript, childScript) {
    const [parent, child] = [await startOpenAiServer(parentScript), await startOpenAiServer(childScript)];
    const reader = delegateTool({
      name: "reader",
      description: "Reads logs",
      model: child.model(),
      tools: [logs],
      resumable: true,
    });
    const journal = await openJournal(file);
    const agent = createAgent({ model: parent.model(), tools: [logs, reader], journal });
    const result = await agent
      .invoke({ messages: "Why?" }, { configurable: { thread_id: "t" } })
      .finally(() => journal.close());
    expect([...parent.refusals, ...child.refusals]).toEqual([]);
    return { results: resultsOf(result), sent: child.requests.at(-1).messages.map(({ content }) => content) };
  }

  const first = await ask([calling(["reader", { task: "Read." }]), "done"], [calling("logs"), "The pool ran dry."]);
  const [, id] = /Sub-agent id: (\S+)\]/.exec(first.results[0]);
  const again = (name, task) => calling(["reader", { id: name, task }]);
  await ask([again(id, "When?"), "done"], ["At 12:01."]);
  const third = await ask([again("reader-99", "Sure?"), again(id, "Sure?"), "done"], ["Yes."]);

  expect(third.sent.filter(Boolean)).toEqual([
    "Read.",
    "12:01 pool exhausted",
    "The pool ran dry.",
    "When?",
    "At 12:01.",
    "Sure?",
  ]);
  expect(third.results.slice(-2)).toEqual([
    expect.stringContaining(`use one of: ${id}`),
    `[Sub-agent id: ${id}]\nYes.`,
  ]);
});
