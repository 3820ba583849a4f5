import { parseIsoTime } from "../../evidence/clock.js";
import { endingOf } from "../../journal/approvals.js";
import type { Call, Entry } from "../../journal/entries.js";
import { alertsIn, spellSteering } from "../alert-lines.js";
import { FIRST_LOOK } from "../first-look/gather.js";
import type { Report } from "../report/report.js";
import { spellCall } from "../report/wording.js";
import { describeRecovery, describeVerdict } from "./wording.js";

export interface TimelineItem {
  /** In epoch milliseconds. */
  at: number;
  text: string;
  /** The call that the text speaks of. */
  call?: string;
}

const MAX_CHANGES = 5;

/** What happened in an incident, oldest first. `entries` are those of all branches, since a write on any of them was made. */
export function timelineOf(entries: readonly Entry[], { changes, onset, suspects }: Report): TimelineItem[] {
  const changed = changes.slice(0, MAX_CHANGES).map(({ at, entity, summary }) => ({
    at: parseIsoTime(at),
    text: `Change${entity ? ` to ${entity}` : ""}: ${summary}`,
  }));
  const fired = alertsIn(entries).map(({ name, startsAt }) => ({
    at: parseIsoTime(startsAt),
    text: `Alert ${name} fired`,
  }));
  const began = { at: parseIsoTime(onset), text: `Onset: the trouble of ${suspects[0]?.name} began` };
  const moments = [...changed, began, ...fired, ...entries.flatMap((entry) => momentOf(entry, entries) ?? [])];
  const distinct = new Map(moments.map((moment) => [JSON.stringify(moment), moment]));
  return [...distinct.values()]
    .filter((moment): moment is TimelineItem => Number.isFinite(moment.at))
    .sort((a, b) => a.at - b.at);
}

const spelt = ({ name, args }: Call) => spellCall(name, args);
const signed = (what: string, by: string | undefined) => (by ? `${what} by ${by}` : what);

function momentOf(entry: Entry, entries: readonly Entry[]): TimelineItem | undefined {
  const { at } = entry;
  switch (entry.type) {
    case "run_started":
      return { at, text: `${signed("Asked", entry.from)}: ${entry.messages?.at(-1)?.text}` };
    case "steered":
      return { at, text: `${signed("Said", entry.from)}: ${spellSteering(entry.messages?.at(-1)?.text ?? "")}` };
    case "note":
      return { at, text: `${signed("Noted", entry.from)}: ${entry.text}` };
    case "run_ended": {
      const suspect = (entry.report as Report | undefined)?.suspects[0];
      // A run that waits for a person ends again, with its final report.
      const goesOn =
        entry.stopReason === "awaiting_approval" && entries.findLast(({ type }) => type === "run_ended") !== entry;
      return suspect && !goesOn ? { at, text: `The report named ${suspect.name}` } : undefined;
    }
    case "approval_requested":
      return { at, text: "Approval was asked for", call: spelt(entry.approval.call) };
    case "approval_decided": {
      const { outcome, by, reason } = endingOf(entry);
      const request = entries.find((one) => one.type === "approval_requested" && one.approval.id === entry.approvalId);
      const ending = outcome === "expired" ? "The request expired" : signed(`The request was ${outcome}`, by);
      const text = `${ending}${entry.decision.type === "edit" ? ", with other arguments" : ""}${reason ? ` (${reason})` : ""}`;
      return { at, text, ...(request?.type === "approval_requested" && { call: spelt(request.approval.call) }) };
    }
    case "tool_result": {
      if (!entry.write || entry.by === FIRST_LOOK) return undefined;
      return { at, text: `Write, outcome ${entry.outcome.replace("_", " ")}`, call: spelt(entry.call) };
    }
    case "settled": {
      const text = `${entry.happened ? "It took effect" : "It did not take effect"}, says ${entry.by ?? "a person"}`;
      return { at, text, call: spelt(entry.call) };
    }
    case "recovery_checked":
      return { at: entry.check.at, text: `Checked: ${describeRecovery(entry.check)}` };
    case "verdict":
      return { at: entry.verdict.at, text: `Verdict: ${describeVerdict(entry.verdict)}` };
    default:
      return undefined;
  }
}
