import { Command, InvalidArgumentError } from "commander";
import { configOption, modelOption } from "./options.js";
import type { ServeFlags } from "./serve/run.js";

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
