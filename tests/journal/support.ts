import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { HumanMessage } from "@langchain/core/messages";
import { expect, onTestFinished } from "vitest";
import { createAgent, UserFixableError } from "../../src/index.js";
import { Thread } from "../../src/journal/thread.js";
import { openJournal } from "../../src/journal.js";
import { scratchFolder } from "../support/cli.js";
import { modelOf, ScriptedModel } from "../support/scripted-model.js";
import { restarter } from "../support/tools.js";

export const on = (thread_id) => ({ configurable: { thread_id } });

/** A journal that closes with the test. Two of them on one database share nothing but that, as two processes do. */
export async function open(location) {
  const journal = await openJournal(location);
  onTestFinished(() => journal.close());
  return journal;
}

export const newJournal = () => open(join(scratchFolder(), "oncall.db"));

export const asked = (content) => ({ type: "run_started", messages: [new HumanMessage({ id: "question", content })] });
export const ANSWERED = { type: "run_ended", stopReason: "answered" };

export async function append(journal, threadId, ...entries) {
  const log = await journal.hold(threadId);
  try {
    const thread = new Thread(log);
    for (const entry of entries) thread.append(entry);
    await thread.flush();
    return thread.entries;
  } finally {
    await log.release();
  }
}

/** An agent whose model restarts `api`, and then answers. */
export function restartingAgent(journal, params = {}) {
  const { restart, restarted } = restarter();
  const model = modelOf([[["restart", { container: "api" }]], "It is back."]);
  const agent = createAgent({ model, tools: [restart], journal, permissions: { mode: "ask_destructive" }, ...params });
  return { agent, restarted };
}

/** Another process that holds a thread until it is killed. */
export async function holdElsewhere(location, threadId) {
  const script = `
    const { openJournal } = await import(${JSON.stringify(new URL("../../dist/journal.js", import.meta.url))});
    globalThis.log = await (await openJournal(process.argv[1])).hold(process.argv[2]);
    console.log("held");
    process.stdin.resume().on("end", () => process.exit());`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", script, location, threadId], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  const exited = once(child, "exit");
  await Promise.race([once(child.stdout, "data"), exited.then(() => Promise.reject(new Error("The holder ended.")))]);
  return { kill: () => child.kill("SIGKILL") && exited };
}

/** Restarts one container after another until the store is full, and then goes on once `makeRoom` has run. */
export async function writeUntilFull(journal, makeRoom) {
  let isFull = false;
  const model = new ScriptedModel((messages) =>
    isFull ? "Done." : [["restart", { container: `c${messages.length}` }]],
  );
  const { agent, restarted } = restartingAgent(journal, { model, permissions: {}, limits: { maxSteps: 1_000 } });
  const error = await agent.invoke({ messages: "Restart them." }, on("t")).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UserFixableError);
  expect(error.message).toContain("the disk is full");

  const recorded = async () =>
    (await journal.read("t")).filter(({ type }) => type === "tool_started").map(({ call }) => call.args.container);
  expect(restarted).not.toEqual([]);
  expect(await recorded()).toEqual(restarted);

  isFull = true;
  await makeRoom();
  expect((await agent.invoke(null, on("t"))).run.stopReason).toBe("answered");
  expect(await recorded()).toEqual([...new Set(restarted)]);
  expect(await recorded()).toEqual(restarted);
}
