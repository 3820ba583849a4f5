import { spawn } from "node:child_process";
import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it, onTestFinished } from "vitest";
import { createAgent } from "../../../src/index.js";
import { loadSettings } from "../../../src/settings/load.js";
import { sourcesOf } from "../../../src/sources/index.js";
import { shellServer } from "../../../src/sources/shell/server.js";
import { connect, eventually, failure, folderWith } from "../../support/mcp/servers.js";
import { modelOf } from "../../support/scripted-model.js";
import { findProgram } from "../support/programs.js";

beforeAll(() => void findProgram("bwrap"));

async function open(config = {}, env = process.env) {
  const root = folderWith({ "work/notes": "kept\n", "other/notes": "kept\n" });
  const workspace = join(root, "work");
  const { mcp, call } = await connect({}, [shellServer({ workspace, ...config }, env)]);
  const bash = (command, config?) => call("Bash", { command }, config);
  const read = (path) => readFileSync(join(root, path), "utf8");
  async function converse(calls, permissions) {
    const agent = createAgent({ model: modelOf(calls.map((args) => [["Bash", args]])), tools: mcp.tools, permissions });
    const { messages } = await agent.invoke({ messages: [{ role: "user", content: "Tidy up." }] });
    return messages.filter(({ type }) => type === "tool").map(({ content }) => content);
  }
  return { root, workspace, bash, read, converse, call };
}

/** A `sleep` that is told from every other by its length. */
function sleeper() {
  const seconds = `90.${process.hrtime.bigint()}`;
  const commandOf = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8");
    } catch {
      return "";
    }
  };
  const count = () => readdirSync("/proc").filter((pid) => commandOf(pid) === `sleep\0${seconds}\0`).length;
  return { sleep: `sleep ${seconds}`, count };
}

it("reads everything and writes nothing by default", async () => {
  const { bash, read } = await open();
  expect(await bash("cat notes ../other/notes")).toBe("kept\nkept");
  expect(await bash("echo changed > notes")).toMatch(
    /Read-only file system\n\[Exit code 1\]\n.*set sandbox and reason/,
  );
  expect(await bash("grep CapEff /proc/self/status")).toMatch(/\s0+$/);
  expect(await bash('file=$(mktemp) && echo scratch > "$file" && cat "$file"')).toBe("scratch");
  expect(read("work/notes")).toBe("kept\n");
});

it("writes only in the workspace in workspace-write, also through a link", async () => {
  const { bash, read } = await open({ sandbox: "workspace-write" });
  await bash("echo changed > notes; echo changed > ../other/notes; ln -s ../other/notes link; echo changed > link");
  expect([read("work/notes"), read("other/notes")]).toEqual(["changed\n", "kept\n"]);
});

it("runs a listed read in the read-only sandbox, so one that writes after all changes nothing", async () => {
  const { bash, read } = await open({ sandbox: "workspace-write", readOnly: ["sort *"] });
  expect(await bash("sort -o notes /dev/null")).toContain("Read-only file system");
  expect(read("work/notes")).toBe("kept\n");
});

it("hides the listed files and folders, whether nested, linked or missing", async () => {
  const vault = folderWith({ "keys/a": "private", token: "private", open: "public" });
  symlinkSync(join(vault, "token"), join(vault, "link"));
  const { bash } = await open({ hide: ["keys", "keys/a", "link", "absent"].map((name) => join(vault, name)) });
  const output = await bash(`cd ${vault}; cat open keys/a token`);
  expect(output).toContain("public");
  expect(output).not.toContain("private");
});

