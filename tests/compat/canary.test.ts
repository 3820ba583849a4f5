import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import * as langgraph from "@langchain/langgraph";
import { describe, expect, it } from "vitest";
import {
  BRANDS,
  CHECKPOINT_FORMAT,
  GraphInterrupt,
  interrupt,
  isBubbleUp,
  isCommand,
  isGraphInterrupt,
  isResumeMap,
  KEYS,
  newScratchpad,
  nodeMetadata,
  OVERWRITE,
  updateOf,
} from "../../src/runtime/langchain/langgraph.js";

const { Command, MemorySaver, MessagesAnnotation, Send, START, StateGraph } = langgraph;
const THREAD = { configurable: { thread_id: "canary" } };

/** The config that LangGraph gives a node, which a Send or an edge leads to. */
async function configOfNode({ sent = false } = {}) {
  let seen: unknown;
  const graph = new StateGraph(MessagesAnnotation)
    .addNode("node", (_, config) => {
      seen = config;
      return {};
    })
    .addConditionalEdges(START, () => (sent ? new Send("node", {}) : "node"));
  await graph.compile({ checkpointer: new MemorySaver() }).invoke({ messages: [] }, THREAD);
  return seen;
}

function thrownBy(work) {
  try {
    return work();
  } catch (error) {
    return error;
  }
}

describe("the installed LangGraph", () => {
  it("has each of our keys under the constant that it had", async () => {
    const require = createRequire(import.meta.url);
    const constants = require(join(dirname(require.resolve("@langchain/langgraph")), "constants.cjs"));
    const nameOf = (key) => `CONFIG_KEY_${key.replace(/[A-Z]/g, "_$&").toUpperCase()}`;
    expect(Object.fromEntries(Object.keys(KEYS).map((key) => [key, constants[nameOf(key)]]))).toEqual(KEYS);
  });

  it("gives a node a scratchpad with the fields of ours", async () => {
    const { configurable } = await configOfNode();
    const typesOf = (fields, keys) => keys.map((key) => [key, typeof fields[key]]);
    const ours = newScratchpad([], {});
    expect(typesOf(configurable[KEYS.scratchpad], Object.keys(ours))).toEqual(typesOf(ours, Object.keys(ours)));
    expect(configurable[KEYS.scratchpad].interruptCounter).toBe(ours.interruptCounter);
  });

  it("describes where a node comes from as we do", async () => {
    const [{ metadata: pulled }, { metadata: sent }] = [await configOfNode(), await configOfNode({ sent: true })];
    expect(pulled).toMatchObject(nodeMetadata({}, "node", undefined, 1, pulled.checkpoint_ns));
    expect(sent).toMatchObject(nodeMetadata({}, "node", 0, 1, sent.checkpoint_ns));
  });

  it.each([
    ["its own", langgraph.interrupt],
    ["our", interrupt],
  ])("agrees with us on %s interrupt()", (_, ask) => {
    const configurable = { [KEYS.checkpointer]: {}, [KEYS.scratchpad]: newScratchpad(["yes"], {}), checkpoint_ns: "n" };
    const [answer, error] = AsyncLocalStorageProviderSingleton.runWithConfig({ configurable }, () => [
      ask("First?"),
      thrownBy(() => ask("Second?")),
    ]);
    expect([answer, error.interrupts]).toEqual(["yes", [{ id: expect.any(String), value: "Second?" }]]);
    expect([isGraphInterrupt(error), isBubbleUp(error), isResumeMap({ [error.interrupts[0].id]: 1 })]).toEqual([
      true,
      true,
      true,
    ]);
  });

  it("takes our GraphInterrupt for its own, and we know its NodeInterrupt", () => {
    const ours = new GraphInterrupt([]);
    expect([
      langgraph.isGraphInterrupt(ours),
      langgraph.isGraphBubbleUp(ours),
      isGraphInterrupt(new langgraph.NodeInterrupt("x")),
    ]).toEqual([true, true, true]);
  });

  it("brands commands, schemas and overwrites as we expect", () => {
    const command = new Command({ update: { a: 1 } });
    expect([isCommand(command), updateOf(command)]).toEqual([true, { a: 1 }]);
    const branded = { stateSchema: new langgraph.StateSchema({}), untrackedValue: new langgraph.UntrackedValue() };
    expect(Object.entries(BRANDS).filter(([name, brand]) => !(brand in branded[name]))).toEqual([]);
    expect(new langgraph.Overwrite(7)[OVERWRITE]).toBe(7);
  });

  it("writes checkpoints of our format", () => expect(langgraph.emptyCheckpoint().v).toBe(CHECKPOINT_FORMAT));
});
