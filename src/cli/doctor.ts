import { Command } from "commander";
import { configOption, modelOption } from "./options.js";
import { oneLine } from "./output.js";

export function doctorCommand(): Command {
  return new Command("doctor")
    .description("check the config, servers, rules and model, and say how to fix what is broken")
    .addOption(configOption())
    .addOption(modelOption())
    .action(async ({ config, model }: { config?: string; model?: string }) => {
      const { loadSettings } = await import("../settings/load.js");
      const settings = loadSettings({ file: config });
      const { runChecks } = await import("./inspect/checks.js");
      for await (const { status, subject, text } of runChecks({ ...settings, model: model ?? settings.model })) {
        console.log(status.padEnd(6) + subject.padEnd(10) + oneLine(text));
        if (status === "FAIL") process.exitCode = 1;
      }
    });
}
