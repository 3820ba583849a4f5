import { mkdirSync, realpathSync, statfsSync, statSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type CompiledQuery,
  type DatabaseConnection,
  type Driver,
  Kysely,
  type QueryResult,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
} from "kysely";
import Sqlite from "libsql";
import { TransientError, UserFixableError } from "../../util/errors.js";
import { KeyedLock } from "../../util/keyed-lock.js";
import type { Database } from "./database.js";
import { closed, codeOf, DiskFullError, explain, RecentFullDisk } from "./failures.js";
import { isBusy, SideFiles } from "./side-files.js";

const BUSY_TIMEOUT_MS = 30_000;
/** A file that nobody has found busy for so long may have been free in between, so the next wait starts anew. */
const BUSY_GAP_MS = 5_000;
const MIN_FREE_BYTES = 1_000_000;
const MAX_PREPARED = 500;
const MAX_KEPT_CHARS = 20_000;

type Prepared = (values: unknown[]) => QueryResult<unknown>;

export async function openSqlite<Tables>(given: string): Promise<Database<Tables>> {
  const path = createPrivately(resolve(given));
  const driver = new SqliteDriver(path);
  await driver.configure();
  const db = new Kysely<Tables>({
    dialect: {
      createDriver: () => driver,
      createAdapter: () => new SqliteAdapter(),
      createQueryCompiler: () => new SqliteQueryCompiler(),
      createIntrospector: (kysely) => new SqliteIntrospector(kysely),
    },
  });
  const locks = new SideFiles(path);
  return {
    dialect: "sqlite",
    location: path,
    name: path,
    db,
    async lock(key, keepTrying) {
      do {
        const release = await locks.tryLock(key);
        if (release) return { db, release };
      } while (await keepTrying());
      return undefined;
    },
    isLocked: (key) => locks.isLocked(key),
    writeFault: () => driver.writeFault() ?? lackOfRoom(path),
    close: () => driver.destroy(),
  };
}

/** Returns the real path, so that every name of the file leads to the same locks. */
function createPrivately(path: string): string {
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    try {
      // Never open a file that exists: closing it would drop the locks that SQLite holds on it in this process.
      writeFileSync(path, "", { flag: "wx", mode: 0o600 });
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
    }
    if (!statSync(path).isFile()) throw new UserFixableError(`The journal ${path} is not a file. Name a file.`);
    return realpathSync(path);
  } catch (error) {
    throw explain(path, error);
  }
}

function lackOfRoom(path: string): DiskFullError | undefined {
  const { blocks, bfree, bavail, bsize } = statfsSync(dirname(path));
  // Root may use the reserved blocks too. Some network file systems report no size at all.
  const free = (process.getuid?.() === 0 ? bfree : bavail) * bsize;
  return blocks > 0 && free < MIN_FREE_BYTES ? new DiskFullError(path, `${free} bytes are left`) : undefined;
}

const textOf = (value: unknown) =>
  typeof value === "object" && value !== null ? Buffer.from(value as ArrayBuffer).toString() : value;

/** One connection, used in turn. SQLite's own wait for a busy file would block the event loop, so this one sleeps. */
class SqliteDriver implements Driver, DatabaseConnection {
  readonly #path: string;
  readonly #sqlite: Sqlite.Database;
  readonly #turns = new KeyedLock();
  /** The prepared statements, by their SQL. Preparing one takes longer than running it. */
  readonly #prepared = new Map<string, Prepared>();
  readonly #fullDisk = new RecentFullDisk();
  /** How long the file has been busy without a break. Callers share it, or each in the line would wait the whole time again. */
  #busy: { since: number; until: number } | undefined;
  #endTurn = () => {};

  constructor(path: string) {
    this.#path = path;
    try {
      this.#sqlite = new Sqlite(path, { timeout: 0 });
    } catch (error) {
      throw explain(path, error, "SQLITE_CANTOPEN");
    }
  }

  async configure(): Promise<void> {
    try {
      await this.#exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON");
    } catch (error) {
      this.#sqlite.close();
      throw error;
    }
  }

