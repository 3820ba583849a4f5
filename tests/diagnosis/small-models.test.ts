import { describe, expect, it } from "vitest";
import { callsInText } from "../../src/diagnosis/answer/text-calls.js";
import { createModel } from "../../src/models/create.js";
import { log } from "../analysis/shop.js";
import { startOpenAiServer } from "../support/openai-server.js";
import { restarter } from "../support/tools.js";
import { blaming, diagnoserOn, FAILURE, INCIDENT, namesOf, spotsOf, withModel } from "./support.js";

const ANSWER = blaming("orders", FAILURE);

async function onLocalModel(script, { files = INCIDENT, refuse, ...options } = {}) {
  const server = await startOpenAiServer(script, { refuse });
  const model = await createModel("llamacpp:small", { providers: { llamacpp: { baseUrl: server.url } } });
  return { server, report: await (await diagnoserOn(files, { model, ...options })).diagnose() };
}

describe("a call that is written as text", () => {
  const call = { name: "search_files", args: { text: "ledger" } };
  const json = '{"name": "search_files", "arguments": {"text": "ledger"}}';

  it.each([
    ["bare", json, 1],
    ["in a fence", `I will search.\n\`\`\`json\n${json}\n\`\`\``, 1],
    ["in tags", `<tool_call>${json}</tool_call>\n<tool_call>\n${json}\n</tool_call>`, 2],
    ["in a list", `<|tool_call|>[${json}, ${json}]`, 2],
    ["with parameters", `<|python_tag|>${json.replace("arguments", "parameters")}`, 1],
    [
      "as on the wire",
      '{"tool_calls":[{"function":{"name":"search_files","arguments":"{\\"text\\":\\"ledger\\"}"}}]}',
      1,
    ],
    ["cut off", json.slice(0, -4), 0],
    ["inside an answer", blaming("orders", json), 0],
  ])("%s", (_, text, count) => {
    expect(callsInText(text)).toEqual(Array(count).fill(call));
  });

  it("is made if it reads", async () => {
    const { diagnose, server } = await withModel([json, ANSWER]);
    expect(await diagnose()).toMatchObject({ summary: "orders is at fault.", stopReason: "answered" });
    expect(server.requests[1].messages.at(-1)).toMatchObject({
      role: "tool",
      content: expect.stringContaining(FAILURE),
    });
  });

  it("is not made if it writes, even where that is allowed, and never becomes the summary", async () => {
    const { restart, restarted } = restarter();
    const written = '{"name": "restart", "arguments": {"service": "orders"}}';
    const { diagnose } = await withModel([written, written], { tools: [restart], permissions: { allow: ["restart"] } });
    const report = await diagnose();
    expect(restarted).toEqual([]);
    expect(report).toMatchObject({ basis: "checks", actions: [], summary: expect.stringMatching(/^orders logged/) });
  });
});

describe("a local model", () => {
  it("gets a short prompt that still has the line that matters", async () => {
    const others = Object.fromEntries([..."abcdefghijklmnop"].map((name) => [`service-${name}.log`, log()]));
    const { server } = await onLocalModel([ANSWER], { files: { ...INCIDENT, ...others } });
    const [{ messages, tools }] = server.requests;
    expect(JSON.stringify(messages)).toContain(FAILURE);
    expect(JSON.stringify(messages).length).toBeLessThan(5_000);
    expect(tools.map((tool) => tool.function.name)).not.toContain("run_script");
  });

  it("that is right in its own words and shows nothing keeps the evidence of the checks", async () => {
    const { report } = await onLocalModel([blaming("the 'orders' service")]);
    expect(report.summary).not.toContain("says otherwise");
    expect(report.suspects).toMatchObject([
      { name: "orders", evidence: [] },
      { name: "orders", why: expect.stringMatching(/^From the checks/), cause: { kind: "connections" } },
    ]);
  });

  it("is held to the form once it has missed it", async () => {
    const { server, report } = await onLocalModel(["It is orders.", ANSWER]);
    expect(server.requests.map(({ response_format }) => response_format?.type)).toEqual([undefined, "json_schema"]);
    expect(namesOf(report.suspects)).toEqual(["orders"]);
  });

  it("goes on without tools when it has none, and is not offered them again", async () => {
    const refuse = ({ tools }) => tools && "gemma3:4b does not support tools";
    const { server, report } = await onLocalModel(["It is orders.", ANSWER], { refuse });
    expect(server.refusals).toHaveLength(1);
    expect(report).toMatchObject({ basis: "model", suspects: [{ evidence: [{ verified: true }] }] });
    expect(spotsOf(report)).toContain("It cannot call tools");
  });
});
