import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { approvalsCommand, threadsCommand, writesCommand } from "../../src/cli/threads/commands.js";
import { optionsOf } from "../../src/diagnosis/configured.js";
import { createDiagnoser } from "../../src/diagnosis/diagnoser.js";
import { locateJournal } from "../../src/settings/journal.js";
import { loadSettings } from "../../src/settings/load.js";
import { classifyError } from "../../src/util/errors.js";
import { diagnoserOn, INCIDENT } from "../diagnosis/support.js";
import { ANSWERED, append, asked, on, open, restartingAgent } from "../journal/support.js";
import { runCli, scratchFolder } from "../support/cli.js";
import { startOpenAiServer } from "../support/openai-server.js";

const COMMANDS = { threads: threadsCommand, approvals: approvalsCommand, writes: writesCommand };
const HOSTILE = "\x1b]0;owned\x07\x1b[2J\x9b2J\u202eslow\nSECOND LINE";
const ANSWER = JSON.stringify({ summary: "The pool was exhausted.", suspects: [], ruledOut: [], nextSteps: [] });

/** A journal, and the commands on it, run in this process. With a `script`, also a model and a server that restarts. */
async function setUp(script?) {
  const server = script && (await startOpenAiServer(script));
  const tools = [{ name: "restart", inputSchema: { type: "object", properties: { container: { type: "string" } } } }];
  /** The server starts only while this file exists. */
  const needs = join(scratchFolder({ up: "" }), "up");
  const args = [join(process.cwd(), "tests/support/mcp/stdio-server.mjs"), JSON.stringify({ tools, needs })];
  const agent = server && {
    model: "local:scripted",
    providers: { local: { baseUrl: server.url } },
    mcpServers: { ops: { command: process.execPath, args } },
  };
  const folder = scratchFolder({
    "oncall.yaml": JSON.stringify({ journal: "a.db", ...agent }),
    "bare.yaml": "journal: a.db",
  });
  const config = join(folder, "oncall.yaml");
  vi.stubEnv("ONCALL_CONFIG", config).stubEnv("ONCALL_MODEL", "");
  onTestFinished(() => void vi.unstubAllEnvs());
  const journal = await open(join(folder, "a.db"));

  async function oncall(name, ...rest) {
    const result = { stdout: "", stderr: "", error: undefined };
    const spies = ["stdout", "stderr"].map((stream) =>
      vi.spyOn(process[stream], "write").mockImplementation((text) => {
        result[stream] += text;
        return true;
      }),
    );
    result.error = await COMMANDS[name]()
      .parseAsync(rest, { from: "user" })
      .then(
        () => undefined,
        (error) => error,
      );
    for (const spy of spies) spy.mockRestore();
    return result;
  }

  /** Returns the id of the request that the diagnosis waits on. */
  async function diagnose() {
    const diagnoser = await createDiagnoser({ ...optionsOf(loadSettings()), journal });
    await diagnoser.diagnose({ threadId: "t", question: "Why is checkout slow?" }).finally(diagnoser.close);
    return (await journal.approvals())[0]?.id;
  }
  const restarts = async () =>
    (await journal.read("t"))
      .filter(({ type, outcome }) => type === "tool_result" && outcome === "done")
      .map(({ messages }) => messages[0].text);
  return { folder, config, server, journal, oncall, diagnose, restarts, needs };
}

const restart = (container) => ({ calls: [{ name: "ops__restart", args: { container } }] });

