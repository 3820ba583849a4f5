import type { StopReason } from "../journal/entries.js";
import { pace } from "../util/pace.js";
import { closeOpenCalls, dispatch } from "./calls/dispatch.js";
import { askModel } from "./model/step.js";
import { endAfterHook, wrapUp } from "./model/wrap-up.js";
import { callsAreForCaller, leadsToModel, nextStep } from "./route.js";
import type { Run } from "./run.js";
import { takeSteering } from "./turns.js";

/** The ReAct loop. Each step appends to the journal, and the journal alone says which step is next. */
export async function loop(run: Run): Promise<StopReason> {
  const { thread, setup } = run;
  for (;;) {
    await thread.flush();
    const admission = pace();
    if (admission) await admission;
    if (run.suspended) return "awaiting_approval";
    if (run.hasHandedOver) return "answered";
    run.host.stream();
    run.signal.throwIfAborted();
    if (run.missingPrice) throw run.missingPrice;

    const step = nextStep(thread, setup);
    if (thread.shared && leadsToModel(step) && (await takeSteering(run))) continue;

    if (step === "tools") {
      await dispatch(run);
    } else if (step === "model") {
      closeOpenCalls(run, "the run went back to the model");
      const limit = run.limitReached();
      await (limit ? wrapUp(run, limit) : askModel(run));
    } else if (step === "end") {
      if (!callsAreForCaller(thread, setup)) closeOpenCalls(run, "middleware ended the run");
      return thread.progress.run.wrapUp?.limit ?? "answered";
    } else {
      await run.host.runHook(step).catch((error) => endAfterHook(run, error));
    }
  }
}
