import type { AnyTool } from "./calls/toolset.js";
import { GovernedAgent } from "./langchain/agent.js";
import type { AsReactAgent } from "./langchain/react-agent-type.js";
import type { Agent } from "./langchain/types.js";
import type { AnyMiddleware } from "./middleware.js";
import type { AgentParams } from "./params.js";
import { createSetup } from "./setup.js";

export interface CreateAgentParams<
  Format = unknown,
  State = unknown,
  Context = unknown,
  Middleware = readonly AnyMiddleware[],
> extends Omit<AgentParams, "middleware"> {
  /** A schema, a list of schemas, or what LangChain's `toolStrategy` or `providerStrategy` returns. */
  responseFormat?: Format;
  stateSchema?: State;
  contextSchema?: Context;
  middleware?: Middleware;
}

/**
 * Creates a ReAct agent. It takes the parameters of LangChain's `createAgent`, and `limits`, `permissions` and the
 * other parameters of governance. Throws at once for a rule, a limit or a mode that cannot work.
 */
export function createAgent<
  Format = undefined,
  State = undefined,
  Context = undefined,
  const Middleware extends readonly AnyMiddleware[] = readonly AnyMiddleware[],
  const Tools extends readonly AnyTool[] = readonly AnyTool[],
  const Transformers extends readonly unknown[] = readonly [],
>(
  params: CreateAgentParams<Format, State, Context, Middleware> & { tools?: Tools; streamTransformers?: Transformers },
): Agent<{ Format: Format; State: State; Context: Context; Middleware: Middleware }> &
  AsReactAgent<{
    Format: Format;
    State: State;
    Context: Context;
    Middleware: Middleware;
    Tools: Tools;
    Transformers: Transformers;
  }>;
export function createAgent(params: AgentParams): unknown {
  return new GovernedAgent(params, createSetup(params));
}

export { type GovernanceMiddlewareParams, governanceMiddleware } from "./langchain/governance-middleware.js";
