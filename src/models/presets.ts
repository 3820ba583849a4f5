/** OpenAI's Chat Completions and Responses, Anthropic's Messages, and Bedrock's Converse. */
export const APIS = ["chat", "responses", "anthropic", "bedrock"] as const;

export type Api = (typeof APIS)[number];

/** What an endpoint takes, where those of one API differ. */
export interface Dialect {
  /** The field in which earlier reasoning goes back, if any. */
  reasoningField: "reasoning_content" | "reasoning" | undefined;
  /** Every assistant message needs the field, even one that had no reasoning. */
  reasoningRequired: boolean;
  /** When this is not set, LangChain chooses the field by the model's name. */
  outputLimitField?: "max_tokens" | "max_completion_tokens";
  toolChoice: boolean;
  streamUsage: boolean;
  streamOnly: boolean;
  systemRole: boolean;
  /** Whether the user may speak straight after a tool's result. */
  userAfterTool: boolean;
  /** The first call of each reply needs a thought signature, even a call that another model made. */
  signatureRequired: boolean;
  /** Keywords that a tool's JSON schema may not hold. */
  refusedKeywords: readonly string[];
  /** Whether the provider caches only what a request marks. */
  cacheMarks: boolean;
  encryptedReasoning: boolean;
}

export interface Preset {
  /** `{region}` stands for the AWS region. Azure has none, as each resource has its own. */
  baseUrl?: string;
  /** Chat Completions by default. `responses` holds only at OpenAI's and Azure's own addresses. */
  api?: Api;
  /** The key's variable, if that is not `NAME_API_KEY`. */
  keyVariable?: string;
  /** The variables for the address, if that is not `NAME_BASE_URL`. The first that is set counts. */
  urlVariables?: readonly string[];
  /** A config may give this name to an endpoint of its own, which gets neither the preset's key nor its `local`. */
  yields?: true;
  /** A server on the team's own machine. It needs no key, and its model is taken to be small and slow. */
  local?: true;
  /** The variable that holds the context window, where the server reads it from one. */
  windowVariable?: string;
  dialect?: Partial<Dialect>;
  /** The error codes that mean no balance or no quota, which waiting does not mend. */
  quotaCodes?: readonly string[];
}

export const DEFAULT_DIALECT: Dialect = {
  reasoningField: "reasoning_content",
  reasoningRequired: false,
  toolChoice: true,
  streamUsage: true,
  streamOnly: false,
  systemRole: true,
  userAfterTool: true,
  signatureRequired: false,
  refusedKeywords: [],
  cacheMarks: false,
  encryptedReasoning: true,
};

/** By default each reads its key from `NAME_API_KEY`, and another base URL from `NAME_BASE_URL`. */
export const PRESETS: ReadonlyMap<string, Preset> = new Map<string, Preset>([
  ["openai", { baseUrl: "https://api.openai.com/v1", api: "responses" }],
  [
    "anthropic",
    {
      baseUrl: "https://api.anthropic.com",
      api: "anthropic",
      yields: true,
      urlVariables: ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"],
    },
  ],
  [
    "gemini",
    {
      baseUrl: "https://generativelanguage.googleapis.com/v1beta/openai",
      yields: true,
      dialect: { reasoningField: undefined, signatureRequired: true },
    },
  ],
  [
    "azure",
    { api: "responses", yields: true, keyVariable: "AZURE_OPENAI_API_KEY", urlVariables: ["AZURE_OPENAI_ENDPOINT"] },
  ],
  [
    "bedrock",
    {
      baseUrl: "https://bedrock-runtime.{region}.amazonaws.com",
      api: "bedrock",
      yields: true,
      keyVariable: "AWS_BEARER_TOKEN_BEDROCK",
    },
  ],
  [
    "deepseek",
    {
      baseUrl: "https://api.deepseek.com",
      dialect: { reasoningRequired: true, outputLimitField: "max_tokens", toolChoice: false },
    },
  ],
  [
    "zhipu",
    {
      baseUrl: "https://api.z.ai/api/paas/v4",
      dialect: { outputLimitField: "max_tokens", toolChoice: false },
      quotaCodes: ["1113", "1304", "1308", "1309", "1310"],
    },
  ],
  [
    "dashscope",
    {
      baseUrl: "https://dashscope.aliyuncs.com/compatible-mode/v1",
      dialect: { outputLimitField: "max_tokens" },
      // Its `insufficient_quota` is a limit for each minute.
      quotaCodes: ["Arrearage"],
    },
  ],
  [
    "ollama",
    {
      baseUrl: "http://localhost:11434/v1",
      local: true,
      windowVariable: "OLLAMA_CONTEXT_LENGTH",
      dialect: { reasoningField: "reasoning", outputLimitField: "max_tokens" },
    },
  ],
  ["llamacpp", { baseUrl: "http://localhost:8080/v1", local: true }],
  ["lmstudio", { baseUrl: "http://localhost:1234/v1", local: true }],
  ["vllm", { baseUrl: "http://localhost:8000/v1", local: true, yields: true }],
]);

export const PRESET_NAMES: readonly string[] = [...PRESETS.keys()];
