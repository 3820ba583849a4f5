import { join } from "node:path";
import { HumanMessage } from "@langchain/core/messages";
import { Command } from "@langchain/langgraph";
import { convertMessagesToCompletionsMessageParams } from "@langchain/openai";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { createAgent, delegateTool, ToolUnavailableError } from "../../src/index.js";
import { pathTo, Thread } from "../../src/journal/thread.js";
import { on, open } from "../journal/support.js";
import { scratchFolder } from "../support/cli.js";
import { rebuildRequests } from "../support/requests.js";
import { modelOf, ScriptedModel } from "../support/scripted-model.js";
import { agentOn, answerOf, calling, read, restarter, resultsOf } from "../support/tools.js";

const newJournal = () => open(join(scratchFolder(), "oncall.db"));
const ASK = { messages: "What is wrong?" };
const T = on("t");
const logs = read("logs", () => "ERROR pool exhausted");
const restarting = (container) => ["restart", { container }];
const typesIn = async (journal, threadId = "t") => (await journal.read(threadId)).map(({ type }) => type);
const approving = ({ id }, decision = { type: "approve" }) =>
  new Command({ resume: { [id]: { decisions: [decision] } } });

/** A thread that ends where a crash could have cut it. */
async function copyOf(journal, entries, threadId) {
  const log = await journal.hold(threadId);
  const thread = new Thread(log);
  for (const { seq, ...entry } of entries) thread.append(entry, entry.id);
  await thread.flush();
  await log.release();
}

describe("a journal that is cut after any entry", () => {
  const counting = { name: "count", stateSchema: z.object({ steps: z.number().default(0) }) };
  const hooks = [{ ...counting, afterModel: ({ steps }) => ({ steps: steps + 1 }), beforeModel: () => {} }];

  it.each([
    ["no approvals", {}],
    ["approvals, and hooks between the steps", { permissions: { mode: "ask_destructive" }, middleware: hooks }],
  ])("resumes with one result a call and no write twice, with %s", async (_, { permissions, middleware }) => {
    const journal = await newJournal();
    const { restart, restarted } = restarter();
    const model = modelOf([[["logs"], ["logs", { a: 1 }]], [restarting("a"), ["logs"], restarting("b")], "done"]);
    const approve = () => true;
    const params = { model, tools: [logs, restart], middleware, permissions: { ...permissions, approve } };
    await createAgent({ ...params, journal }).invoke(ASK, T);
    const whole = await journal.read("t");

    for (let length = 1; length <= whole.length; length++) {
      const kept = whole.slice(0, length);
      const cut = await newJournal();
      await copyOf(cut, kept, "t");
      restarted.length = 0;
      const result = await createAgent({ ...params, journal: cut }).invoke(null, T);

      const started = kept.filter(({ type }) => type === "tool_started").map(({ call }) => call.args.container);
      expect([...started, ...restarted]).toEqual(["a", "b"]);
      expect(result.messages.map(({ type }) => type[0]).join("")).toBe("hattattta");
      expect([answerOf(result), result.run.steps, result.steps]).toEqual(["done", 3, middleware && 3]);
      const unknown = resultsOf(result).filter((text) => text.startsWith("[outcome unknown"));
      expect(unknown).toHaveLength(kept.at(-1).type === "tool_started" ? 1 : 0);
    }
  });

  it("does not repeat a sub-agent's write, and asks before that tool is used again", async () => {
    const journal = await newJournal();
    const { restart, restarted } = restarter();
    const fixer = delegateTool({ name: "fixer", description: "fixes", model: modelOf([[restarting("a")], "fixed"]) });
    const model = modelOf([[["fixer", { task: "Fix it." }]], [restarting("a")], "done"]);
    const agent = createAgent({ model, tools: [restart, fixer], journal });
    await agent.invoke(ASK, T);
    const whole = await journal.read("t");
    await copyOf(journal, whole.slice(0, whole.findIndex(({ type, by }) => type === "tool_started" && by) + 1), "cut");

    restarted.length = 0;
    const result = await agent.invoke(null, on("cut"));
    expect([restarted, result.run.stopReason]).toEqual([[], "awaiting_approval"]);
    expect(resultsOf(result)).toEqual([expect.stringContaining("[outcome unknown")]);
  });

  it("keeps its spend and its breakers, which a new turn starts afresh", async () => {
    const journal = await newJournal();
    let hits = 0;
    const dead = read("dead", () => Promise.reject(new ToolUnavailableError(`down ${++hits}`)));
    const model = new ScriptedModel((messages) =>
      messages.length % 10 === 9 ? "done" : [["dead", { n: messages.length }]],
    );
    const agent = createAgent({ model, tools: [dead], journal, limits: { breakerThreshold: 2 } });
    const { run } = await agent.invoke(ASK, T);
    const whole = await journal.read("t");
    await copyOf(journal, whole.slice(0, whole.findLastIndex(({ errorKind }) => errorKind) + 1), "cut");

    hits = 0;
    expect((await agent.invoke(null, on("cut"))).run.usage).toEqual(run.usage);
    expect(hits).toBe(0);
    expect((await agent.invoke(ASK, on("cut"))).run.steps).toBe(5);
    expect(hits).toBe(2);
  });
});

