import { describe, expect, it } from "vitest";
import { createAgent, withMeta } from "../../src/index.js";
import { startOpenAiServer } from "../support/openai-server.js";
import { agentOn, answerOf, calling, read, resultsOf, runOn } from "../support/tools.js";

const logOf = (name, lines) =>
  Array.from({ length: lines }, (_, n) =>
    n === 20 ? `ERROR ${name} ran out of memory` : `INFO request ${n} served in ${n % 90} ms`,
  ).join("\n");
const logs = read("logs", ({ name, lines }) => logOf(name, lines));
const charsOf = ({ messages }) => messages.reduce((sum, { content }) => sum + (content?.length ?? 0), 0);
const isSummaryRequest = (request) => !request.tools;

describe("a large result", () => {
  it("is cut to its limit, and stays readable through a tool that is offered only then", async () => {
    const script = [
      calling(["logs", { name: "api", lines: 5_000 }]),
      calling(
        ["read_evidence", { id: "e1", search: "request 4321 " }],
        ["read_evidence", { id: "e1", from: 2, to: 3 }],
        ["read_evidence", { id: "e9" }],
      ),
      "done",
    ];
    const { result, server } = await runOn(script, { tools: [withMeta(logs, { maxResultChars: 1_500 })] });
    const [cut, found, range, missing] = resultsOf(result);
    expect(cut.length).toBeLessThanOrEqual(1_500);
    for (const part of ["ERROR api ran out of memory", "read_evidence", "e1"]) expect(cut).toContain(part);
    expect(found).toMatch(/4322.*request 4321 served/);
    expect(range.split("\n")).toHaveLength(2);
    expect(missing).toMatch(/^\[failed: No result has the id "e9". Those that were cut: e1/);
    expect(server.requests.map(({ tools }) => tools.length)).toEqual([1, 2, 2]);
  });

  it("keeps to a limit in lines, and stays JSON if it was", async () => {
    const pods = read("pods", () => ({
      items: Array.from({ length: 3_000 }, (_, n) => ({ name: `pod-${n}`, ready: n !== 77 })),
    }));
    const { result } = await runOn([calling(["logs", { name: "a", lines: 100 }], "pods"), "done"], {
      tools: [withMeta(logs, { maxResultLines: 10 }), pods],
    });
    const [lines, json] = resultsOf(result);
    expect(lines.split("\n").length).toBeLessThanOrEqual(10);
    expect(json.length).toBeLessThanOrEqual(16_000);
    expect(JSON.stringify(JSON.parse(json))).toContain("pod-77");
  });

  it("is masked before the model, the transcript, the evidence and the events see it", async () => {
    const secret = "postgres://app:hunter2@db/shop";
    const tools = [
      read("leaks", () => `${logOf("a", 2_000)}\nERROR cannot reach ${secret}`),
      read("throws", () => Promise.reject(new Error(secret))),
    ];
    const { ask, server, events } = await agentOn(
      [
        calling("leaks", "throws"),
        calling(
          ["read_evidence", { id: "e1", search: "postgres" }],
          ["read_evidence", { id: "e2", search: "postgres" }],
        ),
        "done",
      ],
      { tools, redact: true },
    );
    const seen = JSON.stringify([await ask(`Is ${secret} up?`), server.requests, events]);
    expect(seen).toContain("postgres://app:***@db/shop");
    expect(seen).not.toContain("hunter2");
  });
});

describe("a long conversation", () => {
  /** `rounds` of one log each, then an answer. Summaries come from `summarize`. */
  function investigation(rounds, lines, summarize) {
    let round = 0;
    return (request) => {
      if (isSummaryRequest(request)) return summarize(request);
      return round < rounds ? calling(["logs", { name: `service-${round++}`, lines }]) : "done";
    };
  }
  const limits = { compactAtChars: 6_000, maxSteps: 60 };

  it("has its old results shrunk first, and only for the model", async () => {
    const { result, server, eventsOf } = await runOn(investigation(5, 60), { tools: [logs], limits });
    expect(new Set(eventsOf("compaction").map(({ method }) => method))).toEqual(new Set(["shrink"]));
    expect(Math.max(...server.requests.map(charsOf))).toBeLessThanOrEqual(6_000);
    expect(JSON.stringify(server.requests.at(-1))).toContain("ERROR service-0 ran out of memory");
    expect(resultsOf(result)[0]).toBe(logOf("service-0", 60));
  });

  it("updates its summary, keeps the task and the newest round, and loses no round between summaries", async () => {
    let count = 0;
    const { result, server } = await runOn(
      investigation(40, 30, () => `## Impact\nsummary ${++count}`),
      { tools: [logs], limits },
    );
    const summaries = server.requests.filter(isSummaryRequest).map(({ messages }) => messages[0].content);
    expect(summaries.length).toBeGreaterThan(1);
    expect(summaries[0]).toMatch(/## Impact\n## Timeline\n## Evidence\n## Ruled out\n## Open questions/);
    expect(summaries[1]).toContain("<summary>\n## Impact\nsummary 1");

    const last = server.requests.at(-1).messages;
    expect(last[0].content).toBe("What is wrong?");
    expect(last[1].content).toContain(`summary ${count}`);
    expect(last.at(-1).content).toBe(logOf("service-39", 30));
    const seen = [...summaries, JSON.stringify(last)];
    for (let round = 0; round < 40; round++)
      expect(seen.filter((text) => text.includes(`ERROR service-${round} `))).toHaveLength(1);
    expect(result.messages).toHaveLength(82);
    expect(result.run.steps).toBe(41);
  });

  it.each([
    ["fails", () => ({ status: 500 })],
    ["is no smaller", () => "long ".repeat(5_000)],
  ])("carries on when the summary %s, and does not try at every step", async (_, summarize) => {
    const { result, server, eventsOf } = await runOn(investigation(30, 30, summarize), { tools: [logs], limits });
    expect(answerOf(result)).toBe("done");
    expect(eventsOf("compaction").filter(({ method }) => method === "summary")).toEqual([]);
    expect(eventsOf("warning")[0].message).toContain("without a summary");
    expect(server.requests.filter(isSummaryRequest).length).toBeLessThan(5);
  });

  it("fits one round that is too large by itself", async () => {
    const round = calling(...[0, 1, 2, 3, 4].map((n) => ["logs", { name: `s${n}`, lines: 300 }]));
    const { server } = await runOn([round, "done"], { tools: [logs], limits });
    expect(charsOf(server.requests[1])).toBeLessThanOrEqual(6_000);
    expect(JSON.stringify(server.requests[1]).match(/ERROR s\d ran/g)).toHaveLength(5);
  });

  it("compacts below the model's own window, and refuses one that cannot hold the tools", async () => {
    const server = await startOpenAiServer(
      investigation(6, 100, () => "short"),
      { contextWindow: 2_000 },
    );
    const windowed = (maxInputTokens) =>
      Object.defineProperty(server.model(), "profile", { value: { maxInputTokens } });
    const ask = (params) => createAgent({ tools: [logs], ...params }).invoke({ messages: "?" });
    expect(answerOf(await ask({ model: windowed(2_000) }))).toBe("done");
    expect(server.refusals).toEqual([]);
    await expect(ask({ model: windowed(10) })).rejects.toThrow(/window holds 10/);
    await expect(ask({ model: windowed(2_000), limits: { wrapUpTokens: 2_000 } })).rejects.toThrow(/leaves no room/);
  });

  it("warns when the server counts far less input than was sent", async () => {
    const { ask, eventsOf } = await agentOn([{ content: "ok", usage: { input: 4_000, output: 1 } }]);
    await ask("word ".repeat(12_000));
    expect(eventsOf("warning")[0].message).toContain("may be dropping input");
  });
});

describe("an overflow error", () => {
  const refusal = (message, status = 400) => ({ status, body: { error: { message } } });
  const first = calling(["logs", { name: "api", lines: 300 }]);

  it.each([
    refusal("This model's maximum context length is 8192 tokens"),
    refusal("prompt is too long: 9000 tokens"),
    refusal("request_too_large", 413),
    refusal("Range of input length should be [1, 6000]"),
    refusal("the request exceeds the available context size"),
    { content: "", finishReason: "model_context_window_exceeded" },
  ])("is met by compacting and one more try: %j", async (overflow) => {
    const { result, server } = await runOn([first, overflow, "done"], { tools: [logs] });
    expect(answerOf(result)).toBe("done");
    expect(charsOf(server.requests[2])).toBeLessThan(charsOf(server.requests[1]) * 0.6);
  });

  it.each([
    ["comes twice", [first, refusal("prompt is too long"), refusal("prompt is too long")]],
    ["meets nothing to compact", [refusal("prompt is too long")]],
    ["is throttling", [first, refusal("Too many tokens, reduce the length", 429)]],
  ])("stands when it %s", async (_, script) => {
    const { ask, server } = await agentOn(script, { tools: [logs] });
    await expect(ask()).rejects.toMatchObject({ run: { stopReason: "model_error" } });
    expect(server.requests).toHaveLength(script.length);
  });
});

it("reminds the model of a call that it makes for the 3rd, 5th and 8th time, in whatever order of keys", async () => {
  const turns = Array.from({ length: 9 }, (_, n) =>
    calling(["look", n % 2 ? { a: 1, b: 2 } : { b: 2, a: 1 }], ["look", { n }]),
  );
  const { server, result } = await runOn([...turns, "done"], { tools: [read("look", () => "same")] });
  const notes = server.requests
    .at(-1)
    .messages.flatMap(({ content }) => content?.match(/same call (\d) times/)?.[1] ?? []);
  expect(notes).toEqual(["3", "5", "8"]);
  expect(new Set(resultsOf(result))).toEqual(new Set(["same"]));
});

it("cuts a briefing that middleware added before it cuts the newest result", async () => {
  const briefing = `The suspect is api.\n${"A healthy unit.\n".repeat(300)}`;
  const middleware = [{ name: "brief", beforeAgent: () => ({ messages: [["human", briefing]] }) }];
  const { server, result } = await runOn([calling(["logs", { name: "api", lines: 100 }]), "done"], {
    tools: [logs],
    middleware,
    limits: { compactAtChars: 6_000 },
  });
  const [question, shown, , newest] = server.requests[1].messages.map(({ content }) => content);
  expect([question, newest]).toEqual(["What is wrong?", logOf("api", 100)]);
  expect(shown).toMatch(/^The suspect is api/);
  expect(charsOf(server.requests[1])).toBeLessThanOrEqual(6_000);
  expect(result.messages[1].text).toBe(briefing);
});

describe("a model that thinks by default", () => {
  const capOf = (request) => request.max_tokens ?? request.max_completion_tokens;
  const thinking = (content) => (request) =>
    capOf(request) ? { reasoning: "Let me see", content: "", finishReason: "length" } : { reasoning: "So", content };

  it.each([
    ["has shown it", { reasoning: "Look first" }, [undefined]],
    ["shows it only now", {}, [2_000, undefined]],
  ])("gets room for the wrap-up's thought when it %s", async (_, thought, caps) => {
    const step = { ...calling(["logs", { name: "api", lines: 3 }]), ...thought };
    const script = (request) => (request.tools ? step : thinking("It is the pool.")(request));
    const { result, server } = await runOn(script, { tools: [logs], limits: { maxSteps: 1 } });
    expect(answerOf(result)).toBe("It is the pool.");
    expect(server.requests.slice(1).map(capOf)).toEqual(caps);
  });

  it("gets room for a summary's", async () => {
    const script = (request, index) =>
      request.tools
        ? index < 15
          ? calling(["logs", { name: `s${index}`, lines: 30 }])
          : "done"
        : thinking("Short.")(request);
    const { eventsOf } = await runOn(script, { tools: [logs], limits: { compactAtChars: 4_000 } });
    expect(eventsOf("compaction").map(({ method }) => method)).toContain("summary");
    expect(eventsOf("warning")).toEqual([]);
  });
});
