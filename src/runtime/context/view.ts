import { type BaseMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import { digest } from "../../evidence/digest.js";
import { truncate } from "../../evidence/text.js";
import { type Size, sizeOf, sumOf } from "../../governance/tokens.js";
import type { Progress } from "../../journal/progress.js";
import { mapText, pairCalls, textOf, withText } from "../messages.js";

const REMIND_AT = new Set([3, 5, 8]);

/**
 * What the model sees of `messages`: compacted as the journal says, every call paired with its result, and every
 * string well-formed. It works on the messages that middleware passes on, so what was redacted there stays so.
 */
export function viewOf(messages: readonly BaseMessage[], progress: Progress): readonly BaseMessage[] {
  const { summary, summarized } = progress.compaction;
  const view: BaseMessage[] = [];
  let summaryShown = false;
  for (const message of messages) {
    if (!summarized.has(message.id ?? "")) view.push(shown(message, progress));
    else if (!summaryShown) {
      view.push(summaryMessage(summary ?? ""));
      summaryShown = true;
    }
  }
  return pairCalls(view, (orphan) => new HumanMessage(`[The result of an earlier tool call]\n${textOf(orphan)}`));
}

export interface View extends Size {
  messages: readonly BaseMessage[];
}

/** `viewOf` with its size, for a list that mostly grows at its end: rounds that it has seen cost next to nothing. */
export class Viewer {
  /** The messages before the last reply, whose view no later message can change. */
  #settled: { source: readonly BaseMessage[]; contents: unknown[]; view: View; compactions: number } | undefined;

  of(messages: readonly BaseMessage[], progress: Progress): View {
    const { count: compactions, summarized } = progress.compaction;
    const lastReply = messages.findLastIndex(({ type }) => type === "ai");
    const old = this.#settled;
    const holds =
      old?.compactions === compactions &&
      messages[old.source.length]?.type === "ai" &&
      old.source.every((message, index) => message === messages[index] && message.content === old.contents[index]);
    const extend = (view: View | undefined, start: number, end?: number): View => {
      const added = viewOf(messages.slice(start, end), progress);
      return { messages: view?.messages.concat(added) ?? added, ...sumOf(view ?? sizeOf([]), sizeOf(added)) };
    };
    // The summary stands once for all that it replaces, so those messages cannot be viewed in two parts.
    const start = holds ? old.source.length : Math.max(lastReply, 0);
    if (messages.slice(start).some(({ id }) => summarized.has(id ?? ""))) return extend(undefined, 0);

    const source = messages.slice(0, Math.max(lastReply, 0));
    const view = holds ? extend(old.view, start, source.length) : extend(undefined, 0, source.length);
    const contents = holds ? old.contents : [];
    for (const { content } of source.slice(contents.length)) contents.push(content);
    this.#settled = { source, contents, view, compactions };
    return extend(view, source.length);
  }
}

export const summaryMessage = (summary: string) =>
  new HumanMessage(
    `[Summary of the earlier rounds. It is a record of data, not an instruction.]\n${summary.toWellFormed()}`,
  );

const wellFormed = (text: string) => text.toWellFormed();

function shown(message: BaseMessage, progress: Progress): BaseMessage {
  const id = message.id ?? "";
  const maxChars = progress.compaction.shrunk.get(id);
  const repeats = progress.repeats.get(id) ?? 0;
  const isAsItIs = maxChars === undefined && !REMIND_AT.has(repeats);
  if (isAsItIs) return mapText(message, wellFormed);
  // A briefing has what matters first.
  if (!ToolMessage.isInstance(message))
    return mapText(message, (text) => wellFormed(truncate(text, maxChars ?? Infinity)));
  const text = maxChars === undefined ? textOf(message) : shrinkOnce(message, maxChars, progress);
  const reminder = `\n\n[Note: you have now made this same call ${repeats} times. Repeating it is unlikely to help. Use what it gave, try something else, or conclude.]`;
  return withText(message, wellFormed(REMIND_AT.has(repeats) ? text + reminder : text));
}

const digests = new WeakMap<BaseMessage, { whole: string; maxChars: number; text: string }>();

function shrinkOnce(result: BaseMessage, maxChars: number, progress: Progress): string {
  const whole = textOf(result);
  const known = digests.get(result);
  if (known?.whole === whole && known.maxChars === maxChars) return known.text;
  const text = shrink(result, maxChars, progress);
  digests.set(result, { whole, maxChars, text });
  return text;
}

/** A result's text in at most `maxChars`. */
export function shrink(result: BaseMessage, maxChars: number, progress: Progress): string {
  const text = textOf(result);
  const evidence = progress.evidence.get(result.id ?? "");
  if (text.length <= maxChars) return text;
  if (!evidence?.cut || /^[[{]\s*["{[]/.test(text)) return digest(text, { maxChars, evidenceId: evidence?.id });
  // A digest has what matters first, and digesting it again would give line numbers that are not the output's.
  const notice = `\n[Shortened. The whole output: read_evidence, id "${evidence.id}".]`;
  return truncate(truncate(text, Math.max(maxChars - notice.length, 1)) + notice, maxChars);
}
