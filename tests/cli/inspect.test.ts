import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { describe, expect, it } from "vitest";
import { explainCall } from "../../src/cli/inspect/explanation.js";
import { loadSettings } from "../../src/settings/load.js";
import { runCli, scratchFolder } from "../support/cli.js";
import { startOpenAiServer } from "../support/openai-server.js";

const fs = {
  command: process.execPath,
  args: [resolve("node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"), "."],
};
const configured = (config, files = {}) => scratchFolder({ "oncall.yaml": JSON.stringify(config), ...files });

describe("oncall explain", () => {
  const explain = async (call, config) =>
    Object.fromEntries(await explainCall(call, loadSettings({ cwd: configured(config), env: {} })));

  it("decides by a real server's tool, and does not call it", async () => {
    const cwd = configured({ mcpServers: { fs }, permissions: { preapproved: ["fs__write_file(*.txt)"] } });
    const { code, stdout, stderr } = await runCli(["explain", "write_file(a.txt, content=7)"], { cwd });
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    expect(stdout).toMatch(
      /^Verdict: runs\nCall: +fs__write_file {"path":"a.txt","content":"7"}\nRule: +fs__write_file\(\*.txt\)\nWhy: .*\n$/,
    );
    expect(existsSync(join(cwd, "a.txt"))).toBe(false);
  });

  it.each([
    ["container_restart(container=prod-db)", "denied", "container_restart(container=prod-*)"],
    ["container_restart(container=dev-db)", "needs approval", "none; mode ask_destructive decides"],
    ["Bash(git status && rm x)", "denied", "Bash(rm *)"],
    ["Bash(git status && git log)", "runs", "Bash(git *)"],
    ['Bash({"command": "ls; rm x"})', "denied", "Bash(rm *)"],
  ])("judges %s though the tool is unknown, and says so", async (call, Verdict, Rule) => {
    const permissions = { deny: ["container_restart(container=prod-*)", "Bash(rm *)"], preapproved: ["Bash(git *)"] };
    expect(await explain(call, { permissions })).toMatchObject({
      Verdict,
      Rule,
      Note: expect.stringContaining("unknown"),
    });
  });

  it("applies a bare rule to the tool of a server that is down", async () => {
    const config = { mcpServers: { k8s: { command: "./gone" } }, permissions: { deny: ["delete_pod"] } };
    const Note = expect.stringContaining("down: k8s");
    expect(await explain("k8s__delete_pod(web)", config)).toMatchObject({ Verdict: "denied", Note });
  });

  it("sees arguments as a run would, after the tool's own repair", async () => {
    const lines = await explain("read_file(./secrets/db.env)", { permissions: { deny: ["read_file(secrets/*)"] } });
    expect(lines).toMatchObject({ Verdict: "denied", Call: 'read_file {"path":"secrets/db.env"}' });
    expect(lines).not.toHaveProperty("Note");
  });

  it.each(["query_evidence(select 1)", "run_script(1)"])("knows %s for a read", async (call) => {
    const lines = await explain(call, {});
    expect([lines.Verdict, lines.Note]).toEqual(["runs", undefined]);
  });

  it("points out a slip in the name, and arguments that do not fit", async () => {
    expect((await explain("read_fle(a)", {})).Note).toContain("Did you mean read_file?");
    expect((await explain("read_file(from=1)", {})).Note).toMatch(/sent back.*path/);
  });

  it.each([
    ["read_file(a", {}, "cannot be read"],
    ["list_files(a)", {}, "takes no arguments"],
    ["read_file(a)", { permissions: { deny: ["read_file(pth=a)"] } }, "Did you mean path?"],
  ])("refuses %s with %j", async (call, config, message) => {
    await expect(explain(call, config)).rejects.toThrow(message);
  });
});

describe("oncall doctor", () => {
  it("passes a working setup, and lists the reads that an untrusted server holds back", async () => {
    const server = await startOpenAiServer([{ calls: [{ name: "ping" }] }]);
    const config = {
      model: "local:m",
      providers: { local: { baseUrl: server.url, contextWindow: 32_768 } },
      sources: "logs",
      mcpServers: { fs: { ...fs, meta: { list_directory: { readOnly: true } } } },
      permissions: { deny: ["fs__write_file(*.env)", "drop_database"] },
    };
    const { code, stdout, stderr } = await runCli(["doctor"], { cwd: configured(config, { "logs/app.log": "up\n" }) });
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    expect(stdout).toMatch(/^ok +sources +1 file can be read/m);
    expect(stdout).toMatch(/^warn +servers +fs is not trusted.*fs__read_text_file.*mcpServers.fs.trusted/m);
    expect(stdout).not.toMatch(/fs__write_file|fs__list_directory\b/);
    expect(stdout).toMatch(/^warn +rules +Rule "drop_database"/m);
    expect(stdout).toMatch(/^ok +model +local:m answers and calls tools.\n$/m);
  });

  it("reports everything that is broken at once, with no secret, and exits 1", async () => {
    const server = await startOpenAiServer([{ status: 401, body: { error: { message: "Bad key sk-4f9a0c1b" } } }]);
    const cwd = configured({
      sources: "gone",
      runbooks: "gone",
      mcpServers: { a: { command: "./gone" }, b: { ...fs, env: { TOKEN: { env: "UNSET_TOKEN" } } } },
      permissions: { deny: ["read_file(pth=a)"] },
    });
    const env = { OPENAI_BASE_URL: server.url, OPENAI_API_KEY: "sk-4f9a0c1b" };
    const { code, stdout, stderr } = await runCli(["doctor", "--model", "openai:m"], { cwd, env });
    expect({ code, stderr }).toEqual({ code: 1, stderr: "" });
    expect(stdout.trim().split("\n").slice(1)).toEqual(
      [
        /^FAIL +sources .*gone/,
        /^FAIL +runbooks .*gone/,
        /^FAIL +servers +a is down/,
        /^FAIL +servers +b is down.*UNSET_TOKEN/,
        /^FAIL +rules .*Did you mean path/,
        /^FAIL +model .*refused the key.*OPENAI_API_KEY/,
        /^ok +secrets +OPENAI_API_KEY comes from the environment\.$/,
        /^warn +secrets +mcpServers.b.env.TOKEN needs .*UNSET_TOKEN/,
      ].map((line) => expect.stringMatching(line)),
    );
    expect(stdout).not.toContain("4f9a");
  });

  it("sends nothing unless a model is named", async () => {
    const server = await startOpenAiServer([]);
    const { code, stdout } = await runCli(["doctor"], { env: { OPENAI_BASE_URL: server.url, OPENAI_API_KEY: "k" } });
    expect({ code, requests: server.requests }).toEqual({ code: 0, requests: [] });
    expect(stdout).toMatch(/^warn +model +None/m);
  });

  it("warns of a model that calls no tool, and of an unknown window", async () => {
    const server = await startOpenAiServer(["pong"]);
    const { stdout } = await runCli(["doctor"], { env: { ONCALL_MODEL: "ollama:m", OLLAMA_BASE_URL: server.url } });
    expect(stdout).toMatch(/^warn +model .*did not call the tool.*\nwarn +model .*providers.ollama.contextWindow/m);
  });
});
