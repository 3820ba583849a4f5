import { HumanMessage, RemoveMessage, ToolMessage } from "@langchain/core/messages";
import type { Mail } from "../journal/entries.js";
import { REMOVE_ALL, Transcript } from "../journal/transcript.js";
import { withdrawApprovals } from "./calls/approval.js";
import { closeOpenCalls } from "./calls/dispatch.js";
import { identified, mapText, pairCalls, textOf } from "./messages.js";
import type { Run } from "./run.js";

const EVIDENCE_NOTICE = /read_evidence, id e(\d{1,9})\b/;

/** Appends the start of a new turn, and first closes what the last one left open. */
export async function startTurn(run: Run, input: unknown, mail?: Mail): Promise<void> {
  const { thread, setup } = run;
  const { messages: given = [], ...state } = await run.host.readInput(input);
  const results = given.filter((message) => ToolMessage.isInstance(message));
  const answered = new Set(results.map((result) => result.tool_call_id));
  await withdrawApprovals(run, "a new message arrived first");
  if (thread.progress.run.id) closeOpenCalls(run, "a new message arrived first", answered);
  for (const result of results) thread.skipEvidenceTo(Number(EVIDENCE_NOTICE.exec(textOf(result))?.[1] ?? 0));

  // Open calls in a history that was handed to us are closed, never run.
  const patch = given.map((message) => mapText(message, setup.mask));
  const draft = new Transcript();
  draft.merge(thread.messages);
  draft.merge(patch);
  const paired = pairCalls(draft.messages);
  const messages =
    paired === draft.messages ? patch : [new RemoveMessage({ id: REMOVE_ALL }), ...paired.map(identified)];
  const limits = thread.shared && {
    limits: Object.fromEntries(Object.entries(run.limits).filter(([, limit]) => Number.isFinite(limit))),
  };
  const facts = { ...limits, ...(setup.bounds && { bounds: setup.bounds }), ...(mail?.by && { from: mail.by }) };
  thread.append({ type: "run_started", messages, ...state, ...facts }, mail?.id);
  if (mail?.guest) thread.append({ type: "guarded", from: mail.by });
}

/** Makes a new turn of the oldest message that waits: a follow-up, or steering that came too late. Says whether there was one. */
export async function startWaitingTurn(run: Run): Promise<boolean> {
  const [waiting] = await run.thread.receive();
  if (waiting) await startTurn(run, { messages: waiting.text }, waiting);
  return waiting !== undefined;
}

/** Appends the steering that waits, and sends the run back to the hooks before the model. Says whether there was any. */
export async function takeSteering({ thread, setup }: Run): Promise<boolean> {
  const steering = (await thread.receive()).filter(({ type }) => type === "steering");
  for (const { id, text, by, guest } of steering) {
    thread.append({ type: "steered", messages: [identified(new HumanMessage(setup.mask(text)))], from: by }, id);
    if (guest) thread.append({ type: "guarded", from: by });
  }
  return steering.length > 0;
}
