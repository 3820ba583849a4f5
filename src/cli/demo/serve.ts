import type { Settings } from "../../settings/load.js";
import { serviceSchema } from "../../settings/service.js";
import { serveUntilStopped } from "../serve/run.js";

interface Incident {
  threadId: string;
  /** The demo's own, or the service would take up the user's threads that were cut off. */
  journal: string;
  logs: string;
}

/** Serves the console on a free port of loopback, with the user's model and none of their sources, chats or schedules. */
export function serveDemo({ model, providers, limits, prices }: Settings, incident: Incident): Promise<void> {
  const { threadId, journal, logs } = incident;
  const settings: Settings = {
    ...{ model, providers, limits, prices, journal },
    ...{ file: undefined, mcpServers: {}, runbooks: [], notes: {} },
    sources: [logs],
    permissions: { mode: "ask_destructive" },
    service: serviceSchema.parse({ port: 0, drainMs: 0, logLevel: "error" }),
  };
  return serveUntilStopped(settings, ({ url, madeToken }) => {
    const link = `${url}/#/threads/${threadId}${madeToken ? `?token=${madeToken}` : ""}`;
    const signIn = madeToken ? "" : "Sign in with ONCALL_TOKEN. ";
    process.stderr.write(`\nOpen the console:\n  ${link}\n${signIn}Ctrl-C ends the demo, and deletes its data.\n`);
  });
}
