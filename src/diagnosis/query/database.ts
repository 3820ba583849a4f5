import type { Database, SqlJsStatic, SqlValue } from "sql.js";
import { countOf, sliceWhole } from "../../evidence/text.js";
import type { BlindSpot } from "../report/report.js";
import { gapsOf } from "./coverage.js";
import { type Evidence, type Material, readEvidence } from "./evidence.js";
import { addFunctions } from "./functions.js";
import { createRowTest, type Grounding } from "./grounding.js";
import { type Cell, TABLES, type TableName, toSqlTime } from "./tables.js";

export interface QueryResult {
  columns: string[];
  /** The first rows of the result. */
  rows: (Grounding & { cells: Cell[] })[];
  /** How many rows the result has, unless they were too many to count. */
  total: number | undefined;
  gaps: BlindSpot[];
  /** What the query's tables hold, for a query that found nothing. */
  overview: string[];
}

const MAX_ROWS = 500;
const MAX_COUNTED = 1_000_000;
/** One character more than is ever shown of a cell, so that the cut can be seen. */
const MAX_CELL_CHARS = 4_001;
/** The memory for sorts, groups and strings. The tables themselves do not count toward it. */
const MAX_SQL_BYTES = 256 * 2 ** 20;
const CHUNK_CELLS = 10_000;

const BLANKS = String.raw`(?:\s|--[^\n]*(?:\n|$)|/\*(?:[^*]|\*(?!/))*\*/)*`;
const READS = new RegExp(`^${BLANKS}(?:select|with|values)\\b`, "i");
const NOTHING = new RegExp(`^${BLANKS}(?:;${BLANKS})*$`);
const ISO_TIME = /'(\d{4}-\d\d-\d\dT\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?'/g;

/** The evidence as an SQLite database in memory. A table is filled when a query first names it. */
export class EvidenceDatabase {
  readonly #database: Database;
  readonly #evidence: Evidence;
  /** For each table that is filled, the text of its cells. */
  readonly #texts = new Map<TableName, string[]>();

