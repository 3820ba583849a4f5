// Reads a folder of logs through an MCP server. The server can write too, but the rules do not let it.
//   OPENAI_API_KEY=… node examples/mcp-rules.js FOLDER
import { createAgent } from "oncall-harness";
import { connectMcp } from "oncall-harness/mcp";

const [folder = "/var/log"] = process.argv.slice(2);

const mcp = await connectMcp({
  fs: {
    command: "node_modules/.bin/mcp-server-filesystem",
    args: [folder],
    // We vouch for what this server says about which of its tools only read.
    trusted: true,
    tools: { include: ["list_directory", "read_text_file", "write_file"] },
  },
});

try {
  const agent = createAgent({
    model: `openai:${process.env.OPENAI_MODEL ?? "gpt-4o-mini"}`,
    tools: mcp.tools,
    permissions: { mode: "read_only", deny: ["read_text_file(path=*.env*)"] },
    limits: { maxSteps: 10, maxTokens: 100_000 },
    onEvent(event) {
      if (event.type === "permission_denied") console.log(`refused ${event.tool}: ${event.reason}`);
    },
  });

  const { messages } = await agent.invoke({ messages: `What do the logs in ${folder} say is wrong?` });
  console.log(messages.at(-1).text);
} finally {
  await mcp.close();
}
