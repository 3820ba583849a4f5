import { z } from "zod";
import type { BuiltInServer } from "../../tools/mcp/protocol.js";
import { defineServer, defineTool, readTool } from "../../tools/mcp/server.js";
import { sinceInput, timeInput } from "../shared/times.js";
import { type containersSchema, defaultSocket } from "./config.js";
import { openEngine } from "./engine.js";
import { containerNamed, describeContainer } from "./inspect.js";
import { formatList, listContainers, listWithHealth } from "./list.js";
import { readLogs } from "./logs.js";
import { readStats } from "./stats.js";

/** Reads and restarts containers through the Docker Engine API, which Podman serves too. */
export function containersServer(config: z.output<typeof containersSchema>, env = process.env): BuiltInServer {
  const { socket = defaultSocket(env), showEnv = [], timeoutMs } = config;
  const engine = openEngine(socket, timeoutMs);
  const container = z.string().min(1).max(255).describe("The exact name from container_list, not the id.");

  return defineServer("containers", {
    container_list: readTool({
      description: "Lists containers and their status, stopped ones too.",
      input: { name: z.string().optional().describe("Only names that hold this text.") },
      async run({ name = "" }, { signal }) {
        const all = await listWithHealth(engine, signal);
        const matching = all.filter((one) => one.name.toLowerCase().includes(name.toLowerCase()));
        return name && matching.length === 0 ? `No name holds ${JSON.stringify(name)}.` : formatList(matching);
      },
    }),

    container_inspect: readTool({
      description: "Shows a container's exit code, OOM kill, restarts, health checks, limits, ports and mounts.",
      input: { container },
      run: async (args, { signal }) => describeContainer(await containerNamed(engine, args.container, signal), showEnv),
    }),

    container_logs: readTool({
      description: "Reads a container's newest log lines, also from before it stopped or restarted.",
      input: {
        container,
        since: sinceInput,
        until: timeInput,
        limit: z.int().min(1).max(20_000).default(2_000),
      },
      run: async (args, { signal }) =>
        readLogs(engine, await containerNamed(engine, args.container, signal), args, signal),
    }),

    container_stats: readTool({
      description: "Measures the CPU, memory, network and processes of one container, or of all that run.",
      input: { container: container.optional() },
      async run({ container: name }, { signal }) {
        if (!name) {
          const running = (await listContainers(engine, signal)).filter(({ State }) => State === "running");
          return readStats(engine, running, signal);
        }
        const { Id, State } = await containerNamed(engine, name, signal);
        if (State.Status !== "running") return `${name} is not running: its status is ${State.Status}.`;
        return readStats(engine, [{ Id, name }], signal);
      },
    }),

    container_restart: defineTool({
      description: "Restarts a container, or starts a stopped one.",
      input: { container },
      readOnly: false,
      async run({ container: name }, { signal }) {
        const { Id, Config } = await containerNamed(engine, name, signal);
        const extraMs = Math.max(Config.StopTimeout, 0) * 1000;
        await engine.send(`/containers/${Id}/restart`, { method: "POST", signal, extraMs }, async () => {});
        return `Restarted ${name}. Check that it stays up.`;
      },
    }),
  });
}
