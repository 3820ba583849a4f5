import { truncate } from "../evidence/text.js";

/** A message cut to fit into a sentence. The quote beside it has the rest. */
export function brief(message: string): string {
  // Kubernetes' scheduler appends why it could not preempt other pods, which is never the cause.
  const [gist = ""] = message.split(" preemption: ");
  return truncate(gist.trim().replace(/\.$/, ""), 200);
}

/** Returns a test of whether `text` holds a name as a word of its own. */
export function mentionsIn(text: string): (name: string) => boolean {
  const words = new Set(text.toLowerCase().split(/[^\w-]+/));
  return (name) => words.has(name.toLowerCase());
}
