// An agent whose writes are counted by another process. The test and its children both run it.
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { z } from "zod";
import { createAgent, withMeta } from "../../../src/index.js";

const restarting = (container) => ({ name: "restart", args: { container } });
const LOGS = { name: "logs", args: {} };

export const SCRIPTS = {
  long: [[LOGS, LOGS], [restarting("a"), LOGS, restarting("b")], [LOGS], [restarting("c")], [restarting("d"), LOGS]],
  twice: [[restarting("nginx")], [restarting("prod-db")]],
};

class Script extends BaseChatModel {
  _llmType() {
    return "script";
  }

  bindTools = () => this;

  async _generate(messages) {
    const step = messages.filter(({ type }) => type === "ai").length;
    const tool_calls = (this.rounds[step] ?? []).map((call, index) => ({ ...call, id: `call_${step}_${index}` }));
    return {
      generations: [{ text: "", message: new AIMessage({ content: tool_calls[0] ? "" : "done", tool_calls }) }],
    };
  }
}

export function agentOf({ journal, counter, threadId, script, permissions }) {
  const restart = tool(
    async ({ container }) => (await fetch(`${counter}/${threadId}/${container}`, { method: "POST" })).text(),
    { name: "restart", description: "restart", schema: z.object({ container: z.string() }) },
  );
  const logs = tool(() => "ERROR pool exhausted", { name: "logs", description: "logs", schema: z.object({}) });
  const tools = [withMeta(restart, { readOnly: false }), withMeta(logs, { readOnly: true })];
  const model = Object.assign(new Script({}), { rounds: SCRIPTS[script] });
  return createAgent({ model, tools, journal, permissions }).withConfig({ configurable: { thread_id: threadId } });
}
