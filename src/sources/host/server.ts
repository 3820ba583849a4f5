import { z } from "zod";
import type { BuiltInServer } from "../../tools/mcp/protocol.js";
import { defineServer, readTool } from "../../tools/mcp/server.js";
import { endpointsOf } from "./addresses.js";
import { checkTools } from "./checks.js";
import type { hostSchema } from "./config.js";
import { describeDisks } from "./disks.js";
import { describeLoad } from "./load.js";
import { describePorts } from "./ports.js";
import { describeProcesses } from "./processes.js";

/** Describes the machine that it runs on, and checks the listed hosts from there. `proc` is where procfs is mounted. */
export function hostServer(config: z.output<typeof hostSchema>, proc = "/proc"): BuiltInServer {
  const { hosts = [], timeoutMs = 10_000 } = config;
  const endpoints = endpointsOf(config.endpoints);
  return defineServer("host", {
    host_load: readTool({
      description: "Gives this machine's load, CPU, memory, swap and uptime.",
      input: {},
      run: (_, { signal }) => describeLoad(proc, signal),
    }),

    host_disks: readTool({
      description: "Gives the space and inodes in use on this machine's file systems.",
      input: {},
      run: (_, { signal }) => describeDisks(proc, signal),
    }),

    host_processes: readTool({
      description: "Lists this machine's top processes.",
      input: {
        search: z.string().max(200).optional().describe("Text in the command line, or a process id."),
        sort: z.enum(["cpu", "memory"]).default("cpu"),
        limit: z.int().min(1).max(200).default(15),
      },
      run: (args, { signal }) => describeProcesses(proc, args, signal),
    }),

    host_ports: readTool({
      description: "Lists this machine's listening ports, with their processes and connections.",
      input: {},
      run: (_, { signal }) => describePorts(proc, signal),
    }),

    ...(hosts.length + endpoints.length > 0 && checkTools(hosts, endpoints, timeoutMs)),
  });
}
