import { type ApprovalEnding, callAskedFor, endingOf } from "../../src/journal/approvals.js";
import type { Call, EvidenceRef, Outcome, StopReason, Usage } from "../../src/journal/entries.js";
import { advance, NO_USAGE, newProgress } from "../../src/journal/progress.js";
import { asStored, type Entry, type EntryOf, textOf } from "./entry.js";
import { noticeOf, type Tone } from "./notices.js";

/** One user turn. Its clock stands while it waits for a person, so that a slow approval does not dwarf the work. */
export interface Run {
  /** False for what stands before the first question, such as a note. */
  hasBegun: boolean;
  limits: Record<string, number>;
  steps: number;
  usage: Usage;
  elapsedMs: number;
  /** Up to when `elapsedMs` counts. Undefined while the clock stands. */
  clockAt: number | undefined;
  stopReason: StopReason | undefined;
  openBreakers: string[];
}

/** On the run's clock. With no `to` it still goes on. */
export interface Span {
  from: number;
  to?: number;
}

type Facts =
  | { kind: "moment"; label: string; text?: string | undefined; tone: Tone }
  /** Steps that cannot be put under one call: the first look's, or those of sub-agents of one name that overlap. */
  | { kind: "group"; by: string }
  | { kind: "model"; purpose: string; model: string | undefined; usage?: Usage; text?: string }
  | {
      kind: "tool";
      call: Call;
      state: Outcome | "running" | "waiting" | "cut_off";
      write: boolean;
      reason?: string | undefined;
      rule?: string | undefined;
      /** What a person said to it, unless that was no. */
      decision?: string;
      /** How its request for approval ended, if that keeps it from running. */
      refusal?: ApprovalEnding;
      evidence?: EvidenceRef | undefined;
    };

export type Row = Facts & {
  id: string;
  /** The last entry that tells of it, and so the place for a fork behind it. */
  entryId: string;
  at: number;
  run: Run;
  depth: number;
  span?: Span;
  children: Row[];
};

type RowOf<Kind extends Row["kind"]> = Extract<Row, { kind: Kind }>;
type OpenCall = { row: RowOf<"tool">; by: string | undefined };

export interface Timeline {
  rows: Row[];
  /** The last one. */
  run: Run;
}

/** Folds one path of the journal into rows. */
export function timelineOf(path: readonly Entry[]): Timeline {
  const fold = new Fold();
  for (const entry of path) fold.add(entry);
  return { rows: fold.rows, run: fold.run };
}

/** The rows from top to bottom, without those inside a row that `isOpen` denies. */
export const flatten = (rows: readonly Row[], isOpen: (row: Row) => boolean): Row[] =>
  rows.flatMap((row) => (row.children.length > 0 && isOpen(row) ? [row, ...flatten(row.children, isOpen)] : row));

const newRun = (hasBegun: boolean, limits: Run["limits"] = {}): Run => ({
  hasBegun,
  limits,
  steps: 0,
  usage: NO_USAGE,
  elapsedMs: 0,
  clockAt: undefined,
  stopReason: undefined,
  openBreakers: [],
});

class Fold {
  readonly rows: Row[] = [];
  run = newRun(false);
  /** The runtime's own fold, so that steps, spend and breakers are counted here as they are there. */
  readonly #progress = newProgress();
  readonly #groups = new Map<string, Row>();
  #calls: OpenCall[] = [];
  #turn: RowOf<"model"> | undefined;

