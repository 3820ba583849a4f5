// Each subject makes an agent of a workload, and returns a function that runs it once. Imports are part of what is timed.

/** A model that plays `workload.reply` on @langchain/core, or the real ChatOpenAI when there is a server. */
async function langchainModel({ url, streaming, reply }) {
  if (url) {
    const { ChatOpenAI } = await import("@langchain/openai");
    // A listener makes it stream. With `streaming: true` it would download a tokenizer to count with.
    const callbacks = streaming && [{ name: "listener", lc_prefer_streaming: true }];
    return new ChatOpenAI({ model: "bench", apiKey: "bench", callbacks, configuration: { baseURL: url } });
  }
  const { BaseChatModel } = await import("@langchain/core/language_models/chat_models");
  const { AIMessage } = await import("@langchain/core/messages");
  class Scripted extends BaseChatModel {
    _llmType() {
      return "scripted";
    }
    bindTools(tools) {
      return this.withConfig({ tools });
    }
    async _generate(messages, { tools }) {
      // With no tools, the request is for a summary.
      const calls = tools?.length ? await reply(messages.at(-1).tool_call_id) : [];
      const usage_metadata = { input_tokens: 100, output_tokens: 10, total_tokens: 110 };
      const message = new AIMessage({ content: calls.length > 0 ? "" : "done", tool_calls: calls, usage_metadata });
      return { generations: [{ text: "", message }] };
    }
  }
  return new Scripted({});
}

async function langchainTool({ work }) {
  const [{ tool }, { z }] = await Promise.all([import("@langchain/core/tools"), import("zod")]);
  return tool(work, { name: "read", description: "Reads.", schema: z.object({ n: z.number() }) });
}

const question = () => ({ messages: [{ role: "user", content: "What is wrong?" }] });

export const SUBJECTS = {
  async ours(workload) {
    const { createAgent, withMeta } = await import("../../dist/index.js");
    const [model, read] = [await langchainModel(workload), await langchainTool(workload)];
    const agent = createAgent({
      model,
      tools: [withMeta(read, { readOnly: true })],
      limits: { maxSteps: workload.steps + 1 },
      startToolsEarly: workload.streaming,
    });
    return () => agent.invoke(question());
  },

  async createAgent(workload) {
    const { createAgent } = await import("langchain");
    const agent = createAgent({ model: await langchainModel(workload), tools: [await langchainTool(workload)] });
    return () => agent.invoke(question(), { recursionLimit: 1e6 });
  },

  async "AI SDK"({ url, streaming, reply, work, steps }) {
    const [{ generateText, streamText, stepCountIs, tool }, { z }] = await Promise.all([import("ai"), import("zod")]);
    const scripted = {
      specificationVersion: "v3",
      provider: "bench",
      modelId: "bench",
      supportedUrls: {},
      async doGenerate({ prompt }) {
        const calls = await reply(prompt.at(-1).content.at(-1).toolCallId);
        const parts = calls.map(({ id, name, args }) => ({
          type: "tool-call",
          toolCallId: id,
          toolName: name,
          input: JSON.stringify(args),
        }));
        return {
          content: calls.length > 0 ? parts : [{ type: "text", text: "done" }],
          finishReason: { unified: calls.length > 0 ? "tool-calls" : "stop" },
          usage: { inputTokens: { total: 100 }, outputTokens: { total: 10 } },
          warnings: [],
        };
      },
    };
    const model = url
      ? (await import("@ai-sdk/openai")).createOpenAI({ baseURL: url, apiKey: "bench" }).chat("bench")
      : scripted;
    const tools = { read: tool({ description: "Reads.", inputSchema: z.object({ n: z.number() }), execute: work }) };
    const params = () => ({ model, tools, ...question(), stopWhen: stepCountIs(steps + 1) });
    return () => (streaming ? streamText(params()).text : generateText(params()));
  },

  async "bare loop"(workload) {
    const read = await langchainTool(workload);
    const model = (await langchainModel(workload)).bindTools([read]);
    return async () => {
      const { messages } = question();
      for (;;) {
        const reply = await model.invoke(messages);
        if (reply.tool_calls.length === 0) return;
        messages.push(
          reply,
          ...(await Promise.all(reply.tool_calls.map((call) => read.invoke({ ...call, type: "tool_call" })))),
        );
      }
    };
  },
};
