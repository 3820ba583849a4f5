import { type RunnableConfig, RunnableLambda } from "@langchain/core/runnables";
import { Graph } from "@langchain/core/runnables/graph";
import { z } from "zod";
import type { Loose } from "../middleware.js";
import type { AgentParams } from "../params.js";
import type { Setup } from "../setup.js";

/** The loop's nodes in their order, without the jumps that hooks may make. A swarm finds the handoff tools here. */
export function outlineOf({ hooks, tools }: Setup): Graph {
  const graph = new Graph();
  const offered = tools().offered;
  const node = (name: string) =>
    graph.addNode(
      Object.assign(
        RunnableLambda.from(() => {}),
        { name, ...(name === "tools" && { tools: offered }) },
      ),
      name,
    );
  const nodesOf = (stage: readonly { name: string }[]) => stage.map(({ name }) => node(name));
  const opening = [graph.addNode({ schema: z.any() }, "__start__"), ...nodesOf(hooks.before_agent)];
  const round = [...nodesOf(hooks.before_model), node("model_request"), ...nodesOf(hooks.after_model)];
  const path = [...opening, ...round, ...nodesOf(hooks.after_agent), graph.addNode({ schema: z.any() }, "__end__")];
  const [first, last] = [round[0], round.at(-1)];
  const calls = offered.length > 0 && node("tools");
  path.reduce((from, to) => graph.addEdge(from, to, undefined, Boolean(calls) && from === last) && to);
  if (calls && first && last) {
    graph.addEdge(last, calls, undefined, true);
    graph.addEdge(calls, first);
  }
  return graph;
}

/** The picture that LangChain draws of an agent with these parameters, which our loop follows. That agent never runs. */
export async function pictureOf(
  { middleware, name }: AgentParams,
  setup: Setup,
  config?: RunnableConfig,
): Promise<Graph> {
  const langchain = await import("langchain").catch(() => undefined);
  if (!langchain) return outlineOf(setup);
  const hooksOnly = middleware?.map((one) => ({ ...one, tools: [] }));
  const params: Loose = { model: "unused", name, tools: setup.tools().offered, middleware: hooksOnly };
  return langchain.createAgent(params).graph.getGraphAsync(config);
}
