/** Plain entries from `[at, data]` pairs. Each follows the one before, unless it names a `parentId`. */
export const journalOf = (...items) =>
  items.map(([at, data], index) => ({
    seq: index + 1,
    id: `n${index + 1}`,
    ...(index > 0 && { parentId: `n${index}` }),
    at,
    ...data,
  }));

export const call = (name, id = name, args = {}) => ({ id, name, args });
export const asked = (text = "Why?", limits = {}) => ({
  type: "run_started",
  limits,
  messages: [{ type: "human", text }],
});
export const running = (call, more = {}) => ({ type: "tool_running", call, ...more });
export const result = (call, more = {}) => ({ type: "tool_result", call, position: 0, outcome: "done", ...more });
export const spend = (totalTokens, more = {}) => ({
  type: "spend",
  usage: { inputTokens: totalTokens, outputTokens: 0, totalTokens, estimated: false },
  ...more,
});
export const REQUEST = { type: "request", purpose: "step" };
export const REPLY = { type: "reply" };
export const ended = (stopReason = "answered") => ({ type: "run_ended", stopReason });
