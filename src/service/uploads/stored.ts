import { randomUUID } from "node:crypto";
import { parse, stringify } from "../../journal/codec.js";
import { Journal } from "../../journal/journal.js";
import { hasLabel } from "../../journal/sql/list.js";
import { insertOutputs, readOutputs } from "../../journal/sql/outputs.js";
import type { Tables } from "../../journal/sql/schema.js";
import type { ThreadSummary } from "../../journal/summary.js";
import type { LockedThread } from "../store/locked-thread.js";
import { asJournal, type Db } from "../store/tables.js";
import type { Unpacked } from "./unpack.js";

// Uploaded files are stored as outputs of their thread. So every replica can read them, and they go when it goes.

const UPLOAD_SOURCE = "upload";

export type Upload = Unpacked & { timeZone?: string | undefined };

type Manifest = Omit<Upload, "texts"> & { names: string[] };

const idOf = (manifestId: string, index: number) => `${manifestId}-${index + 1}`;

export const sizeOf = ({ texts }: Unpacked) => texts.reduce((sum, { text }) => sum + Buffer.byteLength(text), 0);

export async function storeUpload(thread: LockedThread, upload: Upload): Promise<void> {
  const { texts, ...rest } = upload;
  const manifest: Manifest = { ...rest, names: texts.map(({ name }) => name) };
  // A model can ask for any output by its id, and must not get past the permission rules by guessing one of these.
  const uploadId = randomUUID();
  const outputs = new Map(texts.map(({ text }, index) => [idOf(uploadId, index), text])).set(
    uploadId,
    stringify(manifest),
  );
  await insertOutputs(asJournal(thread.trx), thread.id, outputs);
  await thread.label({ source: UPLOAD_SOURCE, uploadId, uploadedBytes: String(sizeOf(upload)) });
}

/** The size of all uploads that are kept. */
export async function storedBytes(db: Db): Promise<number> {
  const rows = await db
    .selectFrom("oncall_threads")
    .select("labels")
    .where(hasLabel("source", UPLOAD_SOURCE))
    .execute();
  return rows.reduce((sum, { labels }) => sum + (Number(parse<Record<string, string>>(labels).uploadedBytes) || 0), 0);
}

/** The files that a thread was begun from, or the one that it continues. Undefined for a thread that was not. */
export async function uploadOf(journal: Journal, threadId: string): Promise<Upload | undefined> {
  let thread = await journal.thread(threadId);
  if (thread?.labels.source !== UPLOAD_SOURCE) return undefined;
  const seen = new Set<string>();
  while (thread?.labels.continues && !seen.has(thread.id)) {
    seen.add(thread.id);
    thread = await journal.thread(thread.labels.continues);
  }
  const gone = { source: "files", reason: "The uploaded files went with the thread that this one continues." };
  return (thread && (await read(journal, thread))) ?? { texts: [], gaps: [gone] };
}

/** It reads none of the thread's entries, which may be damaged. */
async function read(
  journal: Journal,
  { id: threadId, labels: { uploadId = "" } }: ThreadSummary,
): Promise<Upload | undefined> {
  const output = async (id: string) => (await readOutputs(Journal.databaseOf<Tables>(journal), threadId, id)).get(id);
  const manifest = await output(uploadId);
  if (manifest === undefined) return undefined;
  const { names, ...rest } = parse<Manifest>(manifest);
  const texts: Upload["texts"] = [];
  for (const [index, name] of names.entries()) texts.push({ name, text: (await output(idOf(uploadId, index))) ?? "" });
  return { ...rest, texts };
}
