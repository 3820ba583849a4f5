// Plays the scenario that the first argument names, and prints what it saw as JSON.
import { Command, MemorySaver } from "@langchain/langgraph";
import { createAgent, governanceMiddleware } from "oncall-harness";
import {
  approval,
  PERMISSIONS,
  QUESTION,
  restart,
  restarted,
  restarting,
  resultsOf,
  Scripted,
  THREAD,
} from "./parts.js";

const fixer = (last, ...tools) =>
  createAgent({
    name: "fixer",
    model: new Scripted("fixer", [...restarting("prod-db", "db"), last]),
    tools: [restart, ...tools],
    permissions: PERMISSIONS,
  });

/** Runs a graph that must ask once, and approves. */
async function approved(graph) {
  const [question] = (await graph.invoke(QUESTION, THREAD)).__interrupt__;
  const before = [...restarted];
  const result = await graph.invoke(new Command(approval(question)), THREAD);
  const asked = question.value.actionRequests[0].args.service;
  return { asked, before, restarted, results: resultsOf(result), answer: result.messages.at(-1).content };
}

async function all(stream) {
  const chunks = [];
  for await (const chunk of stream) chunks.push(chunk);
  return chunks;
}

const SCENARIOS = {
  async server(apiUrl) {
    const { Client } = await import("@langchain/langgraph-sdk");
    const { threads, runs, assistants } = new Client({ apiUrl, apiKey: null });
    const { thread_id: id } = await threads.create();
    const streamMode = ["values", "updates", "messages-tuple"];
    const events = await all(runs.stream(id, "agent", { input: QUESTION, streamMode }));
    const waiting = await threads.get(id);
    const { tasks, checkpoint } = await threads.getState(id);
    const [question] = tasks[0].interrupts;
    const click = { command: approval(question), checkpoint };
    const result = await runs.wait(id, "agent", click);
    const { status } = await threads.get(id);
    const [{ assistant_id: assistant }] = await assistants.search();
    return {
      events: [...new Set(events.map(({ event }) => event))].sort(),
      statuses: [waiting.status, status],
      asked: Object.values(waiting.interrupts).flat()[0].value.actionRequests[0].args.service,
      results: resultsOf(result),
      history: (await threads.getHistory(id, { limit: 3 })).length,
      afterSecondClick: await runs
        .wait(id, "agent", click)
        .then(async () => resultsOf((await threads.getState(id)).values)),
      nodes: (await assistants.getGraph(assistant)).nodes.map((node) => node.id).sort(),
      fields: Object.keys((await assistants.getSchemas(assistant)).state_schema.properties),
      subgraphs: await assistants.getSubgraphs(assistant),
    };
  },

  /** The thread-centred protocol, which is `streamEvents` v3 on the wire. */
  async protocol(apiUrl) {
    const { Client } = await import("@langchain/langgraph-sdk");
    const client = new Client({ apiUrl, apiKey: null });
    const thread = client.threads.stream({ assistantId: "agent" });
    await thread.run.start({ input: QUESTION });
    await thread.output;
    const [{ interruptId, namespace, payload }] = thread.interrupts;
    const response = { decisions: [{ type: "approve" }] };
    await thread.input.respond({ namespace, interrupt_id: interruptId, response });
    for (const { run_id } of await client.runs.list(thread.threadId)) await client.runs.join(thread.threadId, run_id);
    await thread.close();
    const { values } = await client.threads.getState(thread.threadId);
    return { asked: payload.actionRequests[0].args.service, results: resultsOf(values) };
  },

  async supervisor() {
    const { createSupervisor } = await import("@langchain/langgraph-supervisor");
    const llm = new Scripted("boss", [["transfer_to_fixer"], "All well."]);
    const builder = createSupervisor({ agents: [fixer("Fixed.").graph], llm, outputMode: "full_history" });
    return approved(builder.compile({ checkpointer: new MemorySaver() }));
  },

  async swarm() {
    const { createHandoffTool, createSwarm } = await import("@langchain/langgraph-swarm");
    const triage = createAgent({
      name: "triage",
      model: new Scripted("triage", [["transfer_to_fixer"], "All well."]),
      tools: [createHandoffTool({ agentName: "fixer" })],
      permissions: { mode: "read_only" },
    });
    const agents = [triage.graph, fixer(["transfer_to_triage"], createHandoffTool({ agentName: "triage" })).graph];
    return approved(createSwarm({ agents, defaultActiveAgent: "triage" }).compile({ checkpointer: new MemorySaver() }));
  },

  async deepagents() {
    const { createDeepAgent } = await import("deepagents");
    const warnings = [];
    const onEvent = ({ type, message }) => type === "warning" && warnings.push(message);
    const task = (subagent_type) => ["task", { description: "Do it.", subagent_type }];
    const subagent = (name, replies, middleware) => ({
      name,
      description: name,
      systemPrompt: name,
      model: new Scripted(name, replies),
      middleware,
    });
    const agent = createDeepAgent({
      model: new Scripted("boss", [...restarting("prod-web"), task("fixer"), task("loose"), ["ls", { path: "/" }]]),
      tools: [restart],
      subagents: [
        subagent("fixer", restarting("prod-db", "web", "db"), [governanceMiddleware()]),
        subagent("loose", [["ls", { path: "/" }]], []),
      ],
      middleware: [governanceMiddleware({ permissions: PERMISSIONS, limits: { maxSteps: 4 }, onEvent })],
      checkpointer: new MemorySaver(),
    });
    return { ...(await approved(agent)), warnings };
  },

  async ui() {
    const { toUIMessageStream } = await import("@ai-sdk/langchain");
    const agent = createAgent({
      model: new Scripted("fixer", restarting("web")),
      tools: [restart],
      limits: { maxSteps: 1 },
    });
    const parts = await all(toUIMessageStream(await agent.stream(QUESTION, { streamMode: ["values", "messages"] })));
    return parts.filter(({ type }) => /^(tool|text-delta)/.test(type));
  },
};

const [name, ...args] = process.argv.slice(2);
console.log(JSON.stringify(await SCENARIOS[name](...args)));
