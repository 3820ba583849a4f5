import { join } from "node:path";
import { expect, it } from "vitest";
import { openJournal } from "../../src/journal.js";
import { ALL_CLEAR, FAILURE, HEALTHY, INCIDENT } from "../diagnosis/support.js";
import { runCli, scratchFolder, startCli } from "../support/cli.js";
import { startOpenAiServer } from "../support/openai-server.js";

const envFor = ({ url }) => ({ ONCALL_MODEL: "openai:scripted", OPENAI_BASE_URL: url, OPENAI_API_KEY: "test-key" });

it("prints the report of standard input as JSON, stores its thread, and exits with 3 when findings are to fail", async () => {
  const home = scratchFolder();
  const args = ["diagnose", "Are there errors?", "--from", "-", "--json", "--fail-on-findings"];
  const { code, stdout, stderr } = await runCli(args, { input: INCIDENT["orders.log"], env: { ONCALL_HOME: home } });
  expect([code, stderr]).toEqual([3, ""]);
  expect(JSON.parse(stdout).suspects[0].evidence[0].text).toContain(FAILURE);
  expect(stdout).not.toContain("hunter2");

  const journal = await openJournal(join(home, "oncall.db"));
  const { threads } = await journal.threads().finally(() => journal.close());
  expect(threads).toMatchObject([{ id: JSON.parse(stdout).threadId, labels: { source: "cli" } }]);
});

it("tells a person the id of the thread, and how to name a piped log", async () => {
  const home = scratchFolder();
  const { stderr } = await runCli(["diagnose", "--from", "-"], {
    input: INCIDENT["orders.log"],
    env: { ONCALL_HOME: home },
  });
  const journal = await openJournal(join(home, "oncall.db"));
  const { threads } = await journal.threads().finally(() => journal.close());
  expect(stderr).toMatch(new RegExp(`called stdin.*SERVICE.log.*\\nStored as thread ${threads[0].id}\\.`));
});

it("still reports, and only reads, when the journal cannot be opened", async () => {
  const server = await startOpenAiServer([ALL_CLEAR]);
  const cwd = scratchFolder(HEALTHY);
  const env = { ...envFor(server), ONCALL_HOME: join(cwd, "web.log") };
  const { code, stdout, stderr } = await runCli(["diagnose", "--from", ".", "--markdown"], { cwd, env });
  expect(code).toBe(0);
  expect(stdout).toContain("All is well.");
  expect(stderr).toMatch(/^oncall: This diagnosis is not stored.*\n$/);
  expect(JSON.stringify(server.requests[0].messages[0])).toContain("Permission mode read_only");
});

it("exits with 0 on a healthy system and 4 on one that it cannot see", async () => {
  const cwd = scratchFolder(HEALTHY);
  const [healthy, blind] = await Promise.all([
    runCli(["diagnose", "--from", ".", "--fail-on-findings"], { cwd }),
    runCli(["diagnose"]),
  ]);
  expect(healthy).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Nothing stands out .*no model took part/) });
  expect(blind).toMatchObject({ code: 4, stdout: expect.stringMatching(/^Inconclusive/) });
});

it("refuses bad input in one line, and exits with 2", async () => {
  const cwd = scratchFolder({ core: Buffer.alloc(100), "bad.yaml": "limits: { maxSteps: many }", ...HEALTHY });
  const cases = [
    [["--from", "core"], /core.*binary/],
    [["--config", "bad.yaml"], /limits\.maxSteps/],
    [["--alert", "absent.json"], /absent\.json.*does not exist/],
    [["--from", "web.log", "--model", "deepseek:chat"], /DEEPSEEK_API_KEY/],
  ];
  const results = await Promise.all(cases.map(([args]) => runCli(["diagnose", ...args], { cwd })));
  for (const [index, result] of results.entries()) {
    expect(result).toEqual({ code: 2, stdout: "", stderr: expect.stringMatching(/^oncall: .+\n$/) });
    expect(result.stderr).toMatch(cases[index][1]);
  }
});

it("ends with what was found on Ctrl-C", async () => {
  const server = await startOpenAiServer(() => {
    cli.child.kill("SIGINT");
    return { hang: true };
  });
  const cli = startCli(["diagnose", "--from", ".", "--json"], { cwd: scratchFolder(INCIDENT), env: envFor(server) });
  const { code, stdout } = await cli.ended;
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({ status: "findings", basis: "checks", stopReason: "aborted" });
});

it("says so when a file stands where the question does, as after --from *.log", async () => {
  const cwd = scratchFolder(INCIDENT);
  const [two, three] = await Promise.all([
    runCli(["diagnose", "--from", "orders.log", "web.log"], { cwd }),
    runCli(["diagnose", "Why?", "--from", "orders.log", "web.log"], { cwd }),
  ]);
  expect(two).toMatchObject({ code: 0, stderr: expect.stringContaining('"web.log" is taken for the question') });
  expect(three).toMatchObject({ code: 2, stderr: expect.stringContaining("--from before each file") });
});
