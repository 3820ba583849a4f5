import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { DynamicStructuredTool } from "@langchain/core/tools";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { connectMcp } from "../../../src/mcp.js";
import { catalogOf, metaOf, originOf } from "../../../src/tools/meta.js";
import { LlmRecoverableError, NoReplyError, ToolUnavailableError, UserFixableError } from "../../../src/util/errors.js";
import { connect, eventually, failure, fixture, folderWith } from "../../support/mcp/servers.js";

const listed = (...names) => names.map((name) => ({ name, inputSchema: { type: "object" } }));
const only = (tools) => fixture({ pages: { first: { tools } } });

function useFakeTimeouts() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());
}

describe("config", () => {
  it.each([
    [undefined, "Give MCP servers by name"],
    [[{ command: "x" }], "Give MCP servers by name"],
    [{ a: null }, 'MCP server "a" needs exactly one of "command", "url" and "client".'],
    [{ a: { command: "x", url: "http://127.0.0.1" } }, "needs exactly one of"],
    [{ a: { command: "" } }, "command: must not be empty"],
    [{ a: { command: "x", args: "-y" } }, "args: Invalid input: expected array"],
    [{ a: { command: "x", trustd: true } }, 'Unrecognized key: "trustd". It takes: trusted, timeoutMs'],
    [{ a: { command: "x", timeoutMs: 0 } }, "timeoutMs: Too small"],
    [{ a: { command: "x", env: { TOKEN: undefined } } }, "env.TOKEN: Invalid input: expected string"],
    [{ a: { command: "x", env: { TOKEN: "hunter2\0" } } }, "env.TOKEN: must not hold a NUL"],
    [{ a: { command: "x", meta: { ls: { readonly: true } } } }, 'meta.ls: Unrecognized key: "readonly"'],
    [{ a: { url: "127.0.0.1:80" } }, "url: expected an http:// or https:// address"],
    [{ a: { url: "http://me:hunter2@127.0.0.1" } }, 'url: move the credentials to "headers"'],
    [{ a: { url: "http://127.0.0.1", headers: { key: "hunter2\nx" } } }, "headers.key: must be one line"],
    [{ a: { client: {} } }, "client: expected a connected MCP client"],
  ])("refuses %j in one line that quotes no value", async (servers, message) => {
    const error = await failure(connectMcp(servers));
    expect(error).toBeInstanceOf(UserFixableError);
    expect(error.message).toContain(message);
    expect(error.message).not.toMatch(/hunter2|\n/);
  });

  it("gives a server its env and cwd, and none of our own secrets", async () => {
    vi.stubEnv("OPENAI_API_KEY", "sk-ours");
    onTestFinished(() => vi.unstubAllEnvs());
    const cwd = folderWith();
    const { state } = await connect({ s: { ...fixture(), env: { REGION: "eu" }, cwd } });
    expect(await state()).toMatchObject({ cwd, env: { REGION: "eu", PATH: process.env.PATH } });
    expect((await state()).env).not.toHaveProperty("OPENAI_API_KEY");
  });

  it("filters tools, and warns of a name that the server lacks", async () => {
    const tools = { include: ["a", "b", "typo"], exclude: ["b"] };
    const { names, warnings } = await connect({ s: { ...only(listed("a", "b", "c")), tools, meta: { d: {} } } });
    expect(names()).toEqual(["s__a"]);
    expect(warnings).toEqual([
      'MCP server "s" has no tool "typo", which "tools.include" names. It has: a, b, c.',
      'MCP server "s" has no tool "d", which "meta" names. It has: a, b, c.',
    ]);
  });

  it("marks each tool with its origin and local metadata", async () => {
    const inputSchema = { anyOf: [{ properties: { pod: { type: "string" } } }] };
    const server = only([{ name: "pods.get", inputSchema, annotations: { readOnlyHint: true } }]);
    const { mcp, tool } = await connect({
      a: { ...server, trusted: true, timeoutMs: 20_000, meta: { "pods.get": { maxResultChars: 99 } } },
      b: server,
    });
    const catalog = catalogOf(mcp.tools);
    const hints = { readOnlyHint: true };
    expect(catalog.current).toBe(mcp.tools);
    expect(tool("a__pods_get")).toBeInstanceOf(DynamicStructuredTool);
    expect(originOf(tool("a__pods_get"))).toEqual({
      server: "a",
      name: "pods.get",
      inputSchema,
      hints,
      trusted: true,
      catalog,
    });
    expect(metaOf(tool("a__pods_get"))).toEqual({ timeoutMs: 20_000, maxResultChars: 99 });
    expect(originOf(tool("b__pods_get")).trusted).toBe(false);
    expect(metaOf(tool("b__pods_get"))).toBeUndefined();
  });
});

