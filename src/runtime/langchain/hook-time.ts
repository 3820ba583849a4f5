import { within } from "../../deadline.js";
import type { Run } from "../run.js";

/** A hook has outlasted the run's time. */
export class HookTimeout extends Error {}

/** Hooks run before the wrap-up too, so they get its time on top of the run's. */
export function inHookTime<Result>(run: Run, name: string, hook: () => Promise<Result>): Promise<Result> {
  const timeoutMs = Math.max(run.ledger.remainingMs, 0) + run.limits.wrapUpTimeoutMs;
  const timeoutError = () => new HookTimeout(`The hook ${name} was still running when the run's time was up.`);
  return within({ signal: run.signal, timeoutMs, timeoutError }, hook);
}
