import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { loadRunbooks } from "../../diagnosis/runbooks/load.js";
import { loadSettings, type Settings } from "../../settings/load.js";
import { changeEventsSource } from "../../sources/changes/events.js";
import { SOURCE_NAMES, sourcesOf } from "../../sources/index.js";
import type { Source } from "../../sources/source.js";
import { nearest } from "../../tools/nearest.js";
import { UserFixableError } from "../../util/errors.js";
import { withStore } from "../setup.js";
import { govern, type Served } from "./govern.js";

/** The process ends once the client has closed standard input and every call has its reply. */
export async function serveOnStdio(name: string | undefined, file: string | undefined): Promise<void> {
  const settings = loadSettings({ file });
  const inner =
    name === undefined ? await everything(settings) : { name, builtIn: [await sourceNamed(name, settings).open()] };
  const server = await govern(inner, { ...settings, withJournal: (use) => withStore(settings, use) });
  // The end of the input does not close the server, so that a call under way, above all a write, gets its reply.
  process.once("beforeExit", server.close);
  await server.serve(new StdioServerTransport());
}

async function everything(settings: Settings): Promise<Served> {
  const { oncallServer } = await import("./oncall-server.js");
  const reported = changeEventsSource((query) => withStore(settings, (journal) => journal.changeEvents(query)));
  const sources = await Promise.all([...sourcesOf(settings), reported].map((source) => source.open()));
  const { tools } = await loadRunbooks(settings.runbooks);
  return { name: "oncall", builtIn: [oncallServer(settings), ...sources], tools };
}

function sourceNamed(name: string, settings: Settings): Source {
  const source = sourcesOf(settings).find((one) => one.name === name);
  if (source) return source;
  if (!SOURCE_NAMES.includes(name)) {
    const meant = nearest(name, SOURCE_NAMES);
    const hint = meant ? ` Did you mean ${meant}?` : "";
    throw new UserFixableError(`No built-in server is named "${name}". Use one of: ${SOURCE_NAMES.join(", ")}.${hint}`);
  }
  const key = name === "files" ? "sources" : name;
  throw new UserFixableError(
    settings.file
      ? `${settings.file} has no ${key}. Add that key to switch the server on.`
      : `The server ${name} needs ${key} in a config, and none was found. Give one with --config.`,
  );
}
