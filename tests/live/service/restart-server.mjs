// An MCP server whose one write is a request to RESTART_URL, where the test counts it and decides when it ends.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const server = new McpServer({ name: "ops", version: "1" });
server.registerTool(
  "restart",
  { description: "Restarts a service.", inputSchema: { name: z.string() } },
  async ({ name }) => {
    await fetch(process.env.RESTART_URL, { method: "POST", body: JSON.stringify({ name, replica: process.ppid }) });
    return { content: [{ type: "text", text: `Restarted ${name}.` }] };
  },
);
process.stdin.on("end", () => process.exit());
await server.connect(new StdioServerTransport());
