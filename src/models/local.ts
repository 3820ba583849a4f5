/** Whether `model`, or the model that it binds, comes from a local preset or from a provider with `local: true`. */
export function isLocal(model: unknown): boolean {
  const { servedLocally, bound }: { servedLocally?: unknown; bound?: unknown } = Object(model);
  return servedLocally === true || (bound !== undefined && isLocal(bound));
}
