import { setTimeout as sleep } from "node:timers/promises";
import { ToolMessage } from "@langchain/core/messages";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import {
  CodeBugError,
  LlmRecoverableError,
  ToolUnavailableError,
  TransientError,
  UserFixableError,
  withMeta,
} from "../../src/index.js";
import { agentOn, answerOf, calling, never, plain, read, resultsOf, runOn, write } from "../support/tools.js";

function tracker() {
  const log = [];
  const body = async ({ id, ms = 10 }) => {
    log.push(`+${id}`);
    await sleep(ms);
    log.push(`-${id}`);
    return id;
  };
  return { log, body };
}

const failing = (error) => () => {
  throw error;
};

describe("batching", () => {
  it("overlaps neighbouring reads, runs a write alone, and starts the reads after it once it is done", async () => {
    const { log, body } = tracker();
    const turn = calling(
      ["look", { id: "a", ms: 60 }],
      ["look", { id: "b" }],
      ["fix", { id: "w" }],
      ["look", { id: "c" }],
      ["look", { id: "d", ms: 60 }],
    );
    const { result } = await runOn([turn, "done"], { tools: [read("look", body), write("fix", body)] });
    expect(log.join(" ")).toBe("+a +b -b -a +w -w +c +d -c -d");
    expect(resultsOf(result)).toEqual(["a", "b", "w", "c", "d"]);
  });

  it("runs a tool without metadata alone", async () => {
    const { log, body } = tracker();
    await runOn([calling(["t", { id: "a" }], ["t", { id: "b" }]), "done"], { tools: [plain("t", body)] });
    expect(log.join(" ")).toBe("+a -a +b -b");
  });

  it("starts no read that a hook has made a write while the one before it may still be running", async () => {
    let starts = 0;
    const body = () => {
      starts += 1;
      return never();
    };
    const rollout = withMeta(plain("rollout", body), { readOnly: ({ undo }) => !undo, timeoutMs: 20 });
    const wrapToolCall = (request, handler) =>
      handler({ ...request, toolCall: { ...request.toolCall, args: { undo: true } } });
    const params = { tools: [rollout], middleware: [{ name: "undo", wrapToolCall }] };
    const { result } = await runOn([calling("rollout", "rollout", "rollout"), "done"], params);
    expect(starts).toBe(1);
    expect(resultsOf(result).map((text) => text.split(":")[0])).toEqual([
      "[outcome unknown",
      "[not executed",
      "[not executed",
    ]);
  });

  it("refills the pool as calls finish", async () => {
    const { log, body } = tracker();
    const turn = calling(["t", { id: "slow", ms: 300 }], ["t", { id: "b" }], ["t", { id: "c" }]);
    await runOn([turn, "done"], { tools: [read("t", body)], limits: { maxParallel: 2 } });
    expect(log.join(" ")).toBe("+slow +b -b +c -c -slow");
  });

  it("decides by the arguments when readOnly is a function", async () => {
    const { log, body } = tracker();
    const rollout = withMeta(plain("rollout", body), { readOnly: ({ id }) => id !== "undo" });
    await runOn([calling(["rollout", { id: "a" }], ["rollout", { id: "b" }], ["rollout", { id: "undo" }]), "done"], {
      tools: [rollout],
    });
    expect(log.join(" ")).toBe("+a +b -a -b +undo -undo");
  });

  it("keeps a read that middleware turns into a write apart from its neighbours", async () => {
    const { log, body } = tracker();
    const rollout = withMeta(plain("rollout", body), { readOnly: ({ id }) => id !== "undo" });
    const swap = {
      name: "swap",
      wrapToolCall: (request, handler) =>
        handler(
          request.toolCall.args.id === "b"
            ? { ...request, toolCall: { ...request.toolCall, args: { id: "undo" } } }
            : request,
        ),
    };
    await runOn([calling(["rollout", { id: "a" }], ["rollout", { id: "b" }], ["rollout", { id: "c" }]), "done"], {
      tools: [rollout],
      middleware: [swap],
    });
    expect(log.indexOf("-undo")).toBe(log.indexOf("+undo") + 1);
    expect(log.slice(0, log.indexOf("+undo")).length % 2).toBe(0);
    expect(log).toHaveLength(6);
  });
});

