import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { Client as Client2 } from "@modelcontextprotocol/client";
import { StdioClientTransport as Stdio2 } from "@modelcontextprotocol/client/stdio";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Stdio1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { expect, it, onTestFinished, vi } from "vitest";
import { originOf } from "../../../src/tools/meta.js";
import { LlmRecoverableError, NoReplyError, ToolUnavailableError } from "../../../src/util/errors.js";
import { connect, everything, failure, filesystem, fixture, folderWith, LOOPBACK } from "../../support/mcp/servers.js";

it("uses server-filesystem over stdio", async () => {
  const folder = folderWith({ "app.log": "one\ntwo\n", "panel.png": Buffer.alloc(300, 1) });
  const { call, tool, warnings } = await connect({ fs: filesystem(folder) });
  expect(await call("fs__read_text_file", { path: join(folder, "app.log") })).toBe("one\ntwo\n");
  expect(await call("fs__read_media_file", { path: join(folder, "panel.png") })).toBe(
    "[image: image/png, 300 bytes, not shown]",
  );
  await expect(call("fs__read_text_file", { path: join(folder, "gone.log") })).rejects.toThrow(LlmRecoverableError);
  expect(originOf(tool("fs__write_file")).hints).toEqual({ readOnlyHint: false, destructiveHint: true });
  expect(warnings).toEqual([]);
});

it("uses server-everything over HTTP, through a kill in the middle of a call", async () => {
  async function start(port) {
    const { command, args } = everything("streamableHttp");
    const child = spawn(command, ["--import", LOOPBACK, ...args], { env: { PORT: String(port) } });
    onTestFinished(() => void child.kill("SIGKILL"));
    let output = "";
    while (!/port=\d+\n/.test(output)) output += await once(child.stdout, "data");
    return { child, port: /port=(\d+)/.exec(output)[1] };
  }
  const { child, port } = await start(0);
  const url = `http://127.0.0.1:${port}/mcp`;
  const { call } = await connect({ ev: { url } });
  expect(await call("ev__get-sum", { a: 2, b: 3 })).toContain("5");
  expect(JSON.parse(await call("ev__get-structured-content", { location: "Chicago" }))).toHaveProperty("humidity");
  expect(await call("ev__get-resource-reference", {})).toMatch(/\[resource: demo:.*\]\nResource 1/);

  const writer = () => child.kill("SIGKILL");
  const long = call("ev__trigger-long-running-operation", { duration: 20, steps: 400 }, { writer });
  expect(await failure(long)).toBeInstanceOf(NoReplyError);
  await expect(call("ev__echo", { message: "hi" })).rejects.toThrow(ToolUnavailableError);
  await start(port);
  expect(await call("ev__echo", { message: "hi" })).toBe("Echo: hi");
});

it.each([
  ["1.x", Client1, Stdio1],
  ["2.x", Client2, Stdio2],
])("takes a connected client of the %s line, and leaves it to its owner", async (_, Client, Stdio) => {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new Stdio({ ...fixture(), stderr: "ignore" }));
  onTestFinished(() => client.close());
  const onclose = vi.fn();
  client.onclose = onclose;

  const first = await connect({ s: { client } });
  const writer = vi.fn();
  expect(await first.call("s__slow", { ms: 50 }, { writer })).toBe("done");
  expect(writer).toHaveBeenCalledWith({ progress: 1, total: 2, message: "half" });
  await expect(first.call("s__refuse", { error: { code: -32602, message: "no" } })).rejects.toThrow(
    LlmRecoverableError,
  );
  await first.call("s__set_tools", { tools: [{ name: "added", inputSchema: { type: "object" } }] });
  expect(first.names()).toContain("s__added");
  await first.mcp.close();
  expect(client.onclose).toBe(onclose);

  const second = await connect({ s: { client } });
  await expect(second.call("s__die")).rejects.toThrow(NoReplyError);
  await expect(second.call("s__state")).rejects.toThrow(ToolUnavailableError);
  expect(onclose).toHaveBeenCalledOnce();
  await client.connect(new Stdio(fixture()));
  expect(await second.call("s__big", { chars: 1 })).toBe("x");
});
