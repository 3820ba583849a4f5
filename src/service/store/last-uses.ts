import { parse, stringify } from "../../journal/codec.js";
import type { Db } from "./tables.js";

export interface Use {
  at: number;
  failure?: string | undefined;
  /** It was a check, and no part of a run. */
  isProbe?: boolean | undefined;
}

/** A storm of like outcomes is stored once in this time. */
const PAUSE_MS = 1_000;

/** How the last use of the model and of each chat went. It is stored, so that every replica says the same. */
export class LastUses {
  readonly #db: Db;
  /** This process's own, which count also while the database is down. */
  readonly #own = new Map<string, Use>();

  constructor(db: Db) {
    this.#db = db;
  }

  /** Never rejects, as no run or message may fail over it. */
  async record(name: string, outcome: Omit<Use, "at"> = {}): Promise<void> {
    const use = { ...outcome, at: Date.now() };
    const last = this.#own.get(name);
    if (last && !use.isProbe && last.failure === use.failure && use.at - last.at < PAUSE_MS) return;
    this.#own.set(name, use);
    const data = stringify(use);
    await this.#db
      .insertInto("oncall_flags")
      .values({ name: `last_use:${name}`, data })
      .onConflict((conflict) => conflict.column("name").doUpdateSet({ data }))
      .execute()
      .catch(() => {});
  }

  async read(name: string): Promise<Use | undefined> {
    const query = this.#db.selectFrom("oncall_flags").select("data").where("name", "=", `last_use:${name}`);
    const row = await query.executeTakeFirst().catch(() => undefined);
    const [stored, own] = [row && parse<Use>(row.data), this.#own.get(name)];
    return own && own.at >= (stored?.at ?? 0) ? own : stored;
  }
}
