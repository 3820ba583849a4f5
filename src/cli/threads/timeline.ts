import { AIMessage, type BaseMessage } from "@langchain/core/messages";
import { describeRecovery, describeVerdict } from "../../diagnosis/memory/wording.js";
import { spellCall } from "../../diagnosis/report/wording.js";
import { spell } from "../../diagnosis/window.js";
import { truncate } from "../../evidence/text.js";
import { endingOf } from "../../journal/approvals.js";
import type { Call, Entry } from "../../journal/entries.js";
import { pathTo } from "../../journal/thread.js";
import { UserFixableError } from "../../util/errors.js";
import { printTable } from "../output.js";
import { describeEnding, describeSettlement } from "./pending.js";

const MAX_CHARS = 160;

/** The entry with this sequence number or id. */
export function findEntry(entries: readonly Entry[], name: string): Entry {
  const entry = (/^\d+$/.test(name) && entries[Number(name) - 1]) || entries.find(({ id }) => id === name);
  if (entry) return entry;
  throw new UserFixableError(
    `The thread has no entry "${name}". Give an entry's id, or a number from 1 to ${entries.length}.`,
  );
}

/** One line for each entry that says something to a person. A star marks the current branch. */
export function printTimeline(entries: readonly Entry[]): void {
  const current = new Set(pathTo(entries, entries.at(-1)?.id));
  const numbers = new Map(entries.map(({ id }, index) => [id, index + 1]));
  const rows = entries.flatMap((entry, index) => {
    const text = describe(entry, numbers);
    const number = `${index + 1}${current.has(entry) ? "*" : ""}`;
    return text === undefined ? [] : [[number, spell(entry.at), entry.type, truncate(text, MAX_CHARS)]];
  });
  printTable([["ENTRY", "TIME", "TYPE", "WHAT"], ...rows]);
}

function describe(entry: Entry, numbers: ReadonlyMap<string | undefined, number>): string | undefined {
  switch (entry.type) {
    case "run_started":
    case "steered":
      return signed(entry.from, textOf(entry.messages));
    case "reply":
      return textOf(entry.messages);
    case "update":
      return entry.messages?.length ? signed(entry.by, textOf(entry.messages)) : undefined;
    case "tool_started":
      return spelt(entry.call);
    case "tool_result":
      return `${entry.outcome}${entry.evidence ? ` ${entry.evidence.id}` : ""}: ${spelt(entry.call)}`;
    case "approval_requested":
      return spelt(entry.approval.call);
    case "approval_decided":
      return signed(
        entry.by,
        entry.decision.type === "edit" ? "approved with other arguments" : describeEnding(endingOf(entry)),
      );
    case "settled":
      return `${describeSettlement(entry)}: ${spelt(entry.call)}`;
    case "continued":
      return `continues thread ${entry.threadId}, because ${entry.reason}`;
    case "note":
      return signed(entry.from, entry.text);
    case "verdict":
      return describeVerdict(entry.verdict);
    case "recovery_checked":
      return describeRecovery(entry.check);
    case "model_changed":
      return signed(entry.from, entry.model);
    case "forked":
      return signed(entry.from, `continues entry ${numbers.get(entry.parentId)}`);
    case "run_ended":
      return signed(entry.error && entry.stopReason, entry.error ?? entry.stopReason);
    case "run_resumed":
    case "compacted":
      return "";
    default:
      return undefined;
  }
}

export const signed = (name: string | undefined, text: string) => (name ? `${name}: ${text}` : text);

const spelt = ({ name, args }: Omit<Call, "id">) => spellCall(name, args);

function textOf(messages: readonly BaseMessage[] = []): string {
  const last = messages.at(-1);
  const calls = AIMessage.isInstance(last) ? (last.tool_calls ?? []) : [];
  return [...calls.map(spelt), last?.text].filter(Boolean).join("; ");
}
