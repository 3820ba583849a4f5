import { Command } from "commander";
import { oneLine } from "../tools/display.js";
import { configOption, modelOption } from "./options.js";

export function doctorCommand(): Command {
  return new Command("doctor")
    .description("check the config, servers, rules and model, and say how to fix what is broken")
    .addOption(configOption())
    .addOption(modelOption())
    .action(async (flags: { config?: string; model?: string }) => {
      const settings = (await import("./settings.js")).settingsOf(flags);
      const { runChecks } = await import("./inspect/checks.js");
      for await (const { status, subject, text } of runChecks(settings)) {
        console.log(status.padEnd(6) + subject.padEnd(10) + oneLine(text));
        if (status === "FAIL") process.exitCode = 1;
      }
    });
}