describe("the tool list", () => {
  it("loses only the tools that cannot be used, and names them", async () => {
    const { names, warnings } = await connect({
      s: only([
        { name: "odd_output", inputSchema: { type: "object" }, outputSchema: { type: "array" } },
        { name: "odd_fields", description: null, annotations: { readOnlyHint: "yes" } },
        { name: "takes_text", inputSchema: { type: "string" } },
        { description: "nameless" },
        ...listed("fine", "fine"),
      ]),
    });
    expect(names()).toEqual(["s__odd_output", "s__odd_fields", "s__fine"]);
    expect(warnings).toEqual([
      expect.stringContaining("a tool with no name"),
      expect.stringContaining('"takes_text" that is left out: its input schema does not describe an object'),
    ]);
  });

  it("is read to its last page, also through an empty cursor", async () => {
    const pages = {
      first: { tools: listed("a"), nextCursor: "" },
      "": { tools: [], nextCursor: "3" },
      3: { tools: listed("b"), nextCursor: null },
    };
    const { names, warnings } = await connect({ s: fixture({ pages }) });
    expect([names(), warnings]).toEqual([["s__a", "s__b"], []]);
  });

  it("ends at a cursor that repeats, or never ends", async () => {
    const page = { tools: listed("a"), nextCursor: "2" };
    const { names, warnings } = await connect({
      loop: fixture({ pages: { first: page, 2: page } }),
      endless: fixture({ endless: true }),
    });
    expect(names()).toEqual(["loop__a"]);
    expect(warnings.sort()).toEqual([
      expect.stringContaining("over 100 pages"),
      expect.stringContaining("repeats a page"),
    ]);
  });

  it("is empty for a server that offers no tools", async () => {
    const { mcp, warnings } = await connect({ s: fixture({ listError: { code: -32601, message: "No such method" } }) });
    expect([mcp.tools, mcp.down, warnings]).toEqual([[], [], ['MCP server "s" offers no tools.']]);
  });

  it("has changed when the call that changed it returns, and keeps the tools that did not", async () => {
    const { mcp, call, tool, names } = await connect({ s: fixture({ tools: listed("same", "edited", "removed") }) });
    const [before, same, edited] = [mcp.tools, tool("s__same"), tool("s__edited")];
    const tools = [...listed("same", "added"), { name: "edited", annotations: { readOnlyHint: true } }];
    await call("s__set_tools", { tools });

    expect(names().slice(-3)).toEqual(["s__same", "s__added", "s__edited"]);
    expect(before.at(-1).name).toBe("s__removed");
    expect(tool("s__same")).toBe(same);
    expect(tool("s__edited")).not.toBe(edited);
    const after = mcp.tools;
    await call("s__set_tools", { tools });
    expect(mcp.tools).toBe(after);
  });

  it("ends on the last of many changes", async () => {
    const { call, names } = await connect({ s: fixture() });
    await Promise.all(Array.from({ length: 20 }, (_, n) => call("s__set_tools", { tools: listed(`v${n}`) })));
    await eventually(() => expect(names().at(-1)).toBe("s__v19"));
  });

  it("is read again when the server restarts", async () => {
    const toolsFile = join(folderWith({ "tools.json": JSON.stringify(listed("old")) }), "tools.json");
    const { call, names } = await connect({ s: fixture({ toolsFile }) });
    writeFileSync(toolsFile, JSON.stringify(listed("new")));
    await failure(call("s__die"));
    await eventually(() => expect(names().at(-1)).toBe("s__new"));
    expect(names()).not.toContain("s__old");
  });
});

describe("a server that is down", () => {
  it("does not stop the rest, and says why", async () => {
    const { mcp, names, warnings } = await connect({
      missing: { command: "no-such-program-here" },
      spaced: { command: "no-such-program-here --token hunter2" },
      lost: { ...fixture(), cwd: join(folderWith(), "gone") },
      crash: fixture({ stderr: "\u001b[31mFATAL\u001b[0m no kubeconfig\n    at main (x.js:1:1)\n", exit: true }),
      up: only(listed("a")),
    });
    expect(names()).toEqual(["up__a"]);
    expect(mcp.down).toEqual([
      { server: "missing", reason: expect.stringContaining('"no-such-program-here" was not found; install it') },
      { server: "spaced", reason: 'the command "no-such-program-here …" was not found; put its arguments in "args"' },
      { server: "lost", reason: expect.stringMatching(/its "cwd", .*gone, does not exist/) },
      { server: "crash", reason: "its process exited with code 3; its last output: FATAL no kubeconfig" },
    ]);
    expect(warnings).toHaveLength(4);
  });

  it("is tried again in the background, and its tools appear", async () => {
    const needs = join(folderWith(), "ready");
    const { mcp, names, warnings } = await connect({ s: fixture({ needs }) });
    const catalog = catalogOf(mcp.tools);
    expect(names()).toEqual([]);
    writeFileSync(needs, "");
    await eventually(() => expect(names()).toContain("s__reply"));
    expect([catalog.current, catalog.down, warnings.length]).toEqual([mcp.tools, [], 1]);
  });

  it("is not waited for without end when it never answers", async () => {
    useFakeTimeouts();
    const connecting = connect({ s: { ...fixture({ mute: true }), timeoutMs: 8_000 } });
    await vi.advanceTimersByTimeAsync(8_000);
    expect((await connecting).mcp.down).toEqual([{ server: "s", reason: "it has not answered in 8 s" }]);
  });

  it("shows none of its env's secrets", async () => {
    const env = { API_TOKEN: "t0k", DB: "postgres://app:s3cr3t@db/app", DEBUG: "1" };
    const stderr = "1 error: t0k refused; login with s3cr3t failed";
    const { mcp, call, warnings } = await connect({
      crash: { ...fixture({ stderr, exit: true }), env },
      s: { ...fixture(), env },
    });
    const errors = [
      await failure(call("s__reply", { result: { isError: true, content: [{ type: "text", text: stderr }] } })),
      await failure(call("s__refuse", { error: { code: -32603, message: stderr } })),
    ];
    expect(mcp.down[0].reason).toContain("1 error: [API_TOKEN] refused; login with [DB] failed");
    expect(inspect([mcp.down, warnings, errors], { depth: null })).not.toMatch(/t0k|s3cr3t/);
  });

  it("costs nothing more when the listener throws", async () => {
    const onWarning = () => JSON.parse("{");
    const mcp = await connectMcp({ s: { command: "no-such-program-here" } }, { onWarning });
    await mcp.close();
    expect(mcp.down).toHaveLength(1);
  });
});

