/** How an endpoint differs from OpenAI on the wire. */
export interface Dialect {
  /** The field in which earlier reasoning goes back, if any. */
  reasoningField: "reasoning_content" | "reasoning" | undefined;
  /** Every assistant message needs the field, even one that had no reasoning. */
  reasoningRequired: boolean;
  /** Left to LangChain, which goes by the model's name, when not set. */
  outputLimitField?: "max_tokens" | "max_completion_tokens";
  toolChoice: boolean;
  streamUsage: boolean;
  streamOnly: boolean;
}

export interface Preset {
  baseUrl: string;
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
};

/** Each reads its key from `NAME_API_KEY`, and another base URL from `NAME_BASE_URL`. */
export const PRESETS: ReadonlyMap<string, Preset> = new Map<string, Preset>([
  ["openai", { baseUrl: "https://api.openai.com/v1" }],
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
  ["vllm", { baseUrl: "http://localhost:8000/v1", local: true }],
]);

export const PRESET_NAMES: readonly string[] = [...PRESETS.keys()];
