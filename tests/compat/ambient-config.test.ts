// An untraced run gives its nodes and tools no run tree of their own. Nothing that a tool can see may change by that.
import { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import { getContextVariable, setContextVariable } from "@langchain/core/context";
import { RunnableLambda } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton as provider } from "@langchain/core/singletons";
import { DynamicStructuredTool } from "@langchain/core/tools";
import { getConfig } from "@langchain/langgraph";
import { getCurrentRunTree, traceable } from "langsmith/traceable";
import { expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { alike, asking, calling, createOurs, play, QUESTION, toolOf } from "./harness.js";

const ROUND = [calling("logs"), "Done."];
const withTool = (body, fields, config) =>
  asking(({ note }) => ({ tools: [toolOf("logs", () => body(note), fields)] }), QUESTION, config);

it.each([
  ["zod", {}],
  ["JSON Schema", { schema: { type: "object", properties: {} } }],
])("builds one run tree for a run of tools with a %s schema", async (_, fields) => {
  const runWithConfig = vi.spyOn(provider, "runWithConfig");
  onTestFinished(() => runWithConfig.mockRestore());
  const run = (rounds) =>
    play(
      createOurs,
      [...Array(rounds).fill(calling("logs")), "Done."],
      withTool(() => "ok", fields),
    );
  await run(1);
  runWithConfig.mockClear();

  await run(2);
  expect(runWithConfig).toHaveBeenCalledOnce();
  expect(provider.runWithConfig).toBe(runWithConfig);
});

it("gives LangChain its method back when a tool throws at once", async () => {
  const { runWithConfig } = provider;
  function func() {
    throw new Error("no such index");
  }
  const tools = [new DynamicStructuredTool({ name: "logs", description: "", schema: z.object({}), func })];
  const { outcome } = await play(createOurs, ROUND, asking({ tools }));

  expect(outcome.messages[2].status).toBe("error");
  expect(provider.runWithConfig).toBe(runWithConfig);
});

it(
  "gives each of two calls its own config, which it can keep",
  alike([calling("logs", "metrics"), "Done."], async ({ create }) => {
    const kept = [];
    const keep = () => String(kept.push(getConfig()) > 0);
    await create({ tools: [toolOf("logs", keep), toolOf("metrics", keep)] }).invoke(QUESTION, { tags: ["paged"] });
    return kept.map(({ tags, metadata }) => [tags, metadata.langgraph_node, metadata.langgraph_path]);
  }),
);

it(
  "passes context variables down to a tool, and not from one call to the next",
  alike([calling("logs"), calling("logs"), "Done."], (setting) =>
    RunnableLambda.from(() => {
      setContextVariable("team", "payments");
      return withTool(async (note) => {
        note(getContextVariable("team"), getContextVariable("host"));
        setContextVariable("host", "db-1");
        note(
          await RunnableLambda.from(() => getContextVariable("host")).invoke(""),
          getConfig().metadata.langgraph_node,
        );
        return "ok";
      })(setting);
    }).invoke(""),
  ),
);

it(
  "runs LangSmith's traceable in a tool, untraced",
  alike(
    ROUND,
    withTool(async (note) => {
      const inner = traceable(async () => getCurrentRunTree(true)?.tracingEnabled === true, { name: "inner" });
      note(getCurrentRunTree().tracingEnabled, await inner());
      setContextVariable("host", "db-1");
      note(await inner());
      return "ok";
    }),
  ),
);

it(
  "gives the tools of two runs different trace ids, also after a context variable is set",
  alike([...ROUND, ...ROUND], async (setting) => {
    const ids = [];
    const run = withTool(() => {
      setContextVariable("host", "db-1");
      return String(ids.push(getCurrentRunTree().trace_id));
    });
    await run(setting);
    await run(setting);
    return new Set(ids.filter(Boolean)).size;
  }),
);

it(
  "tells a tool's own callbacks of its call, and the tool's inner runnables of theirs",
  alike(ROUND, ({ create, note }) => {
    const listening = (handlers) => [Object.assign(BaseCallbackHandler.fromMethods(handlers), { awaitHandlers: true })];
    const callbacks = listening({
      handleToolStart: (_, input) => note(input),
      handleToolEnd: ({ content }) => note(content),
    });
    const inner = RunnableLambda.from(() => "ok").withConfig({
      callbacks: listening({ handleChainEnd: () => note("inner") }),
    });
    return create({ tools: [toolOf("logs", () => inner.invoke(""), { callbacks })] }).invoke(QUESTION);
  }),
);
