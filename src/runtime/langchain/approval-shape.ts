import type { Call } from "../../journal/entries.js";

/** What LangChain's human-in-the-loop middleware suspends with, so that its screens work. */
export function questionOf({ name, args }: Omit<Call, "id">, reason: string) {
  const description = `${reason}\n\nTool: ${name}\nArgs: ${JSON.stringify(args, null, 2)}`;
  const reviewConfig = { actionName: name, allowedDecisions: ["approve", "edit", "reject", "respond"] };
  return { actionRequests: [{ name, args, description }], reviewConfigs: [reviewConfig] };
}