  add(entry: Entry): void {
    if (entry.type === "run_started") this.run = newRun(true, entry.limits);
    advance(this.#progress, asStored(entry));
    const { steps, usage, elapsedMs, clockAt, stopReason } = this.#progress.run;
    Object.assign(this.run, { steps, usage, elapsedMs, clockAt, stopReason });

    if (entry.type.startsWith("run_") || entry.type === "forked") this.#cutOff();
    if (entry.type === "run_started" || entry.type === "reply") this.#newRound();
    const notice = noticeOf(entry);
    const isPause = entry.type === "run_ended" && entry.stopReason === "awaiting_approval";
    if (notice) this.#append(entry, { kind: "moment", ...notice, ...(isPause && { text: this.#awaited() }) });

    switch (entry.type) {
      case "request":
        this.#endTurn();
        this.#turn = this.#append(entry, { kind: "model", purpose: entry.purpose, model: entry.model });
        Object.assign(this.#turn, { span: { from: elapsedMs } });
        break;
      case "spend":
        this.#charge(entry);
        break;
      case "reply": {
        const turn = this.#turn ?? this.#append(entry, { kind: "model", purpose: "step", model: undefined });
        Object.assign(turn, { entryId: entry.id, text: textOf(entry.messages?.at(-1)) });
        this.#endTurn();
        break;
      }
      case "tool_running":
      case "tool_started": {
        // A sub-agent starts a call again only after a wait. Otherwise the id is that of another sub-agent's call.
        const isNew = entry.by && this.#find(entry.call.id, entry.by, "waiting") === undefined;
        const { row } = isNew ? this.#open(entry, entry.call, entry.by) : this.#callOf(entry, entry.call, entry.by);
        this.#endWait(row, entry);
        Object.assign(row, { state: "running", write: entry.type === "tool_started", span: { from: elapsedMs } });
        break;
      }
      case "approval_requested": {
        const { call, by } = callAskedFor(entry.approval);
        const { reason } = entry.approval;
        Object.assign(this.#callOf(entry, call, by).row, { call, reason, state: "waiting", refusal: undefined });
        break;
      }
      case "interrupted": {
        const row = this.#find(entry.restarts, entry.by, "running");
        if (row) row.state = "waiting";
        break;
      }
      case "approval_decided":
        this.#decide(entry);
        break;
      case "tool_result":
        this.#close(entry);
        this.#checkBreaker(entry);
        break;
      case "forked":
        for (const { row } of this.#calls) if (row.state === "waiting") row.state = "not_executed";
        break;
    }
  }

  #append<Own extends Facts>({ id, at }: Entry, facts: Own, by?: string): RowOf<Own["kind"]> {
    const parent = by === undefined ? undefined : this.#parentOf({ id, at }, by);
    const depth = parent ? parent.depth + 1 : 0;
    const row: Row = { ...facts, id, entryId: id, at, run: this.run, depth, children: [] };
    (parent?.children ?? this.rows).push(row);
    return row as RowOf<Own["kind"]>;
  }

  #parentOf({ id, at }: Pick<Entry, "id" | "at">, by: string): Row {
    const [caller, another] = this.#calls.filter(({ row }) => row.call.name === by && row.state === "running");
    if (caller && !another) return caller.row;
    let group = this.#groups.get(by);
    if (!group) {
      group = { kind: "group", by, id: `${id}/group`, entryId: id, at, run: this.run, depth: 0, children: [] };
      this.#groups.set(by, group);
      this.rows.push(group);
    }
    group.entryId = id;
    return group;
  }

  #open(entry: Entry, call: Call, by?: string): OpenCall {
    const open = { by, row: this.#append(entry, { kind: "tool", call, state: "running", write: false }, by) };
    this.#calls.push(open);
    return open;
  }

  #find(callId: string | undefined, by: string | undefined, state: "running" | "waiting") {
    return this.#calls.find((open) => open.by === by && open.row.call.id === callId && open.row.state === state)?.row;
  }

  #callOf(entry: Entry, call: Call, by?: string): OpenCall {
    const alike = this.#calls.filter(
      (open) => open.by === by && open.row.call.id === call.id && (!by || open.row.call.name === call.name),
    );
    const isSame = ({ row }: OpenCall) => JSON.stringify(row.call.args) === JSON.stringify(call.args);
    const open = alike.find(isSame) ?? alike[0] ?? this.#open(entry, call, by);
    open.row.entryId = entry.id;
    return open;
  }

  #close(entry: EntryOf<"tool_result">): void {
    const { call, by, outcome, write, reason, rule, evidence, durationMs } = entry;
    const open = this.#callOf(entry, call, by);
    this.#endWait(open.row, entry);
    // A call that never started has no bar: its duration is the time that it took to refuse it.
    // That of an approved call can include the wait.
    const span = open.row.span && this.#spanUntilNow(open.row.decision ? undefined : durationMs, open.row.span);
    Object.assign(open.row, { call, state: outcome, write, reason, rule, evidence, span });
    this.#calls.splice(this.#calls.indexOf(open), 1);
    const group = by === undefined ? undefined : this.#groups.get(by);
    if (group?.children.includes(open.row)) group.entryId = entry.id;
  }

  #awaited(): string {
    return this.#calls.flatMap(({ row }) => (row.state === "waiting" ? row.call.name : [])).join(", ");
  }

  /** A call that has waited is listed where it went on, below the pause. */
  #endWait(row: RowOf<"tool">, { at }: Entry): void {
    if (row.state !== "waiting") return;
    row.at = at;
    const index = this.rows.findLastIndex((top) => flatten([top], () => true).includes(row));
    this.rows.push(...this.rows.splice(index, 1));
  }

  #spanUntilNow(durationMs: number | undefined, begun?: Span): Span {
    const to = this.run.elapsedMs;
    return { from: durationMs === undefined ? (begun?.from ?? to) : Math.max(0, to - durationMs), to };
  }

  #charge(entry: EntryOf<"spend">): void {
    const { by, model, usage, durationMs } = entry;
    const asked = !by && !this.#turn?.usage ? this.#turn : undefined;
    const turn = asked ?? this.#append(entry, { kind: "model", purpose: "step", model }, by);
    Object.assign(turn, { entryId: entry.id, usage, span: this.#spanUntilNow(durationMs, turn.span) });
  }

  #decide(entry: EntryOf<"approval_decided">): void {
    const { id, approvalId, decision, by } = entry;
    const approval = this.#progress.run.round.approvals.find((one) => one.id === approvalId);
    const asked = approval && callAskedFor(approval);
    const row = this.#calls.find((open) => open.by === asked?.by && open.row.call.id === asked?.call.id)?.row;
    if (!row) return;
    row.entryId = id;
    if (decision.type === "reject") row.refusal = endingOf(entry);
    else
      row.decision =
        { approve: "approved", edit: "edited", respond: "answered" }[decision.type] + (by ? ` by ${by}` : "");
  }

  #checkBreaker(entry: EntryOf<"tool_result">): void {
    const { name } = entry.call;
    const { breakerThreshold = 0 } = this.run.limits;
    const failures = this.#progress.run.failures.get(name) ?? 0;
    const isOpen = breakerThreshold > 0 && failures >= breakerThreshold;
    const wasOpen = this.run.openBreakers.includes(name);
    // A call that was already under way can still succeed, and that closes it.
    if (wasOpen && !isOpen) this.run.openBreakers = this.run.openBreakers.filter((tool) => tool !== name);
    if (wasOpen || !isOpen) return;
    this.run.openBreakers.push(name);
    const text = `${name} failed ${failures} times in a row, so it is not called again in this run.`;
    this.#append(entry, { kind: "moment", label: "Breaker open", text, tone: "bad" }).id += "/breaker";
  }

  #endTurn(): void {
    if (this.#turn?.span) this.#turn.span.to ??= this.#turn.run.elapsedMs;
    this.#turn = undefined;
  }

  /** Providers reuse call ids from reply to reply. */
  #newRound(): void {
    this.#cutOffCalls();
    for (const { row } of this.#calls) if (row.state === "waiting") row.state = "not_executed";
    this.#calls = [];
    this.#groups.clear();
  }

  #cutOff(): void {
    this.#endTurn();
    this.#cutOffCalls();
  }

  #cutOffCalls(): void {
    for (const { row } of this.#calls) {
      if (row.state !== "running") continue;
      row.state = row.write ? "unknown" : "cut_off";
      if (row.span) row.span.to = row.run.elapsedMs;
    }
  }
}
