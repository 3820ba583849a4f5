import { isSupported } from "../../diagnosis/report/report.js";
import { HEADLINES } from "../../diagnosis/report/wording.js";
import { redact } from "../../evidence/redact.js";
import { countOf, truncate } from "../../evidence/text.js";
import type { ChatMessage } from "./chat.js";
import { RECOVERY_HEADLINES } from "./layout/reports.js";

/** Notices to show in the place of a message that a chat refuses. */
export interface Fallbacks {
  /** Has the message's few names, and no quote, argument or prose. */
  brief: ChatMessage;
  /** Has only our own words, and the link. */
  bare: ChatMessage;
  /** For a chat that refuses the link too. */
  unlinked: ChatMessage;
}

export function fallbacksOf(message: ChatMessage, threadId: string): Fallbacks {
  const { link } = message;
  const { brief, bare } = gistOf(message);
  const refused = `This chat refused the full ${message.type === "write" || message.type === "recovery" ? "message" : message.type}.`;
  const where = `See thread ${threadId} in the console.`;
  return {
    brief: { type: "notice", text: `${truncate(redact(brief), 300)}\n${refused} ${where}`, link },
    bare: { type: "notice", text: `${bare} ${refused} ${where}`, link },
    unlinked: { type: "notice", text: `${bare} ${refused} See the console.` },
  };
}

function gistOf(message: ChatMessage): { brief: string; bare: string } {
  switch (message.type) {
    case "report": {
      const { title, report, preliminary } = message;
      const [suspect] = report.suspects;
      const heading = `${preliminary ? "First look" : HEADLINES[report.status]}: ${title}`;
      const named = suspect && isSupported(suspect) ? `. First suspect: ${suspect.name}` : "";
      return {
        brief: (heading + named).replace(/\s+/g, " "),
        bare: `There is a ${preliminary ? "first look" : "report"}.`,
      };
    }
    case "approval": {
      // A fallback has no buttons, because nobody may approve a call that they were not shown.
      const state = message.settled ? `is settled: ${message.settled.outcome}.` : "waits for approval.";
      return { brief: `A call of ${message.tool} ${state}`, bare: `A call ${state}` };
    }
    case "write": {
      const { settled } = message;
      const state = settled
        ? `${settled.happened ? "took" : "did not take"} effect, a person says.`
        : "has an unknown outcome, and waits for a person to settle it.";
      return { brief: `A call of ${message.tool} ${state}`, bare: `A write ${state}` };
    }
    case "recovery": {
      const outcome = RECOVERY_HEADLINES[message.check.outcome];
      return { brief: `${outcome}: ${message.title}`, bare: `A recovery check says: ${outcome.toLowerCase()}.` };
    }
    case "handover": {
      const bare = `There is a handover, with ${countOf(message.open.length, "open thread")}.`;
      return { brief: bare, bare };
    }
    case "notice":
      // A notice begins with what happened, such as "Resolved", and has its details behind a colon.
      return { brief: `${message.text.split(/[:\n]/, 1)[0]}.`, bare: "There is a notice." };
  }
}
