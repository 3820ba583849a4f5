import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { loadSettings } from "../../src/settings/load.js";
import { oncallHome } from "../../src/settings/paths.js";
import { configSchema } from "../../src/settings/schema.js";
import { resolveServers } from "../../src/settings/servers.js";
import { UserFixableError } from "../../src/util/errors.js";
import { scratchFolder } from "../support/cli.js";

const EXAMPLE = readFileSync("config/oncall.example.yaml", "utf8");
const load = (text, env = {}) => loadSettings({ cwd: scratchFolder({ "oncall.yaml": text }), env });

function problemIn(text) {
  try {
    load(text);
  } catch (error) {
    expect(error).toBeInstanceOf(UserFixableError);
    expect(error.message).not.toContain("\n");
    return error.message;
  }
  throw new Error("The config was accepted.");
}

describe("finding the config", () => {
  it("uses the command's defaults when there is none, and names no model", () => {
    expect(loadSettings({ cwd: scratchFolder(), env: { OPENAI_API_KEY: "k" } })).toMatchObject({
      file: undefined,
      model: undefined,
      permissions: { mode: "ask_destructive" },
      limits: { maxTokens: 300_000, maxDurationMs: 600_000, toolTimeoutMs: 60_000 },
    });
  });

  it("prefers the flag to ONCALL_CONFIG, and that to oncall.yaml", () => {
    const cwd = scratchFolder({ "a.yaml": "model: x:a", "b.yaml": "model: x:b", "oncall.yaml": "model: x:c" });
    const env = { ONCALL_CONFIG: "b.yaml" };
    const found = [{ file: "a.yaml", env }, { env }, { env: { ONCALL_CONFIG: "" } }];
    expect(found.map((options) => loadSettings({ cwd, ...options }).model)).toEqual(["x:a", "x:b", "x:c"]);
  });

  it("does not overlook oncall.yml", () => {
    expect(loadSettings({ cwd: scratchFolder({ "oncall.yml": "model: x:a" }), env: {} }).model).toBe("x:a");
  });

  it("lets ONCALL_MODEL override the file", () => {
    expect(load("model: x:a", { ONCALL_MODEL: "x:b" }).model).toBe("x:b");
  });

  it.each([
    ["gone.yaml", "gone.yaml does not exist"],
    ["etc", "etc is a folder"],
    ["etc/big", "larger than 1 MB"],
    ["etc/wide", "Save it as UTF-8"],
  ])("refuses %s", (file, message) => {
    const cwd = scratchFolder({ "etc/big": "#".repeat(1_000_001), "etc/wide": Buffer.from("model: x:a", "utf16le") });
    expect(() => loadSettings({ cwd, file, env: {} })).toThrow(message);
  });
});

