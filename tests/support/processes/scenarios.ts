import { spawn } from "node:child_process";
import { once } from "node:events";
import { symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import fc from "fast-check";
import pLimit from "p-limit";
import { build } from "rolldown";
import { expect, onTestFinished } from "vitest";
import { open } from "../../journal/support.js";
import { scratchFolder } from "../cli.js";
import { agentOf, SCRIPTS } from "./agent.js";

/** Counts the writes that really happened, whatever became of the process that made them. */
async function startCounter(delayMs) {
  const writes = [];
  const server = createServer(async ({ url }, response) => {
    writes.push(url);
    await sleep(delayMs);
    response.end(`restarted ${url.split("/").at(-1)}`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { counter: `http://127.0.0.1:${server.address().port}`, writes };
}

let bundle: ReturnType<typeof build> | undefined;

/** Returns the path of child.ts as a bundle. Loading its modules one by one would be most of a child's life. */
async function bundleChild() {
  bundle ??= build({
    input: fileURLToPath(new URL("child.ts", import.meta.url)),
    platform: "node",
    external: ["libsql", "pg"],
    write: false,
    output: { entryFileNames: "child.mjs", chunkFileNames: "[name].mjs", keepNames: true, comments: false },
  });
  const folder = scratchFolder(Object.fromEntries((await bundle).output.map(({ fileName, code }) => [fileName, code])));
  symlinkSync(resolve("node_modules"), join(folder, "node_modules"));
  return join(folder, "child.mjs");
}

async function startChild(script, options) {
  const child = spawn(process.execPath, [script, JSON.stringify(options)], { stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const closed = once(child, "close");
  const lines = createInterface({ input: child.stdout });
  await Promise.race([once(lines, "line"), closed.then(() => Promise.reject(new Error("The child did not start.")))]);
  return { child, lines, closed, go: () => child.stdin.write("go\n") };
}

/** Ends `count` runs by kill -9, each some time after one of its entries was stored, and resumes them. */
export async function killAndResume(location, count) {
  const journal = await open(location);
  const { counter, writes } = await startCounter(15);
  const moments = fc.sample(fc.noBias(fc.tuple(fc.integer({ min: 1, max: 30 }), fc.nat(12))), {
    seed: 9,
    numRuns: count,
  });
  const calls = SCRIPTS.long.flat();
  const script = await bundleChild();

  const outcomes = await pLimit(3).map(moments, async ([entries, delayMs], index) => {
    const options = { counter, threadId: `run-${index}`, script: "long" };
    const { child, lines, closed, go } = await startChild(script, { location, ...options });
    const acknowledged = [];
    lines.on("line", (id) => acknowledged.push(id) === entries && setTimeout(() => child.kill("SIGKILL"), delayMs));
    go();
    const [, signal] = await closed;

    // After an unknown outcome every later restart asks, and this approver lets it go on.
    const { messages } = await agentOf({ journal, ...options, permissions: { approve: () => true } }).invoke(null);
    const stored = await journal.read(options.threadId);
    expect(stored.slice(0, acknowledged.length).map(({ id }) => id)).toEqual(acknowledged);
    expect(messages.at(-1).text).toBe("done");
    const results = stored.filter(({ type }) => type === "tool_result");
    expect(new Set(results.map(({ call }) => call.id)).size).toBe(calls.length);
    expect(results).toHaveLength(calls.length);
    for (const { call, outcome } of results.filter(({ write }) => write)) {
      const made = writes.filter((url) => url === `/${options.threadId}/${call.args.container}`).length;
      expect(["done 1", "unknown 1", "unknown 0"]).toContain(`${outcome} ${made}`);
    }
    return { signal, inWrite: results.some(({ outcome }) => outcome === "unknown") };
  });

  expect(new Set(writes).size).toBe(writes.length);
  // Otherwise the moments missed what they were drawn to hit.
  expect(outcomes.filter(({ signal }) => signal === "SIGKILL").length).toBeGreaterThan(count * 0.8);
  expect(outcomes.filter(({ inWrite }) => inWrite).length).toBeGreaterThan(0);
}

/** `count` processes approve the same slow write at the same moment. The model's next call is another write. */
export async function approveAtOnce(location, count) {
  const journal = await open(location);
  const { counter, writes } = await startCounter(500);
  const options = { counter, threadId: "t", script: "twice", permissions: { mode: "ask_destructive" } };
  const { __interrupt__ } = await agentOf({ journal, ...options }).invoke({ messages: "Mend it." });

  const approver = { location, approvalId: __interrupt__[0].id, ...options };
  const script = await bundleChild();
  const children = await Promise.all(Array.from({ length: count }, () => startChild(script, approver)));
  for (const { go } of children) go();
  expect(await Promise.all(children.map(({ closed }) => closed))).toEqual(Array(count).fill([0, null]));

  const entries = await journal.read("t");
  expect(writes).toEqual(["/t/nginx"]);
  expect(entries.filter(({ type }) => type === "approval_decided")).toHaveLength(1);
  const results = entries.filter(({ type }) => type === "tool_result");
  expect(results.map(({ outcome, messages }) => [outcome, messages[0].text])).toEqual([["done", "restarted nginx"]]);
  expect((await journal.approvals()).map(({ call }) => call.args)).toEqual([{ container: "prod-db" }]);
}
