import type { Middleware } from "../middleware.js";

/** LangChain's middleware that manages one conversation's length, plan or tools, and hides nothing. */
const FOR_ONE_CONVERSATION = /^(ModelCallLimit|ToolCallLimit|Summarization|todoList|LLMToolSelector|ModelRouter)/;

/**
 * The parent's middleware as it runs in a delegate, so that what it hides from one model it hides from the other, and
 * what it asks about it asks there too. The delegate's model, prompt and tools stay its own.
 */
export function inheritedMiddleware(all: readonly Middleware[]): Middleware[] {
  return all.flatMap((middleware) => {
    if (middleware.coversDelegates === false || FOR_ONE_CONVERSATION.test(middleware.name)) return [];
    const { beforeModel, afterModel, wrapModelCall, wrapToolCall } = middleware;
    if (!(beforeModel ?? afterModel ?? wrapModelCall ?? wrapToolCall)) return [];
    const onMessages: Middleware["wrapModelCall"] =
      wrapModelCall &&
      ((request, handler) =>
        wrapModelCall.call(middleware, request, ({ messages }) => handler({ ...request, messages })));
    const { name, stateSchema, contextSchema, tracePolicy, leavesCallsAlone } = middleware;
    const hooks = { beforeModel, afterModel, wrapModelCall: onMessages, wrapToolCall: wrapToolCall?.bind(middleware) };
    return { name, stateSchema, contextSchema, tracePolicy, leavesCallsAlone, ...hooks };
  });
}
