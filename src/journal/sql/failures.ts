import { causeChain, HarnessError, messageOf, TransientError, UserFixableError } from "../../util/errors.js";

const DAMAGED = "is damaged. Restore it from a backup, or move it away to start an empty one.";
const FORBIDDEN = "cannot be opened for writing. Check the path and its permissions, or choose another.";

/** By the code of SQLite, of the system, or of PostgreSQL. */
const PROBLEMS: readonly (readonly [RegExp, string])[] = [
  [/^(SQLITE_IOERR|58030)/, "cannot be read or written. Check whether the disk is full or failing."],
  [/^(SQLITE_CORRUPT|XX00[12])/, DAMAGED],
  [/^SQLITE_NOTADB$/, "is not a SQLite database, or its start is damaged. Check the path, or restore a backup."],
  [/^(SQLITE_(CANTOPEN|READONLY|PERM)|EACCES|EPERM|EROFS|ENOTDIR|EEXIST|ENOENT|ELOOP|ENAMETOOLONG)/, FORBIDDEN],
  [/^28...$/, "refused the login. Check the user and the password in its URL."],
  [/CERT|^ERR_TLS|^UNABLE_TO_VERIFY/, "cannot be reached over TLS. Check sslmode and sslrootcert in its URL."],
  [/^3D000$/, "does not exist. Create the database, or correct its name in the URL."],
  [/^(42501|3F000)$/, "does not let this user create or change its tables. Grant that on the schema."],
  [/^25006$/, "is read-only. Point the URL at the primary server."],
];

const FULL = /^(SQLITE_FULL|ENOSPC|EDQUOT|53100)$/;
const PASSING = /^(SQLITE_BUSY|08...|53300|57P0.|57014|40001|40P01|E[A-Z_]+$)/;

/** How long a full disk is remembered. It is longer than the service waits before it tries a run again. */
const FULL_FOR_MS = 10_000;

export class DiskFullError extends UserFixableError {
  constructor(name: string, detail: string, options?: ErrorOptions) {
    const advice = "Free some space, then resume the thread.";
    super(`The journal ${name} cannot be written: the disk is full. ${advice} (${detail})`, options);
  }
}

/** Remembers for a while that a write found the disk full. A smaller one that succeeds meanwhile does not show that it has room. */
export class RecentFullDisk {
  #last: { error: DiskFullError; at: number } | undefined;

  /** Returns what it is given. */
  note(error: unknown): unknown {
    if (error instanceof DiskFullError) this.#last = { error, at: performance.now() };
    return error;
  }

  get error(): DiskFullError | undefined {
    return this.#last && performance.now() - this.#last.at < FULL_FOR_MS ? this.#last.error : undefined;
  }
}

export const codeOf = (error: unknown): string => String(causeChain(error)[0]?.code ?? "");

export const damaged = (name: string, detail: string) =>
  new UserFixableError(`The journal ${name} ${DAMAGED} (${detail})`);

export const closed = (name: string) => new UserFixableError(`The journal ${name} has been closed.`);

/** A failure of the database as an error that names the cause and the fix. A query's own fault passes as it is. */
export function explain(name: string, cause: unknown, code = codeOf(cause)): unknown {
  if (cause instanceof HarnessError) return cause;
  if (FULL.test(code)) return new DiskFullError(name, messageOf(cause), { cause });
  const problem = PROBLEMS.find(([pattern]) => pattern.test(code))?.[1];
  if (problem) return new UserFixableError(`The journal ${name} ${problem} (${messageOf(cause)})`, { cause });
  if (!PASSING.test(code)) return cause;
  const advice = "Check that it is up and reachable.";
  return new TransientError(`The journal ${name} does not answer. ${advice} (${messageOf(cause)})`, { cause });
}
