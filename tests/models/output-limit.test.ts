import { SimpleChatModel } from "@langchain/core/language_models/chat_models";
import { FakeListChatModel } from "@langchain/core/utils/testing";
import { initChatModel } from "langchain";
import { describe, expect, it } from "vitest";
import { createModel } from "../../src/models/create.js";
import { withOutputLimit } from "../../src/models/output-limit.js";
import { startOpenAiServer } from "../support/openai-server.js";
import { streamed } from "./connect.js";

/** Answers with the value of its own `field`. */
function modelWith(field, fields) {
  class Echo extends SimpleChatModel {
    _llmType() {
      return "echo";
    }
    async _call() {
      return String(this[field]);
    }
  }
  return Object.assign(new Echo({}), fields);
}

describe("withOutputLimit", () => {
  describe.each([
    ["ChatOpenAI", (server, maxTokens) => server.model({ maxTokens })],
    [
      "our model",
      (server, max_tokens) => createModel("x:m", { providers: { x: { baseUrl: server.url, body: { max_tokens } } } }),
    ],
    ["a binding", (server, maxTokens) => server.model({ maxTokens }).completions.withConfig({ tags: ["a"] })],
    [
      "initChatModel",
      (server, maxTokens) =>
        initChatModel("openai:m", { maxTokens, apiKey: "k", configuration: { baseURL: server.url } }),
    ],
  ])("on %s", (_name, make) => {
    it.each([
      [undefined, 200],
      [900, 200],
      [50, 50],
    ])("turns a cap of %s into %i, and leaves the original", async (own, sent) => {
      const server = await startOpenAiServer(() => "done");
      const model = await make(server, own);
      const limited = withOutputLimit(model, 200);
      await limited.invoke("hi");
      await streamed(limited, "hi");
      await model.invoke("hi");
      expect(server.requests.map(({ max_tokens }) => max_tokens)).toEqual([sent, sent, own]);
    });
  });

  it("survives ChatOpenAI's withConfig", async () => {
    const server = await startOpenAiServer(["done"]);
    await withOutputLimit(server.model({ maxCompletionTokens: 900 }), 200)
      .withConfig({ tags: ["a"] })
      .invoke("hi");
    expect(server.requests[0].max_tokens).toBe(200);
  });

  it("caps the Responses API", async () => {
    const server = await startOpenAiServer([]);
    expect(withOutputLimit(server.model({ useResponsesApi: true }), 200).invocationParams().max_output_tokens).toBe(
      200,
    );
  });

  it("keeps the spelling of a cap in modelKwargs", async () => {
    const server = await startOpenAiServer(["done"]);
    await withOutputLimit(server.model({ modelKwargs: { max_completion_tokens: 900 } }), 200).invoke("hi");
    expect(server.requests[0].max_completion_tokens).toBe(200);
    expect(server.requests[0]).not.toHaveProperty("max_tokens");
  });

  it.each([
    ["maxOutputTokens", { maxOutputTokens: undefined }, "200"],
    ["numPredict", { numPredict: -1 }, "200"],
    ["maxTokens", { maxTokens: 9_000, thinking: { type: "enabled", budget_tokens: 4_000 } }, "4200"],
  ])("sets %s on a model with %j", async (field, fields, cap) => {
    const model = modelWith(field, fields);
    expect((await withOutputLimit(model, 200).invoke("hi")).content).toBe(cap);
    expect(model[field]).toBe(fields[field]);
  });

  it("keeps the place of a fake that has no cap", async () => {
    const model = new FakeListChatModel({ responses: ["one", "two"] });
    await withOutputLimit(model, 200).invoke("hi");
    expect((await model.invoke("hi")).content).toBe("two");
  });

  it("does not break a class with private members", async () => {
    class Secretive extends FakeListChatModel {
      maxTokens = 900;
      #answer = "done";
      async invoke() {
        return this.#answer;
      }
    }
    expect(await withOutputLimit(new Secretive({ responses: [] }), 200).invoke("hi")).toBe("done");
  });
});
