import { Command, InvalidArgumentError, Option } from "commander";
import { oneLine } from "../tools/display.js";
import { UserFixableError } from "../util/errors.js";
import type { ChangesFlags } from "./changes.js";
import type { ChatFlags } from "./chat/run.js";
import type { DemoFlags } from "./demo/run.js";
import type { DiagnoseFlags } from "./diagnose/run.js";
import { EXIT } from "./exit-codes.js";
import { configOption, modelOption, withFromOptions } from "./options.js";
import type { ServeFlags } from "./serve/run.js";

const withClusterOptions = (command: Command) =>
  command
    .option("-n, --namespace <names>", "Kubernetes namespaces to read, with commas between", (text) => text.split(","))
    .option("--kubeconfig <file>", "read the cluster of this kubeconfig")
    .option("--context <name>", "read the cluster of this context of the kubeconfig");

export function diagnoseCommand(): Command {
  return withFromOptions(
    withClusterOptions(new Command("diagnose")),
    "a file, folder or bundle to read, or - for standard input",
  )
    .description("find the likely cause of an incident, and show the evidence")
    .argument("[question]", "what you want to know, in any language")
    .option("--alert <file>", "an Alertmanager or Grafana alert, as JSON or YAML, or - for standard input")
    .option("--since <time>", "where the window starts: an age such as 15m, or a time such as 2025-03-01T09:30:00Z")
    .option("--until <time>", "where the window ends (default: now)")
    .addOption(modelOption())
    .addOption(configOption())
    .addOption(new Option("--json", "print the report as JSON").conflicts("markdown"))
    .option("--markdown", "print the report as Markdown")
    .option("--fail-on-findings", "exit with 3 when there is a suspect")
    .allowExcessArguments()
    .action(async (question: string | undefined, flags: DiagnoseFlags, { args }: Command) => {
      if (args.length > 1) {
        throw new UserFixableError(
          `There are ${args.length} arguments, and only a question may be one. Put the question in quotes, and --from before each file, or before their folder.`,
        );
      }
      const { runDiagnose } = await import("./diagnose/run.js");
      process.exitCode = await runDiagnose(question, flags);
    });
}

export function changesCommand(): Command {
  return withFromOptions(
    withClusterOptions(new Command("changes")),
    "a file, folder or bundle to read, or - for standard input",
  )
    .description("list the commits, deploys and other changes that the sources show")
    .option("--since <time>", "an age such as 2h, or a time such as 2025-03-01T09:30:00Z", "24h")
    .option("--until <time>", "where the window ends (default: now)")
    .addOption(configOption())
    .option("--diff", "also print the lines that changed")
    .option("--json", "print the list as JSON, with the diffs")
    .action(async (flags: ChangesFlags) => {
      const { runChanges } = await import("./changes.js");
      process.exitCode = await runChanges(flags);
    });
}

export function chatCommand(): Command {
  return withFromOptions(new Command("chat"), "a file, folder or bundle to read")
    .description("work on an incident in a conversation that is stored")
    .option("--thread <id>", "continue this thread")
    .addOption(modelOption())
    .addOption(configOption())
    .action(async (flags: ChatFlags) => {
      const { runChat } = await import("./chat/run.js");
      process.exitCode = await runChat(flags);
    });
}

export function serveCommand(): Command {
  return new Command("serve")
    .description("take alerts, answer in chat, run schedules, and serve the console and the HTTP API")
    .option("--port <number>", "the port, or 0 for any free one (default: the config's, then 8484)", readPort)
    .option("--host <address>", "the address to listen on (default: the config's, then 127.0.0.1)", readHost)
    .addOption(modelOption())
    .addOption(configOption())
    .action(async (flags: ServeFlags) => (await import("./serve/run.js")).runServe(flags));
}

function readPort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Give a number from 0 to 65535.");
}

function readHost(text: string): string {
  if (text.trim()) return text;
  throw new InvalidArgumentError("Give an address, such as 0.0.0.0.");
}

export function demoCommand(): Command {
  return new Command("demo")
    .description("start a small shop on this machine, break it, and diagnose its logs")
    .addOption(modelOption())
    .addOption(configOption())
    .option("--json", "print the report as JSON")
    .option("--serve", "then serve the console on this incident, until Ctrl-C")
    .action(async (flags: DemoFlags) => (await import("./demo/run.js")).runDemo(flags));
}

export function doctorCommand(): Command {
  return new Command("doctor")
    .description("check the config, servers, rules and model, and say how to fix what is broken")
    .addOption(configOption())
    .addOption(modelOption())
    .action(async (flags: { config?: string; model?: string }) => {
      const settings = (await import("./setup.js")).settingsOf(flags);
      const { runChecks } = await import("./inspect/checks.js");
      for await (const { status, subject, text } of runChecks(settings)) {
        console.log(status.padEnd(6) + subject.padEnd(10) + oneLine(text));
        if (status === "FAIL") process.exitCode = EXIT.failure;
      }
    });
}

export function explainCommand(): Command {
  return new Command("explain")
    .description("show which permission rule decides a tool call, and why; the call is not made")
    .argument("<call>", "such as 'container_restart(container=prod-db)' or 'Bash(git status && rm x)'")
    .addOption(configOption())
    .action(async (call: string, flags: { config?: string }) => {
      const settings = (await import("./setup.js")).settingsOf(flags);
      const { explainCall } = await import("./inspect/explanation.js");
      for (const [label, text] of await explainCall(call, settings)) {
        console.log(`${label}:`.padEnd(9) + oneLine(text));
      }
    });
}

export function loginCommand(): Command {
  return new Command("login")
    .description("log in to an MCP server that wants OAuth, and store the tokens")
    .argument("<server>", "its name in mcpServers")
    .addOption(configOption())
    .action(async (name: string, { config }: { config?: string }) => {
      const { runLogin } = await import("./mcp/login.js");
      await runLogin(name, config);
    });
}

export function logoutCommand(): Command {
  return new Command("logout")
    .description("delete the stored tokens of an MCP server")
    .argument("<server>", "its name in mcpServers")
    .addOption(configOption())
    .action(async (name: string, { config }: { config?: string }) => {
      const { runLogout } = await import("./mcp/login.js");
      runLogout(name, config);
    });
}

export function mcpCommand(): Command {
  return new Command("mcp")
    .description("serve diagnosis, threads, runbooks and the sources over MCP on standard input and output")
    .argument("[server]", "serve only this source: files, or its key in the config, such as prometheus")
    .addOption(configOption())
    .action(async (name: string | undefined, { config }: { config?: string }) => {
      const { serveOnStdio } = await import("./mcp/serve.js");
      await serveOnStdio(name, config);
    });
}
