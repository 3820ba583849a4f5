import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage } from "@langchain/core/messages";

/** A model in this process, for tests that need hundreds of runs. `reply` gives a text, or a list of `[name, args]`. */
export class ScriptedModel extends BaseChatModel {
  constructor(readonly reply) {
    super({});
  }

  _llmType() {
    return "scripted";
  }

  bindTools() {
    return this;
  }

  async _generate(messages) {
    const reply = await this.reply(messages);
    const calls = Array.isArray(reply)
      ? reply.map(([name, args = {}], index) => ({ name, args, id: `call_${index}` }))
      : [];
    const message = new AIMessage({ content: Array.isArray(reply) ? "" : reply, tool_calls: calls });
    return { generations: [{ message, text: message.text }] };
  }
}

/** Gives the reply whose number is that of the replies so far, so that it also serves a resumed thread. */
export const modelOf = (replies) =>
  new ScriptedModel((messages) => replies[messages.filter(({ type }) => type === "ai").length] ?? "done");
