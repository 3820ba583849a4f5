// What a CommonJS project tests with Jest. package.test.ts copies it into one, and serves the model.
const { writeFileSync } = require("node:fs");
const { BaseChatModel } = require("@langchain/core/language_models/chat_models");
const { AIMessage, ToolMessage } = require("@langchain/core/messages");
const { Command, MemorySaver } = require("@langchain/langgraph");
const { createMiddleware, humanInTheLoopMiddleware, tool } = require("langchain");
const { createAgent, withMeta } = require("oncall-harness");
const { createDiagnoser } = require("oncall-harness/diagnosis");
const { openJournal } = require("oncall-harness/journal");
const { connectMcp } = require("oncall-harness/mcp");
const { z } = require("zod");

/** Makes one call, and then answers with its result. */
class Calling extends BaseChatModel {
  constructor(name, args) {
    super({});
    this.toolCall = { name, args, id: "c1" };
  }

  _llmType() {
    return "calling";
  }

  bindTools = () => this;

  async _generate(messages) {
    const result = messages.find((message) => message.tool_call_id === "c1");
    const message = new AIMessage(result ? result.text : { content: "", tool_calls: [this.toolCall] });
    return { generations: [{ text: message.text, message }] };
  }
}

const restart = tool(({ service }) => `restarted ${service}`, {
  name: "restart",
  description: "Restarts.",
  schema: z.object({ service: z.string() }),
});
const thread = { configurable: { thread_id: "one" } };

test("a named model and a rule give messages of the program's own classes", async () => {
  const permissions = { deny: ["restart(service=prod-*)"] };
  const { messages } = await createAgent({ model: "deepseek:m", tools: [restart], permissions }).invoke({
    messages: "Restart.",
  });
  expect(messages[2].text).toContain("deny rule");
  expect(messages[2].constructor).toBe(ToolMessage);
  expect(messages[3].constructor).toBe(AIMessage);
});

test("LangChain's middleware pauses, and LangGraph's Command resumes", async () => {
  const agent = createAgent({
    model: new Calling("restart", { service: "api" }),
    tools: [restart],
    middleware: [humanInTheLoopMiddleware({ interruptOn: { restart: true } })],
    checkpointer: new MemorySaver(),
  });
  expect((await agent.invoke({ messages: "Restart." }, thread)).__interrupt__).toHaveLength(1);
  const { messages } = await agent.invoke(new Command({ resume: { decisions: [{ type: "approve" }] } }), thread);
  expect(messages.at(-1).text).toBe("restarted api");
});

test("a rule on a shell command holds", async () => {
  const bash = tool(() => "ran", { name: "Bash", description: "Runs.", schema: z.object({ command: z.string() }) });
  const { messages } = await createAgent({
    model: new Calling("Bash", { command: "ls && rm -r data" }),
    tools: [withMeta(bash, { shell: "command" })],
    permissions: { deny: ["Bash(rm *)"] },
  }).invoke({ messages: "Clean up." });
  expect(messages.at(-1).text).toContain("deny rule");
});

test("a journal keeps state that Node made outside Jest's sandbox", async () => {
  const [journal, mcp] = [await openJournal("oncall.db"), await connectMcp({})];
  const owner = await Response.json({ team: { name: "payments" } }).json();
  const stateSchema = z.object({ owner: z.any().optional() });
  const middleware = [createMiddleware({ name: "owner", stateSchema, beforeAgent: () => ({ owner }) })];
  const agent = () =>
    createAgent({ model: new Calling("restart", { service: "api" }), tools: [restart], middleware, journal });
  await agent().invoke({ messages: "Restart." }, thread);
  expect((await agent().getState(thread)).values.owner).toEqual({ team: { name: "payments" } });
  await Promise.all([journal.close(), mcp.close()]);
});

test("a diagnosis reads a log in GBK, and counts its lines in a worker", async () => {
  const gbk = Buffer.from([0xc4, 0xda, 0xb4, 0xe6]);
  writeFileSync("api.log", Buffer.concat([Buffer.from("INFO ready\nFATAL out of memory "), gbk, Buffer.from("\n")]));
  const model = new Calling("query_evidence", { sql: "SELECT count(*) * 21 AS answer, max(message) FROM logs" });
  const results = [];
  const watch = createMiddleware({
    name: "watch",
    afterModel: ({ messages }) => void results.push(messages.at(-1).text),
  });
  const diagnoser = await createDiagnoser({
    model,
    sources: [{ path: "api.log", encoding: "gbk" }],
    middleware: [watch],
  });
  const report = await diagnoser.diagnose({ question: "What broke?" });
  await diagnoser.close();
  expect(results.join()).toContain("42");
  expect(JSON.stringify(report)).toContain("out of memory 内存");
});
