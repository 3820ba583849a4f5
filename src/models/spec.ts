/** Splits `PROVIDER:NAME` at the first colon only, since a model's own name may hold one, as in `ollama:qwen3:8b`. */
export function splitSpec(spec: string): { provider: string; model: string } {
  const [provider = "", ...rest] = spec.split(":");
  return { provider: provider.trim(), model: rest.join(":").trim() };
}
