import type { BaseMessage } from "@langchain/core/messages";

export interface Size {
  chars: number;
  /** An estimate. */
  tokens: number;
}

// Chinese, Japanese and Korean take about a token a character; counting them by fours would miss most of the spend.
const WIDE = /[\u2e80-\ud7ff\uf900-\ufaff\uff00-\uffef]/g;
const TOKENS_PER_MESSAGE = 4;

export function sizeOfText(text: string): Size {
  const narrow = text.replace(WIDE, "").length;
  return { chars: text.length, tokens: Math.ceil(narrow / 4) + text.length - narrow };
}

export const sumOf = (a: Size, b: Size): Size => ({ chars: a.chars + b.chars, tokens: a.tokens + b.tokens });

/** The text, reasoning and calls of `messages`. */
export function sizeOf(messages: readonly BaseMessage[]): Size {
  const total = { chars: 0, tokens: 0 };
  for (const message of messages) {
    const { chars, tokens } = sizeOfText(everythingIn(message));
    total.chars += chars;
    total.tokens += tokens + TOKENS_PER_MESSAGE;
  }
  return total;
}

function everythingIn(message: BaseMessage): string {
  const calls = "tool_calls" in message && Array.isArray(message.tool_calls) ? message.tool_calls : [];
  const reasoning = message.additional_kwargs.reasoning_content ?? "";
  // `text` translates the content into blocks first, which takes a hundred times as long.
  const text = typeof message.content === "string" ? message.content : message.text;
  return `${text}${reasoning}${calls.length > 0 ? JSON.stringify(calls) : ""}`;
}
