import { HIDDEN, readShellLine, type SimpleCommand } from "./shell-line.js";

/** A simple command, with each place in it where the name of a program that will run may stand. */
export interface Invocation {
  words: readonly string[];
  starts: ReadonlySet<number>;
}

const SHELLS = new Set(["bash", "sh", "zsh", "dash", "ksh", "ash"]);
const WRAPPERS = new Set([
  ...SHELLS,
  ...["env", "sudo", "doas", "nohup", "time", "timeout", "xargs", "command", "builtin", "exec", "nice", "ionice"],
  ...["setsid", "stdbuf", "watch", "busybox", "strace", "nsenter", "trap"],
]);
/** These take a user, a file or a folder before the command. */
const WRAPPERS_WITH_OPERAND = new Set(["su", "runuser", "flock", "chroot", "taskset"]);
const MAX_NESTING = 8;

/** Stands for a command of which nothing is known. */
const ANYTHING: Invocation = { words: [HIDDEN], starts: new Set([0]) };

export const programName = (word: string): string => word.slice(word.lastIndexOf("/") + 1);
export const isAssignment = (word: string): boolean => /^[A-Za-z_]\w*=/.test(word);

/** Whether the next word may be this option's value. Which options take one is not known, so both are tried. */
export const mayTakeValue = (word: string): boolean => /^[-+]/.test(word) && word !== "--" && !word.includes("=");

/** All that `commands` may run, through wrappers such as `sudo` and scripts such as that of `bash -c`. */
export function invocationsOf(commands: readonly SimpleCommand[], nesting = 0): Invocation[] {
  return commands.flatMap((command) => {
    const starts = startsOf(command.words);
    const programs = [...starts].map((start) => programName(command.words[start] ?? ""));
    const nested = scriptsOf(command, starts, programs).flatMap((script) => {
      const line = nesting < MAX_NESTING && !script.includes(HIDDEN) ? readShellLine(script) : undefined;
      return line ? invocationsOf(line.commands, nesting + 1) : ANYTHING;
    });
    const words = [...command.words];
    if (programs.includes("xargs")) words.push(HIDDEN);
    const fillsIn = programs.includes("xargs") || programs.includes("find");
    return [{ words: fillsIn ? words.map((word) => word.replaceAll("{}", HIDDEN)) : words, starts }, ...nested];
  });
}

function startsOf(words: readonly string[]): Set<number> {
  const starts = new Set<number>();
  let awaited = 1;
  let inFind = false;
  for (const [index, word] of words.entries()) {
    if (inFind && /^-(exec|ok)(dir)?$/.test(word)) awaited = 1;
    const belongsToWrapper = index > 0 && (/^[-+]|^[\d.]+[smhd]?$/.test(word) || isAssignment(word));
    if (awaited === 0 || (belongsToWrapper && !/\s/.test(word))) continue;
    starts.add(index);
    const program = programName(word);
    const previous = words[index - 1] ?? "";
    inFind ||= program === "find";
    if (WRAPPERS_WITH_OPERAND.has(program)) awaited = 2;
    else if (WRAPPERS.has(program)) awaited = 1;
    else if (!belongsToWrapper && (!mayTakeValue(previous) || /^-(exec|ok)/.test(previous))) awaited--;
  }
  return starts;
}

/** The texts that the command hands to a shell. */
function scriptsOf({ words, inputs }: SimpleCommand, starts: Set<number>, programs: string[]): string[] {
  const evaluated = [...starts].find((start) => words[start] === "eval");
  if (evaluated !== undefined) return [words.slice(evaluated + 1).join(" ")];
  const scripts = words.filter((word, index) => index > 0 && starts.has(index) && /[\s;&|`$'"\\(<>]/.test(word));
  if (!programs.some((program) => SHELLS.has(program))) return scripts;
  const readsPipe = SHELLS.has(programs.at(-1) ?? "") && inputs.length === 0;
  return [...scripts, ...inputs, ...(readsPipe ? [HIDDEN] : [])];
}
