import { once } from "node:events";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { Redactor } from "../../evidence/redact.js";
import { countOf } from "../../evidence/text.js";
import { spawnTree } from "../../tools/mcp/process-tree.js";
import { within } from "../../util/deadline.js";

/**
 * Both streams go into one pipe, in order, so what comes on the other is the sandbox's own error. `sh` stays, as the
 * sandbox's first process: when it exits, the kernel ends all others.
 */
const LAUNCH = ["/bin/sh", "-c", 'exec 2>&1 </dev/null; bash --norc -c -- "$1"; exit $?', "sh"];
const DRAIN_MS = 200;

interface RunOptions {
  /** The words before the command, such as those that start a sandbox. */
  prefix: readonly string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
  timeoutMs: number;
  signal: AbortSignal;
}

export interface CommandResult {
  output: string;
  /** Why the command could not be started. */
  launchError: string;
  /** Its exit code, or the signal that ended it. Undefined when its time ran out. */
  status: number | NodeJS.Signals | undefined;
}

/** Settles only when the command, and all that it left in the background, has ended. */
export async function runCommand(
  command: string,
  { prefix, cwd, env, timeoutMs, signal }: RunOptions,
): Promise<CommandResult> {
  signal.throwIfAborted();
  const [program = "", ...args] = [...prefix, ...LAUNCH, command];
  const { child, end } = spawnTree(program, args, { cwd, env });
  const [output, launchError] = [new Output(), new Output()];
  const outOfTime = new Error();
  let status: CommandResult["status"];
  try {
    await once(child, "spawn");
    child.stdout.setEncoding("utf8").on("data", output.add);
    child.stderr.setEncoding("utf8").on("data", launchError.add);
    child.stdin.on("error", () => {});
    const closed = new Promise((resolve) => child.once("close", resolve));
    const [code, killedBy] = await within({ signal, timeoutMs, timeoutError: () => outOfTime }, () =>
      once(child, "exit"),
    );
    status = code ?? killedBy;
    // "close" never comes while a background process holds the pipes. One more turn of the event loop reads what is in them.
    await Promise.race([closed, sleep(DRAIN_MS).then(() => nextTurn())]);
  } catch (error) {
    if (error !== outOfTime) throw error;
  } finally {
    await end();
  }
  return { output: output.end(), launchError: launchError.end(), status };
}

/** This much is kept of an output's start, and as much of its end. */
const KEPT_CHARS = 2_000_000;

/** Masks a stream of any length, and holds its start and its end. */
export class Output {
  readonly #redactor = new Redactor();
  #head = "";
  #tail = "";
  #chars = 0;

  readonly add = (chunk: string): void => this.#keep(this.#redactor.push(chunk));

  #keep(text: string): void {
    this.#chars += text.length;
    const room = KEPT_CHARS - this.#head.length;
    this.#head += text.slice(0, room);
    this.#tail += text.slice(room);
    if (this.#tail.length > 2 * KEPT_CHARS) this.#tail = this.#tail.slice(-KEPT_CHARS);
  }

  end(): string {
    this.#keep(this.#redactor.end());
    if (this.#head.length + this.#tail.length === this.#chars) return this.#head + this.#tail;
    const head = this.#head.slice(0, this.#head.lastIndexOf("\n") + 1) || this.#head;
    const tail = this.#tail.slice(-KEPT_CHARS).replace(/^[^\n]*\n(?=.)/, "");
    const left = countOf(this.#chars - head.length - tail.length, "character");
    return `${head.trimEnd()}\n[${left} are left out here. Filter the output.]\n${tail}`.toWellFormed();
  }
}
