import type { Report } from "../../src/diagnosis/report/report.js";

/** What a thread's page needs besides its entries. The service has it, and so has an export. */
export interface Reader {
  /** The report as of this entry. */
  report(entryId: string, signal: AbortSignal): Promise<Report | undefined>;
  /** The draft, in Markdown. */
  postmortem(signal: AbortSignal): Promise<string>;
  /** A whole output. */
  evidence(evidenceId: string, signal: AbortSignal): Promise<string>;
  /** The same as a blob, for the worker. The records beside an output have its id and `.records`. */
  bytes(evidenceId: string, signal: AbortSignal): Promise<Blob>;
}
