import {
  AIMessage,
  AIMessageChunk,
  ChatMessage,
  HumanMessage,
  RemoveMessage,
  SystemMessage,
  ToolMessage,
} from "@langchain/core/messages";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { encode, parse, stringify } from "../../src/journal/codec.js";
import { readExport } from "../../src/journal/export.js";

const roundTrip = (value) => parse(stringify(value));
const fieldsOf = ({ lc_kwargs, ...fields }) => fields;

it("gives back any data as it was", () => {
  const key = fc.oneof(fc.constantFrom("$", "value", "__proto__", "toJSON", "lc"), fc.string());
  const values = fc.anything({
    key,
    withBigInt: true,
    withDate: true,
    withMap: true,
    withSet: true,
    stringUnit: "binary",
  });
  fc.assert(
    fc.property(values, (value) => void expect(roundTrip(value)).toEqual(value)),
    { seed: 5, numRuns: 300 },
  );
  const rest = [Buffer.from("a"), new Uint8Array([0, 255]), -0, Number.NaN, "\0\udc00", { $: "date", value: "1" }];
  expect(roundTrip(rest)).toStrictEqual(rest);
});

const call = { id: "c1", name: "logs", args: { since: undefined, $: 1 }, type: "tool_call" };

it.each([
  new HumanMessage({ id: "m", name: "ana", content: [{ type: "image_url", image_url: { url: "data:," } }] }),
  new SystemMessage("Be brief."),
  new ChatMessage("Hm.", "critic"),
  new RemoveMessage({ id: "m" }),
  new AIMessage({
    content: "Looking.",
    tool_calls: [call],
    invalid_tool_calls: [{ id: "c2", name: "logs", args: "{", error: "cut off" }],
    additional_kwargs: { reasoning_content: "Hm." },
    response_metadata: { finish_reason: "tool_calls" },
    usage_metadata: { input_tokens: 1, output_tokens: 2, total_tokens: 3 },
  }),
  Object.assign(new AIMessage({ contentBlocks: [{ type: "reasoning", reasoning: "Hm." }] }), { tool_calls: [call] }),
  new ToolMessage({
    tool_call_id: "c1",
    content: "no",
    status: "error",
    artifact: new Map([[1, 2]]),
    metadata: { a: 1 },
  }),
])("gives back every field of a message of type $type", (message) => {
  const back = roundTrip(message);
  expect(back.constructor).toBe(message.constructor);
  expect(fieldsOf(back)).toEqual(fieldsOf(message));
  expect(back.toDict().data.content).toEqual(message.content);
});

it("gives back a chunk as a whole message", () => {
  expect(roundTrip(new AIMessageChunk("a")).constructor).toBe(AIMessage);
});

describe("what could not come back as it was", () => {
  const loop = {};
  loop.self = loop;
  const deep = Array.from({ length: 10_000 }).reduce((inner) => [inner], []);

  it.each([
    ["a function", () => {}],
    ["an instance of RegExp", /a/],
    ["a reference to itself", loop],
    ["more than 500 levels", deep],
  ])("is refused in state when it is %s", (what, value) => {
    expect(() => encode({ value }, "the field")).toThrow(`cannot store the field: it holds ${what}`);
  });

  it("is kept as plain data in an artifact", () => {
    const artifact = {
      loop,
      url: new URL("http://a/"),
      error: new TypeError("no"),
      row: new (class {
        id = 1;
      })(),
      deep,
    };
    const back = roundTrip(new ToolMessage({ tool_call_id: "c", content: "", artifact })).artifact;
    expect(back).toMatchObject({
      loop: { self: "[circular]" },
      url: "http://a/",
      error: { message: "no" },
      row: { id: 1 },
    });
  });
});

it("revives no class that stored data names", () => {
  const serialized = { lc: 1, type: "constructor", id: ["langchain_core", "messages", "AIMessage"], kwargs: {} };
  expect(roundTrip(serialized)).toStrictEqual(serialized);
  expect(() => parse('{"$":"Function","value":"1"}')).toThrow('a value of kind "Function"');
  expect(() => parse('{"$":"message","value":{"type":"constructor"}}')).toThrow('a message of type "constructor"');
  expect(parse('{"$":"message","value":{"type":"ai","__proto__":{},"text":"x"}}')).toBeInstanceOf(AIMessage);
});

describe("an export", () => {
  const entry = (id, parentId?, rest = {}) => ({ type: "note", text: "", at: 1, id, parentId, ...rest });
  const base = { format: "oncall-thread", version: 1, threadId: "t", labels: {}, evidence: {}, entries: [entry("a")] };

  it.each([
    ["This is not an exported thread", { format: "other" }],
    ["has format 2, and this version reads up to 1", { version: 2, entries: "new" }],
    ['entry of type "teleported"', { entries: [entry("a", undefined, { type: "teleported" })] }],
    ["two entries have the id a", { entries: [entry("a"), entry("a", "a")] }],
    ["the entry before c is missing", { entries: [entry("a"), entry("c", "b")] }],
    ["damaged (entries.0.at", { entries: [entry("a", undefined, { at: "noon" })] }],
    ["The export is damaged", { entries: [entry("a", undefined, { type: "tool_result" })] }],
  ])("is refused with: %s", (message, change) => {
    expect(() => readExport({ ...base, ...change })).toThrow(message);
  });
});