describe("a call", () => {
  it("has no reply when the server dies under it, is not sent again, and the same tool works afterwards", async () => {
    const { mcp, call, state } = await connect({ s: fixture() });
    const [tools, { pid }] = [mcp.tools, await state()];
    const error = await failure(call("s__die"));
    expect(error).toBeInstanceOf(NoReplyError);
    expect(error.message).toBe(
      'MCP server "s" gave no reply: its process exited with code 7; its last output: out of memory',
    );

    const after = await state();
    expect(after.pid).not.toBe(pid);
    expect(after.received.map(({ params }) => params?.name).filter(Boolean)).toEqual(["state"]);
    expect(mcp.tools).toBe(tools);
    expect(mcp.down).toEqual([]);
  });

  it("is unavailable while the server cannot start again, and after close", async () => {
    const toolsFile = join(folderWith({ "tools.json": "[]" }), "tools.json");
    const { mcp, call } = await connect({ s: fixture({ toolsFile }) });
    writeFileSync(toolsFile, "broken");
    await failure(call("s__die"));
    await expect(call("s__state")).rejects.toThrow(ToolUnavailableError);
    expect(mcp.down[0].reason).toContain("SyntaxError");

    await mcp.close();
    await expect(call("s__state")).rejects.toThrow('MCP server "s" is unavailable: the connection was closed');
  });

  it("tells the server's refusal from a broken connection", async () => {
    const { call } = await connect({ s: fixture() });
    const refuse = (code, message) => failure(call("s__refuse", { error: { code, message } }));
    expect(await refuse(-32602, "timeout: expected a number")).toBeInstanceOf(LlmRecoverableError);
    expect(await refuse(-32000, "dial tcp: connection refused")).toBeInstanceOf(ToolUnavailableError);
    expect(await refuse(403, "Forbidden")).toBeInstanceOf(UserFixableError);
    expect(await refuse(-32001, "Request timed out")).toBeInstanceOf(NoReplyError);
  });

  it("reports progress, and outlasts the SDK's minute", async () => {
    const { call } = await connect({ s: fixture() });
    useFakeTimeouts();
    const writer = vi.fn(() => vi.advanceTimersByTime(600_000));
    expect(await call("s__slow", { ms: 50 }, { writer, signal: new AbortController().signal })).toBe("done");
    expect(writer.mock.calls).toEqual([[{ progress: 1, total: 2, message: "half" }]]);
  });

  it("ends by itself when the caller sets no deadline", async () => {
    const { call } = await connect({ s: fixture() });
    useFakeTimeouts();
    const writer = () => vi.advanceTimersByTime(300_000);
    await expect(call("s__slow", { ms: 60_000 }, { writer })).rejects.toThrow("gave no reply in 300 s");
  });

  it("is cancelled at the server on an abort or at its deadline, and never once it has finished", async () => {
    const { call, state } = await connect({ s: { ...fixture(), meta: { hang: { timeoutMs: 30 } } } });
    const controller = new AbortController();
    const { signal } = controller;
    const reason = new Error("enough");
    await call("s__state", {}, { signal });
    expect(await failure(call("s__slow", { ms: 200 }, { signal, writer: () => controller.abort(reason) }))).toBe(
      reason,
    );
    expect(await failure(call("s__big", {}, { signal }))).toBe(reason);
    expect(await failure(call("s__hang"))).toBeInstanceOf(NoReplyError);

    const { received } = await state();
    const nameOf = (id) => received.find((message) => message.id === id).params.name;
    const cancels = received.filter(({ method }) => method === "notifications/cancelled");
    expect(cancels.map(({ params }) => nameOf(params.requestId))).toEqual(["slow", "hang"]);
    expect(received.map(({ params }) => params?.name)).not.toContain("big");
  });
});
