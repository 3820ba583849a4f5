// A program that has only the installed package: no langchain and no LangGraph. scripts/check-install.sh compiles and runs it.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { createAgent, withMeta } from "oncall-harness";
import { createDiagnoser } from "oncall-harness/diagnosis";
import { openJournal } from "oncall-harness/journal";
import { connectMcp } from "oncall-harness/mcp";
import { z } from "zod";

class Scripted extends BaseChatModel {
  _llmType() {
    return "scripted";
  }

  override bindTools = () => this;

  async _generate(messages: BaseMessage[]) {
    const call = messages.length === 1 ? { name: "logs", args: {} } : { name: "answer", args: { cause: "pool" } };
    return { generations: [{ text: "", message: new AIMessage({ content: "", tool_calls: [{ ...call, id: "c" }] }) }] };
  }
}

const mcp = await connectMcp({});
const journal = await openJournal("oncall.db");
const logs = tool(() => "pool exhausted", { name: "logs", description: "Logs.", schema: z.object({}) });
const agent = createAgent({
  model: new Scripted({}),
  tools: [withMeta(logs, { readOnly: true }), ...mcp.tools],
  responseFormat: z.object({ cause: z.string() }).meta({ title: "answer" }),
  journal,
});
const result = await agent.invoke({ messages: "Why?" }, { configurable: { thread_id: "one" } });
assert.equal(result.messages[2]?.text, "pool exhausted");
assert.equal(result.structuredResponse.cause.toUpperCase(), "POOL");
assert.equal(result.run.stopReason, "answered");
// @ts-expect-error Types flow without LangChain's too.
result.structuredResponse.other;
await Promise.all([journal.close(), mcp.close()]);

writeFileSync("api.log", "INFO ready\nFATAL out of memory\n");
const diagnoser = await createDiagnoser({ sources: ["api.log"] });
const report = await diagnoser.diagnose({ question: "What broke?" });
assert.equal(report.suspects[0]?.evidence[0]?.text, "FATAL out of memory");
await diagnoser.close();
