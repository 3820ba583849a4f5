import { Command, interrupt, MemorySaver } from "@langchain/langgraph";
import { piiMiddleware, toolRetryMiddleware } from "langchain";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { createAgent, delegateTool, withMeta } from "../../src/index.js";
import { newJournal, on } from "../journal/support.js";
import { modelOf, ScriptedModel } from "../support/scripted-model.js";
import { below, handingTo, PAIRS, SUBAGENTS, ungoverned } from "../support/subagents.js";
import { answerOf, never, plain, read, restarter, resultsOf, write } from "../support/tools.js";

const ASK = { messages: "Fix it." };
const restarting = (...containers) => containers.map((container) => [["restart", { container }]]);
const approving = ({ id }, type = "approve") => new Command({ resume: { [id]: { decisions: [{ type }] } } });
const OURS = ["delegate", "agent"];
const HOMES = {
  checkpointer: async () => ({ checkpointer: new MemorySaver() }),
  journal: async () => ({ journal: await newJournal() }),
};

describe("an approval two levels down", () => {
  const cases = PAIRS.flatMap((kinds) =>
    (kinds.includes("governed") ? ["checkpointer"] : Object.keys(HOMES)).map((home) => [kinds, home]),
  ).filter(
    ([[outer, inner]]) =>
      !(outer === "delegate" && inner === "governed") && !(outer === "governed" && inner === "delegate"),
  );

  it.each(cases)("suspends the top through %j on a %s, and repeats no write", async (kinds, home) => {
    const { restart, restarted } = restarter();
    const inner = { model: modelOf(restarting("cache", "prod-a", "prod-a", "prod-b")), tools: [restart] };
    const params = { permissions: { ask: ["restart(prod-*)"] }, onEvent() {}, ...(await HOMES[home]()) };
    // A new agent each time, as after a restart of the process.
    const invoke = (input) => createAgent({ ...below(kinds, inner), ...params }).invoke(input, on("t"));
    let result = await invoke(ASK);
    const seen = [];
    for (const decision of ["approve", "reject", "approve"]) {
      const [question] = result.__interrupt__;
      seen.push(`${question.value.actionRequests[0].args.container} after ${restarted}`);
      result = await invoke(approving(question, decision));
    }
    expect(seen).toEqual(["prod-a after cache", "prod-a after cache,prod-a", "prod-b after cache,prod-a"]);
    expect([restarted, resultsOf(result), result.run.unsettled]).toEqual([
      ["cache", "prod-a", "prod-b"],
      ["done"],
      undefined,
    ]);
  });
});

describe.each(OURS)("a sub-agent of the kind %s", (kind) => {
  const over = (inner, params, times?) =>
    createAgent({ ...handingTo(SUBAGENTS[kind]("fixer", inner), times), onEvent() {}, ...params });

  it("waits in the journal's list of approvals, and goes on once that has a decision", async () => {
    const { restart, restarted } = restarter();
    const journal = await newJournal();
    const agent = over(
      { model: modelOf(restarting("db")), tools: [restart] },
      { journal, permissions: { ask: ["restart"] } },
    );
    await agent.invoke(ASK, on("t"));
    const [request] = await journal.approvals();
    expect(request).toMatchObject({ threadId: "t", call: { name: "restart", args: { container: "db" } } });
    await journal.decide(request.id, { type: "approve" });
    await Promise.all([agent.invoke(null, on("t")), agent.invoke(null, on("t"))]);
    expect([restarted, await journal.approvals()]).toEqual([["db"], []]);
  });

  it("has its request withdrawn by a new message", async () => {
    const { restart, restarted } = restarter();
    const journal = await newJournal();
    const agent = over(
      { model: modelOf(restarting("db")), tools: [restart] },
      { journal, permissions: { ask: ["restart"] } },
    );
    await agent.invoke(ASK, on("t"));
    const result = await agent.invoke({ messages: "Leave it." }, on("t"));
    expect([answerOf(result), restarted, await journal.approvals()]).toEqual(["done", [], []]);
  });

  it("lets its tool ask a question on a journal, and leaves no write open", async () => {
    const sure = write("sure", () => `said ${interrupt("Sure?")}`);
    const model = new ScriptedModel((messages) => (messages.length === 1 ? [["sure"]] : messages.at(-1).text));
    const agent = over({ model, tools: [sure] }, { journal: await newJournal() });
    expect((await agent.invoke(ASK, on("t"))).run.unsettled).toBeUndefined();
    expect(resultsOf(await agent.invoke(new Command({ resume: "yes" }), on("t")))).toEqual(["said yes"]);
  });

  it("does not repeat a write that was lost when it was last called", async () => {
    const body = vi.fn(never);
    const tools = [withMeta(write("restart", body), { timeoutMs: 5 })];
    const { run } = await over({ model: modelOf(restarting("db")), tools }, {}, 2).invoke(ASK);
    expect([body.mock.calls.length, run.unsettled.map(({ tool }) => tool)]).toEqual([1, ["restart"]]);
  });

  it("is not tried again by middleware once it has written", async () => {
    const { restart, restarted } = restarter();
    const model = new ScriptedModel((messages) =>
      messages.length === 1 ? restarting("db")[0] : Promise.reject(new Error("down")),
    );
    const middleware = [toolRetryMiddleware({ maxRetries: 2, initialDelayMs: 0, jitter: false })];
    await over({ model, tools: [restart] }, { middleware }).invoke(ASK);
    expect(restarted).toEqual(["db"]);
  });

  it("writes nothing while the journal's writes are stopped", async () => {
    const { restart, restarted } = restarter();
    const journal = await newJournal();
    await journal.stopWrites({ by: "ana" });
    const tool = withMeta(
      SUBAGENTS.agent(
        "outer",
        handingTo(SUBAGENTS[kind]("fixer", { model: modelOf(restarting("db")), tools: [restart] })),
      ),
      { readOnly: true },
    );
    await createAgent({ ...handingTo(tool), journal }).invoke(ASK, on("t"));
    expect(restarted).toEqual([]);
  });
});