describe("an approval that waits in the journal", () => {
  async function suspended(params = {}) {
    const journal = await newJournal();
    const { restart, restarted } = restarter();
    const model = modelOf([[restarting("nginx")], "done"]);
    const agentWith = (rules = {}) =>
      createAgent({ model, tools: [restart], journal, permissions: { mode: "ask_destructive", ...rules }, ...params });
    const [request] = (await agentWith().invoke(ASK, T)).__interrupt__;
    return { journal, agentWith, restarted, request };
  }

  it("is decided from outside, and the first decision holds", async () => {
    const { journal, agentWith, restarted, request } = await suspended();
    await journal.decide(request.id, { type: "reject", message: "not now" }, { by: "on-call" });
    const result = await agentWith().invoke(approving(request), T);
    expect([restarted, resultsOf(result)]).toEqual([[], [expect.stringContaining("not now")]]);
    expect((await journal.read("t")).find(({ type }) => type === "approval_decided").by).toBe("on-call");
  });

  it("loses to a deny rule that was added meanwhile", async () => {
    const { agentWith, restarted, request } = await suspended();
    const result = await agentWith({ deny: ["restart(nginx)"] }).invoke(approving(request), T);
    expect([restarted, resultsOf(result)]).toEqual([[], [expect.stringMatching(/^\[denied.*restart\(nginx\)/)]]);
  });

  it("has edited arguments checked from the start", async () => {
    const { agentWith, restarted, request } = await suspended();
    const edit = { type: "edit", editedAction: { name: "restart", args: { container: "prod-db" } } };
    const result = await agentWith({ deny: ["restart(prod-*)"] }).invoke(approving(request, edit), T);
    expect([restarted, resultsOf(result)]).toEqual([[], [expect.stringContaining("[denied")]]);
  });

  it("loses to a stop of all writes", async () => {
    const { journal, agentWith, restarted, request } = await suspended();
    await journal.stopWrites({ by: "on-call", reason: "freeze" });
    const result = await agentWith().invoke(approving(request), T);
    expect([restarted, resultsOf(result)]).toEqual([[], [expect.stringContaining("stopped by on-call: freeze")]]);
  });

  it("loses to steering that came first", async () => {
    const { journal, agentWith, restarted, request } = await suspended();
    await journal.steer("t", "Don't restart it.");
    const { messages } = await agentWith().invoke(approving(request), T);
    expect(restarted).toEqual([]);
    expect(messages.slice(-3).map(({ text }) => text)).toEqual([
      expect.stringContaining("[not executed"),
      "Don't restart it.",
      "done",
    ]);
  });

  it("gives way to steering with no decision, and is withdrawn", async () => {
    const { journal, agentWith, restarted } = await suspended();
    await journal.steer("t", "Don't restart it.");
    expect([answerOf(await agentWith().invoke(null, T)), restarted, await journal.approvals()]).toEqual([
      "done",
      [],
      [],
    ]);
  });

  it("expires", async () => {
    const { agentWith, restarted, request } = await suspended({ limits: { approvalTimeoutMs: 60_000 } });
    const clock = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 60_001);
    onTestFinished(() => clock.mockRestore());
    const result = await agentWith().invoke(approving(request), T);
    expect([restarted, resultsOf(result)]).toEqual([[], [expect.stringContaining("expired")]]);
  });

  it("is not inherited by a branch", async () => {
    const { journal, agentWith, restarted, request } = await suspended();
    await agentWith().invoke(approving(request), T);
    await journal.fork("t", { at: (await journal.read("t")).find(({ type }) => type === "approval_decided").id });
    const { messages } = await agentWith().invoke(null, T);
    expect(restarted).toEqual(["nginx"]);
    expect(messages.slice(2, 4).map(({ text }) => text)).toEqual([
      expect.stringContaining("[not executed: the thread was forked"),
      expect.stringContaining('restart {"container":"nginx"}: outcome done'),
    ]);
  });
});

