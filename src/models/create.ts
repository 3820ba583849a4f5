import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { ProviderChatModel } from "./chat-model.js";
import { type ModelOptions, resolveProvider } from "./provider.js";

/** The model that `PROVIDER:NAME` stands for. Nothing is sent until it is called. */
export function createModel(spec: string, options: ModelOptions = {}): BaseChatModel {
  return new ProviderChatModel(resolveProvider(spec, options));
}
