import { optionsOf } from "../../diagnosis/configured.js";
import { createDiagnoser } from "../../diagnosis/diagnoser.js";
import { checkRecovery } from "../../diagnosis/recovery/check.js";
import { Journal } from "../../journal/journal.js";
import { insertOutputs } from "../../journal/sql/outputs.js";
import type { Tables } from "../../journal/sql/schema.js";
import { Thread } from "../../journal/thread.js";
import { oneLine } from "../../tools/display.js";
import { UserFixableError } from "../../util/errors.js";
import { readSources } from "../diagnose/input.js";
import { MAX_COLUMNS, wrap } from "../diagnose/terminal.js";
import { EXIT } from "../exit-codes.js";
import { withInterrupts } from "../interrupts.js";
import type { ResumeFlags } from "../options.js";
import { print, printJson } from "../output.js";
import { settingsOf, withStore } from "../setup.js";
import { findThread, isDiagnosis } from "./find.js";

const QUIET_MS = 30_000;
const EXIT_CODES = { recovered: 0, still_failing: EXIT.findings, cannot_tell: EXIT.inconclusive };

/** Looks once at whether the thread's incident is over, and stores the result. */
export async function checkThread(threadId: string, flags: ResumeFlags): Promise<number> {
  const settings = settingsOf(flags);
  const check = await withStore(settings, async (journal) => {
    await findThread(journal, threadId);
    const log = await journal.peek(threadId);
    const thread = new Thread(log);
    if (!isDiagnosis(thread)) throw new UserFixableError("This thread is no diagnosis, so it has nothing to check.");
    const sources = await readSources(flags, settings.sources);
    // A fix that was made by hand came at some time after the diagnosis.
    const fixedAt = thread.entries.findLast((entry) => entry.type === "tool_result")?.at ?? 0;
    const { check, outputs } = await withInterrupts(async (signal) => {
      const diagnoser = await createDiagnoser({ ...optionsOf({ ...settings, model: undefined }), sources, signal });
      const occasion = { trigger: "asked" as const, fixedAt, quietMs: QUIET_MS };
      return checkRecovery(diagnoser, log, occasion, signal).finally(diagnoser.close);
    });
    const { db } = Journal.databaseOf<Tables>(journal);
    await db.transaction().execute((trx) => insertOutputs(trx, threadId, outputs));
    await journal.recordRecovery(threadId, check);
    return check;
  });
  const quotes = check.evidence.map(
    ({ source, line, text }) => `  ✓ ${oneLine(source)}${line ? `:${line}` : ""}  ${oneLine(text)}`,
  );
  if (flags.json) printJson(check);
  else print([...wrap("", oneLine(check.summary), MAX_COLUMNS), ...quotes]);
  return EXIT_CODES[check.outcome];
}
