// An MCP server with no SDK, so that it starts fast and can break the protocol. Its one argument is JSON options.
import { spawn } from "node:child_process";
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const options = JSON.parse(process.argv[2] ?? "{}");
const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const text = (text) => ({ content: [{ type: "text", text }] });
const never = () => new Promise(() => {});
const received = [];
let extraTools = options.toolsFile ? JSON.parse(readFileSync(options.toolsFile, "utf8")) : (options.tools ?? []);

const behaviours = {
  reply: ({ result }) => result,
  refuse: ({ error }) => Promise.reject(error),
  hang: never,
  die() {
    process.stderr.write("out of memory\n", () => process.exit(7));
    return never();
  },
  big: ({ chars }) => text("x".repeat(chars)),
  async flood() {
    for (;;) await new Promise((resolve) => process.stdout.write("x".repeat(2 ** 20), resolve));
  },
  async slow({ ms }, { progressToken } = {}) {
    send({ method: "notifications/progress", params: { progressToken, progress: 1, total: 2, message: "half" } });
    await sleep(ms);
    return text("done");
  },
  set_tools({ tools }) {
    extraTools = tools;
    send({ method: "notifications/tools/list_changed" });
    return text("changed");
  },
  state: () => text(JSON.stringify({ pid: process.pid, received, env: process.env, cwd: process.cwd() })),
};

const methods = {
  initialize: ({ protocolVersion }) =>
    options.mute ? never() : { protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "t", version: "1" } },
  "tools/list": ({ cursor = "first" }) => {
    if (options.listError) throw options.listError;
    if (options.endless) return { tools: [], nextCursor: `${cursor}+` };
    const own = Object.keys(behaviours).map((name) => ({ name, inputSchema: { type: "object" } }));
    return options.pages?.[cursor] ?? { tools: [...own, ...extraTools] };
  },
  "tools/call": ({ name, arguments: args, _meta }) =>
    behaviours[name]?.(args, _meta) ?? text(`${name} ${JSON.stringify(args)}`),
};

// Only at its first start, or each restart would cost the test another grace period.
if (options.stubborn && readFileSync(options.pidFile, "utf8").trim().split("\n").length === 1) {
  process.on("SIGTERM", () => {});
  setInterval(() => {}, 1_000);
}
if (options.pidFile) appendFileSync(options.pidFile, `${process.pid}\n`);
if (options.stderrBytes) await new Promise((resolve) => process.stderr.write("e".repeat(options.stderrBytes), resolve));
if (options.stderr) await new Promise((resolve) => process.stderr.write(options.stderr, resolve));
if (options.banner) process.stdout.write(options.banner);
if (options.exit || (options.needs && !existsSync(options.needs))) process.exit(3);

if (options.wraps) {
  // As npx does.
  spawn(process.execPath, [process.argv[1], JSON.stringify(options.wraps)], {
    stdio: "inherit",
    detached: options.detached,
  });
} else {
  createInterface({ input: process.stdin }).on("line", async (line) => {
    const { id, method, params } = JSON.parse(line);
    received.push({ id, method, params });
    if (id === undefined) return;
    if (!methods[method]) return send({ id, error: { code: -32601, message: "Method not found" } });
    try {
      send({ id, result: await methods[method](params ?? {}) });
    } catch (error) {
      send({ id, error });
    }
  });
}