describe("reading the config", () => {
  it("resolves paths against the file, not the working folder", () => {
    const text = "runbooks: books\nsources: [../logs, ~/logs]\nmcpServers: { a: { command: x, args: [--port, 80] } }";
    const cwd = scratchFolder({ "etc/team.yaml": text });
    expect(loadSettings({ cwd, file: "etc/team.yaml", env: { HOME: "/home/sre" } })).toMatchObject({
      runbooks: [join(cwd, "etc/books")],
      sources: [join(cwd, "logs"), "/home/sre/logs"],
      mcpServers: { a: { cwd: join(cwd, "etc"), args: ["--port", "80"] } },
    });
  });

  it("lays limits over the defaults one by one", () => {
    const { limits } = load("limits: { maxTokens: .inf, maxSteps: 5 }");
    expect(limits).toEqual({ maxTokens: Infinity, maxSteps: 5, maxDurationMs: 600_000, toolTimeoutMs: 60_000 });
  });

  it.each(["", "# nothing\n", "limits:\n  maxTokens:\npermissions:\n  mode:\n"])(
    "takes %j for the defaults",
    (text) => {
      expect(load(text)).toMatchObject({ limits: { maxTokens: 300_000 }, permissions: { mode: "ask_destructive" } });
    },
  );

  it("reads a file saved on Windows", () => {
    const { model, permissions } = load("\uFEFFmodel: x:a\r\npermissions:\r\n  deny:\r\n    - restart(prod-*)\r\n");
    expect([model, permissions.deny]).toEqual(["x:a", ["restart(prod-*)"]]);
  });

  it("loses no rule to old line endings or a pasted no-break space", () => {
    const text = "# ours\rpermissions:\r  deny:\u00a0\r    - Bash(git\u00a0push *)\r";
    expect(load(text).permissions.deny).toEqual(["Bash(git push *)"]);
  });

  it("allows bypass only in development", () => {
    const text = "permissions: { mode: bypass }";
    expect(problemIn(text)).toMatch(/^oncall.yaml: .*bypass.*NODE_ENV=development/);
    expect(load(text, { NODE_ENV: "development" }).permissions.mode).toBe("bypass");
  });

  it.each([
    [
      "model: x:a\npermisions: {}",
      /^oncall.yaml:2: the config has an unknown key "permisions".*Did you mean permissions\?$/,
    ],
    ["limits:\n  maxSteps: 3\n  max_tokens: 9", /^oncall.yaml:3: limits has an unknown key.*Did you mean maxTokens\?$/],
    ["providers:\n  a:\n    baseURL: x", /:3: providers.a has an unknown key.*Did you mean baseUrl\?/],
    ["limits:\n  maxSteps: many", /:2: limits.maxSteps must be a whole number/],
    ['limits:\n  maxSteps: "20"', /:2: limits.maxSteps must be a number without quotes/],
    ["permissions:\n  mode: readonly", /:2: permissions.mode must be one of.*Did you mean read_only\?/],
    ["permissions:\n  deny: restart", /:2: permissions.deny must be a list/],
    ["permissions:\n  deny:\n    - a\n    - b: c", /:4: permissions.deny\[1\] must be text.*quotes/],
    ["permissions:\n  deny: [restart(a=1, b=2)]", /Rule "restart\(a=1".*in quotes/],
    ["permissions:\n  deny:\n    - *_delete", /starts with \* in quotes/],
    ["prices:\n  m: { input: 1 }", /:2: prices.m.output is missing/],
    ["limits: { maxCostUsd: 1 }", /maxCostUsd needs prices/],
    ["providers: { a: { body: { stream: true } } }", /providers.a.body cannot set/],
    ["mcpServers: { a: { comand: x } }", /"a".*"command"/],
    ["mcpServers: { a: { command: x, trusted: yes } }", /"a".*trusted.*boolean/],
    ["model: x:a\nmodel: x:b", /:2: not valid YAML.*unique/],
    ["limits:\n\tmaxSteps: 3", /:2: not valid YAML.*Tabs/],
    ["model: !env MODEL", /:1: not valid YAML.*tag/],
    ["model: x:a\n---\nmodel: x:b", /:2: a second document/],
    ["- model", /the config must be a mapping/],
  ])("says where and how to fix %j", (text, message) => {
    expect(problemIn(text)).toMatch(message);
  });
});

