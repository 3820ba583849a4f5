import { Command, CommanderError } from "commander";
import { IMPLEMENTATION } from "../tools/mcp/protocol.js";
import { classifyError, messageOf } from "../util/errors.js";
import {
  changesCommand,
  chatCommand,
  demoCommand,
  diagnoseCommand,
  doctorCommand,
  explainCommand,
  loginCommand,
  logoutCommand,
  mcpCommand,
  serveCommand,
} from "./commands.js";
import { digestCommand } from "./digest.js";
import { EXIT } from "./exit-codes.js";
import { initCommand } from "./init/command.js";
import { printProblem } from "./output.js";
import { approvalsCommand, threadsCommand, writesCommand } from "./threads/commands.js";

const program = new Command("oncall")
  .description("Diagnoses incidents from logs, files and MCP servers, and shows its evidence.")
  .version(IMPLEMENTATION.version)
  .addCommand(diagnoseCommand())
  .addCommand(changesCommand())
  .addCommand(chatCommand())
  .addCommand(serveCommand())
  .addCommand(demoCommand())
  .addCommand(digestCommand())
  .addCommand(initCommand())
  .addCommand(doctorCommand())
  .addCommand(explainCommand())
  .addCommand(threadsCommand())
  .addCommand(approvalsCommand())
  .addCommand(writesCommand())
  .addCommand(loginCommand())
  .addCommand(logoutCommand())
  .addCommand(mcpCommand());

/** Makes commander throw, and leave the wording of a usage error to `fail`. */
function takeOverErrors(command: Command): void {
  command.exitOverride().configureOutput({ outputError() {} });
  command.commands.forEach(takeOverErrors);
}

function fail(error: unknown): void {
  if (error instanceof CommanderError) {
    // Commander ends this way after it has printed help or the version, too.
    if (error.exitCode === 0) return;
    if (error.code !== "commander.help") printProblem(`${error.message.replace(/^error: /, "")} (see --help)`);
    process.exitCode = EXIT.usage;
  } else {
    printProblem(messageOf(error));
    process.exitCode = classifyError(error) === "user_fixable" ? EXIT.usage : EXIT.failure;
  }
}

/** Runs the command that the process's arguments name, and sets the exit code. */
export async function run(): Promise<void> {
  process.on("uncaughtException", (error) => {
    printProblem(messageOf(error));
    process.exit(EXIT.failure);
  });
  // A reader that has gone, as in `oncall … | head`, is no failure. The command still ends by itself, and cleans up.
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
  });
  // A log on a full disk must not end the service, and there is nowhere left to say so.
  process.stderr.on("error", () => {});

  takeOverErrors(program);
  await program.parseAsync().catch(fail);
}
