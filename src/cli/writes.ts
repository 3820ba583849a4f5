import { Command } from "commander";
import { configOption } from "./options.js";
import { byOption } from "./threads/options.js";

export function writesCommand(): Command {
  const writes = new Command("writes").description("stop or allow all writes, in every process on this journal");
  const load = () => import("./threads/writes.js");

  writes
    .command("stop")
    .description("refuse every write from now on, approved or not")
    .option("--reason <text>", "what to tell the model and your colleagues")
    .addOption(byOption())
    .addOption(configOption())
    .action(async (flags) => (await load()).stopWrites(flags));

  writes
    .command("allow")
    .description("leave writes to the permission rules again")
    .addOption(configOption())
    .action(async (flags) => (await load()).allowWrites(flags));

  writes
    .command("status")
    .description("tell whether writes are stopped")
    .addOption(configOption())
    .action(async (flags) => (await load()).showWrites(flags));

  return writes;
}
