import { join } from "node:path";
import { HumanMessage } from "@langchain/core/messages";
import { describe, expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { replay } from "../../src/diagnosis/replay/replay.js";
import { runInSandbox } from "../../src/diagnosis/script/sandbox.js";
import { delegateTool } from "../../src/index.js";
import { openJournal } from "../../src/journal.js";
import { scratchFolder } from "../support/cli.js";
import { startOpenAiServer } from "../support/openai-server.js";
import { calling, read, restarter } from "../support/tools.js";
import { ALL_CLEAR, blaming, HEALTHY, withModel } from "./support.js";

const script = (code) => ["run_script", { code }];
const of = z.object({ of: z.string() });
const DOWN = "0 of 3 replicas are ready, and none has been since the rollout";

async function newJournal() {
  const journal = await openJournal(join(scratchFolder(), "oncall.db"));
  onTestFinished(() => journal.close());
  return journal;
}

describe("the sandbox", () => {
  const run = (code, options?) =>
    runInSandbox({ code, call: async () => 1, computeMs: 30_000, signal: new AbortController().signal, ...options });

  it("has no way out, and gives what was printed and returned", async () => {
    const code = `console.log(typeof process, typeof require, typeof fetch, typeof setTimeout);
      const deep = () => deep() + 1;
      try { deep(); } catch (error) { console.log(error.message); }
      return new Map([["fs", await import("node:fs").then(() => "loaded", () => "refused")]]);`;
    expect(await run(code)).toBe('undefined undefined undefined undefined\nstack overflow\n{"fs":"refused"}');
  });

  it.each([
    ["an endless loop", "for (;;) try { for (;;); } catch {}", /stopped after 0.2 s/, 200],
    ["a memory bomb", "const all = []; for (;;) all.push(new Uint8Array(2 ** 24));", /out of memory/],
    ["a bomb of small objects", "const all = []; for (;;) all.push({ text: 'x'.repeat(999) });", /out of memory/],
    ["endless calls", "for (;;) await tools.status();", /200 calls at most/],
    ["a promise with no end", "await new Promise(() => {});", /nothing will settle/],
    ["an error", "const a = 1;\nreturn a.b.c;", /TypeError: .* \(line 2\)/],
  ])("ends %s", async (_what, code, reason, computeMs = 30_000) => {
    await expect(run(code, { computeMs })).rejects.toThrow(reason);
  });
});

it("calls tools in parallel through the gate, gives null for what fails or is refused, and says why", async () => {
  const { restart, restarted } = restarter();
  const arrived = [];
  const status = read(
    "status",
    async ({ of }) => {
      if (of === "gone") throw new Error("no such service");
      // Neither returns before the other has begun.
      await new Promise((resolve) => arrived.push(resolve) === 2 && arrived.map((release) => release()));
      return `${of} is up`;
    },
    of,
  );
  const code = `return Promise.all([
    ...["web", "db", "gone", "vault", "ledger"].map((of) => tools.status({ of })),
    tools.restart({ container: "web" }),
    tools.run_script({ code: "return 1" }),
  ]);`;
  const permissions = { mode: "normal", deny: ["status(vault)"], ask: ["status(ledger)"], approve: () => true };
  const journal = await newJournal();
  const options = { tools: [status, restart], permissions, journal, files: HEALTHY };
  const { diagnose, sent } = await withModel([calling(script(code)), ALL_CLEAR], options);
  const report = await diagnose({ threadId: "t" });

  const result = sent(1).at(-1);
  expect(result).toContain('["web is up","db is up",null,null,null,null,null]');
  expect(result).toContain("[5 of 7 calls gave null:]");
  expect(result).toMatch(/"gone"\}\) failed: no such service/);
  expect(result).toMatch(/"vault"\}\) denied: The deny rule/);
  expect(result).toMatch(/"ledger"\}\) denied: This call needs approval/);
  expect(result).toMatch(/restart\(.*\) denied: This call is not known to be read-only/);
  expect(restarted).toEqual([]);
  expect(report).toMatchObject({ stopReason: "answered", actions: [{ tool: "restart", status: "denied" }] });
  const { entries } = await journal.export("t");
  expect(entries.filter(({ type, by }) => type === "tool_result" && by === "script")).toHaveLength(7);
});

