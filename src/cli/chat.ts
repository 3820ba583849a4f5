import { Command } from "commander";
import type { ChatFlags } from "./chat/run.js";
import { configOption, fromOption, modelOption } from "./options.js";

export function chatCommand(): Command {
  return new Command("chat")
    .description("work on an incident in a conversation that is stored")
    .option("--thread <id>", "continue this thread")
    .addOption(fromOption("a file or folder to read"))
    .addOption(modelOption())
    .addOption(configOption())
    .action(async (flags: ChatFlags) => {
      const { runChat } = await import("./chat/run.js");
      process.exitCode = await runChat(flags);
    });
}
