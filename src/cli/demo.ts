import { Command } from "commander";
import type { DemoFlags } from "./demo/run.js";
import { configOption, modelOption } from "./options.js";

export function demoCommand(): Command {
  return new Command("demo")
    .description("start a small shop on this machine, break it, and diagnose its logs")
    .addOption(modelOption())
    .addOption(configOption())
    .option("--json", "print the report as JSON")
    .action(async (flags: DemoFlags) => (await import("./demo/run.js")).runDemo(flags));
}