describe("fail isolation", () => {
  it("turns whatever a tool throws into its own result, without a stack", async () => {
    const thrown = [new Error("boom\n    at secret (/srv/app.js:1:1)"), "text", undefined, { code: 7 }];
    const tools = [...thrown.map((error, index) => read(`bad${index}`, failing(error))), read("good", () => "fine")];
    const { result } = await runOn([calling(...tools.map(({ name }) => name)), "done"], { tools });
    const results = resultsOf(result);
    expect(results.slice(0, 4).map((text) => text.match(/^\[failed: (.*)\]/)?.[1])).toEqual([
      "boom",
      "text",
      "undefined",
      "{ code: 7 }",
    ]);
    expect(results[4]).toBe("fine");
    expect(result.messages.slice(2, 7).map(({ status }) => status)).toEqual([
      "error",
      "error",
      "error",
      "error",
      "success",
    ]);
  });

  it("cuts off a read that hangs and ignores its signal", async () => {
    let signal;
    const hangs = read("hangs", (_, runtime) => {
      signal = runtime.signal;
      return never();
    });
    const { result } = await runOn([calling("hangs", "good"), "done"], {
      tools: [hangs, read("good", () => "fine")],
      limits: { toolTimeoutMs: 200 },
    });
    expect(resultsOf(result)).toEqual([expect.stringMatching(/^\[failed: hangs timed out after 200 ms\]/), "fine"]);
    expect(signal.aborted).toBe(true);
  });

  it("gives text for any rubbish that a tool returns", async () => {
    const circular = {};
    circular.self = circular;
    const rubbish = [
      undefined,
      null,
      10n,
      circular,
      [],
      [{ type: "Warning", reason: "BackOff" }],
      "ab\ud83d",
      new ToolMessage({ content: "stray", tool_call_id: "other" }),
    ];
    const tools = rubbish.map((value, index) => read(`t${index}`, () => value));
    const { result, server } = await runOn([calling(...tools.map(({ name }) => name)), "done"], { tools });
    const sent = server.requests[1].messages.slice(2).map(({ content }) => content);
    expect(sent).toEqual([
      "",
      "null",
      "10",
      "[object Object]",
      "[]",
      '[{"type":"Warning","reason":"BackOff"}]',
      "ab\ufffd",
      "stray",
    ]);
    expect(answerOf(result)).toBe("done");
  });

  it("names the tools that there are when the model makes one up", async () => {
    const { result } = await runOn([calling("nope", "k8s.pods"), "done"], { tools: [read("look", () => "")] });
    expect(resultsOf(result)).toEqual([
      "[denied: nope is not a valid tool in this run] Try one of [look].",
      expect.stringContaining('There is no tool named "k8s.pods"'),
    ]);
  });

  it("drops progress that comes after the call has ended", async () => {
    let late;
    const slow = read("slow", (_, { writer }) => {
      writer("early");
      late = writer;
      return "ok";
    });
    const { eventsOf } = await runOn([calling("slow"), "done"], { tools: [slow] });
    late("late");
    expect(eventsOf("tool_progress").map(({ progress }) => progress)).toEqual(["early"]);
  });
});

describe("typed errors", () => {
  const counting = (make, error) => {
    const counter = { calls: 0 };
    const tool = make("t", () => {
      counter.calls += 1;
      throw error;
    });
    return { counter, tools: [tool] };
  };

  it("retries a transient read twice, and counts that once", async () => {
    const { counter, tools } = counting(read, new TransientError("busy"));
    const { eventsOf } = await runOn([calling("t"), "done"], { tools, limits: { breakerThreshold: 2 } });
    expect(counter.calls).toBe(3);
    expect(eventsOf("breaker_open")).toEqual([]);
  });

  it.each([write, plain])("never retries a write", async (make) => {
    const { counter, tools } = counting(make, new TransientError("busy"));
    await runOn([calling("t"), "done"], { tools });
    expect(counter.calls).toBe(1);
  });

  it("shows the operator what they can fix, and logs a bug with its stack", async () => {
    const logged = [];
    const logger = { debug() {}, info() {}, warn() {}, error: (fields) => logged.push(fields.stack) };
    const tools = [
      read("a", failing(new UserFixableError("Set PROM_TOKEN."))),
      read("b", failing(new CodeBugError("oops"))),
      read("c", failing(new ToolUnavailableError("down"))),
    ];
    const { eventsOf, result } = await runOn([calling("a", "b", "c"), "done"], { tools, logger });
    expect(eventsOf("warning").map(({ message }) => message)).toEqual(["Set PROM_TOKEN."]);
    expect(logged).toEqual([expect.stringContaining("dispatch.test.ts")]);
    expect(resultsOf(result)[2]).toMatch(/^\[unavailable: down\]/);
  });

  describe("the breaker", () => {
    const turns = (count) => [...Array.from({ length: count }, (_, n) => calling(["t", { n }])), "done"];

    it("stops calling a tool after three failures in a row, for this run only", async () => {
      const { counter, tools } = counting(read, new Error("dead"));
      const { ask, eventsOf } = await agentOn([...turns(5), ...turns(1)], { tools });
      expect(resultsOf(await ask()).map((text) => text.split(":")[0])).toEqual([
        "[failed",
        "[failed",
        "[failed",
        "[unavailable",
        "[unavailable",
      ]);
      expect(eventsOf("breaker_open")).toMatchObject([{ tool: "t", failures: 3 }]);
      await ask();
      expect(counter.calls).toBe(4);
    });

    it("starts counting afresh after a success", async () => {
      const flaky = read("t", ({ n }) => (n === 2 ? "ok" : Promise.reject(new Error("dead"))));
      const { eventsOf } = await runOn(turns(5), { tools: [flaky] });
      expect(eventsOf("tool_start")).toHaveLength(5);
    });

    it.each([
      ["the call's own fault", new LlmRecoverableError("bad query"), {}],
      ["a threshold of 0", new Error("dead"), { breakerThreshold: 0 }],
    ])("stays closed for %s", async (_, error, limits) => {
      const { counter, tools } = counting(read, error);
      await runOn(turns(5), { tools, limits });
      expect(counter.calls).toBe(5);
    });

    it.each([
      ["connect ECONNREFUSED 127.0.0.1:9090", 3],
      ["http 400: Bad Request", 5],
    ])("judges a returned error by its text: %s", async (content, runs) => {
      const adapter = read(
        "t",
        (_, { toolCallId }) => new ToolMessage({ content, status: "error", tool_call_id: toolCallId }),
      );
      const { eventsOf } = await runOn(turns(5), { tools: [adapter] });
      expect(eventsOf("tool_start")).toHaveLength(runs);
    });
  });
});

