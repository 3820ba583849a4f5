import { randomUUID } from "node:crypto";
import { z } from "zod";
import { MAX_QUESTION_CHARS } from "../../diagnosis/question.js";
import { incidentOf, isTooLong } from "../../diagnosis/requests.js";
import { redact } from "../../evidence/redact.js";
import { isFinished } from "../../journal/entries.js";
import { Thread } from "../../journal/thread.js";
import { fingerprint } from "../signatures.js";
import { isForeign, settleWrite } from "../store/decisions.js";
import { type Ask, describeAsk, type LockedThread } from "../store/locked-thread.js";
import { problem } from "./access.js";
import { type App, body, byId, type Context, findThread, json, onceOnly, PROBLEMS, threadIdSchema } from "./context.js";
import type { ThreadItem } from "./schemas.js";

/** How long a fork waits for a run to let go of the thread. */
const FORK_PATIENCE_MS = 2_000;

const words = z
  .string()
  .trim()
  .min(1)
  .max(MAX_QUESTION_CHARS, { abort: true })
  .refine((text) => !isTooLong(text), "it is too long once its credentials are masked. Shorten it");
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

  /** Whether the current branch has a run that began and has not finished. */
  async function hasOpenRun(threadId: string): Promise<boolean> {
    const { run } = new Thread(await journal.peek(threadId)).progress;
    return Boolean(run.id) && !isFinished(run.stopReason);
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
      const item = await findOwn(c.req.valid("param").id);
      const { id: threadId } = item;
      assertLatest(item);
      if (!(await hasOpenRun(threadId))) throw problem(409, "This thread has no run to continue. Send a follow-up.");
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
      ...action("fork", "Start a branch behind an earlier entry. With neither text nor resume, it rests"),
      request: {
        params: byId,
        body: body(
          z.strictObject({
            at: z.string().describe("The id of the last entry to keep."),
            text: words.optional().describe("A question that the new branch takes up."),
            resume: z.boolean().optional().describe("With no text, continue the run if it has not finished there."),
            summary: words.optional().describe("What the model is told of the branch that is left."),
            model: z.string().min(1).max(200).optional().describe("PROVIDER:NAME"),
            id: onceOnly,
          }),
        ),
      },
      responses: { 201: json("The branch's first entry.", z.object({ entryId: z.string() })), ...PROBLEMS },
    },
    async (c) => {
      const item = await findOwn(c.req.valid("param").id);
      const { id: threadId } = item;
      const { at, text, resume, summary, model, id = randomUUID() } = c.req.valid("json");
      const by = c.var.caller.name;
      const entryId = `fork-${fingerprint(threadId, id)}`;
      const entry = store.db.selectFrom("oncall_entries").select("id").where("thread_id", "=", threadId);
      const isForked = async () => (await entry.where("id", "=", entryId).execute()).length > 0;

      // Whatever could refuse the message is asked before the fork, so that a refusal leaves nothing behind.
      if (!(await isForked())) {
        if (model) await context.resolveModel?.(model);
        if (resume && !text) assertLatest(item);
        if (resume || text) await store.assertCapacity(store.db);
        const patience = new AbortController();
        const busy = problem(409, "A run has this thread. Cancel it, or wait for its end.");
        const timer = setTimeout(() => patience.abort(busy), FORK_PATIENCE_MS);
        const options = { id: entryId, at, model, summary: summary && redact(summary), by, signal: patience.signal };
        try {
          await journal.fork(threadId, options);
        } catch (error) {
          // The run that has the thread may be the one that a copy of this request began.
          if (!(await isForked())) throw error;
        } finally {
          clearTimeout(timer);
        }
      }
      const resumes = resume && !text && (await hasOpenRun(threadId));
      // If the process dies before this, a repeat of the request finds the branch and adds its message.
      await store.change(threadId, async (thread) => {
        if (!(await thread.isNew(entryId))) return;
        // The requests for approval that it withdrew may stand in chat.
        await thread.open();
        if (text) await thread.followUp(text, { by });
        if (resumes) await thread.request("resume", {});
      });
      return c.json({ entryId }, 201);
    },
  );
}

function assertLatest({ labels }: ThreadItem): void {
  if (labels.continuedIn) throw problem(409, `Thread ${labels.continuedIn} has taken over from this one. Ask there.`);
}
