import { Command } from "commander";
import { configOption } from "./options.js";

export function mcpCommand(): Command {
  return new Command("mcp")
    .description("serve a built-in MCP server on standard input and output, under the config's rules")
    .argument("<server>", "files, prometheus, loki, host, containers or shell")
    .addOption(configOption())
    .action(async (name: string, { config }: { config?: string }) => {
      const { serveOnStdio } = await import("./mcp/serve.js");
      await serveOnStdio(name, config);
    });
}