describe("one of our agents inside a tool", () => {
  const fixer = (restart, params) =>
    SUBAGENTS.agent("fixer", { model: modelOf(restarting("web", "prod-db")), tools: [restart], ...params });

  it("keeps its own rules, and cannot answer for its caller", async () => {
    const { restart, restarted } = restarter();
    const own = { permissions: { ask: ["restart(web)"], preapproved: ["restart"], approve: () => true } };
    const events = [];
    const params = { permissions: { ask: ["restart(prod-*)"] }, onEvent: (event) => events.push(event) };
    await createAgent({ ...handingTo(fixer(restart, own)), ...params }).invoke(ASK);
    expect(restarted).toEqual(["web"]);
    expect(events.filter(({ type }) => type === "permission_denied")).toMatchObject([
      { delegate: "fixer", args: { container: "prod-db" } },
    ]);
  });

  it("cannot raise its caller's limits", async () => {
    const look = vi.fn(() => "seen");
    const inner = { model: new ScriptedModel(() => [["look"]]), tools: [read("look", look)], limits: { maxSteps: 9 } };
    await createAgent({ ...handingTo(SUBAGENTS.agent("looker", inner)), limits: { maxSteps: 3 } }).invoke(ASK);
    expect(look).toHaveBeenCalledTimes(2);
  });

  it("does not repeat its approved write after a crash, even in a tool that is called a read", async () => {
    const journal = await newJournal();
    const copies = [];
    const restart = write("restart", async () => String(copies.push(await journal.export("t"))));
    const tool = withMeta(SUBAGENTS.agent("fixer", { model: modelOf([[["restart"]]]), tools: [restart] }), {
      readOnly: true,
    });
    const agent = createAgent({ ...handingTo(tool), journal, permissions: { ask: ["restart"] }, onEvent() {} });
    await agent.invoke(approving((await agent.invoke(ASK, on("t"))).__interrupt__[0]), on("t"));
    await journal.import(copies[0], { threadId: "crashed" });
    const result = await agent.invoke(null, on("crashed"));
    expect([copies.length, resultsOf(result)[0]]).toEqual([1, expect.stringMatching(/^\[outcome unknown/)]);
    expect(result.run.unsettled).toMatchObject([{ tool: "restart" }]);
  });

  it("waits for its sibling before the run is suspended, so that neither starts afresh", async () => {
    const { restart, restarted } = restarter({ delayMs: 30 });
    const agents = ["prod-db", "web"].map((name) =>
      createAgent({ model: modelOf(restarting(name)), tools: [restart] }),
    );
    const both = plain("both", async () =>
      (await Promise.all(agents.map((agent) => agent.invoke(ASK)))).map(answerOf).join(),
    );
    const params = { permissions: { ask: ["restart(prod-*)"] }, journal: await newJournal(), onEvent() {} };
    const agent = createAgent({ ...handingTo(both), ...params });
    const result = await agent.invoke(approving((await agent.invoke(ASK, on("t"))).__interrupt__[0]), on("t"));
    expect([resultsOf(result), restarted]).toEqual([["done,done"], ["web", "prod-db"]]);
  });

  it.each(["agent", "governed"])(
    "keeps its caller's rules, as the kind %s, when the caller has ended",
    async (kind) => {
      const { restart, restarted } = restarter();
      const inner = SUBAGENTS[kind]("fixer", { model: modelOf(restarting("prod-db", "web")), tools: [restart] });
      let [later, start] = [];
      const schedule = read("schedule", () => {
        later = new Promise((resolve) => (start = resolve)).then(() => inner.invoke({ task: "go" }));
      });
      await createAgent({ ...handingTo(schedule), permissions: { deny: ["restart(prod-*)"] }, onEvent() {} }).invoke(
        ASK,
      );
      start();
      expect([await later, restarted]).toEqual(["done", ["web"]]);
    },
  );
});

describe("an agent of LangChain's inside a tool", () => {
  it("is stopped by the budget", async () => {
    const silenced = vi.spyOn(console, "error").mockImplementation(() => {});
    onTestFinished(() => silenced.mockRestore());
    const reply = vi.fn(() => [["look", { text: "word ".repeat(100) }]]);
    const tool = ungoverned("digger", { model: new ScriptedModel(reply), tools: [read("look", () => "seen")] });
    const result = await createAgent({ ...handingTo(tool), limits: { maxTokens: 300 } }).invoke(ASK);
    expect([reply.mock.calls.length, result.run.stopReason]).toEqual([2, "budget"]);
    expect(resultsOf(result)[0]).toContain("The budget is spent (maxTokens)");
  });

  it.each([
    [{ mode: "ask_destructive", approve: () => true }, 1],
    [{}, 0],
  ])("is named once as beyond the reach of the rules %j", async (permissions, count) => {
    const warnings = [];
    const onEvent = ({ type, message }) => type === "warning" && warnings.push(message);
    const tool = ungoverned("digger", { model: modelOf([[["look"], ["look"]]]), tools: [read("look", () => "seen")] });
    const agent = createAgent({ ...handingTo(tool, 2), permissions, onEvent });
    await agent.batch([ASK, ASK]);
    expect(warnings).toEqual(Array(count).fill(expect.stringMatching(/digger .* rules cannot reach/)));
  });
});

describe("a delegate", () => {
  const spying = (seen, replies) =>
    new ScriptedModel((messages) => {
      seen.push(...messages.map(({ text }) => text));
      return modelOf(replies).reply(messages);
    });

  it("is not shown what its parent's middleware hides, and keeps its own prompt", async () => {
    const seen = [];
    const logs = read("logs", () => "ana@example.com paid with card 4111 in Oslo");
    const inner = { model: spying(seen, [[["logs"]]]), tools: [logs], systemPrompt: "Read logs." };
    const hide = (message, word) => Object.assign(message, { content: message.text.replace(word, "***") });
    const middleware = [
      piiMiddleware("email", { strategy: "redact", applyToToolResults: true }),
      { name: "cards", wrapToolCall: async (request, handler) => hide(await handler(request), "4111") },
      {
        name: "places",
        wrapModelCall: (request, handler) =>
          handler({
            ...request,
            systemPrompt: "Supervise.",
            messages: request.messages.map((one) => hide(one, "Oslo")),
          }),
      },
    ];
    await createAgent({ ...below(["delegate", "delegate"], inner), middleware }).invoke(ASK);
    expect(seen.slice(-4)).toEqual(["Read logs.", "go", "", "[REDACTED_EMAIL] paid with card *** in ***"]);
  });

  it("takes middleware with its tools, and a responseFormat", async () => {
    const beforeAgent = vi.fn();
    const middleware = [{ name: "own", tools: [read("logs", () => "pool")], beforeAgent }];
    const responseFormat = z.object({ cause: z.string() }).meta({ title: "finding" });
    const model = modelOf([[["logs"]], [["finding", { cause: "pool" }]]]);
    const tool = delegateTool({ name: "reader", description: "Reads.", model, middleware, responseFormat });
    const result = await createAgent({ ...handingTo(tool), permissions: { mode: "read_only" } }).invoke(ASK);
    expect([resultsOf(result), beforeAgent.mock.calls.length]).toEqual([['{"cause":"pool"}'], 1]);
  });
});
