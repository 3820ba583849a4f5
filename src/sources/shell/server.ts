import { existsSync, statSync } from "node:fs";
import { delimiter, isAbsolute } from "node:path";
import { z } from "zod";
import { matcherOf } from "../../governance/rules/conditions.js";
import type { BuiltInServer } from "../../tools/mcp/protocol.js";
import { defineServer, defineTool, withoutBlanks } from "../../tools/mcp/server.js";
import type { Arguments } from "../../tools/meta.js";
import { LlmRecoverableError, NoReplyError, UserFixableError } from "../../util/errors.js";
import { excerpt } from "../shared/format.js";
import type { Bounds } from "../source.js";
import type { shellSchema } from "./config.js";
import { type CommandResult, runCommand } from "./run.js";
import { SANDBOXES, type Sandbox, sandboxPrefix } from "./sandbox.js";

const INHERITED = ["HOME", "LANG", "LC_ALL", "LOGNAME", "TZ", "USER"];

/** At up to 3 bytes a character, a command fits the 128 KiB that Linux allows one argument. */
const MAX_COMMAND_CHARS = 40_000;
/** The caller waits this much longer than the command may run, because only the command's own timeout keeps its output. */
const KILL_GRACE_MS = 10_000;

const EFFECTS: Readonly<Record<Sandbox, string>> = {
  "read-only": "It can write no file, and sees no other process.",
  "workspace-write": "It can write only in the folder it starts in, and sees no other process.",
  none: "",
};

/** `Bash(command)`. The sandbox confines what a command does to files, not what it does over a network or a socket. */
export function shellServer(
  config: z.output<typeof shellSchema>,
  ownEnv = process.env,
  { hidden = [] }: Bounds = {},
): BuiltInServer {
  const { sandbox: usual = "read-only", workspace, readOnly: patterns = [], timeoutMs = 30_000 } = config;
  const env = { ...inherit(ownEnv), ...config.env };
  const isListed = matcherOf("allow", { command: patterns }, "command");
  const wider = SANDBOXES.slice(SANDBOXES.indexOf(usual) + 1).filter((mode) => workspace || mode !== "workspace-write");
  const widens = ({ sandbox = usual }: Arguments) => sandbox !== usual;
  const isRead = (args: Arguments) => !widens(args) && isListed({ command: String(args.command) });

  function demandReason(args: Arguments): Arguments {
    if (!widens(args) || String(args.reason ?? "").trim()) return args;
    throw new LlmRecoverableError("A wider sandbox needs a reason, which is shown to the person who decides.");
  }

  async function start(command: string, sandbox: Sandbox, signal: AbortSignal): Promise<CommandResult> {
    if (workspace && !statSync(workspace, { throwIfNoEntry: false })?.isDirectory()) {
      throw new UserFixableError(`shell.workspace, ${workspace}, is not a folder. Create it.`);
    }
    // A home that this user cannot enter must not stop the shell.
    const hide = [...(config.hide ?? []), ...hidden.filter((path) => existsSync(path))];
    const place = { prefix: sandboxPrefix(sandbox, { workspace, hide }), cwd: workspace ?? "/", env };
    const result = await runCommand(command, { ...place, timeoutMs, signal }).catch((error) => {
      throw error?.code === "ENOENT" && sandbox !== "none" ? noSandbox("bubblewrap is not installed") : error;
    });
    if (result.status !== 0 && result.launchError.startsWith("bwrap: "))
      throw noSandbox(excerpt(result.launchError, 300));
    return result;
  }

  const description = [
    `Runs a bash command for at most ${timeoutMs / 1000} s. Nothing carries over to the next call.`,
    EFFECTS[usual],
    patterns.length > 0 && `These count as reads, also in pipes: ${patterns.join(", ")}.`,
  ];
  const server = defineServer("shell", {
    Bash: defineTool({
      description: description.filter(Boolean).join(" "),
      input: {
        command: z.string().min(1).max(MAX_COMMAND_CHARS),
        sandbox: z
          .enum([usual, ...wider])
          .default(usual)
          .describe("Widen it only after the sandbox stopped this command. A person must approve."),
        reason: z.string().max(1_000).optional().describe("Why the sandbox must be wider."),
      },
      readOnly: false,
      meta: { readOnly: isRead, needsApproval: widens, prepareArguments: (args) => demandReason(withoutBlanks(args)) },
      async run(args, { signal }) {
        demandReason(args);
        if (args.command.includes("\0")) throw new LlmRecoverableError("A command cannot hold a NUL character.");
        // If the usual sandbox cannot start, fail here too: asking for a wider one must not get round that.
        if (widens(args)) await start("true", usual, signal);
        // Reads run in the read-only sandbox, so one that writes after all, such as `sort -o FILE`, changes nothing.
        const sandbox = isRead(args) && usual !== "none" ? "read-only" : args.sandbox;
        const { output, status } = await start(args.command, sandbox, signal);
        if (status === undefined) {
          const Failure = isRead(args) ? LlmRecoverableError : NoReplyError;
          throw new Failure(`The command was stopped after ${timeoutMs / 1000} s. Its output:\n${output || "(none)"}`);
        }
        const wasStopped = sandbox !== "none" && status !== 0 && output.includes("Read-only file system");
        return [
          output.trimEnd() || "(no output)",
          status !== 0 && `[${typeof status === "number" ? "Exit code" : "Ended by"} ${status}]`,
          wasStopped && `[The ${sandbox} sandbox may be the cause. To ask for more, set sandbox and reason.]`,
        ]
          .filter(Boolean)
          .join("\n");
      },
    }),
  });
  return { ...server, timeoutMs: timeoutMs + KILL_GRACE_MS };
}

/** A command gets only these variables, so it cannot print the secrets in ours. */
const inherit = (env: NodeJS.ProcessEnv) => ({
  ...Object.fromEntries(INHERITED.map((name) => [name, env[name]])),
  // With a relative folder in it, a file in the workspace could stand in for a program.
  PATH: env.PATH?.split(delimiter).filter(isAbsolute).join(delimiter) || "/usr/local/bin:/usr/bin:/bin",
  TERM: "dumb",
  PAGER: "cat",
});

const noSandbox = (why: string) =>
  new UserFixableError(
    `The command did not run, because there is no sandbox (${why}). Install bubblewrap and let it create namespaces, or set shell.sandbox to none.`,
  );
