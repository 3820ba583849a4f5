import { backgroundTools } from "../../diagnosis/background/tools.js";
import { Workers } from "../../diagnosis/background/workers.js";
import { computingToolsBeside } from "../../diagnosis/computing.js";
import { searchPastTool } from "../../diagnosis/memory/middleware.js";
import { loadRunbooks } from "../../diagnosis/runbooks/load.js";
import { loadToolsTool } from "../../diagnosis/tool-search.js";
import { readEvidenceTool } from "../../runtime/context/read-evidence.js";
import type { Settings } from "../../settings/load.js";
import { resolveServers } from "../../settings/servers.js";
import { changeEventsSource } from "../../sources/changes/events.js";
import { filesServer } from "../../sources/files/server.js";
import { sourcesOf } from "../../sources/index.js";
import type { McpServerConfig } from "../../tools/mcp/config.js";
import { connectServers } from "../../tools/mcp/connect.js";
import type { BuiltInServer } from "../../tools/mcp/protocol.js";
import { profileOf, type ToolProfile } from "../../tools/profile.js";
import { messageOf } from "../../util/errors.js";
import { oncallServer } from "../mcp/oncall-server.js";

export interface Survey {
  profiles: ToolProfile[];
  down: { server: string; reason: string }[];
  /** About the servers that are up, such as that a tool was left out. */
  warnings: string[];
}

/** Connects to the configured servers for as long as it takes to list their tools. None is called. */
export async function surveyTools(settings: Settings): Promise<Survey> {
  const outside: Record<string, McpServerConfig> = {};
  const down: Survey["down"] = [];
  for (const [server, config] of Object.entries(settings.mcpServers)) {
    try {
      Object.assign(outside, resolveServers({ [server]: config }));
    } catch (error) {
      down.push({ server, reason: messageOf(error) });
    }
  }
  // The file tools are listed whatever files there are, since --from can add some.
  const builtIn: BuiltInServer[] = [filesServer({ paths: [] }), oncallServer(settings)];
  for (const source of [...sourcesOf({ ...settings, sources: [] }), changeEventsSource(async () => [])]) {
    try {
      builtIn.push(await source.open());
    } catch (error) {
      down.push({ server: source.name, reason: messageOf(error) });
    }
  }
  // These two tools are the same whatever runbooks there are.
  const runbookTools = (await loadRunbooks()).tools;
  const heard: string[] = [];
  const connection = await connectServers({ builtIn, outside }, { onWarning: (warning) => heard.push(warning) });
  try {
    down.push(...connection.down);
    const warnings = heard.filter((warning) => !down.some(({ reason }) => warning.includes(reason)));
    return {
      profiles: [
        ...connection.tools,
        ...computingToolsBeside(connection.tools, []),
        ...runbookTools,
        loadToolsTool,
        searchPastTool,
        ...backgroundTools(new Workers(() => {})),
        readEvidenceTool,
      ].map(profileOf),
      down,
      warnings,
    };
  } finally {
    await connection.close();
  }
}
