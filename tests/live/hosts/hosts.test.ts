import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { answersHttp, freePort, LOOPBACK, startProgram } from "../support/programs.js";

const project = mkdtempSync(join(tmpdir(), "oncall-hosts-"));
const inherited = Object.entries(process.env).filter(([name]) => !/^LANG(SMITH|CHAIN|GRAPH)_/.test(name));
const env = { ...Object.fromEntries(inherited), LANGGRAPH_CLI_NO_ANALYTICS: "1", LANGSMITH_TRACING: "false" };
const run = async (program, args, cwd = project) => (await promisify(execFile)(program, args, { cwd, env })).stdout;
const play = async (...args) => JSON.parse(await run(process.execPath, ["scenarios.js", ...args]));
const TSC = resolve("node_modules/typescript/bin/tsc");

// These packages are large, so they are installed beside the packed harness here, and are no dependencies of ours.
beforeAll(async () => {
  cpSync(new URL("project", import.meta.url), project, { recursive: true });
  await run("npm", ["run", "build"], ".");
  const packed = await run("npm", ["pack", "--ignore-scripts", "--silent", "--pack-destination", project], ".");
  await run("npm", ["install", "--ignore-scripts", "--no-audit", "--no-fund", `./${packed.trim().split("\n").at(-1)}`]);
}, 900_000);
afterAll(() => rmSync(project, { recursive: true, force: true }));

const APPROVED = { asked: "db", before: [], restarted: ["db"], answer: "All well." };

it("runs under langgraphjs dev, and takes an approval through its SDK client, once", async () => {
  const port = String(await freePort());
  const url = `http://${LOOPBACK}:${port}`;
  const args = [
    "node_modules/.bin/langgraphjs",
    "dev",
    "--host",
    LOOPBACK,
    "--port",
    port,
    "--no-browser",
    "--no-reload",
  ];
  const server = await startProgram(process.execPath, args, { cwd: project, env, ready: answersHttp(`${url}/ok`) });
  onTestFinished(() => server.stop());
  expect(await play("server", url)).toEqual({
    events: ["end", "messages", "metadata", "updates", "values"],
    statuses: ["interrupted", "idle"],
    asked: "db",
    results: ["[denied", "restarted db, restart 1"],
    history: 3,
    afterSecondClick: ["[denied"],
    nodes: ["__end__", "__start__", "model_request", "tools"],
    fields: ["messages", "team"],
    subgraphs: {},
  });
  expect(await play("protocol", url)).toEqual({ asked: "db", results: ["[denied", "restarted db, restart 2"] });
});

it("works for a supervisor", async () => {
  const results = ["Successfully transferred to fixer", "[denied", "restarted db, restart 1"];
  expect(await play("supervisor")).toEqual({
    ...APPROVED,
    results: [...results, "Successfully transferred back to supervisor"],
  });
});

it("hands over in a swarm, and back", async () => {
  const results = ["Successfully transferred to fixer", "[denied", "restarted db, restart 1"];
  expect(await play("swarm")).toEqual({ ...APPROVED, results: [...results, "Successfully transferred to triage"] });
});

it("governs a deep agent and its sub-agent, and names the one that it cannot reach", async () => {
  expect(await play("deepagents")).toEqual({
    asked: "db",
    before: ["web"],
    restarted: ["web", "db"],
    results: ["[denied", "Done.", "Done.", "[not executed"],
    answer: "So far: nothing.",
    warnings: [expect.stringMatching(/^The tool task .* cannot reach/)],
  });
});

it("ends a tool call in the AI SDK's UI stream at a limit", async () => {
  const parts = await play("ui");
  const { toolCallId } = parts.find(({ type }) => type === "tool-input-available");
  expect(parts.slice(-2)).toMatchObject([
    { type: "tool-output-error", toolCallId, errorText: expect.stringMatching(/^\[not executed/) },
    { type: "text-delta", delta: "So far: nothing." },
  ]);
});

it("has types that createSupervisor, deepagents and useStream accept", async () => {
  const flags = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2023"];
  expect(await run(process.execPath, [TSC, "types.ts", ...flags]).catch(({ stdout }) => stdout)).toBe("");
});