describe("secrets", () => {
  const SECRET = "sk-4f9a0c1b7d2e";

  it.each([
    [`providers: { openai: { apiKey: ${SECRET} } }`, "providers.openai.apiKey must name a secret"],
    [`providers: { openai: { apiKey: { env: ${SECRET} } } }`, "apiKey.env must be the name of an environment variable"],
    [`providers: { openai: { apiKey: { ${SECRET} } } }`, "providers.openai.apiKey"],
    [`providers: { openai: { apiKey: { ${SECRET}: 1 } } }`, "providers.openai.apiKey has an unknown key"],
    [`providers: { openai: { apiKey: "${SECRET} } }`, "not valid YAML"],
    [`providers: { a: { baseUrl: "http://me:${SECRET}@127.0.0.1" } }`, "no password"],
    [`providers: { openai: { apiKey: *${SECRET} } }`, "not valid YAML"],
    [`providers: { openai: { apiKey: !${SECRET} x } }`, "not valid YAML"],
    ["providers: { a: { headers: { x-api-key: 4f9a0c1b7d2e } } }", "must name a secret"],
    [
      `mcpServers: { a: { url: "http://127.0.0.1", headers: { Authorization: Bearer ${SECRET} } } }`,
      "must name a secret",
    ],
    ["mcpServers: { a: { command: x, env: { GITHUB_TOKEN: 4f9a0c1b7d2e } } }", "env.GITHUB_TOKEN must name a secret"],
    ["mcpServers: { a: { command: x, env: { PGPASSWORD: 4f9a0c1b7d2e } } }", "must name a secret"],
    ["mcpServers: { a: { command: x, env: { DSN: 'postgres://me:4f9a0c1b7d2e@db' } } }", "must name a secret"],
  ])("refuses %j without echoing it", (text, message) => {
    const problem = problemIn(text);
    expect(problem).toContain(message);
    expect(problem).not.toContain("4f9a");
  });

  it("reads a server's secrets only when it is resolved, and leaves plain values alone", () => {
    const env = { TOKEN: SECRET };
    const text = `mcpServers:
      a: { command: x, env: { API_TOKEN: { env: TOKEN }, TOKEN_FILE: /run/token, PORT: 80, USE_TOKEN: true } }
      b: { url: "http://127.0.0.1", headers: { Authorization: { env: TOKEN, prefix: "Bearer " } } }`;
    const settings = load(text, env);
    expect(JSON.stringify(settings)).not.toContain(SECRET);
    expect(resolveServers(settings.mcpServers, env)).toMatchObject({
      a: { env: { API_TOKEN: SECRET, TOKEN_FILE: "/run/token", PORT: "80", USE_TOKEN: "true" } },
      b: { headers: { Authorization: `Bearer ${SECRET}` } },
    });
    expect(() => resolveServers(settings.mcpServers, {})).toThrow(
      'MCP server "a" needs the environment variable TOKEN',
    );
  });
});

describe("the example config", () => {
  it("changes nothing as it is shipped", () => {
    const { file: _, ...defaults } = load("");
    expect(load(EXAMPLE)).toEqual({
      ...defaults,
      file: expect.any(String),
      hidden: expect.any(Array),
      limits: { ...defaults.limits, maxSteps: 20 },
    });
  });

  it("is valid with every setting switched on, and shows every key", () => {
    const servers = '{ "mcpServers": { "mine": { "command": "x" } } }';
    const cwd = scratchFolder({ "oncall.yaml": EXAMPLE.replace(/^# /gm, ""), ".mcp.json": servers });
    const loaded = loadSettings({ cwd, env: {} });
    const settings = { ...loaded, mcpFiles: Object.keys(loaded.mcpServers).filter((name) => name === "mine") };
    for (const key of Object.keys(configSchema.shape)) expect(Object.keys(settings[key]), key).not.toEqual([]);
  });

  it("names every nested key too", () => {
    const keys = new Set();
    JSON.stringify(z.toJSONSchema(configSchema, { io: "input", unrepresentable: "any" }), (key, value) => {
      if (key === "properties") for (const name of Object.keys(value)) keys.add(name);
      return value;
    });
    expect(keys).toContain("timestampHeader");
    expect([...keys].filter((key) => !new RegExp(`\\b${key}\\b`).test(EXAMPLE))).toEqual([]);
  });
});

it.each([
  [{ ONCALL_HOME: "/srv/oncall", XDG_STATE_HOME: "/state" }, "/srv/oncall"],
  [{ XDG_STATE_HOME: "/state" }, "/state/oncall"],
  [{ XDG_STATE_HOME: "relative", HOME: "/home/sre" }, "/home/sre/.local/state/oncall"],
])("keeps state for %j in %s", (env, folder) => {
  expect(oncallHome(env)).toBe(folder);
});
