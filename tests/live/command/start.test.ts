import { chownSync, existsSync, readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { cacheFolder, createLoader } from "../../../src/cli/code-cache.js";
import { ALL_CLEAR, FAILURE, INCIDENT } from "../../diagnosis/support.js";
import { connect } from "../../models/stand-ins/connect.js";
import { USAGE } from "../../models/stand-ins/server.js";
import { runCli, scratchFolder } from "../../support/cli.js";

const packageOf = (path) => /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? [];
/** The bundler writes the path of each module above its code. */
const modulesIn = (file) => readFileSync(`dist/command/${file}`, "utf8").match(/(?<=^\/\/ )\S+\.[cm]?[jt]s$/gm) ?? [];

it("loads only what a diagnosis of files needs", async () => {
  const home = scratchFolder({
    "list.cjs": 'process.on("exit", () => console.error(Object.keys(require.cache).join("\\n")));',
  });
  const env = { XDG_CACHE_HOME: home, NODE_OPTIONS: `--require ${join(home, "list.cjs")}` };
  const { code, stdout, stderr } = await runCli(["diagnose", "--from", "."], { cwd: scratchFolder(INCIDENT), env });
  expect([code, stdout]).toEqual([0, expect.stringContaining(FAILURE)]);

  // Each file of the bundle that was loaded has left its compiled code.
  const bundled = readdirSync(cacheFolder("diagnose", env)).flatMap((name) => modulesIn(`${name}.cjs`));
  expect(bundled).toContain("src/analysis/analyse.ts");
  const unneeded = [
    /^src\/sources\/(?!files\/)\w+\/server/,
    /^src\/service\//,
    /^src\/models\/(create|supervised|chat\/)/,
    /^src\/cli\/(serve|chat|demo|mcp|inspect)\//,
    /^src\/diagnosis\/(query|script)\/worker/,
    /^src\/journal\/sql\/postgres/,
    /\/(@langchain\/openai|openai|@hono|@modelcontextprotocol\/client|sql\.js|quickjs[\w-]+|@jitl|tar-stream|yauzl)\//,
  ];
  expect(bundled.filter((path) => unneeded.some((pattern) => pattern.test(path)))).toEqual([]);
  // The journal's SQLite is all that comes from outside the bundle.
  const installed = new Set(stderr.split("\n").flatMap(packageOf));
  expect([...installed].filter((name) => !name.startsWith("@libsql/")).sort()).toEqual([
    "@neon-rs/load",
    "detect-libc",
    "libsql",
  ]);
});

it("ships the licence of each package in the bundle", () => {
  const files = readdirSync("dist/command").filter((file) => file.endsWith(".cjs"));
  const packages = new Set(files.flatMap(modulesIn).flatMap(packageOf));
  const notices = readFileSync("dist/command/LICENSES.txt", "utf8");
  expect(packages).toContain("zod");
  for (const name of packages)
    expect(notices).toMatch(new RegExp(`^${name} \\S+ \\((MIT|ISC|BSD-.*|Apache-2.0)\\)$`, "m"));
});

// These two come with the installed @langchain/core, while the command has its own.
it.each(["anthropic", "bedrock"])(
  "calls tools, and counts tokens, through the optional package of %s",
  async (name) => {
    const read = { thinks: true, calls: [{ name: "read_file", args: '{"path":"web.log"}' }] } as const;
    const answer = { text: ALL_CLEAR };
    const { server, env, sent } = await connect(name, [read, answer]);
    const cwd = scratchFolder({ "web.log": "2026-03-01T09:00:00Z INFO ready\n" });
    const { stdout, stderr } = await runCli(["diagnose", "--from", ".", "--json", "--model", `${name}:claude-opus-5`], {
      cwd,
      env: { ...env, AWS_REGION: "eu-west-1" },
    });
    expect(stderr).not.toContain("oncall:");
    expect(server.refusals).toEqual([]);
    expect(sent()).toContain([...server.signatures][0]);
    expect(sent()).toMatch(/tool_?result.*INFO ready/i);
    expect(JSON.parse(stdout)).toMatchObject({ summary: "All is well.", usage: { inputTokens: 2 * USAGE.input } });
  },
);

it("says each time that a file of the bundle lacks its package", () => {
  const file = join(scratchFolder({ "a.cjs": 'require("absent-peer")' }), "a.cjs");
  const { load } = createLoader(undefined);
  expect(() => load(file)).toThrow("Cannot find module 'absent-peer'");
  expect(() => load(file)).toThrow("Cannot find module 'absent-peer'");
});

it("finds the workers of queries and scripts from the bundle", async () => {
  const calls = [
    { name: "query_evidence", args: '{"sql":"select 6000 + count(*) as n from logs"}' },
    { name: "run_script", args: '{"code":"return 7000 + 7"}' },
  ];
  const { env, sent } = await connect("gemini", [{ thinks: true, calls }, { text: ALL_CLEAR }]);
  const cwd = scratchFolder({ "web.log": "2026-03-01T09:00:00Z INFO ready\n" });
  await runCli(["diagnose", "--from", ".", "--model", "gemini:gemini-3-pro"], { cwd, env });
  expect(sent(1)).toMatch(/6001.*7007/);
});

describe("the cache of compiled code", () => {
  function bundle() {
    const root = scratchFolder({ "a.cjs": 'exports.f = () => require("./b.cjs").n', "b.cjs": "exports.n = 1" });
    function run(folder = join(root, "cache")) {
      const loader = createLoader(folder);
      const result = loader.load(join(root, "a.cjs")).f();
      loader.save();
      return result;
    }
    return { root, run, cached: join(root, "cache", "b") };
  }

  it("is written once, for its owner alone", () => {
    const { run, cached } = bundle();
    expect(run()).toBe(1);
    const first = statSync(cached, { bigint: true });
    expect(first.mode & 0o077n).toBe(0n);
    expect([run(), statSync(cached, { bigint: true }).mtimeNs]).toEqual([1, first.mtimeNs]);
  });

  it("is not used for other source of the same length", () => {
    const { root, run } = bundle();
    run();
    writeFileSync(join(root, "b.cjs"), "exports.n = 2");
    expect(run()).toBe(2);
  });

  it.each([0, 2, 100])("is written anew when only %i bytes of it are left", (size) => {
    const { run, cached } = bundle();
    run();
    truncateSync(cached, size);
    expect(run()).toBe(1);
    expect(statSync(cached).size).toBeGreaterThan(size);
  });

  it("is done without where it cannot be written", () => {
    const { root, run } = bundle();
    expect(run(join(root, "a.cjs", "cache"))).toBe(1);
  });

  it("is not written by root in the home of another user", () => {
    const { root, run } = bundle();
    if (process.geteuid?.() === 0) chownSync(root, 1, 1);
    const asRoot = vi.spyOn(process, "geteuid").mockReturnValue(0);
    onTestFinished(() => asRoot.mockRestore());
    expect([run(), existsSync(join(root, "cache"))]).toEqual([1, false]);
  });

  it("has no folder when it is switched off, or for an argument that is no command", () => {
    const env = { XDG_CACHE_HOME: "/cache" };
    expect(cacheFolder("serve", env)).toMatch(/^\/cache\/oncall\/node\d+\/serve$/);
    expect(cacheFolder("serve", { ...env, NODE_DISABLE_COMPILE_CACHE: "1" })).toBeUndefined();
    expect(cacheFolder("../serve", env)).toBeUndefined();
  });
});
