import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, AIMessageChunk } from "@langchain/core/messages";
import { ChatGenerationChunk } from "@langchain/core/outputs";
import { tool } from "langchain";
import { z } from "zod";

/** Gives its replies in turn, each a text or `[name, args]`, counting its own since the user's last message. */
export class Scripted extends BaseChatModel {
  constructor(author, replies) {
    super({});
    Object.assign(this, { author, replies });
  }

  _llmType() {
    return "scripted";
  }

  bindTools() {
    return this;
  }

  async _generate(messages) {
    const turn = messages.slice(messages.findLastIndex(({ type }) => type === "human"));
    const step = turn.filter(({ response_metadata }) => response_metadata.author === this.author).length;
    const isWrapUp = turn[0].text.startsWith("<conversation>");
    const reply = isWrapUp ? "So far: nothing." : (this.replies[step] ?? "Done.");
    const id = `${this.author}_${messages.length}`;
    const fields = Array.isArray(reply)
      ? { content: "", tool_calls: [{ id, name: reply[0], args: reply[1] ?? {} }] }
      : { content: reply };
    const message = new AIMessage({ ...fields, response_metadata: { author: this.author } });
    return { generations: [{ message, text: message.text }] };
  }

  async *_streamResponseChunks(messages, _options, run) {
    const [{ message: whole, text }] = (await this._generate(messages)).generations;
    const tool_call_chunks = whole.tool_calls.map((call, index) => ({
      ...call,
      index,
      args: JSON.stringify(call.args),
    }));
    const message = new AIMessageChunk({ content: text, tool_call_chunks, response_metadata: whole.response_metadata });
    const chunk = new ChatGenerationChunk({ message, text });
    yield chunk;
    await run?.handleLLMNewToken(text, undefined, undefined, undefined, undefined, { chunk });
  }
}

export const restarted = [];

export const restart = tool(({ service }) => `restarted ${service}, restart ${restarted.push(service)}`, {
  name: "restart",
  description: "Restarts a service.",
  schema: z.object({ service: z.string() }),
});

export const restarting = (...services) => services.map((service) => ["restart", { service }]);
export const PERMISSIONS = { deny: ["restart(prod-*)"], ask: ["restart(db)"] };
export const QUESTION = { messages: [{ role: "user", content: "Fix it." }] };
export const THREAD = { configurable: { thread_id: "incident" } };
export const approval = ({ id }) => ({ resume: { [id]: { decisions: [{ type: "approve" }] } } });

export const resultsOf = ({ messages }) =>
  messages.filter(({ type }) => type === "tool").map(({ content }) => content.split(":")[0]);
