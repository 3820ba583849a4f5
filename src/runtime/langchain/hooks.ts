import type { StepConfig } from "../host.js";
import type { HookRuntime, Middleware } from "../middleware.js";
import { HookError } from "../middleware.js";
import { isBubbleUp } from "./langgraph.js";
export function runtimeOf({ context, store, configurable, writer, interrupt, signal }: StepConfig): HookRuntime {
  return { context, store, configurable, writer, interrupt, signal };
}

/** An error that a wrapping hook raised itself. The brand is what LangChain's `MiddlewareError.isInstance` looks for. */
class MiddlewareError extends HookError {
  readonly "~brand" = "MiddlewareError";

  constructor(error: unknown, middlewareName: string) {
    super(error instanceof Error ? error.message : String(error), error instanceof Error ? { cause: error } : {});
    this.name =
      error instanceof Error ? error.name : `${middlewareName.replace(/^./, (first) => first.toUpperCase())}Error`;
  }
}

/** Calls a wrapping hook. What comes up from `inner` passes as it is, and the hook's own errors become MiddlewareErrors. */
export async function callWrappingHook<Request, Response>(
  { name }: Middleware,
  hook: (handler: (request: Request) => Promise<Response>) => Promise<Response>,
  inner: (request: Request) => Promise<Response>,
): Promise<Response> {
  const fromBelow = new Set<unknown>();
  try {
    return await hook((request) =>
      inner(request).catch((error) => {
        fromBelow.add(error);
        throw error;
      }),
    );
  } catch (error) {
    // By its name, since older versions of @langchain/core do not export that class.
    const passes = fromBelow.has(error) || isBubbleUp(error) || Object(error).name === "ModelRefusalError";
    throw passes ? error : new MiddlewareError(error, name);
  }
}
