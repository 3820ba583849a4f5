import { randomUUID } from "node:crypto";
import type { MiddlewareHandler } from "hono";
import pLimit from "p-limit";
import { z } from "zod";
import { MAX_QUESTION_CHARS } from "../../diagnosis/question.js";
import { incidentOf } from "../../diagnosis/requests.js";
import { countOf } from "../../evidence/text.js";
import type { ServiceSettings } from "../../settings/service.js";
import { textOptionsSchema } from "../../sources/files/schema.js";
import { fingerprint } from "../signatures.js";
import { MB, UPLOAD_LIMITS, whyTooMuch } from "../uploads/limits.js";
import { sizeOf, storedBytes, storeUpload } from "../uploads/stored.js";
import { type Unpacked, unpack } from "../uploads/unpack.js";
import { problem } from "./access.js";
import { limitBody } from "./bodies.js";
import { type App, type Context, json, onceOnly, PROBLEMS, threadIdSchema } from "./context.js";

const PATH = "/api/uploads";
/** Each is held in memory from its first byte until it is stored. */
const MAX_AT_ONCE = 3;
const MAX_NAMED = 3;

const file = z.instanceof(File, { error: "must be a file" }).meta({ type: "string", format: "binary" });

const form = z.strictObject({
  file: z
    .union([file, z.array(file)], "must be one or more files")
    .describe("A log, a table, a .gz file or a bundle. Repeat it for more."),
  question: z.string().trim().max(MAX_QUESTION_CHARS).optional(),
  since: z.string().optional().describe("An age such as 15m, or a time."),
  until: z.string().optional(),
  ...textOptionsSchema.shape,
  id: onceOnly,
});

export function addUploads(app: App, context: Context, { maxUploadedMb }: ServiceSettings): void {
  const { journal, store, validate } = context;
  const inTurn = pLimit(1);
  let underWay = 0;

  const admit: MiddlewareHandler = async (c, next) => {
    if (c.req.method !== "POST") return next();
    if (maxUploadedMb === 0) throw problem(403, "This service takes no uploads: service.maxUploadedMb is 0.");
    if (!/^multipart\/form-data\b/i.test(c.req.header("content-type") ?? "")) {
      throw problem(415, "Send the files as multipart/form-data, each in a field named file.");
    }
    if (underWay >= MAX_AT_ONCE) throw problem(503, `${MAX_AT_ONCE} uploads are under way. Try again shortly.`);
    underWay += 1;
    await next().finally(() => {
      underWay -= 1;
    });
  };
  const { sentMb } = UPLOAD_LIMITS;
  // The form's own lines take room too.
  app.use(PATH, admit, limitBody(sentMb + 1, { refusal: whyTooMuch([{ size: Infinity }]) }));

  function assertRoom(bytes: number): void {
    if (bytes <= maxUploadedMb * MB) return;
    const fix = "Delete or prune old threads, or raise it.";
    throw problem(413, `The uploads that are kept would pass ${maxUploadedMb} MB (service.maxUploadedMb). ${fix}`);
  }

  app.openapi(
    {
      method: "post",
      path: PATH,
      summary: "Start a diagnosis of uploaded files, and of nothing else",
      request: { body: { required: true, content: { "multipart/form-data": { schema: form } } } },
      responses: { 202: json("Stored. Follow the thread for the outcome.", threadIdSchema), ...PROBLEMS },
    },
    async (c) => {
      const { file, id, timeZone, encoding, ...asked } = c.req.valid("form");
      const files = [file].flat();
      const excess = whyTooMuch(files);
      if (excess) throw problem(413, excess);
      const ask = { ...asked, by: c.var.caller.name };
      validate(ask);
      const { question } = incidentOf(ask);
      const threadId = id === undefined ? randomUUID() : fingerprint("upload", ask.by, id);

      await inTurn(async () => {
        if (await journal.thread(threadId)) return;
        await store.assertCapacity(store.db);
        const kept = await storedBytes(store.db);
        assertRoom(kept + 1);
        const unpacked = await unpack(files, { timeZone, encoding }, c.req.raw.signal);
        assertSomeText(unpacked);
        assertRoom(kept + sizeOf(unpacked));
        await store.change(threadId, async (thread) => {
          // Another replica may have got the same request.
          if (thread.labels.source) return;
          await thread.open();
          await storeUpload(thread, { ...unpacked, timeZone });
          await thread.label({ title: asked.question ? question : titleOf(files) });
          await thread.request("person", { ...ask, question });
        });
      });
      return c.json({ threadId }, 202);
    },
  );
}

function assertSomeText({ texts, gaps }: Unpacked): void {
  if (texts.some(({ text }) => text.trim())) return;
  const reasons = gaps.slice(0, MAX_NAMED).map(({ source, reason }) => `${source}: ${reason}`);
  throw problem(400, ["The upload holds no text to diagnose.", ...reasons].join(" "));
}

function titleOf(files: readonly File[]): string {
  const names = files
    .slice(0, MAX_NAMED)
    .map(({ name }) => name)
    .join(", ");
  return files.length > MAX_NAMED ? `${names} and ${countOf(files.length - MAX_NAMED, "more file")}` : names;
}
