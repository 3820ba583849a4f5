import type { SystemModel } from "../../model.js";
import { gistAt, quoteLine } from "../../readers/logs.js";
import { brief } from "../../words.js";
import type { Verdict } from "./verdict.js";

/** Adds to an exit or a wait what the workload logged: its last error, or else its last line, as a crash need not be worded as one. */
export function addLastWords(verdict: Verdict, name: string, { complaints, logs }: SystemModel): Verdict {
  const error = complaints
    .filter(({ component, isLive }) => component === name && isLive)
    .sort((a, b) => a.quote.line - b.quote.line)
    .at(-1);
  const log = logs.find(({ component }) => component === name);
  const line = log?.patterns.reduce((last, { lastLine }) => Math.max(last, lastLine), 0);
  const said = error ?? (log && line ? { gist: gistAt(log, line), quote: quoteLine(log, line) } : undefined);
  if (!said) return verdict;
  const detail = `${verdict.detail}, after logging "${brief(said.gist)}"`;
  return { ...verdict, detail, evidence: [said.quote, ...verdict.evidence] };
}
