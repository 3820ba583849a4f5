import { Ambient } from "../ambient.js";
import { CodeBugError } from "../errors.js";
import type { Run } from "./run.js";

/** Lets the harness's own tools and middleware find the run that calls them. */
export const runScope = new Ambient<Run>();

export function currentRun(): Run {
  const run = runScope.getStore();
  if (!run) throw new CodeBugError("This works only inside a run of an agent from oncall-harness.");
  return run;
}
