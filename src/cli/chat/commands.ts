import { spellTask } from "../../diagnosis/background/tasks.js";
import { redact } from "../../evidence/redact.js";
import { truncate } from "../../evidence/text.js";
import { oneLine } from "../../tools/display.js";
import { UserFixableError } from "../../util/errors.js";
import { spellWrite } from "../threads/pending.js";
import { NOTHING_UNSETTLED, settle } from "../threads/settle.js";
import type { Conversation } from "./conversation.js";

const HELP = `Type a question. While a run works, what you type steers it, and Ctrl-C stops it.
  /next TEXT                  ask this once the run has answered
  /model PROVIDER:NAME        go on with another model
  /note TEXT                  keep a note for people, which no model sees
  /settle [yes|no] [ID]       list the writes of unknown outcome, or say whether one took effect
  /fork [N]                   list the turns, or go back to the end of turn N on a new branch
  /watches [stop|resume ID]   list the watches and jobs, or stop or resume one
  /quit                       leave, as Ctrl-D does`;

interface Context {
  conversation: Conversation;
  /** Throws if no model can be made of this name. */
  checkModel(name: string): unknown;
  quit(): void;
}

/** Carries out a line such as `/note text`, and says whether it was one. A path such as /var/log is no command. */
export async function runCommand(line: string, { conversation, checkModel, quit }: Context): Promise<boolean> {
  const [, name, argument = ""] = /^\/([a-z]+)(?:\s+(.*))?$/is.exec(line) ?? [];
  const { journal, threadId, by, screen } = conversation.parts;
  const required = (what: string) => {
    if (argument) return argument;
    throw new UserFixableError(`Write /${name} ${what}.`);
  };
  switch (name?.toLowerCase()) {
    case undefined:
      return false;
    case "next":
      await conversation.say(required("TEXT"), "followUp");
      break;
    case "model":
      await checkModel(required("PROVIDER:NAME"));
      await journal.setModel(threadId, argument, { by });
      screen.remark(`From its next step on, this branch uses ${argument}.`);
      break;
    case "note":
      await journal.note(threadId, redact(required("TEXT")), { by });
      screen.remark("Noted.");
      break;
    case "settle":
      await settleWrite(conversation, argument);
      break;
    case "fork":
      await fork(conversation, argument);
      break;
    case "watches":
      await watches(conversation, argument);
      break;
    case "help":
      screen.print(HELP);
      break;
    case "quit":
      quit();
      break;
    default:
      throw new UserFixableError(`There is no command /${name}; /help lists them. To send a path, start with a word.`);
  }
  return true;
}

async function settleWrite({ parts: { journal, threadId, by, screen } }: Conversation, argument: string) {
  const [, answer, writeId] = /^(yes|no)(?:\s+(\S+))?$/.exec(argument) ?? [];
  if (answer)
    return screen.remark(await settle(journal, threadId, { writeId, happened: answer === "yes", by }, "/settle"));
  if (argument) throw new UserFixableError("Write /settle yes if the write took effect, or /settle no if it did not.");
  const { unsettled = [] } = (await journal.thread(threadId)) ?? {};
  const lines = unsettled.map((write) => `  ${oneLine(write.id)}  ${spellWrite(write)}`);
  screen.print(lines.join("\n") || NOTHING_UNSETTLED);
}

async function fork(conversation: Conversation, number: string): Promise<void> {
  const { journal, threadId, by, screen } = conversation.parts;
  const turns: { question: string; end: string }[] = [];
  for (const entry of (await conversation.thread()).entries) {
    if (entry.type === "run_started") turns.push({ question: entry.messages?.at(-1)?.text ?? "", end: entry.id });
    const last = turns.at(-1);
    if (last && entry.type === "run_ended") last.end = entry.id;
  }
  if (!number) {
    const lines = turns.map(({ question }, index) => `  ${index + 1}. ${truncate(oneLine(question), 100)}`);
    return screen.print(lines.join("\n") || "There is no turn yet.");
  }
  const turn = /^\d+$/.test(number) ? turns[Number(number) - 1] : undefined;
  if (!turn) throw new UserFixableError(`There is no turn ${number}; /fork lists them.`);
  if (conversation.isBusy) throw new UserFixableError("A run is under way. Wait for it, or stop it with Ctrl-C.");
  await journal.fork(threadId, { at: turn.end, by, signal: AbortSignal.timeout(5_000) });
  screen.remark(`This is a new branch from the end of turn ${number}. Writes made since then are not undone.`);
}

async function watches(conversation: Conversation, argument: string): Promise<void> {
  const { background, screen } = conversation.parts;
  const thread = await conversation.thread();
  const [, verb, id = ""] = /^(stop|resume)\s+(\S+)$/.exec(argument) ?? [];
  if (verb === "stop") {
    background.stop(thread, id);
    screen.remark(`${id} is stopped.`);
  } else if (verb === "resume") {
    background.resume(thread, id);
    conversation.wake();
  } else if (argument) {
    throw new UserFixableError("Write /watches, /watches stop ID or /watches resume ID.");
  } else {
    const lines = background
      .list(thread)
      .map((task) => `  ${oneLine(spellTask(task))}${task.latest && `\n    ${oneLine(task.latest)}`}`);
    screen.print(lines.join("\n") || "There are no watches or jobs.");
  }
}