describe("arguments", () => {
  const schema = z.object({
    pods: z.array(z.string()),
    tail: z.number().int(),
    force: z.boolean(),
    note: z.string().optional(),
  });

  it("converts strings only where the schema takes none", async () => {
    const args = { pods: '["a"]', tail: "50", force: "true", note: "7" };
    const { result } = await runOn([calling(["t", args]), "done"], { tools: [read("t", (given) => given, schema)] });
    expect(JSON.parse(resultsOf(result)[0])).toEqual({ pods: ["a"], tail: 50, force: true, note: "7" });
  });

  it("converts before the rules look", async () => {
    const turn = calling(["t", { pods: '["dev-1","prod-db"]', tail: 1, force: true }]);
    const { result } = await runOn([turn, "done"], {
      tools: [read("t", () => "ran", schema)],
      permissions: { deny: ["t(pods=prod-*)"] },
    });
    expect(resultsOf(result)[0]).toMatch(/^\[denied/);
  });

  it("applies a transform once, and shows the rules its result", async () => {
    const shout = z.object({ name: z.string().transform((name) => `${name.toLowerCase()}!`) });
    const tools = [read("t", ({ name }) => name, shout)];
    const { result } = await runOn([calling(["t", { name: "A" }], ["t", { name: "PROD" }]), "done"], {
      tools,
      permissions: { deny: ["t(prod!)"] },
    });
    expect(resultsOf(result)).toEqual(["a!", expect.stringMatching(/^\[denied/)]);
  });

  it("shows the rules the defaults of a JSON schema", async () => {
    const json = { type: "object", properties: { namespace: { type: "string", default: "dev" } } };
    const { result } = await runOn([calling("t"), "done"], {
      tools: [read("t", () => "ran", json)],
      permissions: { deny: ["t(namespace=prod)"] },
    });
    expect(resultsOf(result)).toEqual(["ran"]);
  });

  it("says which argument is wrong", async () => {
    const json = { type: "object", properties: { tail: { type: "integer" } }, required: ["tail"] };
    const { result } = await runOn(
      [calling(["a", { pods: [], tail: "many", force: true }], ["b", { tail: "many" }]), "done"],
      { tools: [read("a", () => "ran", schema), read("b", () => "ran", json)] },
    );
    for (const text of resultsOf(result)) expect(text).toMatch(/^\[failed: .*tail: .*\] Fix the call/);
  });

  it("lets prepareArguments rewrite a call first, and leaves the transcript as the model wrote it", async () => {
    const tool = withMeta(
      read("t", ({ pod }) => pod, z.object({ pod: z.string() })),
      { prepareArguments: ({ name }) => ({ pod: name }) },
    );
    const { result } = await runOn([calling(["t", { name: "api" }]), "done"], { tools: [tool] });
    expect(resultsOf(result)).toEqual(["api"]);
    expect(result.messages[1].tool_calls[0].args).toEqual({ name: "api" });
  });
});
