import { spellSteering } from "../../src/diagnosis/alert-lines.js";
import { describeAction } from "../../src/diagnosis/report/wording.js";
import { countOf } from "../../src/evidence/text.js";
import type { StopReason } from "../../src/journal/entries.js";
import { type Entry, textOf } from "./entry.js";

export type Tone = "plain" | "good" | "busy" | "warn" | "bad";

const STOPS: Record<StopReason, { label: string; tone: Tone }> = {
  answered: { label: "Finished", tone: "plain" },
  max_steps: { label: "Out of steps", tone: "warn" },
  budget: { label: "Out of budget", tone: "warn" },
  awaiting_approval: { label: "Paused for approval", tone: "warn" },
  model_error: { label: "Model failed", tone: "bad" },
  aborted: { label: "Stopped", tone: "warn" },
};

export const VERDICTS = {
  right: { label: "Confirmed", tone: "good" },
  wrong: { label: "Refuted", tone: "warn" },
  none: { label: "No verdict", tone: "plain" },
} as const;

export const RECOVERIES = {
  recovered: { label: "Recovered", tone: "good" },
  still_failing: { label: "Still failing", tone: "bad" },
  cannot_tell: { label: "Recovery not known", tone: "warn" },
} as const;

/** What the timeline says of an entry that is a moment, and no piece of work. */
export function noticeOf(entry: Entry): { label: string; text?: string | undefined; tone: Tone } | undefined {
  const sender = "from" in entry && entry.from ? ` by ${entry.from}` : "";
  const plain = (label: string, text?: string) => ({ label: label + sender, text, tone: "plain" as const });
  switch (entry.type) {
    case "run_started":
      return plain("Asked", textOf(entry.messages?.at(-1)));
    case "run_resumed":
      return plain("Resumed");
    case "run_ended":
      return { ...STOPS[entry.stopReason], text: entry.error };
    case "steered":
      return plain("Steered", spellSteering(textOf(entry.messages?.at(-1))));
    case "note":
      return plain("Note", entry.text);
    case "settled": {
      const { call, happened, by } = entry;
      const status = happened ? "done" : "failed";
      return plain(
        "Settled",
        `${call.name} ${describeAction({ tool: call.name, args: call.args, status, settled: { by } })}.`,
      );
    }
    case "verdict": {
      const { verdict, by, suspect, cause, fix } = entry.verdict;
      const words = [suspect, cause, fix && `Fix: ${fix}`].filter(Boolean).join(" · ");
      return plain(`${VERDICTS[verdict].label} by ${by ?? "a person"}`, words);
    }
    case "recovery_checked":
      return { ...RECOVERIES[entry.check.outcome], text: entry.check.summary };
    case "continued":
      return plain("Continued", `This takes over from thread ${entry.threadId}, because ${entry.reason}.`);
    case "model_changed":
      return plain("Model changed", entry.model);
    case "narrowed":
      return plain("Tools narrowed", entry.tools.join(", "));
    case "guarded":
      return plain("Guarded", "From here on, every write needs approval.");
    case "compacted": {
      const summarized = `${countOf(entry.summarized.length, "message")} summarized`;
      const shrunk = `${countOf(Object.keys(entry.shrunk).length, "result")} shortened`;
      return plain("Compacted", `${summarized}, ${shrunk}.\n\n${entry.summary ?? ""}`.trim());
    }
    case "forked": {
      if (entry.writes.length === 0) return plain("Forked", textOf(entry.messages?.at(-1)));
      const writes = entry.writes.map(({ call }) => call.name).join(", ");
      return { ...plain("Forked", `Writes on other branches were not undone: ${writes}.`), tone: "warn" };
    }
    default:
      return undefined;
  }
}
