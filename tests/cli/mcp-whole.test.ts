import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { expect, it, onTestFinished } from "vitest";
import { blaming, FAILURE, INCIDENT } from "../diagnosis/support.js";
import { open } from "../journal/support.js";
import { scratchFolder } from "../support/cli.js";
import { startOpenAiServer } from "../support/openai-server.js";

const MAIN = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

it("serves diagnosis, threads, runbooks and the sources to the official client, under the config's rules", async () => {
  const model = await startOpenAiServer([{ calls: [{ name: "ops__restart", args: {} }] }, blaming("orders", FAILURE)]);
  const tools = [{ name: "restart", inputSchema: { type: "object" } }];
  const ops = [join(process.cwd(), "tests/support/mcp/stdio-server.mjs"), JSON.stringify({ tools })];
  const config = {
    journal: "a.db",
    sources: "logs",
    model: "local:scripted",
    providers: { local: { baseUrl: model.url } },
    mcpServers: { ops: { command: process.execPath, args: ops } },
    permissions: { mode: "normal", deny: ["read_file(keys*)", "show_thread(secret-*)"] },
  };
  const logs = Object.entries({ ...INCIDENT, "keys.txt": "k" }).map(([name, text]) => [`logs/${name}`, text]);
  const cwd = scratchFolder({ "oncall.yaml": JSON.stringify(config), ...Object.fromEntries(logs) });
  const client = new Client({ name: "coding-agent", version: "1" });
  const env = { HOME: cwd, ONCALL_HOME: cwd };
  await client.connect(new StdioClientTransport({ command: process.execPath, args: [MAIN, "mcp"], cwd, env }));
  onTestFinished(() => client.close());
  async function call(name, args = {}, options = {}) {
    const { content, isError } = await client.callTool({ name, arguments: args }, undefined, options);
    return `${isError ? "error: " : ""}${content[0].text}`;
  }

  const { tools: listed } = await client.listTools();
  const names = listed.filter(({ annotations }) => annotations.readOnlyHint).map(({ name }) => name);
  expect(names).toEqual(
    expect.arrayContaining(["diagnose", "list_threads", "show_thread", "load_runbook", "read_file"]),
  );

  const updates = [];
  const report = await call("diagnose", { question: "Why 500s?" }, { onprogress: (update) => updates.push(update) });
  expect(report).toMatch(/\*\*orders\*\*.*✓ `orders.log:151`.*ops__restart \{\}`: denied.*withheld by the deny rule/s);
  expect(report).not.toContain("hunter2secret");
  expect(updates.map(({ message }) => message).join("\n")).toMatch(/First look: read_file.*Asking the model/s);
  expect(updates.map(({ progress }) => progress)).toEqual(updates.map((_, index) => index + 1));

  const [, thread] = /Thread: (\S+)$/.exec(report);
  expect((await (await open(join(cwd, "a.db"))).thread(thread)).labels).toMatchObject({ source: "mcp" });
  expect(await call("list_threads", { search: "ledger", since: "1h" })).toMatch(new RegExp(`${thread}.*orders`, "s"));
  expect(await call("show_thread", { thread })).toContain("orders is at fault");
  expect(await call("show_thread", { thread, postmortem: true })).toContain("## Timeline");
  expect(await call("search_runbooks", { query: "disk" })).toMatch(/^- /);
  expect(await call("show_thread", { thread: "secret-1" })).toMatch(/^error: \[denied: The deny rule/);
  expect(await call("read_file", { path: "keys.txt" })).toMatch(/^error: \[denied: The deny rule/);
  expect(await call("show_thread", { thread: "none" })).toMatch(/^error: There is no thread/);
  expect(await call("diagnose", { since: "soon" })).toMatch(/^error: Cannot read "soon"/);
});
