import { ToolMessage } from "@langchain/core/messages";
import { type ClientTool, type ToolRunnableConfig, tool } from "@langchain/core/tools";
import MiniSearch from "minisearch";
import { z } from "zod";
import { truncate } from "../evidence/text.js";
import { namesOf } from "../governance/rules/match.js";
import { type AnyTool, isClientTool } from "../runtime/calls/toolset.js";
import { readEvidenceTool } from "../runtime/context/read-evidence.js";
import { Command } from "../runtime/langchain/langgraph.js";
import { withoutReducers } from "../runtime/langchain/state.js";
import { type Middleware, runOf } from "../runtime/middleware.js";
import { originOf, withMeta } from "../tools/meta.js";
import { nearest } from "../tools/nearest.js";
import { profileOf } from "../tools/profile.js";
import { LlmRecoverableError } from "../util/errors.js";
import { tokenize } from "./runbooks/search.js";

/** If no more than this many tools could be held back, all tools are sent. */
const THRESHOLD = 40;
// Together with `load_tools` and `read_evidence`, these two limits stay below the 128 tools that OpenAI takes.
const MAX_ALWAYS_SENT = 64;
const MAX_LOADED = 48;
const MAX_HITS = 5;
const MAX_LISTED_CHARS = 12_000;

const NAME = "load_tools";

/** The names of the loaded tools, oldest first. */
const stateSchema = withoutReducers(z.object({ _loadedTools: z.array(z.string()).optional() }));
const loadedIn = (state: object) => stateSchema.parse(state)._loadedTools ?? [];

const schema = z.object({
  names: z
    .array(z.string())
    .max(MAX_LOADED - MAX_HITS)
    .nullish()
    .describe("From the list of more tools"),
  query: z.string().max(500).nullish().describe("Words for what you want to do, if no name fits"),
});

function loadTools({ names, query }: z.infer<typeof schema>, config: ToolRunnableConfig): Command {
  const { tools, thread } = runOf(config);
  const waiting = waitingAmong(tools.offered);
  const isNamed = (name: string) => (one: ClientTool) => namesOf(profileOf(one)).includes(name);
  const found = [
    ...(names ?? []).flatMap((name) => waiting.filter(isNamed(name))),
    ...(query ? search(waiting, query) : []),
  ];
  const wanted = [...new Set(found.map(({ name }) => name))].slice(0, MAX_LOADED);
  const others = (names ?? [])
    .filter((name) => !waiting.some(isNamed(name)))
    .map((name) => {
      const meant = nearest(name, tools.profiles.keys());
      if (meant === name) return `You have ${name} already.`;
      return `There is no tool ${JSON.stringify(truncate(name, 80))}.${meant ? ` Did you mean ${meant}?` : ""}`;
    });
  if (wanted.length === 0) {
    throw new LlmRecoverableError(
      [...others, "Nothing was loaded. Give names from the list, or other words."].join(" "),
    );
  }

  // Loaded tools keep their places, so that a provider's cache of the request's start still holds.
  const all = [...new Set([...loadedIn(thread.values), ...wanted])];
  const dropped = all.filter((name) => !wanted.includes(name)).slice(0, Math.max(all.length - MAX_LOADED, 0));
  const content = [
    `You can now call: ${wanted.join(", ")}.`,
    ...others,
    ...(dropped.length > 0 ? [`Unloaded to make room: ${dropped.join(", ")}.`] : []),
  ].join("\n");
  const update = {
    _loadedTools: all.filter((name) => !dropped.includes(name)),
    messages: [new ToolMessage({ name: NAME, tool_call_id: config.toolCall?.id ?? "", status: "success", content })],
  };
  return new Command({ update });
}

export const loadToolsTool = withMeta(
  tool(loadTools, { name: NAME, description: "Loads more tools, which you can call from your next turn on.", schema }),
  // Each call builds on the state that the one before it left.
  { readOnly: true, concurrencySafe: false },
);

/**
 * Past a threshold, the model gets the names of the outside servers' tools and loads those it needs. This changes only
 * what is sent: a call goes to the real tool, loaded or not, and meets the rules as any other does.
 */
export const toolSearchMiddleware: Middleware = {
  name: "tool_search",
  leavesCallsAlone: true,
  stateSchema,
  tools: [loadToolsTool],
  wrapModelCall(request, handler) {
    const waiting = waitingAmong(request.tools);
    if (waiting.length === 0) return handler({ ...request, tools: request.tools.filter(({ name }) => name !== NAME) });

    const byName = new Map<unknown, ClientTool>(waiting.map((one) => [one.name, one]));
    const loaded = loadedIn(request.state).flatMap((name) => byName.get(name) ?? []);
    return handler({
      ...request,
      tools: [...request.tools.filter(({ name }) => !byName.has(name)), ...loaded],
      systemPrompt: `${request.systemPrompt}\n\n${listOf(waiting)}`,
    });
  },
};

/** The tools that are sent only once they are loaded. None below the threshold. */
function waitingAmong(offered: readonly AnyTool[]): ClientTool[] {
  const tools = offered.filter(isClientTool).filter(({ name }) => name !== NAME && name !== readEvidenceTool.name);
  // Only the tools of outside servers have a prefix.
  const own = tools.filter((one) => (originOf(one)?.name ?? one.name) === one.name);
  const alwaysSent = new Set(own.slice(0, MAX_ALWAYS_SENT));
  const waiting = tools.filter((one) => !alwaysSent.has(one));
  return waiting.length > THRESHOLD ? waiting : [];
}

/** The list also names the tools that are loaded, so that the prompt is the same at every step. */
function listOf(waiting: readonly ClientTool[]): string {
  let chars = 0;
  const listed = waiting
    .map(({ name }) => name)
    .filter((name) => {
      chars += name.length + 2;
      return chars <= MAX_LISTED_CHARS;
    });
  const more =
    listed.length < waiting.length ? `\n[And ${waiting.length - listed.length} more. Find them by query.]` : "";
  return `## More tools\nLoad those you need with ${NAME}, several at once, and then call them.\n${listed.join(", ")}${more}`;
}

function search(tools: readonly ClientTool[], query: string): ClientTool[] {
  const index = new MiniSearch({ fields: ["name", "description"], tokenize });
  index.addAll(
    tools.map(({ name, description = "" }, id) => ({ id, name, description: truncate(description, 2_000) })),
  );
  const hits = index.search(query, { boost: { name: 3 }, prefix: (term) => term.length > 3 });
  return hits.slice(0, MAX_HITS).flatMap(({ id }) => tools[id] ?? []);
}
