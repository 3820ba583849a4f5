import type { BaseMessage } from "@langchain/core/messages";
import { fairShare } from "../../evidence/text.js";
import { sizeOf } from "../../governance/tokens.js";
import type { Entry, Patch } from "../../journal/entries.js";
import { messageOf } from "../../util/errors.js";
import type { StepConfig } from "../host.js";
import { textOf } from "../messages.js";
import type { Model } from "../model/binding.js";
import type { Run } from "../run.js";
import { requestSummary } from "./summary.js";
import { summaryMessage, viewOf } from "./view.js";

/** The share of the room that the newest rounds keep whole. */
const NEWEST_SHARE = 0.3;
/** Shrinking is enough when it gets this far below the limit. With less, nearly every step would compact. */
const SHRINK_GOAL = 0.8;
const OLD_RESULT_CHARS = 1_000;
const LEAST_RESULT_CHARS = 200;

interface Compaction {
  /** The request's messages, as middleware passed them on. */
  messages: readonly BaseMessage[];
  roomChars: number;
  model: Model;
  config: StepConfig;
}

/** Makes the model's view fit, cheapest step first. Returns whether the view got smaller. */
export async function compact(run: Run, job: Compaction): Promise<boolean> {
  const { messages, roomChars } = job;
  const measure = () => run.viewer.of(messages, run.thread.progress).chars;
  const before = measure();
  if (before <= roomChars) return false;

  const { old, newest } = split(messages, roomChars * NEWEST_SHARE, run);
  const oldChars = Math.min(OLD_RESULT_CHARS, Math.max(roomChars / 20, LEAST_RESULT_CHARS));
  // A digest of a result that is hardly longer loses lines and gains no room.
  shrinkResults(
    run,
    old.filter((message) => textOf(message).length > oldChars * 1.25),
    oldChars,
    measure,
  );
  if (measure() > roomChars * SHRINK_GOAL) await summarize(run, job, old, measure);
  shrinkBriefings(run, messages.slice(0, messages.length - newest.length), roomChars, measure);
  const excess = measure() - roomChars;
  if (excess > 0) {
    // One round is too large by itself, so its results share the room that there is.
    const lengths = viewOf(newest, run.thread.progress).flatMap((message) =>
      message.type === "tool" ? textOf(message).length : [],
    );
    const share = fairShare(
      lengths,
      Math.max(
        lengths.reduce((a, b) => a + b, -excess),
        roomChars * NEWEST_SHARE,
      ),
    );
    shrinkResults(run, newest, Math.max(share, LEAST_RESULT_CHARS), measure);
  }
  return measure() < before;
}

/** Cuts between whole rounds, so that no call is parted from its result. The task and the user's last word stay. */
function split(messages: readonly BaseMessage[], newestChars: number, { thread }: Run) {
  const { summarized } = thread.progress.compaction;
  const live = messages.filter(({ id }) => !summarized.has(id ?? ""));
  let start = live.length;
  let chars = 0;
  for (let index = live.length - 1; index >= 0; index--) {
    chars += sizeOf(live.slice(index, index + 1)).chars;
    if (live[index]?.type === "tool") continue;
    if (chars > newestChars && start < live.length) break;
    start = index;
  }
  const humans = messages.filter(({ type }) => type === "human");
  const stays = (message: BaseMessage) =>
    !message.id || message.type === "system" || message === humans[0] || message === humans.at(-1);
  return { old: live.slice(0, start).filter((message) => !stays(message)), newest: live.slice(start) };
}

/** The model has read what middleware told it in the user's name, so that gives way to results that it has not seen. */
function shrinkBriefings(run: Run, messages: readonly BaseMessage[], roomChars: number, measure: () => number): void {
  if (measure() <= roomChars) return;
  const { entries, progress } = run.thread;
  const idsIn = (...types: Entry["type"][]) =>
    new Set(
      entries
        .flatMap((entry) => (types.includes(entry.type) ? ((entry as Patch).messages ?? []) : []))
        .map(({ id }) => id),
    );
  const [added, given] = [idsIn("update"), idsIn("run_started", "steered")];
  const { shrunk, summarized } = progress.compaction;
  for (const message of messages.filter(({ type }) => type === "human").slice(1)) {
    const { id = "" } = message;
    if (!added.has(id) || given.has(id) || summarized.has(id)) continue;
    const chars = (shrunk.get(id) ?? textOf(message).length) - (measure() - roomChars);
    shrinkAll(run, [message], Math.max(chars, OLD_RESULT_CHARS), measure);
  }
}

function shrinkResults(run: Run, messages: readonly BaseMessage[], maxChars: number, measure: () => number): void {
  const results = messages.filter(({ type }) => type === "tool");
  shrinkAll(run, results, maxChars, measure);
}

function shrinkAll(run: Run, messages: readonly BaseMessage[], maxChars: number, measure: () => number): void {
  const { shrunk } = run.thread.progress.compaction;
  const ids = messages.flatMap((message) =>
    message.id && (shrunk.get(message.id) ?? textOf(message).length) > maxChars ? message.id : [],
  );
  if (ids.length === 0) return;
  const charsBefore = measure();
  const sizes = Object.fromEntries(ids.map((id) => [id, Math.floor(maxChars)]));
  run.thread.append({ type: "compacted", summarized: [], shrunk: sizes });
  run.emit({ type: "compaction", method: "shrink", charsBefore, charsAfter: measure() });
}

/** By run, the size that the old rounds must reach before a summary that failed is tried again. */
const retryAtChars = new WeakMap<Run, number>();

async function summarize(run: Run, job: Compaction, old: readonly BaseMessage[], measure: () => number): Promise<void> {
  const { progress } = run.thread;
  const previous = job.messages.some(({ id }) => progress.compaction.summarized.has(id ?? ""))
    ? progress.compaction.summary
    : undefined;
  const oldChars = sizeOf(viewOf(old, progress)).chars;
  if (oldChars < Math.max(retryAtChars.get(run) ?? 0, job.roomChars / 10)) return;

  try {
    const summary = await requestSummary(run, { ...job, previous, old });
    const replaced = oldChars + (previous === undefined ? 0 : sizeOf([summaryMessage(previous)]).chars);
    if (sizeOf([summaryMessage(summary)]).chars >= replaced)
      throw new Error("it was no smaller than what it would replace");

    const charsBefore = measure();
    run.thread.append({ type: "compacted", summary, summarized: old.flatMap(({ id }) => id ?? []), shrunk: {} });
    run.emit({ type: "compaction", method: "summary", charsBefore, charsAfter: measure() });
    retryAtChars.delete(run);
  } catch (error) {
    job.config.signal.throwIfAborted();
    retryAtChars.set(run, oldChars * 1.5);
    run.warn(`The run goes on without a summary of its earlier rounds: ${messageOf(error)}`);
  }
}
