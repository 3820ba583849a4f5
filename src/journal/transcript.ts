import { AIMessage, type BaseMessage, RemoveMessage, type ToolMessage } from "@langchain/core/messages";
import type { Call } from "./entries.js";

/** The id of a `RemoveMessage` that clears the transcript. */
export const REMOVE_ALL = "__remove_all__";

export interface OpenCall extends Call {
  /** The call's place in the model's reply. */
  position: number;
  /** An id that was set aside for its output, so that it does not depend on which call ends first. */
  evidenceId?: string;
}

/** The messages of a thread, merged as LangChain merges them. Every message has an id. */
export class Transcript {
  #messages: BaseMessage[] = [];
  readonly #byId = new Map<string | undefined, BaseMessage>();

  get messages(): readonly BaseMessage[] {
    return this.#messages;
  }

  get(id: string | undefined): BaseMessage | undefined {
    return this.#byId.get(id);
  }

  /** A known id replaces or removes that message. New messages go in at `index`. */
  merge(patch: readonly BaseMessage[], index = this.#messages.length): void {
    const [only] = patch;
    if (only && patch.length === 1 && only.type !== "remove" && !this.#byId.has(only.id)) {
      this.#messages.splice(index, 0, only);
      this.#byId.set(only.id, only);
      return;
    }
    const reset = patch.findLastIndex((message) => RemoveMessage.isInstance(message) && message.id === REMOVE_ALL);
    const changes = new Map(patch.slice(reset + 1).map((message) => [message.id, message]));
    const added = [...changes.values()].filter(
      (message) => (reset >= 0 || !this.#byId.has(message.id)) && !RemoveMessage.isInstance(message),
    );
    if (reset >= 0) {
      this.#messages = [];
      this.#byId.clear();
    }
    const later = this.#messages.splice(index);
    for (const message of [...added, ...later]) this.#messages.push(message);
    if (added.length < changes.size) {
      this.#messages = this.#messages
        .map((message) => changes.get(message.id) ?? message)
        .filter((message) => !RemoveMessage.isInstance(message));
    }
    for (const [id, message] of changes) {
      if (RemoveMessage.isInstance(message)) this.#byId.delete(id);
      else this.#byId.set(id, message);
    }
  }

  /** The calls of the model's last reply that have no result. */
  openCalls(): OpenCall[] {
    const index = this.#messages.findLastIndex((message) => message.type === "ai");
    const reply = this.#messages[index];
    if (!AIMessage.isInstance(reply) || !reply.tool_calls?.length) return [];
    const answered = new Set<string>();
    for (const message of this.#messages.slice(index + 1))
      if (message.type === "tool") answered.add((message as ToolMessage).tool_call_id);
    const open: OpenCall[] = [];
    reply.tool_calls.forEach(({ id = "", name, args }, position) => {
      if (!answered.has(id)) open.push({ id, name, args, position });
    });
    return open;
  }
}
