import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { ChatOpenAI } from "@langchain/openai";
import { expect, it, onTestFinished } from "vitest";
import { scratchFolder } from "../../support/cli.js";
import { blocksOf } from "../../support/docs.js";
import { startOpenAiServer } from "../../support/openai-server.js";
import { calling } from "../../support/tools.js";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));

/** Runs an example as a process, on a model that ends by repeating what the tools told it. */
async function runExample(name, calls, { args = [], input = "" } = {}) {
  const echo = ({ messages }) =>
    messages
      .filter(({ role }) => role === "tool")
      .map(({ content }) => content)
      .join("\n");
  const server = await startOpenAiServer((request, index) => (index === 0 ? calling(...calls) : echo(request)));
  const env = { PATH: process.env.PATH, OPENAI_BASE_URL: server.url, OPENAI_API_KEY: "test-key" };
  const running = promisify(execFile)(process.execPath, [`examples/${name}.js`, ...args], { cwd: ROOT, env });
  running.child.stdin.end(input);
  return (await running).stdout;
}

it("runs the migration", async () => {
  const output = await runExample("migration", [["error_rate", { service: "checkout" }]]);
  expect(output).toMatch(/^checkout: 12% of requests fail\nanswered after 2 steps and \d+ tokens\n$/);
});

it("runs MCP tools under rules", async () => {
  const folder = scratchFolder({ "app.log": "pool exhausted", ".env": "PASSWORD=hunter2" });
  const reading = (name) => ["fs__read_text_file", { path: `${folder}/${name}` }];
  const calls = [reading("app.log"), reading(".env"), ["fs__write_file", { path: `${folder}/new`, content: "x" }]];
  const output = await runExample("mcp-rules", calls, { args: [folder] });
  expect(output).toMatch(
    /^refused fs__read_text_file: .*\nrefused fs__write_file: .*\npool exhausted\n\[denied.*\n\[denied.*\n$/,
  );
  expect(output).not.toContain("hunter2");
});

it.each([
  ["y", "Restarted checkout."],
  ["n", "[denied: not approved]"],
])("runs the approval, answered with %s", async (answer, result) => {
  const output = await runExample("approval", [["restart", { service: "checkout" }]], { input: `${answer}\n` });
  expect(output).toContain(`Run restart {"service":"checkout"}? [y/N] ${result}`);
});

it("has a scripted model that makes the one call which the service's guide allows", async () => {
  const server = spawn(process.execPath, ["examples/scripted-model.js", "0"], { cwd: ROOT });
  onTestFinished(() => void server.kill());
  const [baseURL] = /http:\S+/.exec(String(await once(server.stdout, "data")));
  const model = new ChatOpenAI({ model: "demo", apiKey: "none", maxRetries: 0, configuration: { baseURL } });

  const reply = await model.invoke("Roll it back.");
  const [{ id, name, args }] = reply.tool_calls;
  expect(blocksOf("guides/service.md", "sh").join("")).toContain(`allow: ["${name}(${args.command})"]`);

  let text = "";
  for await (const chunk of await model.stream([reply, { role: "tool", tool_call_id: id, content: "done" }])) {
    text += chunk.text;
  }
  expect(JSON.parse(text).answer.text).toBe("The command's result: done");
});