  constructor(sqlite: SqlJsStatic, material: Material) {
    this.#evidence = readEvidence(material);
    this.#database = new sqlite.Database();
    this.#database.run(`PRAGMA hard_heap_limit=${MAX_SQL_BYTES}; PRAGMA temp_store=MEMORY; PRAGMA journal_mode=OFF`);
    for (const [name, { columns }] of Object.entries(TABLES)) this.#database.run(`CREATE TABLE ${name}(${columns})`);
    addFunctions(this.#database);
  }

  /** Fills the tables that `sql` names. That takes as long as the evidence is large, whatever the query does. */
  prepare(sql: string): void {
    for (const name of tablesIn(sql)) if (!this.#texts.has(name)) this.#fill(name);
  }

  query(given: string): QueryResult {
    // As text, a time with a T would sort after every time of its day in the tables.
    const sql = given.replace(ISO_TIME, (all, time, zone = "Z") => {
      const own = toSqlTime(Date.parse(time + zone));
      return own ? `'${own}'` : all;
    });
    if (!READS.test(sql)) throw new Error("Only SELECT is allowed");
    this.#database.run("PRAGMA query_only=ON");
    const statement = this.#database.prepare(sql);
    const cells: Cell[][] = [];
    let total = 0;
    const columns = statement.getColumnNames();
    try {
      if (!NOTHING.test(sql.slice(statement.getSQL().length))) throw new Error("Give one statement at a time");
      for (; total <= MAX_COUNTED && statement.step(); total++) {
        if (total < MAX_ROWS) cells.push(statement.get().map(toCell));
      }
    } finally {
      statement.free();
    }

    const tables = tablesIn(sql);
    const texts = this.#opensTable(sql) ? tables.flatMap((name) => this.#texts.get(name) ?? []) : [];
    const groundingOf = createRowTest(sql, texts);
    const isEmpty = cells.every((row) => row.every((cell) => !cell));
    return {
      columns,
      rows: cells.map((row) => ({ cells: row, ...groundingOf(row) })),
      total: total > MAX_COUNTED ? undefined : total,
      gaps: [...(tables.includes("resources") ? this.#objectsLacking(sql) : []), ...gapsOf(this.#evidence, tables)],
      overview: isEmpty ? tables.map((name) => this.#describe(name)) : [],
    };
  }

  close(): void {
    this.#database.close();
  }

  #fill(name: TableName): void {
    const { columns, rows } = TABLES[name];
    const width = columns.split(",").length;
    this.#database.run(`PRAGMA query_only=OFF; DELETE FROM ${name}; BEGIN`);
    const insert = this.#database.prepare(`INSERT INTO ${name} VALUES (${Array(width).fill("?")})`);
    const texts: string[] = [];
    const chunk = new Set<string>();
    const endChunk = () => {
      texts.push(`\0${[...chunk].join("\0")}\0`);
      chunk.clear();
    };
    for (const row of rows(this.#evidence)) {
      insert.run(row.map((cell) => cell ?? null));
      for (const cell of row) if (typeof cell === "string") chunk.add(cell);
      if (chunk.size >= CHUNK_CELLS) endChunk();
    }
    endChunk();
    insert.free();
    this.#database.run("COMMIT");
    if (columns.includes("trace_id")) this.#database.run(`CREATE INDEX ${name}_by_trace ON ${name}(trace_id)`);
    this.#texts.set(name, texts);
  }

  /** Whether the query really reads a table. A table's name may also stand in a string, a comment or a WITH. */
  #opensTable(sql: string): boolean {
    return this.#rows(`EXPLAIN ${sql}`).some(([, opcode]) => opcode === "OpenRead");
  }

  /** The objects whose capture lacks what `sql` asks of them, so that a NULL says nothing. */
  #objectsLacking(sql: string): BlindSpot[] {
    const wholes = ["manifest", "description"].filter((column) => isNamed(column, sql));
    const objects = (where: string) => this.#rows(`SELECT kind, name FROM resources WHERE ${where}`);
    const gaps = (rows: SqlValue[][], reason: string) => rows.map((row) => ({ source: row.join(" "), reason }));
    if (wholes.length > 0) {
      const lacking = objects(`coalesce(${wholes}, NULL) IS NULL`).filter(([kind]) => isNamed(String(kind), sql));
      return gaps(lacking, `It has no ${wholes.join(" or ")}.`);
    }
    const listed = isNamed("containers", sql) ? objects("kind = 'pod' AND fields->>'$.containers[0]' IS NULL") : [];
    return gaps(listed, "Its containers are not known, as it was only listed.");
  }

  #describe(name: TableName): string {
    const { columns } = TABLES[name];
    const [[count] = []] = this.#rows(`SELECT count(*) FROM ${name}`);
    if (!count) return `${name} is empty.`;
    const commonest = (column: string, from: string = name) => {
      const values = this.#rows(`SELECT ${column} FROM ${from} GROUP BY 1 ORDER BY count(*) DESC LIMIT 21`).flat();
      return values.slice(0, 20).join(", ") + (values.length > 20 ? ", …" : "");
    };
    const [[since, until] = []] = name === "resources" ? [] : this.#rows(`SELECT min(time), max(time) FROM ${name}`);
    return [
      `${name} has ${countOf(Number(count), "row")}${since ? `, from ${since} to ${until}` : ""}.`,
      name === "resources" ? `Kinds: ${commonest("kind")}.` : `Services: ${commonest("service")}.`,
      name === "points" && `Metrics: ${commonest("metric")}.`,
      columns.includes("fields") && `Keys of fields: ${commonest("key", `${name}, json_each(fields)`) || "none"}.`,
    ]
      .filter(Boolean)
      .join(" ");
  }

  #rows(sql: string): SqlValue[][] {
    return this.#database.exec(sql)[0]?.values ?? [];
  }
}

const isNamed = (word: string, sql: string) => sql.toLowerCase().split(/\W+/).includes(word);

const tablesIn = (sql: string) => (Object.keys(TABLES) as TableName[]).filter((name) => isNamed(name, sql));

function toCell(value: SqlValue): Cell {
  if (value instanceof Uint8Array) return `(${countOf(value.length, "byte")})`;
  return typeof value === "string" && value.length > MAX_CELL_CHARS ? sliceWhole(value, 0, MAX_CELL_CHARS) : value;
}
