import { isDeepStrictEqual } from "node:util";
import { type BaseMessage, RemoveMessage } from "@langchain/core/messages";
import { REMOVE_ALL } from "../../journal/transcript.js";
import { copyOf } from "../../tools/arguments.js";
import { callsOf, withFields } from "../messages.js";
import type { HookState } from "../middleware.js";

/**
 * Hooks change messages in place, and the journal's own must never change. So they get copies, each made once a run,
 * and what they did to those is read back as a patch.
 */
export class MessageCopies {
  readonly #copies = new WeakMap<BaseMessage, BaseMessage>();
  readonly #originals = new WeakMap<BaseMessage, BaseMessage>();

  of(messages: readonly BaseMessage[]): BaseMessage[] {
    return messages.map((message) => {
      const known = this.#copies.get(message);
      if (known) return known;
      const copy = copyMessage(message);
      this.#copies.set(message, copy);
      this.#originals.set(copy, message);
      return copy;
    });
  }

  /** For a copy, the journal's own if it is unchanged, and otherwise one that the hook no longer holds. */
  reclaim(message: BaseMessage): BaseMessage {
    const original = this.#originals.get(message);
    if (!original) return message;
    if (isUnchanged(message, original)) return original;
    this.#copies.delete(original);
    return copyMessage(message);
  }

  /** The patch that turns `originals` into what was made of their `copies`. */
  changesTo(originals: readonly BaseMessage[], copies: readonly BaseMessage[]): BaseMessage[] {
    const now = copies.map((message) => this.reclaim(message));
    const inPlace = originals.every(({ id }, index) => now[index]?.id === id);
    return inPlace
      ? now.filter((message, index) => message !== originals[index])
      : [new RemoveMessage({ id: REMOVE_ALL }), ...now];
  }
}

function copyMessage(message: BaseMessage): BaseMessage {
  const { content, additional_kwargs, response_metadata } = message;
  const calls = callsOf(message);
  return withFields(message, {
    content: typeof content === "string" ? content : content.map((block) => ({ ...block })),
    additional_kwargs: { ...additional_kwargs },
    response_metadata: { ...response_metadata },
    ...("tool_calls" in message && message.tool_calls !== undefined && { tool_calls: copyOf(calls) }),
  });
}

const FIELDS = [
  ...["id", "name", "content", "additional_kwargs", "response_metadata", "tool_calls", "usage_metadata"],
  ...["tool_call_id", "status", "artifact"],
];

const isUnchanged = (copy: BaseMessage, original: BaseMessage) =>
  FIELDS.every((field) => isDeepStrictEqual(Reflect.get(copy, field), Reflect.get(original, field)));

const SOURCE = Symbol("source of messages");

interface LazyState {
  [SOURCE]: { messagesOf(): BaseMessage[]; messages?: BaseMessage[] };
}

/** All states share these, because V8 gives an object with accessors of its own a slow layout. */
const messageAccessors = {
  enumerable: true,
  get(this: LazyState) {
    this[SOURCE].messages ??= this[SOURCE].messagesOf();
    return this[SOURCE].messages;
  },
  set(this: LazyState, messages: BaseMessage[]) {
    this[SOURCE].messages = messages;
  },
};

/** A tool's state. Its messages are made on demand, as few tools look at them. */
export function lazyState(values: object, messagesOf: () => BaseMessage[]): HookState {
  const state = Object.defineProperty(Object.assign({}, values), SOURCE, { value: { messagesOf } });
  return Object.defineProperty(state, "messages", messageAccessors) as HookState;
}
