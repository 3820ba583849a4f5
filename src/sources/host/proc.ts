import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { scaleBytes } from "../../evidence/numbers.js";
import { ToolUnavailableError } from "../../util/errors.js";

/** CPU use is the difference between two readings this far apart. */
export const SAMPLE_MS = 500;

/** Empty when it cannot be read: processes end at any time, and kernels differ in what they have. */
export const readProc = (...path: string[]) => readFile(join(...path), "utf8").catch(() => "");

export const hasProc = async (proc: string) => (await readProc(proc, "meminfo")) !== "";

export async function requireProc(proc: string, subject: string): Promise<void> {
  if (await hasProc(proc)) return;
  throw new ToolUnavailableError(
    `${subject} are read from Linux's /proc, which this machine (${process.platform}) lacks.`,
  );
}

export const listPids = async (proc: string) => (await readdir(proc)).filter((name) => /^\d+$/.test(name));

/** The first number after `name` at the start of a line. */
export const numberAfter = (name: string, text: string) =>
  Number(new RegExp(`^${name}\\s+(\\d+)`, "m").exec(text)?.[1]);

/** As `df -h` writes it, in powers of 1,024. */
export function formatBytes(bytes: number): string {
  const { value, unit } = scaleBytes(bytes);
  return value.toFixed(unit !== "B" && value < 10 ? 1 : 0) + unit.charAt(0);
}
