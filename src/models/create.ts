import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { missingPeer } from "../util/errors.js";
import { ProviderChatModel } from "./chat/model.js";
import { type ModelOptions, resolveProvider } from "./provider.js";
import { createResponsesModel } from "./responses.js";

/** The model that `PROVIDER:NAME` stands for. Nothing is sent until it is called. */
export async function createModel(spec: string, options: ModelOptions = {}): Promise<BaseChatModel> {
  const provider = resolveProvider(spec, options);
  const needs = (name: string) => missingPeer(`The model ${provider.name}:${provider.model}`, name);
  switch (provider.api) {
    case "chat":
      return new ProviderChatModel(provider);
    case "responses":
      return createResponsesModel(provider);
    case "anthropic":
      return (await import("./anthropic.js").catch(needs("@langchain/anthropic"))).createAnthropicModel(provider);
    case "bedrock":
      return (await import("./bedrock.js").catch(needs("@langchain/aws"))).createBedrockModel(provider);
  }
}
