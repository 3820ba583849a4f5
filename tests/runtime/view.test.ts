import { AIMessage, type BaseMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import fc from "fast-check";
import { expect, it } from "vitest";
import { sizeOf } from "../../src/governance/tokens.js";
import { newProgress } from "../../src/journal/progress.js";
import { Viewer, viewOf } from "../../src/runtime/context/view.js";

const ADDITIONS = ["reply", "reply", "result", "result", "result", "error", "human"] as const;
const CHANGES = ["cut", "remove", "insert", "replace", "edit", "summarize", "shrink"] as const;
const steps = fc.array(
  fc.record({
    kind: fc.constantFrom(...ADDITIONS, ...ADDITIONS, ...CHANGES),
    n: fc.nat(30),
    isViewed: fc.boolean(),
  }),
  { maxLength: 40, size: "max" },
);

const facts = (messages: readonly BaseMessage[]) =>
  messages.map((message) => [message.type, message.content, Reflect.get(message, "tool_call_id")].join());

it("keeps the view that would be made afresh, however the messages change between two looks", () => {
  const property = fc.property(steps, (taken) => {
    const [viewer, progress] = [new Viewer(true), newProgress()];
    const { compaction } = progress;
    const messages: BaseMessage[] = [];
    for (const [index, { kind, n, isViewed }] of taken.entries()) {
      const fields = { id: `m${index}`, content: `text ${index} `.repeat(5) };
      const at = n % (messages.length || 1);
      const tool_calls = ["c0", "c1"].slice(0, n % 3).map((id) => ({ id, name: "read", args: {} }));
      const result = (status: "success" | "error") => new ToolMessage({ ...fields, status, tool_call_id: `c${n % 2}` });
      const act = {
        reply: () => messages.push(new AIMessage({ ...fields, tool_calls })),
        result: () => messages.push(result("success")),
        error: () => messages.push(result("error")),
        human: () => messages.push(new HumanMessage(fields)),
        cut: () => messages.splice(at),
        remove: () => messages.splice(at, 1),
        insert: () => messages.splice(at, 0, result("success")),
        replace: () => messages.splice(at, 1, new HumanMessage(fields)),
        edit: () => Object.assign(messages[at] ?? {}, { content: fields.content }),
        summarize() {
          for (const { id = "" } of messages.slice(n % 2, at)) compaction.summarized.add(id);
          Object.assign(compaction, { summary: fields.content, count: compaction.count + 1 });
        },
        shrink() {
          compaction.shrunk.set(messages[at]?.id ?? "", 20);
          compaction.count += 1;
        },
      };
      act[kind]();
      if (!isViewed) continue;
      const { messages: shown, ...size } = viewer.of(messages, progress);
      const fresh = viewOf(messages, progress);
      expect([facts(shown), size]).toEqual([facts(fresh), sizeOf(fresh)]);
    }
  });
  fc.assert(property, { seed: 21, numRuns: 200 });
});
