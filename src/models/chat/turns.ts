import type { Dialect } from "../presets.js";

/** A message of Chat Completions. */
export interface Turn {
  role: string;
  content?: string | readonly Part[] | null;
  name?: string;
  tool_calls?: readonly unknown[];
}

interface Part {
  type: string;
  text?: string;
}

/** What the assistant is made to say between a tool's result and the user's next words. */
const BRIDGE = "I have the results.";

/**
 * Puts messages in the form that every chat template takes: text as one string, and no two messages of the user, or
 * of the system, in a row.
 */
export function shapeTurns(turns: readonly Turn[], { systemRole, userAfterTool }: Dialect): Turn[] {
  const shaped: Turn[] = [];
  for (const turn of turns) {
    const role = turn.role === "system" && !systemRole ? "user" : turn.role;
    const content = flatten(turn.content);
    const last = shaped.at(-1);
    if (last?.role === role && last.name === turn.name && (role === "user" || role === "system")) {
      last.content = join(last.content, content);
      continue;
    }
    if (role === "user" && last?.role === "tool" && !userAfterTool) shaped.push({ role: "assistant", content: BRIDGE });
    shaped.push({ ...turn, role, content });
  }
  return shaped;
}

/** A part that is no text, or that carries a cache mark, keeps the list as it is. */
function flatten(content: Turn["content"]): Turn["content"] {
  if (typeof content === "string" || !content) return content;
  const isText = content.every((part) => part.type === "text" && !("cache_control" in part));
  return isText ? content.map(({ text }) => text).join("\n") : content;
}

function join(first: Turn["content"], second: Turn["content"]): Turn["content"] {
  if (typeof first === "string" && typeof second === "string") return `${first}\n\n${second}`;
  return [first, second].flatMap((content) =>
    typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []),
  );
}
