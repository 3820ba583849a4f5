import { type Kysely, sql } from "kysely";
import { UserFixableError } from "../../util/errors.js";
import type { Database } from "./database.js";

/** One step of a component's schema. Its version is its place in the list, from 1, so steps are only ever added. */
export type Migration = (db: Kysely<unknown>, dialect: Database["dialect"]) => Promise<unknown>;

export async function executeAll(db: Kysely<unknown>, statements: readonly string[]): Promise<void> {
  for (const statement of statements) await sql.raw(statement).execute(db);
}

interface Versions {
  oncall_versions: { component: string; version: number };
}

/** 0 for a component that has no tables in this journal. */
export async function versionOf<Tables>(db: Kysely<Tables>, component: string): Promise<number> {
  const versions = (db as unknown as Kysely<Versions>).selectFrom("oncall_versions").select("version");
  return (await versions.where("component", "=", component).executeTakeFirst())?.version ?? 0;
}

/** Brings a component's tables up to date in one transaction. Any number of processes may do so at once. */
export async function migrate<Tables>(
  database: Database<Tables>,
  component: string,
  migrations: readonly Migration[],
): Promise<void> {
  const { db, dialect, name } = database as unknown as Database<Versions>;

  async function pending(from: Kysely<Versions>): Promise<readonly Migration[]> {
    const version = await versionOf(from, component);
    if (version <= migrations.length) return migrations.slice(version);
    throw new UserFixableError(
      `The journal ${name} has ${component} format ${version}, and this version reads up to ${migrations.length}. Upgrade oncall-harness.`,
    );
  }

  // Most opens write nothing. If this fails for another reason than a missing table, the transaction fails too.
  if ((await pending(db).catch(() => migrations)).length === 0) return;
  await db.transaction().execute(async (trx) => {
    if (dialect === "postgres") await sql`select pg_advisory_xact_lock(hashtext('oncall_versions'), 0)`.execute(trx);
    await sql`create table if not exists oncall_versions (component text primary key, version integer not null)`.execute(
      trx,
    );
    for (const step of await pending(trx)) await step(trx as unknown as Kysely<unknown>, dialect);
    const version = migrations.length;
    await trx
      .insertInto("oncall_versions")
      .values({ component, version })
      .onConflict((conflict) => conflict.column("component").doUpdateSet({ version }))
      .execute();
  });
}
