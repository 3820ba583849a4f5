import { randomUUID } from "node:crypto";
import { z } from "zod";
import { incidentOf, isTooLong, MAX_QUESTION_CHARS } from "../../diagnosis/requests.js";
import { redact } from "../../evidence/redact.js";
import type { StopReason } from "../../journal/entries.js";
import { isFinished } from "../../runtime/turns.js";
import { fingerprint } from "../signatures.js";
import { isForeign, settleWrite } from "../store/decisions.js";
import { type Ask, describeAsk, type LockedThread } from "../store/locked-thread.js";
import { problem } from "./access.js";
import { type App, body, byId, type Context, findThread, json, onceOnly, PROBLEMS, threadIdSchema } from "./context.js";

/** How long a fork waits for a run to let go of the thread. */
const FORK_PATIENCE_MS = 2_000;

const words = z
  .string()
  .trim()
  .min(1)
  .max(MAX_QUESTION_CHARS, { abort: true })
  .refine((text) => !isTooLong(text), "is too long once its credentials are masked");
const ACCEPTED = { 202: json("Stored. Follow the thread for the outcome.", threadIdSchema), ...PROBLEMS };

/** A route that acts on one thread, and answers once that is stored. */
const action = <Name extends string>(name: Name, summary: string) =>
  ({
    method: "post",
    path: `/api/threads/{id}/${name}`,
    summary,
    request: { params: byId },
    responses: ACCEPTED,
  }) as const;

/** Stores a new thread's first turn. With an `id` that the asker has used before, it returns that thread. */
export async function startThread({ store, validate }: Context, ask: Ask, id?: string): Promise<string> {
  validate(ask);
  const threadId = id === undefined ? randomUUID() : fingerprint("api", ask.by, id);
  const { question } = incidentOf(ask);
  await store.change(threadId, async (thread) => {
    if (thread.labels.source) return;
    await store.assertCapacity(thread.trx);
    await thread.open();
    await thread.label({ source: "api", title: question });
    await thread.request("person", { ...ask, question });
  });
  return threadId;
}

export function addActing(app: App, context: Context): void {
  const { journal, store } = context;

  async function findOwn(id: string) {
    const thread = await findThread(context, id);
    if (!(await isForeign(journal, id))) return thread;
    throw problem(409, "This thread is no diagnosis. Only the program that began it can run it.");
  }

  app.openapi(
    {
      method: "post",
      path: "/api/threads",
      summary: "Start a diagnosis",
      request: {
        body: body(
          z.strictObject({
            question: words,
            since: z.string().optional().describe("An age such as 15m, or a time."),
            until: z.string().optional(),
            runbook: z.string().min(1).optional(),
            readOnly: z.boolean().optional(),
            id: onceOnly,
          }),
        ),
      },
      responses: ACCEPTED,
    },
    async (c) => {
      const { id, readOnly, ...ask } = c.req.valid("json");
      const permissions = readOnly && { permissions: { mode: "read_only" as const } };
      return c.json(
        { threadId: await startThread(context, { ...ask, ...permissions, by: c.var.caller.name }, id) },
        202,
      );
    },
  );

  const messages = {
    steer: {
      summary: "Tell the run something before its next step. Writes that have not started are dropped",
      send: (thread: LockedThread, text: string, by: string) => thread.steer(text, { by }),
    },
    "follow-up": {
      summary: "Ask a further question, once the run has answered",
      send: (thread: LockedThread, text: string, by: string) => thread.followUp(text, { by }),
    },
  };
  for (const [name, { summary, send }] of Object.entries(messages)) {
    app.openapi(
      {
        ...action(name, summary),
        request: { params: byId, body: body(z.strictObject({ text: words, id: onceOnly })) },
      },
      async (c) => {
        const { id: threadId } = await findOwn(c.req.valid("param").id);
        const { text, id } = c.req.valid("json");
        await store.change(threadId, async (thread) => {
          if (id !== undefined && !(await thread.isNew(fingerprint(threadId, id)))) return;
          if (name !== "steer" || !thread.isUnfinished) await store.assertCapacity(thread.trx);
          await thread.open();
          await send(thread, text, c.var.caller.name);
        });
        return c.json({ threadId }, 202);
      },
    );
  }

  app.openapi(action("cancel", "Stop the run, and drop the messages that wait"), async (c) => {
    const { id: threadId } = await findOwn(c.req.valid("param").id);
    await store.change(threadId, async (thread) => {
      const { name } = c.var.caller;
      const dropped = await thread.cancel(name);
      if (!dropped) throw problem(409, "Nothing runs or waits on this thread.");
      for (const { ask } of dropped.filter(({ kind }) => kind === "alert")) {
        await context.outbox.notify(thread, `Not diagnosed, because ${name} cancelled it: ${describeAsk(ask)}`, name);
      }
    });
    return c.json({ threadId }, 202);
  });

  app.openapi(
    {
      ...action("settle", "Say whether a write whose outcome is unknown took effect. The first word holds"),
      request: { params: byId, body: body(z.strictObject({ writeId: z.string(), happened: z.boolean() })) },
      responses: { 200: json("This word holds.", threadIdSchema), ...PROBLEMS },
    },
    async (c) => {
      const { id: threadId } = await findThread(context, c.req.valid("param").id);
      const { writeId, happened } = c.req.valid("json");
      const outcome = await settleWrite(context, threadId, writeId, { happened, by: c.var.caller.name });
      if (outcome.problem) throw problem(outcome.isKnown ? 409 : 404, outcome.problem);
      return c.json({ threadId }, 200);
    },
  );

  app.openapi(
    action("resume", "Continue a new branch, or a run that failed, was cancelled or was cut off"),
    async (c) => {
      const { id: threadId, entries, state, stopReason, labels } = await findOwn(c.req.valid("param").id);
      if (labels.continuedIn)
        throw problem(409, `Thread ${labels.continuedIn} has taken over from this one. Ask there.`);
      if (entries === 0 || (state === "ended" && isFinished(stopReason as StopReason))) {
        throw problem(409, "This thread has no run to continue. Send a follow-up.");
      }
      await store.change(threadId, async (thread) => {
        await thread.open();
        if (thread.isUnfinished) return;
        await store.assertCapacity(thread.trx);
        await thread.request("resume", {});
      });
      return c.json({ threadId }, 202);
    },
  );

  app.openapi(
    {
      ...action("fork", "Start a branch behind an earlier entry. It rests until a resume or a follow-up"),
      request: {
        params: byId,
        body: body(
          z.strictObject({
            at: z.string().describe("The id of the last entry to keep."),
            summary: words.optional().describe("What the model is told of the branch that is left."),
            model: z.string().min(1).max(200).optional().describe("PROVIDER:NAME"),
          }),
        ),
      },
      responses: { 201: json("The branch's first entry.", z.object({ entryId: z.string() })), ...PROBLEMS },
    },
    async (c) => {
      const { id: threadId } = await findOwn(c.req.valid("param").id);
      const { at, summary, model } = c.req.valid("json");
      if (model) await context.resolveModel?.(model);
      const patience = new AbortController();
      const busy = problem(409, "A run has this thread. Cancel it, or wait for its end.");
      const timer = setTimeout(() => patience.abort(busy), FORK_PATIENCE_MS);
      const options = { at, model, summary: summary && redact(summary), by: c.var.caller.name };
      const fork = await journal
        .fork(threadId, { ...options, signal: patience.signal })
        .finally(() => clearTimeout(timer));
      // The requests for approval that it withdrew may stand in chat.
      await store.change(threadId, (thread) => thread.open());
      return c.json({ entryId: fork.id }, 201);
    },
  );
}
