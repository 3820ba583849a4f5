import { type Assignment, forEachChild, parse, type SyntaxNode, type Word, type WordPart } from "unbash";

/** Stands in a word for what only the shell will know: a variable, a substitution, a file glob. */
export const HIDDEN = "\u0002";
export const WORD_START = "\u0000";
export const WORD_END = "\u0001";

const MAX_LINE_CHARS = 100_000;
/** The parser reads the rest of the line again for each one that is not closed. */
const MAX_SUBSTITUTIONS = 100;
/** In syntax nodes, about five to a substitution. */
const MAX_DEPTH = 100;

export interface SimpleCommand {
  /** The `NAME=value` words before the command's name. */
  assignments: string[];
  words: string[];
  /** Here-documents and here-strings. */
  inputs: string[];
}

export interface ShellLine {
  /** Every simple command, however deep in pipelines, compound commands, substitutions and here-documents. */
  commands: SimpleCommand[];
  /** Something the line does that the words of its commands do not show. */
  sideEffect: string | undefined;
}

/** Undefined for a line that does not parse, or is too long or too deep to be looked at. */
export function readShellLine(text: string): ShellLine | undefined {
  if (text.length > MAX_LINE_CHARS || [HIDDEN, WORD_START, WORD_END].some((mark) => text.includes(mark))) return;
  if (text.split(/[$<>]\(/).length - 1 > MAX_SUBSTITUTIONS) return;
  const line: ShellLine = { commands: [], sideEffect: undefined };
  let readable = true;
  const visit = (node: SyntaxNode, depth: number) => {
    if (depth > MAX_DEPTH || isBroken(node)) readable = false;
    if (!readable) return;
    line.sideEffect ??= sideEffectOf(node);
    if (node.type === "Command") {
      line.commands.push({
        assignments: node.prefix.filter((item) => item.type === "Assignment").map(textOf),
        words: [...(node.name ? [node.name] : []), ...node.args].map(textOf),
        inputs: node.redirects.flatMap((redirect) => {
          if (redirect.type === "HereDoc") return redirect.body.parts?.map(partText).join("") ?? redirect.body.text;
          return redirect.type === "HereString" && redirect.target ? textOf(redirect.target) : [];
        }),
      });
    }
    forEachChild(node, (child) => visit(child, depth + 1));
  };
  visit(parse(text), 0);
  return readable ? line : undefined;
}

function isBroken(node: SyntaxNode): boolean {
  return node.type === "Script" ? Boolean(node.errors?.length) : "script" in node && !node.script;
}

function sideEffectOf(node: SyntaxNode): string | undefined {
  switch (node.type) {
    case "Redirect": {
      const target = node.target ? textOf(node.target) : "";
      const harmless = target === "/dev/null" || (node.operator.endsWith("&") && /^(\d+|-)$/.test(target));
      return harmless && node.descriptor?.type !== "FileDescriptorVariable" ? undefined : "a redirection to a file";
    }
    case "For":
    case "Select":
      // A loop over PATH changes what a command's name means.
      return /[A-Z]/.test(node.name.text) ? "a loop that sets an environment variable" : undefined;
    case "Function":
    case "Coproc":
      return "a function or coprocess";
    // Bash evaluates the text of a variable in all of these, and runs the substitutions that it finds there.
    case "ArithmeticCommand":
    case "ArithmeticExpansion":
    case "ArithmeticFor":
    case "TestCommand":
      return "arithmetic or a [[ test";
    case "ParameterExpansion": {
      const evaluates = node.prefix === "!" || node.index || /^(:?=|[:@])$/.test(node.operation?.operator ?? "");
      return evaluates || node.operation?.type === "Unknown" ? "an expansion that assigns or evaluates" : undefined;
    }
    default:
      return undefined;
  }
}

function textOf(word: Word | Assignment): string {
  if (word.type === "Word") return word.parts?.map(partText).join("") ?? word.value;
  const whole = word.value.type === "Word" && !word.append && !word.index;
  return `${word.name}=${whole ? textOf(word.value as Word) : HIDDEN}`;
}

function partText(part: WordPart): string {
  switch (part.type) {
    case "Literal":
    case "SingleQuoted":
      return part.value;
    case "DoubleQuoted":
      return part.parts.map(partText).join("");
    case "AnsiCQuoted":
      // Shells differ on these escapes.
      return part.text.includes("\\") ? HIDDEN : part.value;
    default:
      return HIDDEN;
  }
}