it("judges, hands over, scores, writes up and deletes a thread", async () => {
  const { journal, oncall } = await setUp();
  const run = async (...args) => {
    const { stdout, error } = await oncall("threads", ...args);
    return error?.message ?? stdout;
  };
  await (await diagnoserOn(INCIDENT, { journal })).diagnose({ threadId: "t", question: "Why 500s?" });
  expect(await run("score")).toContain("No thread has a verdict");
  expect(await run("verdict", "t", "right", "--cause", HOSTILE, "--by", "ana")).toMatch(/orders is right, says ana/);
  const outputs = [
    [await run("show", "t"), /Verdict: right, says ana; cause: .*slow/],
    [await run("list", "--since", "12h"), /^t .* Why 500s\? +orders +right +-$/m],
    [await run("list", "--markdown"), /Nothing is open.*Suspect: orders/s],
    [await run("list", "--search", "ledger slow"), /^t /m],
    [await run("score"), /right in 1 of 1 judged thread/],
    [await run("export", "t", "--postmortem"), /^# Postmortem draft: Why 500s/],
  ];
  for (const [output, expected] of outputs) {
    expect(output).toMatch(expected);
    expect(output.replaceAll("\n", "")).not.toMatch(/\p{C}/u);
  }
  expect(await run("list", "--since", "soon")).toContain('Cannot read "soon"');
  expect(await run("delete", "t")).toBe("Deleted thread t.\n");
  expect(await run("verdict", "t", "wrong")).toContain('There is no thread "t"');
});

it("checks whether a thread's incident is over, and stores that with its evidence", async () => {
  const { journal, oncall } = await setUp();
  onTestFinished(() => {
    process.exitCode = undefined;
  });
  const now = Date.now();
  const logOf = (ages) =>
    Array.from({ length: ages }, (_, at) => {
      const line = at >= 100 && at < 200 ? "ERROR the ledger is locked" : "INFO served a request";
      return `${new Date(now - (400 - at) * 1000).toISOString()} ${line}`;
    }).join("\n");
  await (await diagnoserOn({ "orders.log": logOf(200) }, { journal })).diagnose({ threadId: "t" });
  const check = async (ages) => {
    const folder = scratchFolder({ "orders.log": logOf(ages) });
    const { stdout, error } = await oncall("threads", "check", "t", "--from", folder);
    return [error ?? stdout, process.exitCode];
  };
  expect(await check(200)).toEqual([expect.stringMatching(/^Cannot tell/), 4]);
  expect(await check(400)).toEqual([expect.stringMatching(/^Recovered at.*✓ \S*orders.log:400/s), 0]);
  const [quote] = (await journal.thread("t")).recovery.evidence;
  expect(await journal.readEvidence("t", quote.evidenceId)).toContain(quote.text);
});

describe("oncall threads settle", () => {
  const started = (id, container) => ({ type: "tool_started", call: { id, name: "restart", args: { container } } });

  it("keeps unknown writes in view on any thread, until each has a person's word", async () => {
    const { journal, oncall } = await setUp();
    await append(journal, "t", asked("Fix it"), started("a", HOSTILE), started("b", "db"), ANSWERED);
    const [first, second] = (await journal.thread("t")).unsettled.map(({ id }) => id);
    const settle = (...flags) => oncall("threads", "settle", "t", ...flags);
    expect(await oncall("threads", "list")).toMatchObject({
      stdout: expect.stringContaining(", 2 unsettled"),
      stderr: expect.stringContaining("oncall threads settle t"),
    });
    for (const args of [
      ["show", "t"],
      ["show", "t", "--entries"],
      ["settle", "t"],
    ]) {
      const { stdout } = await oncall("threads", ...args);
      expect(stdout).toContain(`oncall threads settle t --write ${second} --did-not-happen`);
      expect(stdout).not.toContain("\x1b");
    }

    expect((await settle("--happened")).error.message).toContain("2 writes are unsettled");
    expect((await settle("--happened", "--write", "no")).error.message).toContain('no unsettled write "no"');
    expect((await settle("--happened", "--write", first, "--by", "ana")).stdout).toContain("took effect, says ana");
    expect((await settle("--happened", "--write", first)).stdout).toContain("settled already");
    expect((await settle("--did-not-happen", "--write", first)).error.message).toContain("The first word holds");
    expect((await settle("--did-not-happen", "--by", "bo")).stdout).toContain('{"container":"db"}');
    expect((await settle()).stdout).toBe("No write on this thread is unsettled.\n");
    expect((await oncall("threads", "show", "t")).stdout).toContain("did not take effect, says bo: restart");
  });

  it("is named at the end of a diagnosis, and of a resumed one, whose write got no reply", async () => {
    const dies = { calls: [{ name: "ops__die", args: {} }] };
    const { folder, config, oncall, diagnose } = await setUp([dies, ANSWER, dies, ANSWER]);
    const resumed = await oncall("approvals", "approve", await diagnose());
    expect(resumed.stderr).toMatch(/Outcome unknown\n {2}ops__die.*oncall threads settle t --write \S+ --happened/s);

    const permissions = { preapproved: ["ops__die"] };
    const eager = join(folder, "eager.yaml");
    writeFileSync(eager, JSON.stringify({ ...JSON.parse(readFileSync(config, "utf8")), permissions }));
    const { stdout, stderr } = await runCli(["diagnose", "Why?", "--json", "--config", eager]);
    const { threadId, actions } = JSON.parse(stdout);
    expect(stderr).toContain(`oncall threads settle ${threadId} --write ${actions[0].writeId} --happened`);
  });
});

describe("oncall approvals", () => {
  it("runs the approved call from another process, and a second click changes nothing", async () => {
    const { config, oncall, diagnose, restarts } = await setUp([restart("api"), ANSWER]);
    const id = await diagnose();
    expect((await oncall("approvals", "list")).stdout).toMatch(
      new RegExp(`ops__restart {"container":"api"}.*approve ${id}`, "s"),
    );
    expect(JSON.parse((await oncall("threads", "show", "t", "--json")).stdout).approvals).toMatchObject([{ id }]);

    const first = await runCli(["approvals", "approve", id, "--by", "ana", "--json", "--config", config]);
    expect(first).toMatchObject({ code: 0, stderr: 'ops__restart {"container":"api"} was approved by ana.\n' });
    expect(JSON.parse(first.stdout)).toMatchObject({ stopReason: "answered", actions: [{ status: "done" }] });
    expect(JSON.parse((await oncall("threads", "show", "t", "--json")).stdout).report).toEqual(
      JSON.parse(first.stdout),
    );

    expect(await oncall("approvals", "approve", id)).toMatchObject({
      error: undefined,
      stderr: expect.stringContaining("already approved by ana"),
    });
    expect((await oncall("approvals", "reject", id)).error.message).toContain("The first decision holds");
    expect(await restarts()).toEqual([expect.stringContaining('restart {"container":"api"}')]);
  });

  it("runs edited arguments, shows the next request, and tells the model why that was rejected", async () => {
    const { server, journal, oncall, diagnose, restarts } = await setUp([restart("api"), restart("db"), ANSWER]);
    const { stderr } = await oncall("approvals", "approve", await diagnose(), "--args", '{"container":"canary"}');
    const [next] = await journal.approvals();
    expect(stderr).toContain(`oncall approvals approve ${next.id}`);
    await oncall("approvals", "reject", next.id, "--reason", "not the database");
    expect(await restarts()).toEqual([expect.stringContaining('restart {"container":"canary"}')]);
    expect(server.requests.at(-1).messages.at(-1).content).toContain("not the database");
  });

  it("uses up no request on bad arguments or a config without the tool, and can leave the run to another process", async () => {
    const { folder, journal, oncall, diagnose, restarts } = await setUp([restart("api"), ANSWER]);
    const id = await diagnose();
    const bare = ["--config", join(folder, "bare.yaml")];
    expect((await oncall("approvals", "approve", id, "--args", "[1]")).error.message).toContain(
      "must be a JSON object",
    );
    expect((await oncall("approvals", "approve", id, ...bare)).error.message).toContain(
      "does not offer, so nothing was changed",
    );
    expect(await journal.approvals()).toHaveLength(1);

    await oncall("approvals", "approve", id, "--no-resume", ...bare);
    expect((await oncall("threads", "resume", "t", ...bare)).error.message).toContain("does not offer");
    expect((await oncall("threads", "show", "t")).stdout).toContain("To continue: oncall threads resume t");
    expect(await restarts()).toEqual([]);
    expect((await oncall("threads", "resume", "t")).stdout).toContain("The pool was exhausted.");
    expect(await restarts()).toHaveLength(1);
  });

  it("records an approval while the tool's server is down, and runs the call once it is back", async () => {
    const { journal, oncall, diagnose, restarts, needs } = await setUp([restart("api"), ANSWER]);
    const id = await diagnose();
    rmSync(needs);
    const { error, stderr } = await oncall("approvals", "approve", id, "--by", "ana");
    expect(error).toBeUndefined();
    expect(stderr).toMatch(/approved by ana.*has not run.*ops is down.*before it expires at.*threads resume t\n/s);
    expect((await oncall("threads", "resume", "t")).error.message).toContain("once the server is back");
    expect([await journal.approvals(), await restarts()]).toEqual([[], []]);
    writeFileSync(needs, "");
    await oncall("threads", "resume", "t");
    expect(await restarts()).toHaveLength(1);
  });

  it("records a rejection while the tool's server is down, and goes on", async () => {
    const { oncall, diagnose, needs } = await setUp([restart("api"), ANSWER]);
    const id = await diagnose();
    rmSync(needs);
    const { stdout } = await oncall("approvals", "reject", id, "--reason", "peak time", "--by", "ana");
    expect(stdout).toContain("rejected (peak time)");
    expect((await oncall("threads", "show", "t", "--entries")).stdout).toContain("ana: rejected (peak time)");
  });

  it("says what withdrew a request", async () => {
    const { journal, oncall } = await setUp();
    await restartingAgent(journal).agent.invoke({ messages: "Restart it." }, on("t"));
    const [{ id }] = await journal.approvals();
    await journal.fork("t", { at: (await journal.read("t"))[0].id, by: "ana" });
    const { error } = await oncall("approvals", "approve", id);
    expect(error.message).toBe("This request was withdrawn: ana forked the thread.");
    expect((await oncall("threads", "show", "t")).stdout).toContain("was withdrawn (ana forked the thread)");
  });

  it("decides for another program's agent, which then acts on it", async () => {
    const { journal, oncall } = await setUp();
    const { agent, restarted } = restartingAgent(journal);
    await agent.invoke({ messages: "Restart it." }, on("t"));
    const { approvals } = JSON.parse((await oncall("approvals", "list", "--json")).stdout);
    expect((await oncall("approvals", "approve", approvals[0].id)).stderr).toContain("its own program resumes it");
    expect((await oncall("threads", "resume", "t")).error.message).toContain("no diagnosis");
    await agent.invoke(null, on("t"));
    expect(restarted).toEqual(["api"]);
  });

  it("fails on an expired request, and says how to go on", async () => {
    const { journal, oncall } = await setUp();
    await restartingAgent(journal).agent.invoke({ messages: "Restart it." }, on("it's"));
    const [{ id, expiresAt }] = await journal.approvals();
    vi.setSystemTime(expiresAt + 1);
    onTestFinished(() => void vi.useRealTimers());
    expect((await oncall("approvals", "approve", id)).error.message).toMatch(/expired.*resume 'it'\\''s'$/);
  });
});

describe("oncall threads", () => {
  it("forks at a numbered entry with another model, and keeps the report of the branch that was left", async () => {
    const { server, journal, oncall, diagnose } = await setUp([ANSWER, ANSWER.replace("pool", "disk")]);
    await diagnose();
    const last = `${(await journal.thread("t")).entries}`;
    expect((await oncall("threads", "fork", "t", "--at", "1", "--model", "nobody:x")).error.message).toContain(
      "nobody",
    );
    await oncall("threads", "fork", "t", "--at", "1", "--model", "local:other", "--summary", "It is not the pool.");
    expect((await oncall("threads", "resume", "t")).stdout).toContain("The disk was exhausted.");
    expect(server.requests[1].model).toBe("other");
    expect(JSON.stringify(server.requests[1].messages)).toContain("It is not the pool.");
    expect((await oncall("threads", "show", "t", "--at", last)).stdout).toContain("The pool was exhausted.");
    const { stdout } = await oncall("threads", "show", "t", "--entries");
    expect(stdout).toMatch(new RegExp(`^1\\* .*run_started.*^${last} .*run_ended.*forked .*continues entry 1$`, "ms"));
  });

  it("lists in pages, exports, and prunes", async () => {
    const { journal, oncall } = await setUp();
    await append(journal, "a", asked("Why?"), ANSWERED);
    await append(journal, "b", asked("How?"));
    const { stdout, stderr } = await oncall("threads", "list", "--limit", "1");
    expect(stdout).toMatch(/^THREAD.*\nb .* Cut off +0 +How\?\n$/);
    expect((await oncall("threads", "list", "--standing", "Cut off")).stdout).toMatch(/^THREAD.*STANDING.*\nb .*\n$/);
    const rest = await oncall("threads", "list", "--json", "--cursor", stderr.trim().split(" ").at(-1));
    expect(JSON.parse(rest.stdout)).toMatchObject({ threads: [{ id: "a", stopReason: "answered" }], next: null });
    expect(JSON.parse((await oncall("threads", "export", "a")).stdout)).toEqual(await journal.export("a"));

    vi.setSystemTime(Date.now() + 2 * 86_400_000);
    onTestFinished(() => void vi.useRealTimers());
    expect((await oncall("threads", "prune", "--older-than", "3d")).stdout).toContain("Deleted 0 threads");
    expect((await oncall("threads", "prune", "--older-than", "1d", "--dry-run")).stdout).toMatch(
      /^a\nb\nWould delete 2/,
    );
    expect(JSON.parse((await oncall("threads", "prune", "--older-than", "1d", "--json")).stdout)).toEqual({
      threads: ["a", "b"],
    });
    expect((await oncall("threads", "list")).stdout).toBe("There are no threads.\n");
  });

  it("keeps a credential in a reason or a summary from the journal, the model and an export", async () => {
    const { server, journal, oncall, diagnose } = await setUp([restart("api"), ANSWER, ANSWER]);
    const words = (label) => `${label} postgres://app:hunter2secret@db/books`;
    await oncall("approvals", "reject", await diagnose(), "--reason", words("refused"));
    await oncall("threads", "fork", "t", "--at", "1", "--summary", words("forked"));
    await oncall("threads", "resume", "t");
    await oncall("writes", "stop", "--reason", words("frozen"));
    const kept = JSON.stringify([await journal.export("t"), await journal.writesStopped(), server.requests]);
    for (const label of ["refused", "forked", "frozen"]) expect(kept).toContain(`${label} postgres://app:***@db`);
    expect(kept).not.toContain("hunter2");
  });

  it("prints stored text as text", async () => {
    const { journal, oncall } = await setUp();
    const approval = {
      id: "a1",
      call: { id: "c", name: HOSTILE, args: { HOSTILE } },
      input: {},
      reason: HOSTILE,
      expiresAt: 9e15,
    };
    await append(
      journal,
      HOSTILE,
      asked(HOSTILE),
      { type: "note", text: HOSTILE, from: HOSTILE },
      { type: "approval_requested", approval },
    );
    await journal.stopWrites({ by: HOSTILE, reason: HOSTILE });
    for (const args of [
      ["threads", "list"],
      ["threads", "list", "--json"],
      ["threads", "show", HOSTILE],
      ["threads", "export", HOSTILE],
      ["approvals", "list"],
      ["writes", "status"],
    ]) {
      const { stdout } = await oncall(...args);
      expect(stdout).toContain("slow");
      expect(stdout).not.toMatch(/[^\P{Cc}\n]|\u202e|^SECOND/mu);
    }
  });

  it.each([
    ["threads show gone", 'no thread "gone"'],
    ["threads resume gone", 'no thread "gone"'],
    ["threads export gone", 'no thread "gone"'],
    ["threads show t --evidence e9", 'no evidence "e9"'],
    ["threads fork t --at 9", "a number from 1 to 1"],
    ["threads list --limit many", "whole number"],
    ["threads prune --older-than 30", "an age such as 30d"],
    ["threads prune --older-than 6m", "minutes or months"],
    ["threads prune --older-than 2999-01-01", "a past date"],
    ["approvals approve gone", "no such request"],
  ])("refuses `%s` as wrong usage", async (line, message) => {
    const { journal, oncall } = await setUp();
    await append(journal, "t", asked("Why?"));
    const { error } = await oncall(...line.split(" "));
    expect([classifyError(error), error.message]).toEqual(["user_fixable", expect.stringContaining(message)]);
  });
});

it("stops and allows the writes of an agent that is already there", async () => {
  const { folder, journal, oncall } = await setUp();
  const { agent, restarted } = restartingAgent(journal, { permissions: {} });
  const { stdout } = await oncall("writes", "stop", "--by", "ana", "--reason", "freeze");
  expect(stdout).toContain(`Writes on ${join(folder, "a.db")} are stopped by ana`);
  await agent.invoke({ messages: "Restart it." }, on("a"));
  expect(restarted).toEqual([]);
  await oncall("writes", "allow");
  await agent.invoke({ messages: "Restart it." }, on("b"));
  expect(restarted).toEqual(["api"]);
});

describe("the journal key", () => {
  const journalOf = (text, env = {}) =>
    locateJournal(loadSettings({ cwd: scratchFolder({ "oncall.yaml": text }), env }).journal, env);

  it("defaults to a file in the state folder, and takes a URL from the environment", () => {
    expect(journalOf("", { XDG_STATE_HOME: "/state" })).toBe("/state/oncall/oncall.db");
    expect(journalOf("journal: { env: DB }", { DB: "postgres://db/oncall\n" })).toBe("postgres://db/oncall");
  });

  it("refuses a URL in the file without repeating it, and a variable that holds none", () => {
    expect(() => journalOf("journal: postgres://app:hunter2@db/oncall")).toThrow(/^(?!.*hunter2).*{ env: NAME }/);
    expect(() => journalOf("journal: { env: DB }")).toThrow("needs the environment variable DB");
    expect(() => journalOf("journal: { env: DB }", { DB: "db/oncall" })).toThrow("must hold a postgres:// URL");
  });
});
