import { type BaseMessage, ToolMessage } from "@langchain/core/messages";
import type {
  Approval,
  Decided,
  Entry,
  EntryData,
  EvidenceRef,
  Interrupt,
  Mail,
  OpenWrite,
  Patch,
  Settlement,
  StopReason,
} from "./entries.js";
import { newId } from "./id.js";
import { advance, newProgress, type Progress } from "./progress.js";
import type { ThreadLog } from "./store.js";
import { Transcript } from "./transcript.js";
import { resultOf, settlementId } from "./writes.js";

export type WaitingMessage = Extract<Mail, { type: "steering" | "follow_up" }>;

/** Whether only a run can take up this mail. Any other becomes an entry as soon as somebody holds the thread. */
export const isForRun = (mail: Mail): mail is WaitingMessage => mail.type === "steering" || mail.type === "follow_up";

/** The entries from the thread's first to `leafId`. */
export function pathTo(entries: readonly Entry[], leafId: string | undefined): Entry[] {
  const path: Entry[] = [];
  let wanted = leafId;
  // A parent is always written before its children.
  for (const entry of entries.toReversed()) {
    if (entry.id !== wanted) continue;
    path.push(entry);
    wanted = entry.parentId;
  }
  return path.reverse();
}

/** A journal and its folds, kept up to date entry by entry. `append` takes effect at once; `flush` makes it last. */
export class Thread {
  readonly transcript = new Transcript();
  readonly progress: Progress;
  readonly values: Record<string, unknown>;
  readonly #entries: Entry[] = [];
  readonly #log: ThreadLog;
  readonly #received = new Set<string>();
  #lastEvidence = 0;
  #flushedCount: number;
  /** An output stays here until it is stored, so that a full disk does not cost a report its evidence. */
  readonly #unstoredEvidence = new Map<string, string>();
  #flushing = Promise.resolve();

