import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { connectMcp } from "../../../src/mcp.js";
import { NoReplyError } from "../../../src/util/errors.js";
import {
  connect,
  eventually,
  failure,
  fixture,
  folderWith,
  HOST,
  isRunning,
  pidsIn,
} from "../../support/mcp/servers.js";

describe("a server's output", () => {
  it("may hold stray lines, and a banner with no newline", async () => {
    const { call } = await connect({ s: fixture({ banner: 'Welcome!\r\n{"level":"info"}\n\n42\nListening... ' }) });
    expect(await call("s__big", { chars: 3 })).toBe("xxx");
  });

  it("may be 11 MB in one reply, with characters that span chunks", async () => {
    const { call } = await connect({ s: fixture() });
    const text = "连接😀".repeat(50_000);
    expect((await call("s__big", { chars: 11_000_000 })).length).toBe(11_000_000);
    expect((await call("s__reply", { result: { content: [{ type: "text", text }] } })) === text).toBe(true);
  });

  it("is cut off when a line never ends, and the server comes back", async () => {
    const { call } = await connect({ s: fixture() });
    const error = await failure(call("s__flood"));
    expect(error).toBeInstanceOf(NoReplyError);
    expect(error.message).toContain("more than 64 MiB");
    expect(await call("s__big", { chars: 1 })).toBe("x");
  });

  it("is drained from stderr, of which a short tail is kept", async () => {
    const noisy = { stderrBytes: 256 * 1024, stderr: " the real cause" };
    const { mcp, call } = await connect({ s: fixture(noisy), crash: fixture({ ...noisy, exit: true }) });
    expect(await call("s__big", { chars: 1 })).toBe("x");
    expect(mcp.down).toEqual([{ server: "crash", reason: expect.stringMatching(/^.{0,700}e the real cause$/) }]);
  });
});

describe("no process is left behind", () => {
  /** A wrapper whose child ignores both the end of its input and SIGTERM. */
  function stubbornTree(inner = {}, outer = {}) {
    const pidFile = join(folderWith({ pids: "" }), "pids");
    const pids = () => pidsIn(pidFile).slice(0, 2);
    onTestFinished(() => {
      for (const pid of pidsIn(pidFile).filter(isRunning)) process.kill(pid, "SIGKILL");
    });
    return {
      server: fixture({ pidFile, wraps: { pidFile, stubborn: true, ...inner }, ...outer }),
      pids,
      started: () => eventually(() => expect(pids()).toHaveLength(2)),
      ended: () => eventually(() => expect(pids().map(isRunning)).toEqual([false, false])),
    };
  }

  // Each ending waits out the same grace periods, so they run side by side.
  it("after close, a failed start, an abort while connecting, or the wrapper's death", async () => {
    const [plain, detached, orphaned] = [stubbornTree(), stubbornTree({}, { detached: true }), stubbornTree()];
    const failed = stubbornTree({ listError: { code: -32603, message: "no" } });
    const aborted = stubbornTree({ mute: true });
    const controller = new AbortController();
    const connecting = failure(connectMcp({ s: aborted.server }, { signal: controller.signal }));
    const closed = await connect({ plain: plain.server, detached: detached.server });
    const open = await connect({ failed: failed.server, orphaned: orphaned.server });
    await aborted.started();

    controller.abort(new Error("enough"));
    process.kill(orphaned.pids()[0], "SIGKILL");
    await closed.mcp.close();
    expect((await connecting).message).toBe("enough");
    await Promise.all([plain, detached, orphaned, failed, aborted].map((tree) => tree.ended()));
    expect(open.mcp.down[0].server).toBe("failed");
  });

  it("when the host program exits, is signalled or is killed, and its own handlers still work", async () => {
    async function startHost(behaviour = "") {
      const tree = stubbornTree();
      const args = [HOST, JSON.stringify(tree.server), behaviour];
      const host = spawn(process.execPath, args, { detached: true });
      onTestFinished(() => void host.kill("SIGKILL"));
      const exit = once(host, "exit");
      await tree.started();
      return { ...tree, host, exit };
    }
    const hosts = await Promise.all([startHost("handles-sigint"), startHost(), startHost()]);
    const [handling, terminated, killed] = hosts;

    // To the whole group, as a terminal sends Ctrl-C.
    process.kill(-handling.host.pid, "SIGINT");
    expect(String(await once(handling.host.stdout, "data"))).toBe("wrapping up\n");
    expect(handling.pids().map(isRunning)).toEqual([true, true]);
    handling.host.stdin.write("exit\n");
    terminated.host.kill("SIGTERM");
    killed.host.kill("SIGKILL");

    expect((await Promise.all(hosts.map(({ exit }) => exit))).map(([code, signal]) => signal ?? code)).toEqual([
      0,
      "SIGTERM",
      "SIGKILL",
    ]);
    await Promise.all(hosts.map(({ ended }) => ended()));
  });
});
