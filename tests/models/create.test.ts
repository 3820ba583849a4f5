import { inspect } from "node:util";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { createModel } from "../../src/models/create.js";
import { PRESET_NAMES } from "../../src/models/presets.js";
import { UserFixableError } from "../../src/util/errors.js";
import { startOpenAiServer } from "../support/openai-server.js";
import { connect, events, failure, KEY, streamed } from "./connect.js";

const printed = (value) => inspect(value, { depth: 12, showHidden: true }) + JSON.stringify(value);

describe("createModel", () => {
  const compatible = PRESET_NAMES.filter((name) => !["anthropic", "azure", "bedrock"].includes(name));

  it.each(compatible)("reaches %s at the base URL and with the key of its variables", async (name) => {
    const { server, model } = await connect(name, ["hello"], { model: "qwen3:8b" });
    expect((await model.invoke("hi")).content).toBe("hello");
    expect(server.requests[0].model).toBe("qwen3:8b");
    expect(server.headers[0].authorization).toBe(`Bearer ${KEY}`);
  });

  it("uses Chat Completions also for a name that LangChain sends elsewhere", async () => {
    const { model } = await connect("openai", ["hello"], { model: "gpt-5-codex" });
    expect((await model.invoke("hi")).content).toBe("hello");
  });

  it("takes a provider from the config, with its headers, window and body fields", async () => {
    const server = await startOpenAiServer(["hello"]);
    const gateway = {
      baseUrl: `${server.url}/chat/completions`,
      headers: { "X-Team": "sre", Authorization: { env: "GATEWAY", prefix: "Token " } },
      contextWindow: 32_768,
      streamUsage: false,
      body: { temperature: 0, max_tokens: 300, thinking: { type: "disabled" } },
    };
    const model = await createModel("gateway:m", { providers: { gateway }, env: { GATEWAY: `${KEY}\r\n` } });
    await streamed(model, "hi");
    expect(model.profile.maxInputTokens).toBe(32_768);
    expect(server.headers[0]).toMatchObject({ "x-team": "sre", authorization: `Token ${KEY}` });
    expect(server.requests[0]).toMatchObject(gateway.body);
    expect(server.requests[0]).not.toHaveProperty("stream_options");
  });

  it("lets the config override a preset and its variables", async () => {
    const server = await startOpenAiServer(["hello"]);
    const providers = { openai: { baseUrl: server.url, apiKey: { env: "MINE" } } };
    const env = { OPENAI_BASE_URL: `${server.url}/other`, OPENAI_API_KEY: "theirs", MINE: KEY };
    await (await createModel("openai:m", { providers, env })).invoke("hi");
    expect(server.headers[0].authorization).toBe(`Bearer ${KEY}`);
  });

  it("sends nothing of the process's OpenAI settings to another provider", async () => {
    onTestFinished(() => void vi.unstubAllEnvs());
    vi.stubEnv("OPENAI_API_KEY", "ambient-key");
    vi.stubEnv("OPENAI_ORGANIZATION", "ambient-org");
    const server = await startOpenAiServer(["hello"]);
    await (await createModel("ollama:m", { env: { OLLAMA_BASE_URL: server.url } })).invoke("hi");
    expect(JSON.stringify(server.headers)).not.toMatch(/ambient|authorization/);
  });

  it("knows the window of OpenAI's models, and Ollama's from its variable", async () => {
    const { model, server } = await connect("openai", [], { model: "gpt-4o" });
    expect(model.profile.maxInputTokens).toBe(128_000);
    const env = { OLLAMA_BASE_URL: server.url, OLLAMA_CONTEXT_LENGTH: "16384" };
    expect((await createModel("ollama:m", { env })).profile.maxInputTokens).toBe(16_384);
  });

  it("counts tokens without fetching a tokenizer", async () => {
    const { model } = await connect("openai", []);
    const fetch = vi.spyOn(globalThis, "fetch").mockRejectedValue(new Error("offline"));
    onTestFinished(() => fetch.mockRestore());
    expect(await model.getNumTokens("12345678")).toBe(2);
    expect(fetch).not.toHaveBeenCalled();
  });

  it.each([
    ["gpt-4o", {}, /as PROVIDER:NAME.*openai, anthropic/],
    [
      "azure:m",
      { AZURE_OPENAI_API_KEY: KEY },
      /Set AZURE_OPENAI_ENDPOINT in the environment, or providers.azure.baseUrl/,
    ],
    ["bedrock:m", {}, /Set AWS_REGION or providers.bedrock.region/],
    ["bedrock:m", { AWS_REGION: "example.com/" }, /needs an AWS region/],
    ["anthropic:m", {}, /needs the environment variable ANTHROPIC_API_KEY/],
    ["openai:", {}, /as PROVIDER:NAME/],
    ["opnai:m", {}, /Unknown provider "opnai".*openai.*baseUrl/],
    ["constructor:m", {}, /Unknown provider/],
    ["deepseek:m", { OPENAI_API_KEY: KEY }, /needs the environment variable DEEPSEEK_API_KEY/],
    ["openai:m", { OPENAI_API_KEY: " " }, /OPENAI_API_KEY/],
    ["openai:m", { OPENAI_API_KEY: `${KEY}\nmore` }, /OPENAI_API_KEY holds a line break/],
    ["ollama:m", { OLLAMA_BASE_URL: "localhost:1" }, /OLLAMA_BASE_URL must be an http/],
    ["ollama:m", { OLLAMA_BASE_URL: "http://me:4f9a0c1b7d2e@127.0.0.1:1" }, /no password/],
  ])("refuses %s with %j in one line", async (spec, env, message) => {
    const error = await createModel(spec, { env }).catch((error) => error);
    expect(error).toBeInstanceOf(UserFixableError);
    expect(error.message).toMatch(message);
    expect(error.message).not.toMatch(/\n|4f9a0c1b7d2e/);
  });
});

