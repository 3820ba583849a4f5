import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { isRecord } from "../util/collections.js";

type Fields = Record<string, unknown>;

/** OpenAI, Anthropic and most others; Google; Ollama. */
const LIMIT_FIELDS = ["maxTokens", "maxOutputTokens", "numPredict"];
/** Where a binding, and `ChatOpenAI`, keep the model that does the work. */
const INNER_MODELS = ["bound", "completions", "responses"];

/**
 * Returns `model` with its output capped at `maxTokens`, or at its own cap if that is lower. LangChain has no call
 * option for this, so the result is a view of the model with its class's own field changed. The given model stays as
 * it is, and is itself returned where its class has no such field.
 */
export function withOutputLimit(model: BaseChatModel, maxTokens: number): BaseChatModel {
  const changes = changesFor(model as unknown as Fields, maxTokens);
  if (Object.keys(changes).length === 0 || hasPrivateMembers(model)) return model;
  return Object.create(model, Object.getOwnPropertyDescriptors(changes));
}

function changesFor(model: Fields, maxTokens: number): Fields {
  const { _getModelInstance: resolve } = model;
  // `initChatModel` picks the real model at each call.
  if (typeof resolve === "function") {
    return {
      _getModelInstance: async (config: unknown) => withOutputLimit(await resolve.call(model, config), maxTokens),
    };
  }
  const inner = INNER_MODELS.filter((key) => isRecord(model[key]) && "invoke" in model[key]);
  const limits = limitsFor(model, maxTokens);
  return {
    ...Object.fromEntries(inner.map((key) => [key, withOutputLimit(model[key] as BaseChatModel, maxTokens)])),
    ...limits,
    // `ChatOpenAI.withConfig` builds a new model from these.
    ...(isRecord(model.fields) && { fields: { ...model.fields, maxCompletionTokens: undefined, ...limits } }),
  };
}

function limitsFor(model: Fields, maxTokens: number): Fields {
  const field = LIMIT_FIELDS.find((name) => name in model);
  if (!field) return {};
  const body = isRecord(model.modelKwargs) ? model.modelKwargs : {};
  // Anthropic refuses a cap that does not exceed the budget for thinking.
  const thinking = isRecord(model.thinking) ? Number(model.thinking.budget_tokens ?? 0) : 0;
  const own = [model[field], body.max_tokens, body.max_completion_tokens].map(Number).filter((cap) => cap > 0);
  const limit = Math.min(maxTokens + thinking, ...own);
  // A cap in the raw body stays there: its owner chose that spelling, and providers refuse both at once.
  const inBody = body.max_completion_tokens !== undefined;
  return {
    ...(inBody && { modelKwargs: { ...body, max_completion_tokens: limit } }),
    ...((!inBody || model[field] !== undefined) && { [field]: limit }),
  };
}

/** `#private` members exist on the instance alone, so its methods would throw on a view. Only the source shows them. */
function hasPrivateMembers(model: object): boolean {
  const parent = Object.getPrototypeOf(model);
  return parent !== null && (/this\.#|PrivateField/.test(String(parent.constructor)) || hasPrivateMembers(parent));
}
