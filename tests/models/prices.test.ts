import { AIMessage } from "@langchain/core/messages";
import { FakeListChatModel } from "@langchain/core/utils/testing";
import { expect, it } from "vitest";
import { createAgent } from "../../src/index.js";
import { connect, events } from "./connect.js";

async function costOf(usage_metadata, price) {
  const model = new FakeListChatModel({ responses: [] });
  model.bindTools = () => model;
  model._generate = async () => ({
    generations: [{ text: "ok", message: new AIMessage({ content: "ok", usage_metadata }) }],
  });
  const { run } = await createAgent({ model, prices: { "*": price } }).invoke({ messages: "hi" });
  return run.usage.costUsd;
}

it("charges thinking that only the total counts as output", async () => {
  const usage = { input_tokens: 1_000, output_tokens: 200, total_tokens: 11_200 };
  expect(await costOf(usage, { input: 2, output: 10 })).toBeCloseTo(0.104, 9);
});

it.each([
  [{ cacheWrite: 8 }, 0.0288],
  [{}, 0.0198],
])("charges cache writes at their own price, given %j", async (more, cost) => {
  const input_token_details = { cache_read: 2_000, cache_creation: 3_000 };
  const usage = { input_tokens: 6_000, output_tokens: 0, total_tokens: 6_000, input_token_details };
  expect(await costOf(usage, { input: 4, cachedInput: 0.4, output: 20, ...more })).toBeCloseTo(cost, 9);
});

it.each([{ prompt_tokens_details: { cache_write_tokens: 500 } }, { cache_creation_input_tokens: 500 }])(
  "finds the cache writes of Chat Completions in %j, plain and streamed",
  async (writes) => {
    const usage = { prompt_tokens: 1_000, completion_tokens: 0, ...writes };
    const reply = { choices: [{ message: { content: "ok" }, delta: { content: "ok" }, finish_reason: "stop" }], usage };
    const { model } = await connect("openai", [{ status: 200, body: reply }, events(reply)]);
    const prices = { "*": { input: 2, cacheWrite: 4, output: 0 } };
    for (const onEvent of [undefined, () => {}]) {
      const { run } = await createAgent({ model, prices, onEvent }).invoke({ messages: "hi" });
      expect(run.usage.costUsd).toBeCloseTo(0.003, 9);
    }
  },
);
