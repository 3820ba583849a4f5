import { Command } from "commander";
import type { DemoFlags } from "./demo/run.js";
import { configOption, modelOption } from "./options.js";

export function demoCommand(): Command {
  return new Command("demo")
    .description("start a small shop on this machine, break it, and diagnose its logs")
    .addOption(modelOption())
    .addOption(configOption())
    .option("--json", "print the report as JSON")
    .option("--serve", "then serve the console on this incident, until Ctrl-C")
    .action(async (flags: DemoFlags) => (await import("./demo/run.js")).runDemo(flags));
}