it("hides the tokens of MCP logins and the files of secrets unasked", async () => {
  const home = folderWith({
    "logins/a.json": "private",
    "own.json": "private",
    credentials: "A=private",
    ".env": "B=private",
    mounted: "private",
    note: "public",
    "oncall.yaml":
      "shell: {}\njournal: { file: mounted }\nmcpServers: { s: { url: 'http://127.0.0.1:9', oauth: { tokenFile: own.json } } }",
  });
  const [shell] = sourcesOf(loadSettings({ cwd: home, env: { ONCALL_HOME: home } }));
  const { call } = await connect({}, [await shell.open()]);
  const output = await call("Bash", {
    command: `cd ${home}; cat note logins/a.json own.json credentials .env mounted`,
  });
  expect(output).toContain("public");
  expect(output).not.toContain("private");
});

it("shows a command neither our environment nor any other process's", async () => {
  const env = { ...process.env, PAYMENTS: "not-for-commands" };
  const neighbour = spawn("sleep", ["60"], { env });
  onTestFinished(() => void neighbour.kill());
  const { bash } = await open({ env: { REGION: "north" } }, env);
  const output = await bash(`env; cat /proc/${neighbour.pid}/environ`);
  expect(output).toContain("REGION=north");
  expect(output).not.toContain("not-for-commands");
});

it("widens the sandbox for one approved call, whatever the mode and rules let through", async () => {
  const { converse, read } = await open({ readOnly: ["touch *"] });
  const asked = [];
  const approve = async ({ args }) => asked.push(args.reason) > 0 && args.sandbox === "workspace-write";
  const results = await converse(
    [
      { command: "echo 1 >> notes", sandbox: "workspace-write" },
      { command: "echo 2 >> notes", sandbox: "workspace-write", reason: "To take a note." },
      { command: "echo 3 >> notes" },
      { command: "touch ../other/new", sandbox: "none", reason: "To leave the workspace." },
    ],
    { mode: "normal", preapproved: ["Bash"], approve },
  );
  expect(asked).toEqual(["To take a note.", "To leave the workspace."]);
  expect(results).toEqual(
    [/needs a reason/, /no output/, /Read-only/, /^\[denied/].map((text) => expect.stringMatching(text)),
  );
  expect(read("work/notes")).toBe("kept\n2\n");
});

it("leaves no process behind when a command ends, runs out of time or is cancelled", async () => {
  const { bash } = await open({ timeoutMs: 3_000 });
  const { sleep, count } = sleeper();
  const children = `setsid ${sleep} & (trap '' TERM; ${sleep}) & echo begun`;

  const ending = bash(`${children}; sleep 1.5`);
  await eventually(() => expect(count()).toBe(2));
  expect(await ending).toBe("begun");
  await eventually(() => expect(count()).toBe(0));

  expect((await failure(bash(`${children}; wait`))).message).toMatch(/stopped after 3 s.*begun/s);
  await eventually(() => expect(count()).toBe(0));

  const controller = new AbortController();
  const cancelled = failure(
    (await open({ timeoutMs: 80_000 })).bash(`${children}; wait`, { signal: controller.signal }),
  );
  await eventually(() => expect(count()).toBe(2));
  controller.abort();
  await cancelled;
  await eventually(() => expect(count()).toBe(0));
});

it("refuses every call when bubblewrap is missing or may not make a sandbox", async () => {
  const bin = folderWith();
  const { root, call } = await open({}, { PATH: bin });
  const command = `echo > ${root}/made`;
  for (const more of [{}, { sandbox: "none", reason: "There is no sandbox." }]) {
    expect(await failure(call("Bash", { command, ...more }))).toMatchObject({
      kind: "user_fixable",
      message: expect.stringContaining("bubblewrap is not installed"),
    });
  }
  // The real program, made to fail while it sets up.
  writeFileSync(join(bin, "bwrap"), `#!/bin/sh\nexec ${findProgram("bwrap")} --bind ${bin}/absent /x "$@"\n`, {
    mode: 0o755,
  });
  expect((await failure(call("Bash", { command }))).message).toMatch(/no sandbox \(bwrap: .*absent/);
  expect(existsSync(join(root, "made"))).toBe(false);
});
