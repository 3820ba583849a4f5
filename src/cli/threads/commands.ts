import { Argument, Command, InvalidArgumentError, Option } from "commander";
import { STANDING_NAMES, STANDINGS } from "../../journal/standing.js";
import { THREAD_STATES } from "../../journal/summary.js";
import { byOption, configOption, withFromOptions, withResumeOptions } from "../options.js";

/** A standing by its name, or by the words that the list shows for it. */
const findStanding = (given: string) =>
  STANDING_NAMES.find((name) => [name, STANDINGS[name].label.toLowerCase()].includes(given.toLowerCase()));

function parseStanding(given: string): string {
  const standing = findStanding(given);
  if (!standing) throw new InvalidArgumentError(`Allowed choices are ${STANDING_NAMES.join(", ")}.`);
  return standing;
}

function parseState(given: string): string {
  if (THREAD_STATES.some((state) => state === given)) return given;
  const standing = findStanding(given);
  const fix = standing ? `Use --standing ${standing}.` : `Allowed choices are ${THREAD_STATES.join(", ")}.`;
  throw new InvalidArgumentError(fix);
}

export function threadsCommand(): Command {
  const threads = new Command("threads").description("list, read, judge, resume and branch stored diagnoses");

  threads
    .command("list")
    .description("list threads, the newest first")
    .option("--search <words>", "only those with these words in their question, alerts, report, notes or verdict")
    .addOption(
      new Option(
        "--since <time>",
        "a handover: what happened since an age such as 12h, and all that is open",
      ).conflicts("cursor"),
    )
    .addOption(
      new Option("--state <state>", "only those in this state, which is coarser than --standing")
        .choices(THREAD_STATES)
        .argParser(parseState),
    )
    .addOption(
      new Option("--standing <standing>", "only those with this in the column STANDING")
        .choices(STANDING_NAMES)
        .argParser(parseStanding),
    )
    .option("--service <name>", "only those whose alerts, first suspect or verdict name this service")
    .option("--limit <count>", "how many to list (default: 20, or 1000 in a handover)", Number)
    .option("--cursor <cursor>", "continue an earlier list")
    .option("--json", "print { threads, next }")
    .addOption(
      new Option("--markdown", "print the handover as Markdown, by default of the last 12 hours").conflicts([
        "json",
        "cursor",
      ]),
    )
    .addOption(configOption())
    .action(async (flags) => (await import("./list.js")).listThreads(flags));

  threads
    .command("show")
    .description("print a thread's report, its entries, or a tool's whole output")
    .argument("<thread>")
    .addOption(new Option("--at <entry>", "the report as of this entry, by number or id").conflicts("entries"))
    .option("--entries", "list the entries of all branches instead")
    .addOption(new Option("--evidence <id>", "print this output instead").conflicts(["entries", "at", "json"]))
    .option("--json", "print JSON")
    .addOption(configOption())
    .action(async (id, flags) => (await import("./show.js")).showThread(id, flags));

  withResumeOptions(threads.command("resume"))
    .description("continue a run that was cut off, decided on or forked")
    .argument("<thread>")
    .action(async (id, flags) => (await import("./resume.js")).resumeThread(id, flags));

  threads
    .command("verdict")
    .description("say whether a diagnosis was right, in place of any earlier verdict; a repeat will recall it")
    .argument("<thread>")
    .addArgument(new Argument("<verdict>").choices(["right", "wrong"]))
    .option("--suspect <name>", "what was really at fault")
    .option("--cause <text>", "what was wrong with it")
    .option("--fix <text>", "what ended the incident")
    .addOption(byOption())
    .addOption(configOption())
    .action(async (id, verdict, flags) => (await import("./verdict.js")).judgeThread(id, { ...flags, verdict }));

  threads
    .command("score")
    .description("diagnose the judged threads again from their evidence, and count the right first suspects")
    .option("--model <provider:name>", "ask this model, in place of the rules alone")
    .option("--json", "print JSON")
    .addOption(configOption())
    .action(async (flags) => (await import("./score.js")).printScores(flags));

  withFromOptions(threads.command("check"), "a file, folder or bundle that the diagnosis read")
    .description("read a thread's sources again, with no model, and say whether its incident is over")
    .argument("<thread>")
    .option("--json", "print JSON")
    .addOption(configOption())
    .action(async (id, flags) => {
      process.exitCode = await (await import("./check.js")).checkThread(id, flags);
    });

  threads
    .command("settle")
    .description("say whether a write whose outcome is unknown took effect, or list such writes")
    .argument("<thread>")
    .addOption(new Option("--happened", "it took effect").conflicts("didNotHappen"))
    .option("--did-not-happen", "it did not take effect")
    .option("--write <id>", "which write, when there are several")
    .addOption(byOption())
    .addOption(configOption())
    .action(async (id, flags) => (await import("./settle.js")).settleThread(id, flags));

  threads
    .command("fork")
    .description("start a branch behind an earlier entry, and make it the current one")
    .argument("<thread>")
    .requiredOption("--at <entry>", "the last entry to keep, by number or id; see show --entries")
    .option("--summary <text>", "what to tell the model about the branch that is left")
    .option("--model <provider:name>", "the model of the new branch")
    .addOption(configOption())
    .action(async (id, flags) => (await import("./manage.js")).forkThread(id, flags));

  threads
    .command("export")
    .description("print a thread with all its branches and evidence as JSON")
    .argument("<thread>")
    .option("--html", "print the console's page of it instead, as one file that needs no server")
    .addOption(new Option("--postmortem", "print a draft of its postmortem instead, as Markdown").conflicts("html"))
    .addOption(configOption())
    .action(async (id, flags) => (await import("./manage.js")).exportThread(id, flags));

  threads
    .command("replay")
    .description("run an exported thread again with no live system, and report what differs")
    .argument("<file>", "from threads export, or - for standard input")
    .option("--model <provider:name>", "ask this model, in place of the recorded turns")
    .option("--json", "print JSON")
    .addOption(configOption())
    .action(async (file, flags) => (await import("./replay.js")).replayThread(file, flags));

  threads
    .command("delete")
    .description("delete a thread with its evidence and its verdict, so that nothing recalls it")
    .argument("<thread>")
    .addOption(configOption())
    .action(async (id, flags) => (await import("./manage.js")).deleteThread(id, flags));

  threads
    .command("prune")
    .description("delete old threads, except those that are running")
    .requiredOption("--older-than <age>", "an age such as 30d, or a date: threads unchanged since then go")
    .option("--dry-run", "only list what would go")
    .option("--json", "print the ids as JSON")
    .addOption(configOption())
    .action(async (flags) => (await import("./manage.js")).pruneThreads(flags));

  return threads;
}

export function approvalsCommand(): Command {
  const approvals = new Command("approvals").description("list and decide the calls that wait for a person");
  const load = () => import("./decide.js");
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

export function writesCommand(): Command {
  const writes = new Command("writes").description("stop or allow all writes, in every process on this journal");
  const load = () => import("./writes.js");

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
