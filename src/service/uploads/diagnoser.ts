import { createDiagnoser } from "../../diagnosis/diagnoser.js";
import type { InternalDiagnoser, InternalOptions } from "../../diagnosis/internal.js";
import type { Journal } from "../../journal/journal.js";
import { type Upload, uploadOf } from "./stored.js";

/** The diagnoser of the config. A thread that was begun from files gets one of its own for each run, which reads only those. */
export async function createServiceDiagnoser(journal: Journal, options: InternalOptions): Promise<InternalDiagnoser> {
  const usual = await createDiagnoser(options);
  async function on<Result>(threadId: string | undefined, run: (diagnoser: InternalDiagnoser) => Promise<Result>) {
    const upload = threadId === undefined ? undefined : await uploadOf(journal, threadId);
    if (!upload) return run(usual);
    const own = await createDiagnoser(optionsFor(upload, options));
    return run(own).finally(own.close);
  }
  return {
    ...usual,
    diagnose: (request) => on(request?.threadId, (diagnoser) => diagnoser.diagnose(request)),
    resume: (request) => on(request.threadId, (diagnoser) => diagnoser.resume(request)),
  };
}

/** The files may be from another system or another day, so nothing live is read beside them, and no tool can act on them. */
function optionsFor({ texts, gaps, timeZone }: Upload, options: InternalOptions): InternalOptions {
  const { model, resolveModel, limits, prices, permissions, journal, onEvent, logger } = options;
  const { runbooks, notes, services, ignore } = options;
  return {
    ...{ model, resolveModel, limits, prices, permissions, onEvent, logger },
    ...{ runbooks, notes, services, ignore },
    sources: texts.map((text) => ({ ...text, timeZone })),
    gaps,
    journal: journal && { ...journal, changeEvents: undefined },
  };
}
