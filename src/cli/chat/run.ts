import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createBackground } from "../../diagnosis/background/background.js";
import { spellTask } from "../../diagnosis/background/tasks.js";
import { optionsOf } from "../../diagnosis/configured.js";
import { createDiagnoser } from "../../diagnosis/diagnoser.js";
import type { DiagnoserOptions } from "../../diagnosis/options.js";
import { Journal } from "../../journal/journal.js";
import { withdrawAll } from "../../journal/sql/approvals.js";
import type { Tables } from "../../journal/sql/schema.js";
import { oneLine } from "../../tools/display.js";
import { messageOf, UserFixableError } from "../../util/errors.js";
import { readSources, STANDARD_INPUT } from "../diagnose/input.js";
import { EXIT } from "../exit-codes.js";
import { type FromFlags, userName } from "../options.js";
import { word } from "../output.js";
import { settingsOf, withStore } from "../setup.js";
import { findThread } from "../threads/find.js";
import { Questions } from "./approver.js";
import { runCommand } from "./commands.js";
import { Conversation } from "./conversation.js";
import { Screen, type Streams } from "./screen.js";

export interface ChatFlags extends FromFlags {
  thread?: string;
  model?: string;
  config?: string;
}

/** Returns the exit code. */
export async function runChat(flags: ChatFlags): Promise<number> {
  const { thread, from, model, config } = flags;
  if (from?.includes(STANDARD_INPUT)) {
    throw new UserFixableError("The chat reads your messages from standard input, so --from needs a file or a folder.");
  }
  const settings = settingsOf({ config, model });
  const options = { ...optionsOf(settings), sources: await readSources(flags, settings.sources) };
  return withStore(settings, async (journal) => {
    if (thread !== undefined) await findThread(journal, thread);
    if (thread !== undefined && model) {
      await options.resolveModel?.(model);
      await journal.setModel(thread, model, { by: userName() });
    }
    return chat({ ...options, journal }, thread ?? randomUUID(), process);
  });
}

export async function chat(
  options: DiagnoserOptions & { journal: Journal },
  threadId: string,
  streams: Streams,
): Promise<number> {
  const { journal } = options;
  const by = userName();
  const news = new EventTarget();
  const background = createBackground(({ text }) => {
    screen.print(`${screen.isInteractive ? "\x07" : ""}${screen.paint("bold", oneLine(text))}`);
    conversation.wake();
    news.dispatchEvent(new Event("news"));
  });
  // What a pipe holds was written before any call was shown, so it approves nothing.
  const approve = streams.stdin.isTTY
    ? (request: Parameters<Questions["approve"]>[0]) => questions.approve(request)
    : false;
  let warn = (message: string): void => void streams.stderr.write(`${oneLine(message)}\n`);
  const diagnoser = await createDiagnoser({
    ...options,
    permissions: { ...options.permissions, approve },
    middleware: [background.middleware],
    onEvent: (event) => event.type === "warning" && warn(event.message),
  });
  const screen = new Screen(streams);
  warn = (message) => screen.remark(message, "yellow");
  const lines = screen.input[Symbol.asyncIterator]();
  const questions = new Questions(screen, by);
  const conversation = new Conversation({ threadId, by, journal, diagnoser, background, screen });

  let hasQuit = false;
  function quit() {
    hasQuit = true;
    conversation.stop();
    screen.input.close();
    news.dispatchEvent(new Event("news"));
  }
  function interrupt() {
    if (conversation.isBusy) return conversation.stop();
    if (!screen.isInteractive) return quit();
    if (screen.input.line) screen.clearInput();
    else screen.remark("Nothing runs. Ctrl-D or /quit leaves.");
  }
  async function take(line: string) {
    if (questions.answer(line) || !line) return;
    if (await runCommand(line, { conversation, quit, checkModel: (name) => options.resolveModel?.(name) })) return;
    await conversation.say(line, "steer");
    if (!questions.isOpen) return;
    // A message is no refusal. The first decision holds, so this one is stored before the prompt gives its own.
    await withdrawAll(Journal.databaseOf<Tables>(journal).db, threadId, "a new message arrived first");
    questions.dismiss();
  }

  screen.input.on("SIGINT", interrupt);
  process.on("SIGINT", interrupt).on("SIGTERM", quit).on("SIGHUP", quit);
  try {
    await greet(conversation, Boolean(options.model));
    for await (const line of lines) {
      if (hasQuit) break;
      await take(line.trim()).catch((error) => {
        conversation.hasFailed = true;
        screen.remark(messageOf(error), "yellow");
      });
      if (!screen.isInteractive) await conversation.idle();
    }
    // A pipe's last line may have asked for a watch.
    while (!screen.isInteractive && !hasQuit) {
      const next = once(news, "news");
      await conversation.idle();
      if (background.list(await conversation.thread()).some(({ status }) => status === "running")) await next;
      else if (!conversation.isBusy) break;
    }
    return conversation.hasFailed && !screen.isInteractive ? EXIT.failure : 0;
  } finally {
    screen.input.close();
    await conversation.close();
    await Promise.all([takeLeave(conversation), diagnoser.close()]);
    process.off("SIGINT", interrupt).off("SIGTERM", quit).off("SIGHUP", quit);
  }
}

async function greet(conversation: Conversation, hasModel: boolean): Promise<void> {
  const { journal, threadId, background, screen } = conversation.parts;
  const [summary, thread] = [await journal.thread(threadId), await conversation.thread()];
  screen.remark(`Thread ${threadId}${summary?.title ? `: ${summary.title}` : ""}`);
  if (screen.isInteractive) screen.remark("/help lists the commands.");
  if (!hasModel && !thread.progress.model) {
    screen.remark(
      "No model is named, so each question gets only the checks. Name one with /model PROVIDER:NAME.",
      "yellow",
    );
  }
  if (summary?.state === "running")
    screen.remark("Another process has a run on it. A question waits for that run.", "yellow");
  if (summary?.state === "waiting" || summary?.state === "cut_off") {
    const fix = `A question drops its open calls; to finish it instead, run: oncall threads resume ${word(threadId)}`;
    screen.remark(
      `Its last run ${summary.state === "waiting" ? "waits for an approval" : "was cut off"}. ${fix}`,
      "yellow",
    );
  }
  await conversation.remind();
  for (const task of background.list(thread).filter(({ status }) => status === "paused")) {
    screen.remark(`${spellTask(task)}. Start it again with /watches resume ${task.id}`, "yellow");
  }
}

async function takeLeave(conversation: Conversation): Promise<void> {
  const { threadId, background, screen } = conversation.parts;
  const thread = await conversation.thread().catch(() => undefined);
  const running = thread ? background.list(thread).filter(({ status }) => status === "running") : [];
  await background.close();
  for (const { id, kind } of running)
    screen.remark(`${id} ${kind === "job" ? "is lost" : "is paused"} with the chat.`, "yellow");
  if (thread?.entries.length) screen.remark(`Go on with: oncall chat --thread ${word(threadId)}`);
}
