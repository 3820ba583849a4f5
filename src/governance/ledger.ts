import type { Usage } from "../journal/entries.js";
import type { Thread } from "../journal/thread.js";
import { Ambient } from "../util/ambient.js";
import type { Limits, Prices } from "./limits.js";

/** What one model call used. */
export interface Spend {
  /** The names that the model goes by, the configured one first. */
  models: readonly string[];
  inputTokens: number;
  /** A part of `inputTokens`. */
  cachedTokens: number;
  /** Another part of `inputTokens`, which the provider wrote to its cache. */
  cacheWriteTokens?: number;
  outputTokens: number;
  estimated: boolean;
}

const BUDGETS = ["maxTokens", "maxCostUsd", "maxDurationMs"] as const;

/** How much of one budget is used. */
export interface BudgetUse {
  budget: (typeof BUDGETS)[number];
  used: number;
  limit: number;
}

interface Books {
  thread: Thread;
  /** The sub-agent whose books these are. */
  delegate: string | undefined;
  limits: Required<Limits>;
  prices: Prices | undefined;
  onCharge(spend: Spend, usage: Usage): void;
}

/** A model call that has begun and not ended. A stream that its reader leaves half read never reports an end. */
export interface OpenCall {
  startedAt: number;
  /** What it has used so far. */
  estimate(): Spend;
  /** What it has been charged in the meantime. */
  charged?: Spend;
}

const active = new Ambient<Ledger | undefined>();

/**
 * The spend of one run, kept in its journal. A ledger opened inside another's `track` is charged to that one too,
 * and is bound by its budget.
 */
export class Ledger {
  readonly #books: Books;
  readonly #outer = active.getStore();
  readonly #openCalls = new Set<OpenCall>();
  #closed = false;

  constructor(books: Books) {
    this.#books = books;
  }

  /** The ledger that a model call made here and now is charged to. */
  static get active(): Ledger | undefined {
    return active.getStore();
  }

  /** Runs `work` outside every ledger. */
  static untracked<Result>(work: () => Result): Result {
    return active.run(undefined, work);
  }

  track<Result>(work: () => Result): Result {
    return active.run(this, work);
  }

  /** Work that outlives its run is no longer charged to it, nor bound by it. */
  close(): void {
    // A sub-agent's journal has ended by now, but its parent still pays.
    if (this.#outer) for (const call of this.#takeOpenCalls(Infinity)) this.#outer.charge(call);
    this.#closed = true;
  }

  /** Until the call ends or is settled, its estimate counts against the budget. */
  begin(call: OpenCall): void {
    this.#openCalls.add(call);
  }

  /** Charges what the call used, less what it has been charged. */
  end(call: OpenCall, spend: Spend | undefined): void {
    this.#openCalls.delete(call);
    if (spend) this.charge(call.charged ? excessOver(call.charged, spend) : spend);
  }

  /** Charges an estimate for each open call that began by `time`. */
  settle(time = Infinity): void {
    if (this.#openCalls.size === 0) return;
    for (const spend of this.#takeOpenCalls(time)) this.charge(spend);
  }

  /** Returns the spend as the innermost ledger with prices saw it. */
  charge(spend: Spend, durationMs?: number): Usage {
    // Only the run's own requests are timed. A call that stayed open all through one has been abandoned.
    if (durationMs !== undefined) this.settle(Date.now() - durationMs);
    const { inputTokens, outputTokens, estimated } = spend;
    const totalTokens = inputTokens + outputTokens;
    const usageAt = (costUsd: number | undefined) => ({ inputTokens, outputTokens, totalTokens, estimated, costUsd });
    const chain = this.#chain();
    const costs = chain.map(({ prices }) => costOf(spend, prices));
    const anyCost = costs.find((cost) => cost !== undefined);
    chain.forEach(({ thread, onCharge }, depth) => {
      const usage = usageAt(costs[depth] ?? anyCost);
      thread.append({ type: "spend", model: spend.models[0], usage, durationMs, by: this.#books.delegate });
      onCharge(spend, usage);
    });
    return usageAt(anyCost);
  }

  /** Which of these budgets has the greatest share used, among this ledger's and those around it. */
  tightestOf(budgets: readonly BudgetUse["budget"][] = BUDGETS): BudgetUse | undefined {
    let tightest: BudgetUse | undefined;
    for (const books of this.#chain()) {
      const { limits } = books;
      for (const budget of budgets) {
        if (!Number.isFinite(limits[budget])) continue;
        const use = { budget, used: usedOf(budget, books, this.#openCalls), limit: limits[budget] };
        if (!tightest || use.used / use.limit > tightest.used / tightest.limit) tightest = use;
      }
    }
    return tightest;
  }

  /** The time left in the tightest time budget; `Infinity` when there is none. */
  get remainingMs(): number {
    if (this.#closed) return Infinity;
    const { thread, limits } = this.#books;
    return Math.min(limits.maxDurationMs - thread.elapsedMs, this.#outer?.remainingMs ?? Infinity);
  }

  #takeOpenCalls(time: number): Spend[] {
    const calls = [...this.#openCalls].filter(({ startedAt }) => startedAt <= time);
    return calls.map((call) => {
      this.#openCalls.delete(call);
      call.charged = call.estimate();
      return call.charged;
    });
  }

  #chain(): Books[] {
    if (this.#closed) return [];
    return this.#outer ? [this.#books, ...this.#outer.#chain()] : [this.#books];
  }
}

function usedOf(budget: BudgetUse["budget"], { thread, prices }: Books, openCalls: Iterable<OpenCall>): number {
  if (budget === "maxDurationMs") return thread.elapsedMs;
  let { totalTokens, costUsd = 0 } = thread.progress.run.usage;
  for (const call of openCalls) {
    const spend = call.estimate();
    totalTokens += spend.inputTokens + spend.outputTokens;
    costUsd += costOf(spend, prices) ?? 0;
  }
  return budget === "maxTokens" ? totalTokens : costUsd;
}

function excessOver(charged: Spend, spend: Spend): Spend {
  const inputTokens = Math.max(spend.inputTokens - charged.inputTokens, 0);
  const outputTokens = Math.max(spend.outputTokens - charged.outputTokens, 0);
  const cachedTokens = Math.min(spend.cachedTokens, inputTokens);
  const cacheWriteTokens = Math.min(spend.cacheWriteTokens ?? 0, inputTokens - cachedTokens);
  return { ...spend, inputTokens, outputTokens, cachedTokens, cacheWriteTokens };
}

/** The price of the first of these names for one model that has one. */
export function priceOf(models: readonly string[], prices: Prices): Prices[string] | undefined {
  const undated = models.map((model) => model.replace(/-(\d{4}-\d\d-\d\d|\d{4}|\d{8})$/, ""));
  const listed = Object.entries(prices);
  return [...models, ...undated, "*"]
    .map((model) => listed.find(([name]) => name === model || name.endsWith(`:${model}`))?.[1])
    .find(Boolean);
}

/** The providers that count cache writes charge a quarter more for them than for other input. */
const CACHE_WRITE_FACTOR = 1.25;

function costOf(spend: Spend, prices?: Prices): number | undefined {
  const { models, inputTokens, cachedTokens, cacheWriteTokens = 0, outputTokens } = spend;
  const price = prices && priceOf(models, prices);
  if (!price) return undefined;
  const input =
    (inputTokens - cachedTokens - cacheWriteTokens) * price.input +
    cachedTokens * (price.cachedInput ?? price.input) +
    cacheWriteTokens * (price.cacheWrite ?? price.input * CACHE_WRITE_FACTOR);
  return (input + outputTokens * price.output) / 1e6;
}