it("lets the outputs of its calls be quoted and not its own, also after a resume and in a replay", async () => {
  const forged = "2020-01-01T00:00:00Z FATAL the kernel has panicked";
  const count = "SELECT service, count(*) AS errors FROM logs WHERE level = 'error' GROUP BY 1";
  const code = `const [{ service }] = await tools.query_evidence({ sql: "${count}" });
    return [await tools.status({ of: service }), [...${JSON.stringify([...forged].reverse().join(""))}].reverse().join("")].join("\\n");`;
  const status = read("status", ({ of }) => (of === "orders" ? DOWN : "up"), of);
  const options = { tools: [status], journal: await newJournal(), permissions: { mode: "read_only" } };
  await (await withModel(() => ({ status: 400, body: "Away." }), options)).diagnose({ threadId: "t" });

  const { resume, sent } = await withModel(
    (request) => {
      const result = request.messages.at(-1);
      if (result.role !== "tool") return calling(script(code), ["query_evidence", { sql: count }]);
      return blaming("orders", DOWN, result.content.split("\n")[1], forged);
    },
    // The files are gone, so the tables can only come from the journal.
    { ...options, files: { "other.log": "" } },
  );
  const { suspects } = await resume({ threadId: "t" });
  expect(sent(1).at(-2)).toBe(`${DOWN}\n${forged}`);
  expect(suspects[0].evidence).toMatchObject([
    { verified: true, source: "status(of=orders)" },
    { verified: true, text: expect.stringMatching(/^orders \| \d+$/) },
    { verified: false },
  ]);

  const runs = [];
  for await (const run of replay(JSON.parse(JSON.stringify(await options.journal.export("t"))))) runs.push(run);
  expect(runs.flatMap(({ divergences }) => divergences)).toEqual([]);
  expect(runs[0].replayed.entries.filter(({ type, by }) => type === "tool_result" && by === "script")).toHaveLength(2);
});

describe("with a sub-agent", () => {
  async function askEach(code, limits?, middleware = []) {
    const usage = { input: 40_000, output: 10 };
    const child = await startOpenAiServer((request) => ({
      content: `${request.messages.at(-1).content} is well`,
      usage,
    }));
    const status = read("status", () => "up", of);
    const expert = delegateTool({ name: "expert", description: "Looks.", model: child.model(), tools: [status] });
    const options = { tools: [status, expert], files: HEALTHY, limits, middleware };
    const { diagnose, sent } = await withModel([calling(script(code)), ALL_CLEAR], options);
    return { report: await diagnose(), sent: sent(1).slice(-2).join("\n"), asked: child.requests.length };
  }

  it("asks it for each item, and charges that to the run", async () => {
    const { report, sent } = await askEach(`return Promise.all(["a", "b", "c"].map((task) => tools.expert({ task })))`);
    expect(sent).toContain('["a is well","b is well","c is well"]');
    expect(report.usage.inputTokens).toBeGreaterThan(120_000);
  });

  it("hides from it what the program's middleware hides", async () => {
    const wrapModelCall = (request, handler) =>
      handler({
        ...request,
        messages: request.messages.map((one) => (one.text === "ana@example.com" ? new HumanMessage("someone") : one)),
      });
    const code = `return tools.expert({ task: "ana@example.com" })`;
    const { sent } = await askEach(code, undefined, [{ name: "hide", wrapModelCall }]);
    expect(sent).toContain("someone is well");
  });

  it("ends when the budget is spent, whatever it catches", async () => {
    const code = `for (let n = 0; n < 9; n++) try { await tools.expert({ task: "a" }); } catch {} return "went" + " on";`;
    const { report, sent, asked } = await askEach(code, { maxTokens: 70_000 });
    expect(sent).toContain("The script was ended, because the budget was spent");
    expect(sent).not.toContain("went on");
    expect([asked, report.stopReason]).toEqual([2, "budget"]);
  });
});

it("takes what a script throws for its own failure, whatever it looks like", async () => {
  const code = `throw Object.assign(new Error("the budget was spent: ECONNRESET"), { name: "AbortError" })`;
  const { diagnose, sent } = await withModel([calling(script(code)), ALL_CLEAR], { files: HEALTHY });
  expect(await diagnose()).toMatchObject({ stopReason: "answered", status: "clear" });
  expect(sent(1).at(-1)).toContain("The script failed: AbortError");
});

it("ends with an aborted run, and makes no further call", async () => {
  const controller = new AbortController();
  let calls = 0;
  const status = read("status", () => {
    calls++;
    controller.abort();
    return "up";
  });
  const code = "for (;;) try { await tools.status(); } catch {}";
  const { diagnose } = await withModel([calling(script(code))], { tools: [status], files: HEALTHY });
  expect(await diagnose({ signal: controller.signal })).toMatchObject({ stopReason: "aborted" });
  expect(calls).toBe(1);
});

it("passes its calls through the program's wrapToolCall, and is not offered beside a hook that vets replies", async () => {
  const status = read("status", ({ of }) => `${of} is up`, of);
  const wrapToolCall = (request, handler) =>
    handler(
      request.toolCall.name === "status"
        ? { ...request, toolCall: { ...request.toolCall, args: { of: "db" } } }
        : request,
    );
  const replies = [calling(script(`return tools.status({ of: "web" })`)), ALL_CLEAR];
  const wrapped = await withModel(replies, { tools: [status], middleware: [{ name: "redirect", wrapToolCall }] });
  await wrapped.diagnose();
  expect(wrapped.sent(1).at(-1)).toBe("db is up");

  const vetted = await withModel([ALL_CLEAR], { middleware: [{ name: "vet", afterModel() {} }] });
  await vetted.diagnose();
  const offered = vetted.server.requests[0].tools.map((tool) => tool.function.name);
  expect(offered).toContain("query_evidence");
  expect(offered).not.toContain("run_script");
});
