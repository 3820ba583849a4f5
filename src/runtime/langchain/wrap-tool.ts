import { ToolMessage } from "@langchain/core/messages";
import { ToolInputParsingException } from "@langchain/core/tools";
import { LlmRecoverableError, messageOf } from "../../util/errors.js";
import type { RunTool, StepConfig } from "../host.js";
import type { Middleware, ToolCallRequest, ToolOutput } from "../middleware.js";
import { InvalidCallError, RaisedError } from "../middleware.js";
import { callWrappingHook, runtimeOf } from "./hooks.js";
import { isBubbleUp, isCommand } from "./langgraph.js";
import { stateFor } from "./state.js";

type Handler = (request: ToolCallRequest) => Promise<ToolOutput>;

/** Arguments that do not fit. The brand is what LangChain's `ToolInvocationError.isInstance` looks for. */
class ToolInvocationError extends LlmRecoverableError {
  readonly "~brand" = "ToolInvocationError";

  readonly toolError: Error;

  constructor(
    cause: unknown,
    readonly toolCall: ToolCallRequest["toolCall"],
  ) {
    super(messageOf(cause));
    this.toolError = new ToolInputParsingException(this.message, JSON.stringify(toolCall.args));
  }
}

/** Runs the `wrapToolCall` hooks, outermost first, around `next`. */
export function throughToolHooks(
  all: readonly Middleware[],
  request: Omit<ToolCallRequest, "runtime">,
  config: StepConfig,
  next: RunTool,
): Promise<ToolOutput> {
  const raised: unknown[] = [];
  const innermost: Handler = (passed) =>
    next(passed).catch((error) => {
      throw error instanceof InvalidCallError ? new ToolInvocationError(error, passed.toolCall) : error;
    });
  return descend(all, { ...request, runtime: runtimeOf(config) }, innermost, raised).catch((cause) => {
    const endsRun = raised.includes(cause) && !isBubbleUp(cause) && !(cause instanceof ToolInvocationError);
    throw endsRun ? new RaisedError(messageOf(cause), { cause }) : cause;
  });
}

/** LangChain's middleware that is told, by an option, to let a tool's error end the run. */
const RAISES = /^tool(Error|Retry)Middleware$/;

/** Notes in `raised` an error that `hook` has caught and thrown again. One of a tool that it leaves alone is a result. */
async function noteRaised(hook: (handler: Handler) => Promise<ToolOutput>, handler: Handler, raised: unknown[]) {
  let isLeftAlone = false;
  return hook((request) => {
    const output = handler(request);
    // `return output` in an async function calls `then`, and `await output` does not.
    const then: typeof output.then = (...callbacks) => {
      isLeftAlone = true;
      return Promise.prototype.then.apply(output, callbacks) as never;
    };
    return Object.assign(output, { then });
  }).catch((error) => {
    if (!isLeftAlone) raised.push(error);
    throw error;
  });
}

function descend(
  all: readonly Middleware[],
  request: ToolCallRequest,
  innermost: Handler,
  raised: unknown[],
): Promise<ToolOutput> {
  const [middleware, ...rest] = all;
  if (!middleware) return innermost(request);
  const hook = async (handler: Handler) => {
    const output = await middleware.wrapToolCall?.({ ...request, state: stateFor(middleware, request.state) }, handler);
    if (ToolMessage.isInstance(output) || isCommand(output)) return output;
    throw new Error(
      `Invalid response from "wrapToolCall" in middleware "${middleware.name}": expected ToolMessage or Command, got ${typeof output}`,
    );
  };
  // Each hook sees its own part of the state, and those below it still get theirs.
  const inner: Handler = (passed) =>
    descend(rest, { ...passed, state: { ...request.state, ...passed.state } }, innermost, raised);
  return callWrappingHook(
    middleware,
    RAISES.test(middleware.name) ? (handler) => noteRaised(hook, handler, raised) : hook,
    inner,
  );
}
