import { Command } from "commander";
import { oneLine } from "../tools/display.js";
import { configOption } from "./options.js";

export function explainCommand(): Command {
  return new Command("explain")
    .description("show which permission rule decides a tool call, and why; the call is not made")
    .argument("<call>", "such as 'container_restart(container=prod-db)' or 'Bash(git status && rm x)'")
    .addOption(configOption())
    .action(async (call: string, { config }: { config?: string }) => {
      const { loadSettings } = await import("../settings/load.js");
      const settings = loadSettings({ file: config });
      const { explainCall } = await import("./inspect/explanation.js");
      for (const [label, text] of await explainCall(call, settings)) {
        console.log(`${label}:`.padEnd(9) + oneLine(text));
      }
    });
}
