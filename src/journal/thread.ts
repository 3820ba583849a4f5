import { randomUUID } from "node:crypto";
import type { BaseMessage } from "@langchain/core/messages";
import type { Entry, EntryData, Interrupt } from "./entries.js";
import { advance, newProgress, type Progress, resultOf } from "./progress.js";
import type { ThreadLog } from "./store.js";
import { Transcript } from "./transcript.js";

/** A journal and its folds, kept up to date entry by entry. `append` takes effect at once; `flush` makes it last. */
export class Thread {
  readonly transcript = new Transcript();
  readonly progress: Progress;
  readonly values: Record<string, unknown>;
  readonly #entries: Entry[] = [];
  readonly #log: ThreadLog;
  #lastEvidence = 0;
  #flushedCount: number;
  #unflushedEvidence = new Map<string, string>();
  #flushing = Promise.resolve();

  constructor(log: ThreadLog) {
    this.#log = log;
    this.progress = log.base?.progress ?? newProgress();
    this.values = { ...log.base?.values };
    this.transcript.merge(log.base?.messages ?? []);
    for (const entry of log.entries) this.#fold(entry);
    this.#flushedCount = this.#entries.length;
  }

  get id(): string {
    return this.#log.threadId;
  }

  get durable(): boolean {
    return this.#log.durable;
  }

  get entries(): readonly Entry[] {
    return this.#entries;
  }

  get messages(): readonly BaseMessage[] {
    return this.transcript.messages;
  }

  /** The questions that the run waits on. */
  get interrupts(): Interrupt[] {
    return [...this.progress.run.interrupts.values()].flatMap(({ interrupts }) => interrupts);
  }

  /** The time that the run has worked, without the time that it waited for a person or lay crashed. */
  get elapsedMs(): number {
    const { elapsedMs, clockAt } = this.progress.run;
    return elapsedMs + (clockAt === undefined ? 0 : Date.now() - clockAt);
  }

  append(data: EntryData): void {
    this.#fold({ ...data, id: randomUUID(), parentId: this.#entries.at(-1)?.id, at: Date.now() });
  }

  /** Short, because models must copy it. */
  nextEvidenceId(): string {
    this.#lastEvidence = Math.max(this.#lastEvidence, this.progress.lastEvidence) + 1;
    return `e${this.#lastEvidence}`;
  }

  /** Keeps a whole output that the transcript holds only in part. */
  storeEvidence(id: string, text: string): void {
    this.#unflushedEvidence.set(id, text);
  }

  /** The whole output with this id. */
  async readEvidence(id: string): Promise<string | undefined> {
    await this.flush();
    const stored = await this.#log.readEvidence(id);
    if (stored !== undefined) return stored;
    const [messageId] = [...this.progress.evidence].find(([, evidence]) => evidence.id === id) ?? [];
    const entry = this.#entries.find((each) => each.type === "tool_result" && each.evidence?.id === id);
    // The transcript's first: middleware may have redacted it since.
    return (this.transcript.get(messageId) ?? (entry?.type === "tool_result" ? resultOf(entry) : undefined))?.text;
  }

  /** Resolves once all appended so far is stored. After one failure it always rejects, so no gap can be written. */
  flush(): Promise<void> {
    this.#flushing = this.#flushing.then(() => {
      const entries = this.#entries.slice(this.#flushedCount);
      if (entries.length === 0) return;
      const evidence = this.#unflushedEvidence;
      this.#flushedCount = this.#entries.length;
      this.#unflushedEvidence = new Map();
      const { messages, values, progress } = this;
      return this.#log.write({ entries, evidence, snapshot: { messages, values, progress } });
    });
    return this.#flushing;
  }

  #fold(entry: Entry): void {
    this.#entries.push(entry);
    const isOwn = !(entry.type === "tool_result" && entry.by);
    if (isOwn && "messages" in entry && entry.messages) this.transcript.merge(entry.messages, this.#placeOf(entry));
    if (isOwn && "values" in entry) Object.assign(this.values, entry.values);
    advance(this.progress, entry);
    if (isOwn && entry.type === "tool_result" && this.transcript.openCalls().length === 0) {
      this.progress.graphStep += 1;
      this.progress.run.round.positions.clear();
    }
  }

  /** Results arrive as they finish, and stand in the order of their calls. */
  #placeOf(entry: Entry): number {
    if (entry.type !== "tool_result") return this.messages.length;
    const { positions } = this.progress.run.round;
    return this.messages.findLastIndex(({ id }) => (positions.get(id) ?? -1) <= entry.position) + 1;
  }
}
