import { Command } from "commander";
import { configOption } from "./options.js";
import { byOption, withResumeOptions } from "./threads/options.js";

export function approvalsCommand(): Command {
  const approvals = new Command("approvals").description("list and decide the calls that wait for a person");
  const load = () => import("./threads/decide.js");
  const deciding = (name: string) =>
    withResumeOptions(approvals.command(name).argument("<approval>"))
      .addOption(byOption())
      .option("--no-resume", "only record the decision, for another process to act on");

  approvals
    .command("list")
    .description("list the open requests of all threads")
    .option("--json", "print JSON")
    .addOption(configOption())
    .action(async (flags) => (await load()).listApprovals(flags));

  deciding("approve")
    .description("approve one call, and resume its thread")
    .option("--args <json>", "run it with these arguments in place of all that were asked for")
    .action(async (id, flags) => (await load()).approve(id, flags));

  deciding("reject")
    .description("refuse one call, and resume its thread")
    .option("--reason <text>", "what to tell the model")
    .action(async (id, flags) => (await load()).reject(id, flags));

  return approvals;
}
