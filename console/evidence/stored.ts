import { openDocument, type Source } from "../../src/analysis/document.js";
import type { Reading } from "../../src/analysis/readers/index.js";
import { readSections } from "../../src/analysis/readers/paste/index.js";
import type { Records } from "../../src/analysis/records.js";

/** A stored output on its way to the worker. A blob is handed over without a copy, however large it is. */
export interface Stored extends Pick<Source, "evidenceId" | "name"> {
  text: Blob;
  /** The JSON of what its tool handed over beside the text. */
  records: Blob | undefined;
}

/** What the report is about, which decides what is shown first. Times are epoch milliseconds. */
export interface Focus {
  /** From the first suspect to the symptom. */
  chain: string[];
  /** The texts that the first suspect or the answer quotes. */
  quotes: string[];
  onset?: number | undefined;
  window?: { from: number; to: number } | undefined;
  /** Gives its year to a time that has none. */
  near: number;
}

export async function sourceOf({ text: blob, records: json, ...named }: Stored): Promise<Source> {
  let text = await blob.text();
  const records: Records | undefined = (json && JSON.parse(await json.text())) ?? undefined;
  if (!records?.files) return { ...named, text, records };
  // A file is read by its content, without the remarks that the files server put at its end.
  const { remarks = 0, timeZone } = records.files[0] ?? {};
  for (let count = 0; count < remarks; count++) text = text.slice(0, Math.max(text.lastIndexOf("\n"), 0));
  return { ...named, text, timeZone };
}

/** Reads a source as the analysis does. The window has no end, so that what came after it can be shown too. */
export const readingsOf = (source: Source, { near }: Focus): Reading[] =>
  readSections(openDocument(source), { since: near });
