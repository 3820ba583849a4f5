import { createAgent as createTheirs } from "langchain";
import { z } from "zod";
import { createAgent, delegateTool, governanceMiddleware } from "../../src/index.js";
import { modelOf } from "./scripted-model.js";
import { plain } from "./tools.js";

const asTool = (name, agent) =>
  plain(
    name,
    async ({ task }) => (await agent.invoke({ messages: task })).messages.at(-1).text,
    z.object({ task: z.string() }),
  );

/** Each way to make a tool of a sub-agent that rules can reach. */
export const SUBAGENTS = {
  delegate: (name, params) => delegateTool({ name, description: name, ...params }),
  agent: (name, params) => asTool(name, createAgent({ name, ...params })),
  governed: (name, { middleware = [], ...params }) =>
    asTool(name, createTheirs({ name, ...params, middleware: [...middleware, governanceMiddleware()] })),
};

export const ungoverned = (name, params) => asTool(name, createTheirs({ name, ...params }));

/** The model and the tool of an agent that hands its task to `tool` and answers "done". */
export const handingTo = (tool, times = 1) => ({
  model: modelOf(Array(times).fill([[tool.name, { task: "go" }]])),
  tools: [tool],
});

/** Puts an agent with `params` below sub-agents of these kinds, outermost first. */
export const below = (kinds, params) =>
  kinds.reduceRight((inner, kind, depth) => handingTo(SUBAGENTS[kind](`level${depth + 1}`, inner)), params);

export const PAIRS = Object.keys(SUBAGENTS).flatMap((outer) => Object.keys(SUBAGENTS).map((inner) => [outer, inner]));
