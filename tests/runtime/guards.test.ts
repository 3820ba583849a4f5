import { Command, MemorySaver } from "@langchain/langgraph";
import { todoListMiddleware } from "langchain";
import { describe, expect, it, vi } from "vitest";
import { createAgent, withMeta } from "../../src/index.js";
import { newJournal, on } from "../journal/support.js";
import { modelOf, ScriptedModel } from "../support/scripted-model.js";
import { below } from "../support/subagents.js";
import { plain, read, restarter, resultsOf } from "../support/tools.js";

const ASK = { messages: "Fix it." };
const restarting = (...containers) => containers.map((container) => [["restart", { container }]]);

describe("limits and permissions in a call's config", () => {
  function fixer(params = {}, kinds = []) {
    const { restart, restarted } = restarter();
    const inner = { model: modelOf(restarting("web", "db", "prod")), tools: [restart] };
    return { agent: createAgent({ ...below(kinds, inner), onEvent() {}, ...params }), restarted };
  }

  it.each([[[]], [["agent", "delegate"]]])("hold for that call alone, through %j", async (kinds) => {
    const { agent, restarted } = fixer({}, kinds);
    await agent.invoke(ASK, { permissions: { deny: ["restart(db)"] } });
    await agent.invoke(ASK);
    expect(restarted).toEqual(["web", "prod", "web", "db", "prod"]);
  });

  it("add to those of the agent and of withConfig, in a stream too, and loosen nothing", async () => {
    const { agent, restarted } = fixer({
      permissions: { mode: "ask_destructive", preapproved: ["restart(web)", "restart(db)"] },
    });
    const narrowed = agent.withConfig({ permissions: { deny: ["restart(db)"] } });
    const permissions = { mode: "normal", preapproved: ["restart"] };
    for await (const _ of narrowed.streamEvents(ASK, { permissions }));
    expect(restarted).toEqual(["web"]);
  });

  it("lower a limit and never raise one", async () => {
    const params = { model: new ScriptedModel(() => [["look"]]), tools: [read("look", () => "seen")] };
    const steps = async (own, maxSteps) =>
      (await createAgent({ ...params, limits: own }).invoke(ASK, { limits: { maxSteps } })).run.steps;
    expect([await steps({ maxSteps: 4 }, 2), await steps({ maxSteps: 4 }, 9), await steps({}, 99)]).toEqual([2, 4, 20]);
  });

  it.each(["journal", "checkpointer"])("still hold when the run is resumed on a %s", async (home) => {
    const { agent, restarted } = fixer({ [home]: home === "journal" ? await newJournal() : new MemorySaver() });
    await agent.invoke(ASK, { ...on("t"), permissions: { ask: ["restart(web)"], deny: ["restart(db)"] } });
    await agent.invoke(new Command({ resume: { decisions: [{ type: "approve" }] } }), on("t"));
    expect(restarted).toEqual(["web", "prod"]);
  });

  it("cannot replace the agent's approver", async () => {
    const { agent, restarted } = fixer({
      permissions: { ask: ["restart"], approve: ({ args }) => args.container !== "db" },
    });
    await agent.invoke(ASK, { permissions: { approve: ({ args }) => args.container !== "web" } });
    expect(restarted).toEqual(["prod"]);
  });

  it.each([
    [{ permissions: { deny: ["restrat"] } }, /Did you mean restart/],
    [{ permission: { deny: ["restart"] } }, /Did you mean permissions/],
    [{ limits: { maxToken: 5 } }, /The limits are/],
    [{ limits: { maxCostUsd: 5 } }, /needs prices/],
  ])("refuse %j, and leave the thread free", async (config, message) => {
    const { agent, restarted } = fixer({ journal: await newJournal() });
    await expect(agent.invoke(ASK, { ...on("t"), ...config })).rejects.toThrow(message);
    await agent.invoke(ASK, on("t"));
    expect(restarted).toHaveLength(3);
  });
});

it("tells approve and the events the thread, the run, the call and the context, and logs no context", async () => {
  const [approve, onEvent, info] = [vi.fn(() => true), vi.fn(), vi.fn()];
  const logger = { info, debug: info, warn: info, error: info };
  const inner = { model: modelOf(restarting("web")), tools: [restarter().restart] };
  const agent = createAgent({
    ...below(["delegate"], inner),
    permissions: { ask: ["restart"], approve },
    onEvent,
    logger,
  });
  await agent.invoke(ASK, { ...on("t"), context: { user: "ana" } });
  const facts = { threadId: "t", runId: onEvent.mock.calls[0][0].runId, context: { user: "ana" } };
  expect(facts.runId).toMatch(/^[0-9a-f-]{36}$/);
  expect(approve.mock.calls).toMatchObject([[{ ...facts, callId: "call_0", delegate: "level1" }]]);
  for (const [event] of onEvent.mock.calls) expect(event).toMatchObject(facts);
  expect(JSON.stringify(info.mock.calls)).not.toContain('"ana"');
});

describe("no guard is silently off:", () => {
  const logs = plain("logs", () => "seen");
  const model = modelOf([]);

  it.each([
    ["a misspelt key of withMeta", () => withMeta(logs, { needApproval: true }), /Did you mean needsApproval/],
    ["a flag that is text", () => withMeta(logs, { readOnly: "false" }), /readOnly of logs must be a boolean/],
    ["a path for a journal", () => createAgent({ model, journal: "x.db" }), /await openJournal/],
    [
      "a rule that misses by a prefix",
      () => createAgent({ model, tools: [plain("ops_delete_pod", () => "")], permissions: { deny: ["delete_pod"] } }),
      /Did you mean ops_delete_pod/,
    ],
  ])("%s is an error", (_, use, message) => expect(use).toThrow(message));
});

it("does not open the breaker for a tool's ordinary refusals", async () => {
  const charge = plain("charge", ({ card }) => (card < 3 ? Promise.reject(new Error("Card declined")) : "paid"));
  const model = modelOf([0, 1, 2, 3].map((card) => [["charge", { card }]]));
  expect(resultsOf(await createAgent({ model, tools: [charge] }).invoke(ASK)).at(-1)).toBe("paid");
});

it("lets LangChain's to-do list work in mode read_only", async () => {
  const todos = [{ content: "Read the logs", status: "pending" }];
  const params = { middleware: [todoListMiddleware()], permissions: { mode: "read_only" } };
  expect((await createAgent({ model: modelOf([[["write_todos", { todos }]]]), ...params }).invoke(ASK)).todos).toEqual(
    todos,
  );
});
