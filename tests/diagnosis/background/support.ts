import { join } from "node:path";
import { onTestFinished } from "vitest";
import { createBackground } from "../../../src/diagnosis/background/background.js";
import { Thread } from "../../../src/journal/thread.js";
import { openJournal } from "../../../src/journal.js";
import { scratchFolder } from "../../support/cli.js";
import { ScriptedModel } from "../../support/scripted-model.js";
import { ALL_CLEAR, diagnoserOn, HEALTHY } from "../support.js";

/** What one process holds. `turn` gives the model its replies; a function among them is called when its turn comes. */
export async function startHost(tools, { file = join(scratchFolder(), "oncall.db"), ...options } = {}) {
  const journal = await openJournal(file);
  const endings = [];
  const background = createBackground((ending) => endings.push(ending));
  const replies = [];
  const model = new ScriptedModel(() => {
    const reply = replies.shift() ?? ALL_CLEAR;
    return typeof reply === "function" ? reply() : reply;
  });
  const diagnoser = await diagnoserOn(HEALTHY, {
    model,
    tools,
    journal,
    middleware: [background.middleware],
    ...options,
  });
  const close = () => background.close().then(() => journal.close());
  onTestFinished(close);

  const thread = async () => new Thread(await journal.peek("t"));
  const texts = async (keep) => (await thread()).messages.filter(keep).map(({ text }) => text);
  const run = (request, script) => {
    replies.push(...script);
    return diagnoser.diagnose(request);
  };
  return {
    file,
    journal,
    background,
    endings,
    close,
    thread,
    turn: (...script) => run({ threadId: "t", question: "Look." }, script),
    wake: (...script) => run(background.wake("t"), script),
    results: () => texts(({ type }) => type === "tool"),
    notices: () => texts(({ text }) => text.startsWith("<background>")),
    statuses: async () => background.list(await thread()).map(({ id, status }) => `${id} ${status}`),
  };
}