  writeFault(): Error | undefined {
    if (this.#busyMs() < BUSY_TIMEOUT_MS) return this.#fullDisk.error;
    return this.#keptBusy();
  }

  async init(): Promise<void> {}

  async acquireConnection(): Promise<DatabaseConnection> {
    const { release } = await this.#turns.acquire("");
    this.#endTurn = release;
    if (this.#sqlite.open) return this;
    release();
    throw closed(this.#path);
  }

  async releaseConnection(): Promise<void> {
    this.#endTurn();
  }

  async beginTransaction(): Promise<void> {
    await this.#exec("BEGIN IMMEDIATE");
    this.#busy = undefined;
  }

  commitTransaction(): Promise<void> {
    return this.#exec("COMMIT");
  }

  async rollbackTransaction(): Promise<void> {
    // On a full disk SQLite has rolled back by itself.
    if (this.#sqlite.inTransaction) await this.#exec("ROLLBACK");
  }

  async executeQuery<Row>(query: CompiledQuery): Promise<QueryResult<Row>> {
    const run = () => this.#patiently(() => this.#run<Row>(query));
    if (this.#sqlite.inTransaction || query.query.kind === "SelectQueryNode") return run();
    // libsql leaves a write that met a busy file in progress, which fails later commits. BEGIN takes that wait instead.
    await this.beginTransaction();
    try {
      const result = await run();
      await this.commitTransaction();
      return result;
    } finally {
      await this.rollbackTransaction();
    }
  }

  streamQuery(): never {
    throw new Error("The journal's SQLite driver does not stream.");
  }

  async destroy(): Promise<void> {
    const { release } = await this.#turns.acquire("");
    try {
      // libsql closes the file only once its statements are collected. This leaves it whole, and fit to copy, now.
      if (this.#sqlite.open) this.#sqlite.exec("PRAGMA wal_checkpoint(TRUNCATE)");
    } catch {
      // What was committed is safe in the write-ahead log.
    }
    this.#prepared.clear();
    if (this.#sqlite.open) this.#sqlite.close();
    release();
  }

  #run<Row>({ sql, parameters, query }: CompiledQuery): QueryResult<Row> {
    const execute = this.#prepared.get(sql) ?? this.#prepare(sql, query.kind === "SelectQueryNode");
    // A statement leaves the cache while it runs, so that one which has failed is not used again.
    this.#prepared.delete(sql);
    // libsql aborts the process on a value that it cannot bind.
    const values = parameters.map((value) => (typeof value === "boolean" ? Number(value) : (value ?? null)));
    const result = execute(values) as QueryResult<Row>;

    // Raw SQL may change the tables. And a statement holds on to the values that it was last given.
    if (query.kind === "RawNode" || this.#prepared.size >= MAX_PREPARED) this.#prepared.clear();
    else if (values.every((value) => String(value).length < MAX_KEPT_CHARS)) this.#prepared.set(sql, execute);
    return result;
  }

  #prepare(sql: string, isSelect: boolean): Prepared {
    const statement = this.#sqlite.prepare(sql);
    if (isSelect) return this.#select(sql, statement.columns());
    if (statement.reader) return (values) => ({ rows: statement.all(values) });
    return (values) => ({ rows: [], numAffectedRows: BigInt(statement.run(values).changes) });
  }

  /** libsql also aborts on text that is not UTF-8, as a damaged file holds. So text is fetched as bytes. */
  #select(sql: string, columns: readonly { name: string }[]): Prepared {
    const names = columns.map(({ name }) => name);
    const fetched = names
      .map((name) => `"${name.replaceAll('"', '""')}"`)
      .map((column) => `iif(typeof(${column}) = 'text', cast(${column} as blob), ${column})`);
    const statement = this.#sqlite.prepare(`select ${fetched.join(", ")} from (${sql})`).raw();
    const named = (row: unknown[]) => Object.fromEntries(names.map((name, index) => [name, textOf(row[index])]));
    return (values) => ({ rows: (statement.all(values) as unknown[][]).map(named) });
  }

  async #exec(sql: string): Promise<void> {
    await this.#patiently(() => this.#sqlite.exec(sql));
  }

  async #patiently<Result>(work: () => Result): Promise<Result> {
    for (;;) {
      try {
        return work();
      } catch (error) {
        if (!isBusy(error)) throw this.#fullDisk.note(explain(this.#path, error));
      }
      const now = performance.now();
      this.#busy = { since: this.#ongoingBusy()?.since ?? now, until: now };
      if (this.#busyMs() >= BUSY_TIMEOUT_MS) throw this.#keptBusy();
      await sleep(1 + Math.random() * 15);
    }
  }

  #ongoingBusy() {
    return this.#busy && performance.now() - this.#busy.until < BUSY_GAP_MS ? this.#busy : undefined;
  }

  #busyMs(): number {
    const busy = this.#ongoingBusy();
    return busy ? busy.until - busy.since : 0;
  }

  #keptBusy(): TransientError {
    const seconds = BUSY_TIMEOUT_MS / 1000;
    return new TransientError(`Another process has kept the journal ${this.#path} busy for ${seconds} seconds.`);
  }
}