describe("the key", () => {
  it("is not in a model that is printed, serialised or traced", async () => {
    const { model } = await connect("openai", ["hello"]);
    const handleChatModelStart = vi.fn();
    await model.invoke("hi", { callbacks: [{ handleChatModelStart }] });
    expect(handleChatModelStart).toHaveBeenCalledOnce();
    expect(printed([model, model.serialize(), handleChatModelStart.mock.calls])).not.toContain("4f9a");
  });

  it.each([
    ["a message", failure(401, { message: `Bad key ${KEY}`, param: KEY }, { "x-echo": KEY })],
    ["a half-starred form", failure(401, { message: "Bad key sk-4f9a********7d2e." })],
    ["escaped JSON", { status: 400, body: `{"error":{"message":"Bad key ${KEY.replace("/", "\\/")}"}}` }],
    ["a page", { status: 403, body: `<html>Bad key ${KEY}</html>` }],
    ["the start of a stream", events({ error: { code: 401, message: `Bad key ${KEY}` } })],
    [
      "the middle of a stream",
      events({ choices: [{ delta: { content: "a" } }] }, { error: { message: `Bad key ${KEY}` } }),
    ],
  ])("is not in an error when the provider echoes it in %s", async (_where, reply) => {
    const { model } = await connect("openai", [reply]);
    const error = await streamed(model, "hi").catch((error) => error);
    expect(error.message).toContain("Bad key [hidden]");
    expect(printed(error)).not.toContain("4f9a");
  });

  it("does not follow a redirect", async () => {
    const other = await startOpenAiServer([]);
    const { model } = await connect("openai", [
      { status: 307, headers: { location: `${other.url}/chat/completions` } },
    ]);
    await expect(model.invoke("hi")).rejects.toThrow("Check OPENAI_BASE_URL");
    expect(other.requests).toEqual([]);
  });
});
