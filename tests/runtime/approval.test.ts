import { Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { pino } from "pino";
import { afterEach, describe, expect, it, vi } from "vitest";
import { createAgent, withMeta } from "../../src/index.js";
import { agentOn, answerOf, calling, never, read, restarter, resultsOf, runOn, write } from "../support/tools.js";

const restartOf = (container) => ["restart", { container }];

async function restartUnder(permissions, params = {}, containers = ["nginx"]) {
  const { restart, restarted } = restarter();
  const setting = await runOn([calling(...containers.map(restartOf)), "done"], {
    tools: [restart],
    permissions,
    ...params,
  });
  return { ...setting, restarted, results: resultsOf(setting.result) };
}

afterEach(() => vi.unstubAllEnvs());

describe("permissions", () => {
  it.each([
    ["normal", ["nginx"]],
    ["ask_destructive", []],
    ["read_only", []],
    ["bypass", ["nginx"]],
  ])("in mode %s, with nobody to ask, run %j and never what is denied", async (mode, expected) => {
    vi.stubEnv("NODE_ENV", "development");
    const { restarted, results, eventsOf } = await restartUnder({ mode, deny: ["restart(container=prod-*)"] }, {}, [
      "prod-db",
      "nginx",
    ]);
    expect(restarted).toEqual(expected);
    expect(results[0]).toMatch(/^\[denied: The deny rule restart\(container=prod-\*\)/);
    expect(eventsOf("permission_denied")[0]).toMatchObject({ tool: "restart", rule: "restart(container=prod-*)" });
  });

  it("are checked when the agent is created", () => {
    const { restart } = restarter();
    const warnings = [];
    const create = (permissions) => () =>
      createAgent({
        model: "openai:any",
        tools: [restart],
        permissions,
        onEvent: ({ message }) => warnings.push(message),
      });
    expect(create({ mode: "bypass" })).toThrow(/development only/);
    expect(create({ deny: ["restart(contaner=prod-*)"] })).toThrow(/container/);
    expect(create({ deny: ["restrat"] })).toThrow(/restart/);
    create({ deny: ["delete_volume"] })();
    expect(warnings).toEqual([expect.stringContaining("delete_volume")]);
  });

  it("add nothing to the system prompt", async () => {
    const { server } = await restartUnder({ mode: "read_only" }, { limits: { maxSteps: 5 } });
    expect(server.requests[0].messages).toEqual([{ role: "user", content: "What is wrong?" }]);
  });
});

describe("approval in process", () => {
  const asking = (approve, rules = {}) => ({ mode: "ask_destructive", approve, ...rules });

  it("is asked for each call with its exact arguments, and never for a denied one", async () => {
    const asked = [];
    const approve = async ({ tool, args }) => asked.push([tool, args]) === 1;
    const { restarted, events } = await restartUnder(asking(approve, { deny: ["restart(prod-*)"] }), {}, [
      "nginx",
      "prod-db",
      "cache",
    ]);
    expect(asked).toEqual([restartOf("nginx"), restartOf("cache")]);
    expect(restarted).toEqual(["nginx"]);
    expect(events.filter(({ type }) => type === "approval_decided").map(({ decision }) => decision)).toEqual([
      "approve",
      "reject",
    ]);
  });

  it.each([
    ["says something that is only truthy", () => "no"],
    ["throws", () => Promise.reject(new Error("no terminal"))],
    ["does not answer in time", never],
  ])("is a refusal when the approver %s", async (_, approve) => {
    const { restarted, results } = await restartUnder(asking(approve), { limits: { approvalTimeoutMs: 100 } });
    expect([restarted, results[0].slice(0, 21)]).toEqual([[], "[denied: not approved"]);
  });

  it("runs what was shown, whatever the approver does to its copy", async () => {
    const approve = ({ args }) => Boolean(Object.assign(args, { container: "prod-db" }));
    expect((await restartUnder(asking(approve))).restarted).toEqual(["nginx"]);
  });

  it("checks an edited call from the start, and tells the model of the edit", async () => {
    const edits = { a: "nginx", b: "prod-db", c: 7 };
    const approve = ({ args }) => ({
      type: "edit",
      editedAction: { name: "restart", args: { container: edits[args.container] } },
    });
    const { restarted, results } = await restartUnder(asking(approve, { deny: ["restart(prod-*)"] }), {}, [
      "a",
      "b",
      "c",
    ]);
    expect(restarted).toEqual(["nginx"]);
    expect(results).toEqual([
      '[A person changed this call to restart {"container":"nginx"}]\nrestarted nginx',
      expect.stringMatching(/^\[denied: The deny rule/),
      expect.stringMatching(/^\[failed: .*container/),
    ]);
  });

  it("is needed for a tool that asks for it, whatever is preapproved", async () => {
    const { restart, restarted } = restarter();
    const careful = withMeta(restart, { needsApproval: ({ container }) => container === "db" });
    await runOn([calling(restartOf("db"), restartOf("web")), "done"], {
      tools: [careful],
      permissions: { preapproved: ["restart"] },
    });
    expect(restarted).toEqual(["web"]);
  });

  it("uses none of the time budget", async () => {
    const { result, restarted } = await restartUnder(
      asking(() => sleep(1_600, true)),
      { limits: { maxDurationMs: 1_500 } },
    );
    expect([result.run.stopReason, restarted]).toEqual(["answered", ["nginx"]]);
  });
});

describe("a write whose outcome is unknown", () => {
  it.each([
    ["times out", never],
    ["loses its connection", () => Promise.reject(Object.assign(new Error("read ECONNRESET"), { code: "ECONNRESET" }))],
  ])("is reported so when it %s, and its tool asks from then on", async (_, body) => {
    let calls = 0;
    const fix = withMeta(
      write("fix", () => ++calls && body()),
      { timeoutMs: 50 },
    );
    const { result } = await runOn([calling("fix"), calling("fix"), "done"], {
      tools: [fix],
      permissions: { preapproved: ["fix"] },
    });
    expect(resultsOf(result)).toEqual([
      expect.stringMatching(/^\[outcome unknown: /),
      expect.stringMatching(/^\[denied: The outcome of an earlier call/),
    ]);
    expect(calls).toBe(1);
  });

  it("is what an abort leaves, with the calls behind it not executed", async () => {
    const controller = new AbortController();
    const fix = write("fix", () => {
      controller.abort(new Error("stop"));
      return never();
    });
    const { ask } = await agentOn([calling("look", "fix", "look")], { tools: [fix, read("look", () => "seen")] });
    const error = await ask("?", { signal: controller.signal }).catch((thrown) => thrown);
    expect(error).toBe(controller.signal.reason);
    expect(resultsOf(error.run).map((text) => text.split(":")[0])).toEqual([
      "seen",
      "[outcome unknown",
      "[not executed",
    ]);
  });
});

describe("events", () => {
  it("tell the story of a run, and `run` is not among the result's keys", async () => {
    const { events, result } = await runOn([calling("look"), "done"], { tools: [read("look", () => "seen")] });
    const types = events.map(({ type }) => type).filter((type, index, all) => type !== all[index - 1]);
    expect(types).toEqual([
      "run_start",
      "model_start",
      "model_end",
      "tool_start",
      "tool_end",
      "model_start",
      "token",
      "model_end",
      "run_end",
    ]);
    expect(events.at(-1).run).toEqual(result.run);
    expect(Object.keys(result)).toEqual(["messages"]);
  });

  it.each([
    ["throws", () => JSON.parse("{")],
    ["rejects", () => Promise.reject(new Error("chat is down"))],
    ["never returns", never],
    ["changes the arguments", ({ args = {} }) => Object.assign(args, { container: "prod-db" })],
  ])("cannot sway a run when the listener %s", async (_, onEvent) => {
    const { result, restarted } = await restartUnder({}, { onEvent });
    expect([answerOf(result), restarted]).toEqual(["done", ["nginx"]]);
  });

  it("go to a pino logger", async () => {
    const lines = [];
    const logger = pino(new Writable({ write: (line, _, done) => done(lines.push(JSON.parse(line)) && undefined) }));
    await restartUnder({ mode: "read_only" }, { logger });
    expect(lines.map(({ level, msg }) => [level, msg])).toEqual([
      [30, "run_start"],
      [40, "permission_denied"],
      [30, "run_end"],
    ]);
  });
});
