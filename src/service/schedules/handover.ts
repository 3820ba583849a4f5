import { type HandoverItem, handoverOf, renderHandover, sectionsOf } from "../../diagnosis/memory/handover.js";
import { describeRecovery, describeVerdict } from "../../diagnosis/memory/wording.js";
import { windowOf } from "../../diagnosis/window.js";
import { redact } from "../../evidence/redact.js";
import type { Journal } from "../../journal/journal.js";
import type { HandoverMessage } from "../chat/chat.js";

/** The threads of the last stretch of time, such as `12h`, and the older ones that still wait for a person. */
export async function handoverMessage(journal: Pick<Journal, "threads">, age: string): Promise<HandoverMessage> {
  const handover = await handoverOf(journal, { since: windowOf({ since: age })?.since ?? 0 });
  const { open, closed } = sectionsOf(handover);
  return {
    type: "handover",
    since: handover.since,
    open: open.map(describe),
    closed: closed.map(describe),
    markdown: renderHandover(handover),
  };
}

function describe({ id, title, suspect, verdict, recovery, open }: HandoverItem): string {
  const facts = [
    open.join(", "),
    suspect && `suspect: ${suspect}`,
    recovery?.outcome === "recovered" && describeRecovery(recovery),
    verdict && `verdict: ${describeVerdict({ ...verdict, suspect: undefined })}`,
    `thread ${id}`,
  ];
  return redact(`${title}: ${facts.filter(Boolean).join("; ")}`);
}
