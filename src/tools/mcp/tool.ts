import type { RunnableConfig } from "@langchain/core/runnables";
import { DynamicStructuredTool } from "@langchain/core/tools";
import { within } from "../../util/deadline.js";
import { NoReplyError } from "../../util/errors.js";
import { type Arguments, type ToolCatalog, withMeta, withOrigin } from "../meta.js";
import { artifactOf } from "../records.js";
import type { Link } from "./link.js";
import type { ToolDefinition } from "./listing.js";

/** The deadline when no `timeoutMs` is set. A caller with a signal, such as the runtime, has its own, which should come first. */
const BACKSTOP_MS = { withSignal: 3_600_000, without: 300_000 };

type CallConfig = RunnableConfig & { writer?(chunk: unknown): void };

/** The tool holds the link and no session, so it outlives any restart of its server. */
export function createTool(
  name: string,
  definition: ToolDefinition,
  link: Link,
  catalog: ToolCatalog,
): DynamicStructuredTool {
  const { server } = link;
  const meta = { ...(server.timeoutMs && { timeoutMs: server.timeoutMs }), ...server.meta?.[definition.name] };

  function call(args: Arguments, { signal: parent, writer }: CallConfig = {}) {
    const ms = meta.timeoutMs ?? (parent ? BACKSTOP_MS.withSignal : BACKSTOP_MS.without);
    const timeoutError = () => new NoReplyError(`MCP server "${link.name}" gave no reply in ${ms / 1000} s.`);
    return within({ timeoutMs: ms, signal: parent, timeoutError }, (signal) =>
      link.call(definition, args, {
        signal,
        onprogress: ({ progress, total, message }) => writer?.({ progress, total, message }),
      }),
    );
  }

  const tool = new DynamicStructuredTool({
    name,
    description: definition.description,
    schema: definition.parameters,
    verboseParsingErrors: true,
    responseFormat: "content_and_artifact",
    async func(args, _run, config) {
      const { text, records } = await call(args as Arguments, config);
      return [text, records && artifactOf(records)];
    },
  });
  withOrigin(tool, {
    server: link.name,
    name: definition.name,
    inputSchema: definition.inputSchema,
    hints: definition.hints,
    trusted: "serve" in server || server.trusted === true,
    catalog,
  });
  return Object.keys(meta).length > 0 ? withMeta(tool, meta) : tool;
}
