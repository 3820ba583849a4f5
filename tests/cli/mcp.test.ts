import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { checkSources } from "../../src/cli/inspect/checks.js";
import { explainCall } from "../../src/cli/inspect/explanation.js";
import { govern } from "../../src/cli/mcp/govern.js";
import { serveOnStdio } from "../../src/cli/mcp/serve.js";
import { openJournal } from "../../src/journal.js";
import { loadSettings } from "../../src/settings/load.js";
import { defineServer, defineTool } from "../../src/tools/mcp/server.js";
import { classifyError, NoReplyError, ToolUnavailableError } from "../../src/util/errors.js";
import { runCli, scratchFolder } from "../support/cli.js";
import { connect, failure } from "../support/mcp/servers.js";
import { deadServer, lokiWith, standIn, success } from "../support/stand-ins.js";

const MAIN = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const configWith = (text, files = {}) => join(scratchFolder({ "oncall.yaml": text, ...files }), "oncall.yaml");

describe("oncall mcp", () => {
  async function serve(permissions, given?) {
    const journal = given ?? (await openJournal(join(scratchFolder({}), "oncall.db")));
    onTestFinished(() => journal.close());
    const run = vi.fn(() => "Restarted.");
    const restart = defineTool({ description: "Restarts.", input: { name: z.string() }, readOnly: false, run });
    const server = await govern(
      { name: "demo", builtIn: [defineServer("demo", { restart })] },
      {
        permissions,
        limits: {},
        withJournal: (use) => use(journal),
      },
    );
    onTestFinished(server.close);
    const { call } = await connect({}, [server]);
    return { run, journal, restart: (name) => call("restart", { name }) };
  }

  it("serves another agent under the config's rules, masked and digested", async () => {
    const lines = Array.from({ length: 3_000 }, (_, at) => `2031-05-06T07:08:09Z INFO request ${at} served`);
    lines[1_500] = "2031-05-06T07:08:09Z ERROR login failed with password=4f9a0c1b7d2e";
    const config = configWith(
      "sources: logs\nlimits: { maxResultChars: 2000 }\npermissions: { deny: [read_file(keys*), Bash(rm *)] }",
      {
        "logs/app.log": lines.join("\n"),
        "logs/keys.txt": "k",
      },
    );
    const { call } = await connect({
      o: { command: process.execPath, args: [MAIN, "mcp", "files", "--config", config] },
    });

    const digest = await call("o__read_file", { path: "app.log" });
    expect(digest).toMatch(/read_evidence, id e1.*login failed/s);
    expect(digest.length).toBeLessThanOrEqual(2_000);
    const whole = await call("o__read_evidence", { id: "e1", from: 1_500, to: 1_501 });
    expect(whole).toMatch(/request 1499 served.*login failed/s);
    expect(digest + whole).not.toContain("4f9a0c1b7d2e");
    expect((await failure(call("o__read_file", { path: "./keys.txt" }))).message).toMatch(/^\[denied: The deny rule/);
  });

  it("answers what it was asked, and ends, when its input does", async () => {
    const request = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "host_load" } };
    const input = `${JSON.stringify(request)}\n`;
    const { code, stdout, stderr } = await runCli(["mcp", "host", "--config", configWith("host: {}")], { input });
    expect([code, stderr]).toEqual([0, ""]);
    expect(JSON.parse(stdout).result.content[0].text).toContain("Memory: ");
  });

  it.each([
    ["promethues", "Did you mean prometheus?"],
    ["shell", "has no shell"],
    ["files", "has no sources"],
  ])("refuses to serve %s", async (name, words) => {
    await expect(serveOnStdio(name, configWith("host: {}"))).rejects.toThrow(words);
  });

  it("refuses what would need approval, and runs what is preapproved", async () => {
    const { run, restart } = await serve({ mode: "ask_destructive", preapproved: ["restart(test-*)"] });
    expect((await failure(restart("prod-db"))).message).toContain("nobody to ask");
    expect(await restart("test-db")).toBe("Restarted.");
    expect(run).toHaveBeenCalledOnce();
  });

  it("holds writes while they are stopped", async () => {
    const { run, restart, journal } = await serve({});
    await journal.stopWrites({ reason: "change freeze" });
    expect((await failure(restart("web"))).message).toContain("all writes are stopped: change freeze");
    expect(run).not.toHaveBeenCalled();
  });

  it("keeps the kind of a failure, and repeats no write whose outcome is unknown", async () => {
    const { run, restart } = await serve({});
    run.mockRejectedValueOnce(new ToolUnavailableError("Down.")).mockRejectedValueOnce(new NoReplyError("It hung up."));
    expect(classifyError(await failure(restart("web")))).toBe("tool_unavailable");
    expect((await failure(restart("web"))).message).toMatch(/^\[outcome unknown/);
    expect((await failure(restart("web"))).message).toMatch(/^\[denied/);
    expect(run).toHaveBeenCalledTimes(2);
  });

  it("remembers an unknown outcome after a restart, until a person has settled it", async () => {
    const first = await serve({});
    first.run.mockRejectedValueOnce(new NoReplyError("It hung up."));
    expect((await failure(first.restart("web"))).message).toContain("oncall threads settle mcp-demo");
    const { run, restart, journal } = await serve({}, first.journal);
    expect((await failure(restart("web"))).message).toMatch(/^\[denied: The outcome of an earlier call/);
    const [write] = (await journal.thread("mcp-demo")).unsettled;
    await journal.settle("mcp-demo", write.id, { happened: false });
    expect(await restart("web")).toBe("Restarted.");
    expect(run).toHaveBeenCalledOnce();
  });
});

it("oncall doctor says of each live source whether it works, and the fix", async () => {
  const result = [{ metric: {}, value: [1e9, "3"] }];
  const prometheus = await standIn(() => success({ resultType: "vector", result }));
  const [dead, loki] = [await deadServer(), await lokiWith([])];
  const results = await checkSources({
    prometheus: { url: prometheus.url, alertmanager: { url: dead.url } },
    loki: { url: loki.url },
    host: { endpoints: { shop: dead.url } },
  });
  expect(results.map((result) => result.join(" ")).filter((line) => !/disks/i.test(line))).toEqual([
    "ok Prometheus answers, and has data of 3 targets.",
    expect.stringMatching(/^FAIL Alertmanager at .* cannot be reached.* Start it/),
    expect.stringMatching(/^warn Loki answers, but has no logs/),
    expect.stringMatching(/^warn .*\[shop\] failed: connection refused.*host\.endpoints/),
  ]);
  expect(await checkSources({ loki: { url: loki.url, bearerToken: { env: "ONCALL_TEST_UNSET" } } })).toEqual([
    ["FAIL", expect.stringMatching(/^Loki needs the environment variable ONCALL_TEST_UNSET. Set it/)],
  ]);
});

it("oncall explain knows the tools of live sources, and their spelling of a host", async () => {
  const file = configWith("host: { hosts: [prod.example] }\npermissions: { deny: [tcp_check(prod.*)] }");
  const lines = await explainCall("tcp_check(host=PROD.example, port=22)", loadSettings({ file, env: {} }));
  expect(lines.slice(0, 2)).toEqual([
    ["Verdict", "denied"],
    ["Call", 'tcp_check {"host":"prod.example","port":22}'],
  ]);
});