  /** Follows the branch that ends in `leafId`, by default the current one. What is appended continues it. */
  constructor(log: ThreadLog, leafId = log.entries.at(-1)?.id) {
    this.#log = log;
    this.progress = log.base?.progress ?? newProgress();
    this.values = { ...log.base?.values };
    this.transcript.merge(log.base?.messages ?? []);
    for (const entry of pathTo(log.entries, leafId)) this.#fold(entry);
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

  /** The requests for approval that the run waits on. */
  get pendingApprovals(): Approval[] {
    return this.progress.run.round.approvals.filter(({ decision }) => !decision);
  }

  /**
   * The writes whose outcome is unknown. Without a journal, a call that is only presumed to write counts for its own
   * run alone: a chat that was stopped during a search must be able to search again, as in LangChain.
   */
  get unknownWrites(): OpenWrite[] {
    const { openWrites, run } = this.progress;
    return openWrites.filter(({ running, known, runId }) => !running && (known || this.shared || runId === run.id));
  }

  /** The time that the run has worked, without the time that it waited for a person or lay crashed. */
  get elapsedMs(): number {
    const { elapsedMs, clockAt } = this.progress.run;
    return elapsedMs + (clockAt === undefined ? 0 : Date.now() - clockAt);
  }

  /** Whether other processes share the thread's store. */
  get shared(): boolean {
    return this.#log.outside !== undefined;
  }

  append(data: EntryData, id: string = newId()): void {
    this.#fold(Object.assign({}, data, { id, parentId: this.#entries.at(-1)?.id, at: Date.now() }));
  }

  /** Appends the end of the run and stores it, together with what `report` makes of the run. */
  async endRun(ending: { stopReason: StopReason; error?: string }, report?: (thread: Thread) => Promise<unknown>) {
    this.append({ type: "run_ended", ...ending });
    const entry = this.#entries.at(-1) as Entry & { type: "run_ended" };
    if (report) entry.report = await report(this);
    await this.flush();
  }

  /** Makes entries of the mail that needs no run, and returns the messages that wait for one. */
  async receive(): Promise<WaitingMessage[]> {
    if (!this.#log.outside) return [];
    // What has been appended leaves the inbox only when it is written.
    await this.flush();
    const mail = (await this.#log.outside.inbox()).filter(({ id }) => !this.#received.has(id));
    for (const letter of mail) {
      const { id, by: from } = letter;
      if (letter.type === "note") this.append({ type: "note", text: letter.text, from }, id);
      if (letter.type === "model") this.append({ type: "model_changed", model: letter.model, from }, id);
      if (letter.type === "settlement") this.settle(letter.writeId, letter);
      if (letter.type === "verdict" || letter.type === "recovery_checked") this.append(letter, id);
      if (!isForRun(letter)) this.#received.add(id);
    }
    await this.flush();
    return mail.filter(isForRun);
  }

  /** Appends a person's word on a write, and passes it on to the model in the write's result. */
  settle(writeId: string, { happened, by }: Settlement): void {
    const entryId = settlementId(writeId);
    const write = this.progress.openWrites.find(({ id }) => id === writeId);
    // The write may have reported for itself since the word was sent.
    if (!write) {
      this.append({ type: "note", text: `Write ${writeId} needed no settling.`, from: by }, entryId);
      return;
    }
    const result = this.transcript.get(write.resultId);
    const content = `[A person has checked: the call ${happened ? "took effect" : "did not take effect"}.]`;
    const messages = ToolMessage.isInstance(result)
      ? [new ToolMessage({ id: result.id, name: result.name, tool_call_id: result.tool_call_id, content })]
      : [];
    this.append({ type: "settled", writeId, call: write.call, happened, by, messages }, entryId);
  }

  /** Appends the decision that holds for a request, which is `proposal` unless another came first. Returns that one. */
  async conclude(approvalId: string, proposal?: Decided): Promise<Decided | undefined> {
    const decided = await this.decide(approvalId, proposal);
    if (decided) this.append({ type: "approval_decided", approvalId, ...decided });
    return decided;
  }

  /** The decision that holds for a request: one made elsewhere before now, or else `proposal`. */
  async decide(approvalId: string, proposal?: Decided): Promise<Decided | undefined> {
    await this.flush();
    return (await this.#log.outside?.decide(approvalId, proposal)) ?? proposal;
  }

  /** Short, because models must copy it. */
  nextEvidenceId(): string {
    this.#lastEvidence = Math.max(this.#lastEvidence, this.progress.lastEvidence) + 1;
    return `e${this.#lastEvidence}`;
  }

  /** Keeps new ids clear of those that a history from elsewhere names. */
  skipEvidenceTo(number: number): void {
    this.#lastEvidence = Math.max(this.#lastEvidence, number);
  }

  /** Keeps a whole output that the transcript holds only in part. */
  storeEvidence(id: string, text: string): void {
    this.#unstoredEvidence.set(id, text);
  }

  /** Keeps the JSON that a tool handed over beside the output with this id. */
  storeRecords(id: string, json: string): void {
    this.storeEvidence(`${id}.records`, json);
  }

  async readRecords(evidence: EvidenceRef | undefined): Promise<object | undefined> {
    const json = evidence?.hasRecords && (await this.readEvidence(`${evidence.id}.records`));
    return json ? JSON.parse(json) : undefined;
  }

  /** The whole output with this id. */
  async readEvidence(id: string): Promise<string | undefined> {
    const stored = this.#unstoredEvidence.get(id) ?? (await this.#log.readEvidence(id));
    if (stored !== undefined) return stored;
    const [messageId] = [...this.progress.evidence].find(([, evidence]) => evidence.id === id) ?? [];
    const entry = this.#entries.find((each) => each.type === "tool_result" && each.evidence?.id === id);
    // The transcript's first: middleware may have redacted it since.
    return (this.transcript.get(messageId) ?? (entry?.type === "tool_result" ? resultOf(entry) : undefined))?.text;
  }

  /** Resolves once all appended so far is stored. After one failure it always rejects, so no gap can be written. */
  flush(): Promise<void> {
    if (this.#log.endsWithRun || this.#entries.length === this.#flushedCount) return this.#flushing;
    this.#flushing = this.#flushing.then(async () => {
      const entries = this.#entries.slice(this.#flushedCount);
      if (entries.length === 0) return;
      const evidence = new Map(this.#unstoredEvidence);
      this.#flushedCount = this.#entries.length;
      const { messages, values, progress } = this;
      await this.#log.write({ entries, evidence, snapshot: { messages, values, progress } });
      for (const id of evidence.keys()) this.#unstoredEvidence.delete(id);
    });
    return this.#flushing;
  }

  #fold(entry: Entry): void {
    this.#entries.push(entry);
    const isOwn = !(entry.type === "tool_result" && entry.by);
    if (isOwn && "messages" in entry && entry.messages) this.transcript.merge(entry.messages, this.#placeOf(entry));
    if (isOwn) Object.assign(this.values, (entry as Patch).values, (entry as Patch).transient);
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
    const comesBefore = ({ id, type }: BaseMessage) => {
      const position = positions.get(id);
      return position === undefined ? type === "ai" || type === "tool" : position <= entry.position;
    };
    return this.messages.findLastIndex(comesBefore) + 1;
  }
}
