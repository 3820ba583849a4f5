import { isDeepStrictEqual } from "node:util";
import { type BaseMessage, RemoveMessage } from "@langchain/core/messages";
import { REMOVE_ALL } from "../../journal/transcript.js";
import { callsOf, withFields } from "../messages.js";

/**
 * Hooks change messages in place, and the journal's own must never change. So they get copies, each made once a run,
 * and what they did to those is read back as a patch.
 */
export class Loans {
  readonly #copies = new WeakMap<BaseMessage, BaseMessage>();
  readonly #originals = new WeakMap<BaseMessage, BaseMessage>();

  lend(messages: readonly BaseMessage[]): BaseMessage[] {
    return messages.map((message) => {
      const known = this.#copies.get(message);
      if (known) return known;
      const copy = copyOf(message);
      this.#copies.set(message, copy);
      this.#originals.set(copy, message);
      return copy;
    });
  }

  /** For a lent message, the journal's own if it is unchanged, and otherwise one that the hook no longer holds. */
  reclaim(message: BaseMessage): BaseMessage {
    const original = this.#originals.get(message);
    if (!original) return message;
    if (isUnchanged(message, original)) return original;
    this.#copies.delete(original);
    return copyOf(message);
  }

  /** The patch that turns `originals` into what was made of their `lent` list. */
  changesTo(originals: readonly BaseMessage[], lent: readonly BaseMessage[]): BaseMessage[] {
    const now = lent.map((message) => this.reclaim(message));
    const inPlace = originals.every(({ id }, index) => now[index]?.id === id);
    return inPlace
      ? now.filter((message, index) => message !== originals[index])
      : [new RemoveMessage({ id: REMOVE_ALL }), ...now];
  }
}

function copyOf(message: BaseMessage): BaseMessage {
  const { content, additional_kwargs, response_metadata } = message;
  const calls = callsOf(message);
  return withFields(message, {
    content: typeof content === "string" ? content : content.map((block) => ({ ...block })),
    additional_kwargs: { ...additional_kwargs },
    response_metadata: { ...response_metadata },
    ...(message.type === "ai" && { tool_calls: structuredClone(calls) }),
  });
}

function isUnchanged(copy: BaseMessage, original: BaseMessage): boolean {
  return (
    copy.id === original.id &&
    copy.name === original.name &&
    isDeepStrictEqual(copy.content, original.content) &&
    isDeepStrictEqual(copy.additional_kwargs, original.additional_kwargs) &&
    isDeepStrictEqual(copy.response_metadata, original.response_metadata) &&
    isDeepStrictEqual(callsOf(copy), callsOf(original))
  );
}