describe("a message during a run", () => {
  async function during(send, replies) {
    const journal = await newJournal();
    const { restart, restarted } = restarter();
    const slow = read("logs", async () => `${(await send(journal)).stored}`);
    const agent = createAgent({ model: modelOf(replies), tools: [slow, restart], journal });
    const result = await agent.invoke(ASK, T);
    return { journal, restarted, result, texts: result.messages.map(({ text }) => text).filter(Boolean) };
  }
  const READ_THEN_WRITE = [[["logs"], restarting("api")], "first", "second"];

  it("steers before the next step, and drops the writes that have not started", async () => {
    const { journal, restarted, texts } = await during((j) => j.steer("t", "Don't restart it."), READ_THEN_WRITE);
    expect(restarted).toEqual([]);
    expect(texts.slice(2)).toEqual([expect.stringContaining("[not executed"), "Don't restart it.", "first"]);
    expect(await typesIn(journal)).toContain("steered");
  });

  it("waits for the answer if it is a follow-up", async () => {
    const { restarted, texts } = await during((j) => j.followUp("t", "And the cart?"), READ_THEN_WRITE);
    expect([restarted, texts.slice(2)]).toEqual([["api"], ["restarted api", "first", "And the cart?", "second"]]);
  });

  it("is hidden from the model if it is a note, and stored by the time the run ends", async () => {
    const journal = await newJournal();
    const seen = [];
    const model = new ScriptedModel(async (messages) => {
      seen.push(...messages.map(({ text }) => text));
      await journal.note("t", "For people.");
      return seen.length === 1 ? [["logs"]] : "done";
    });
    await createAgent({ model, tools: [logs], journal }).invoke(ASK, T);
    expect(seen).not.toContain("For people.");
    expect((await typesIn(journal)).filter((type) => type === "note")).toHaveLength(2);
  });

  it.each(["steer", "followUp"])("makes every write ask if a guest sends it by %s", async (method) => {
    const replies = [[["logs"]], ...(method === "steer" ? [] : ["first"]), [restarting("api")], "done"];
    const { restarted, result } = await during((j) => j[method]("t", "Restart it.", { guest: true }), replies);
    expect([restarted, result.run.stopReason]).toEqual([[], "awaiting_approval"]);
  });

  it("stops writes at once, with no restart, until they are allowed", async () => {
    const stop = (journal) => journal.stopWrites().then(() => ({}));
    const { journal, restarted, texts } = await during(stop, READ_THEN_WRITE);
    expect([restarted, texts[2]]).toEqual([[], expect.stringContaining("[denied: all writes are stopped")]);
    await journal.allowWrites();
    const again = restarter();
    await createAgent({ model: modelOf([[restarting("api")]]), tools: [again.restart], journal }).invoke(ASK, on("u"));
    expect(again.restarted).toEqual(["api"]);
  });
});

it("restores the old model on a branch from before the change", async () => {
  const journal = await newJournal();
  const named = (name) => new ScriptedModel(() => name);
  const agent = createAgent({ model: named("first"), resolveModel: named, journal });
  await agent.invoke(ASK, T);
  const before = (await journal.read("t")).at(-1).id;
  await journal.setModel("t", "second");
  expect(answerOf(await agent.invoke(ASK, T))).toBe("second");
  await journal.fork("t", { at: before });
  expect(answerOf(await agent.invoke(ASK, T))).toBe("first");
});

it("rebuilds each request from the journal, also after two compactions and a fork", async () => {
  const journal = await newJournal();
  const wordy = read("logs", ({ n }) =>
    Array.from({ length: 60 }, (_, line) => `line ${n}.${line} is fine`).join("\n"),
  );
  let steps = 0;
  const script = ({ tools }) => (!tools ? "## Impact\nSlow." : calling(["logs", { n: ++steps }]));
  const stamp = {
    name: "stamp",
    wrapModelCall: (request, handler) =>
      handler({
        ...request,
        systemPrompt: `Step ${steps >> 2}.`,
        messages: [...request.messages, new HumanMessage("Be brief.")],
      }),
  };
  const { agent, server, eventsOf } = await agentOn(script, {
    tools: [wordy],
    journal,
    middleware: [stamp],
    limits: { compactAtChars: 3_000, maxSteps: 16 },
  });
  await agent.invoke(ASK, T);
  const first = await journal.read("t");
  expect(eventsOf("compaction").filter(({ method }) => method === "summary").length).toBeGreaterThanOrEqual(2);
  await journal.fork("t", { at: first.findLast(({ summary }) => summary).id, summary: "It was not the pool." });
  await agent.invoke(null, T);

  const all = await journal.read("t");
  const branches = [first, pathTo(all, all.at(-1).id)].flatMap(rebuildRequests);
  const rebuilt = [...new Map(branches.map((request) => [request.entryId, request])).values()];
  expect(all.length).toBeGreaterThan(first.length + 5);
  expect(server.requests.map(({ messages, tools = [] }) => ({ messages, tools }))).toEqual(
    rebuilt.map(({ messages, tools }) => ({
      messages: convertMessagesToCompletionsMessageParams({ messages }),
      tools,
    })),
  );
});
