import type { AnyTool } from "../calls/toolset.js";
import type { Middleware } from "../middleware.js";

/** LangChain's middleware that manages one conversation's length, plan or tools, and hides nothing. */
const FOR_ONE_CONVERSATION = /^(ModelCallLimit|ToolCallLimit|Summarization|todoList|LLMToolSelector|ModelRouter)/;

/**
 * The parent's middleware as it runs in a delegate, so that what it hides from one model it hides from the other, and
 * what it asks about it asks there too. The delegate's model and prompt stay its own, and so do the tools that it
 * did not inherit.
 */
export function inheritedMiddleware(all: readonly Middleware[], isInherited: (tool: AnyTool) => boolean): Middleware[] {
  return all.flatMap((middleware) => {
    if (middleware.coversDelegates === false || FOR_ONE_CONVERSATION.test(middleware.name)) return [];
    const { beforeModel, afterModel, wrapModelCall, wrapToolCall } = middleware;
    if (!(beforeModel ?? afterModel ?? wrapModelCall ?? wrapToolCall)) return [];
    const onMessages: Middleware["wrapModelCall"] =
      wrapModelCall &&
      ((request, handler) =>
        wrapModelCall.call(middleware, request, ({ messages, tools: left = request.tools }) => {
          const tools = request.tools.filter(
            (tool) => !isInherited(tool) || left.some(({ name }) => name === tool.name),
          );
          return handler({ ...request, messages, tools });
        }));
    const { name, stateSchema, contextSchema, tracePolicy, leavesCallsAlone } = middleware;
    const hooks = { beforeModel, afterModel, wrapModelCall: onMessages, wrapToolCall: wrapToolCall?.bind(middleware) };
    return { name, stateSchema, contextSchema, tracePolicy, leavesCallsAlone, ...hooks };
  });
}
