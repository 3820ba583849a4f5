import { Ambient } from "../ambient.js";
import type { Usage } from "../journal/entries.js";
import type { Thread } from "../journal/thread.js";
import type { Limits, Prices } from "./limits.js";

/** What one model call used. */
export interface Spend {
  /** The names that the model goes by, the configured one first. */
  models: readonly string[];
  inputTokens: number;
  /** A part of `inputTokens`. */
  cachedTokens: number;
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

const active = new Ambient<Ledger | undefined>();

/**
 * The spend of one run, kept in its journal. A ledger opened inside another's `track` is charged to that one too,
 * and is bound by its budget.
 */
export class Ledger {
  readonly #books: Books;
  readonly #outer = active.getStore();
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
    this.#closed = true;
  }

  /** Returns the spend as the innermost ledger with prices saw it. */
  charge(spend: Spend, durationMs?: number): Usage {
    const { inputTokens, outputTokens, estimated } = spend;
    const tokens = { inputTokens, outputTokens, totalTokens: inputTokens + outputTokens, estimated };
    const chain = this.#chain();
    const costs = chain.map(({ prices }) => costOf(spend, prices));
    const anyCost = costs.find((cost) => cost !== undefined);
    chain.forEach(({ thread, onCharge }, depth) => {
      const usage = { ...tokens, costUsd: costs[depth] ?? anyCost };
      thread.append({ type: "spend", model: spend.models[0], usage, durationMs, by: this.#books.delegate });
      onCharge(spend, usage);
    });
    return { ...tokens, costUsd: anyCost };
  }

  /** The budget of which the greatest share is used, among this ledger's and those around it. */
  get tightest(): BudgetUse | undefined {
    let tightest: BudgetUse | undefined;
    for (const { thread, limits } of this.#chain()) {
      for (const budget of BUDGETS.filter((name) => Number.isFinite(limits[name]))) {
        const use = { budget, used: usedOf(budget, thread), limit: limits[budget] };
        if (!tightest || use.used / use.limit > tightest.used / tightest.limit) tightest = use;
      }
    }
    return tightest;
  }

  /** The time left in the tightest time budget; `Infinity` when there is none. */
  get remainingMs(): number {
    return Math.min(...this.#chain().map(({ thread, limits }) => limits.maxDurationMs - thread.elapsedMs));
  }

  #chain(): Books[] {
    return this.#closed ? [] : [this.#books, ...(this.#outer ? this.#outer.#chain() : [])];
  }
}

function usedOf(budget: BudgetUse["budget"], { progress, elapsedMs }: Thread): number {
  const { totalTokens, costUsd = 0 } = progress.run.usage;
  return { maxTokens: totalTokens, maxCostUsd: costUsd, maxDurationMs: elapsedMs }[budget];
}

/** The price of the first of these names for one model that has one. */
export function priceOf(models: readonly string[], prices: Prices): Prices[string] | undefined {
  const undated = models.map((model) => model.replace(/-(\d{4}-\d\d-\d\d|\d{4}|\d{8})$/, ""));
  const listed = Object.entries(prices);
  return [...models, ...undated, "*"]
    .map((model) => listed.find(([name]) => name === model || name.endsWith(`:${model}`))?.[1])
    .find(Boolean);
}

function costOf({ models, inputTokens, cachedTokens, outputTokens }: Spend, prices?: Prices): number | undefined {
  const price = prices && priceOf(models, prices);
  if (!price) return undefined;
  const input = (inputTokens - cachedTokens) * price.input + cachedTokens * (price.cachedInput ?? price.input);
  return (input + outputTokens * price.output) / 1e6;
}
