import { once } from "node:events";
import { createServer, request } from "node:http";
import { HumanMessage, SystemMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { tools as openAiTools } from "@langchain/openai";
import { afterEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { createAgent } from "../../src/index.js";
import { withOutputLimit } from "../../src/models/output-limit.js";
import { resolveProvider } from "../../src/models/provider.js";
import { connect as connectChat, failure } from "./connect.js";
import { connect, KEY, PROVIDERS } from "./stand-ins/connect.js";

const logs = tool(() => "ok", { name: "logs", description: "Reads logs", schema: z.object({ pod: z.string() }) });
const brief = [new SystemMessage("Be brief."), new HumanMessage("hi")];

afterEach(() => void vi.unstubAllEnvs());

const AZURE = "https://team.openai.azure.com";

// Nothing is sent here: only the settings are resolved.
it.each([
  ["openai", {}, {}, "responses https://api.openai.com/v1"],
  ["openai", {}, { OPENAI_BASE_URL: "https://eu.api.openai.com/v1/" }, "responses https://eu.api.openai.com/v1"],
  ["openai", {}, { OPENAI_BASE_URL: "https://gateway.example/v1" }, "chat https://gateway.example/v1"],
  ["openai", { api: "chat" }, {}, "chat https://api.openai.com/v1"],
  ["openai", { body: { seed: 1 } }, {}, "chat https://api.openai.com/v1"],
  [
    "own",
    { baseUrl: "https://gateway.example/v1/responses", api: "responses" },
    {},
    "responses https://gateway.example/v1",
  ],
  ["azure", {}, { AZURE_OPENAI_ENDPOINT: `${AZURE}/` }, `responses ${AZURE}/openai/v1`],
  ["azure", { baseUrl: AZURE }, {}, `responses ${AZURE}/openai/v1`],
  ["azure", { baseUrl: `${AZURE}/openai/deployments/d?api-version=1` }, {}, `chat ${AZURE}/openai/deployments/d`],
  ["anthropic", {}, {}, "anthropic https://api.anthropic.com"],
  ["anthropic", {}, { ANTHROPIC_BASE_URL: "https://gateway.example/v1" }, "anthropic https://gateway.example"],
  ["anthropic", { baseUrl: "https://api.anthropic.com/v1" }, {}, "chat https://api.anthropic.com/v1"],
  ["gemini", {}, {}, "chat https://generativelanguage.googleapis.com/v1beta/openai"],
  [
    "bedrock",
    {},
    { AWS_DEFAULT_REGION: "us-gov-west-1" },
    "bedrock https://bedrock-runtime.us-gov-west-1.amazonaws.com",
  ],
])("%s with %j and %j speaks %s", (name, settings, variables, expected) => {
  const keys = Object.fromEntries(Object.values(PROVIDERS).map(({ variables: [, key] }) => [key, KEY]));
  const { api, baseUrl } = resolveProvider(`${name}:m`, {
    providers: { [name]: settings },
    env: { ...keys, ...variables },
  });
  expect(`${api} ${baseUrl}`).toBe(expected);
});

it("waits longer for a local server than for a hosted one", () => {
  const minutes = (spec) => resolveProvider(spec, { env: { OPENAI_API_KEY: KEY } }).maxSilenceMs / 60_000;
  expect(["openai:m", "llamacpp:m"].map(minutes)).toEqual([5, 30]);
});

it.each(["anthropic", "bedrock"])("gives the install command when the package for %s is missing", async (name) => {
  const module = `../../src/models/${name}.ts`;
  vi.doMock(module, () => Promise.reject(Object.assign(new Error("not found"), { code: "ERR_MODULE_NOT_FOUND" })));
  onTestFinished(() => vi.doUnmock(module));
  const { createModel } = await import("../../src/models/create.ts");
  const { UserFixableError } = await import("../../src/util/errors.ts");
  const error = await createModel(`${name}:m`, { env: { ANTHROPIC_API_KEY: KEY, AWS_REGION: "eu-west-1" } }).catch(
    (error) => error,
  );
  expect(error).toBeInstanceOf(UserFixableError);
  expect(error.message).toContain(`npm install @langchain/${name === "bedrock" ? "aws" : name} `);
});

it.each(Object.keys(PROVIDERS))("reaches %s through the proxy of the environment", async (name) => {
  const { server, model } = await connect(name, []);
  const passed = [];
  const proxy = createServer((incoming, outgoing) => {
    passed.push(incoming.url);
    const { method, headers } = incoming;
    const target = server.url + new URL(incoming.url).pathname;
    incoming.pipe(request(target, { method, headers }, (reply) => reply.pipe(outgoing.writeHead(200, reply.headers))));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close().closeAllConnections());
  vi.stubEnv("http_proxy", `http://127.0.0.1:${proxy.address().port}`);
  vi.stubEnv("no_proxy", "other.example");
  expect((await model.invoke("hi")).text).toBe("done");
  expect(passed).toEqual([server.url + server.requests[0].path]);
});

describe("Responses", () => {
  it("has nothing stored, keeps optional arguments optional, and reads a body written for Chat Completions", async () => {
    const body = { max_tokens: 5, reasoning_effort: "high", verbosity: "low", temperature: 1 };
    const { server, model } = await connect("azure", [], { settings: { body } });
    await model.bindTools([logs]).invoke("hi");
    expect(server.requests).toMatchObject([{ path: "/openai/v1/responses", key: KEY }]);
    expect(server.requests[0].body).toMatchObject({
      store: false,
      tools: [{ name: "logs", strict: false }],
      max_output_tokens: 16,
      reasoning: { effort: "high" },
      text: { verbosity: "low" },
      temperature: 1,
    });
  });

  it("learns once that a model has no reasoning to encrypt", async () => {
    const { server, model } = await connect("openai", [], { model: "gpt-4.1" });
    await model.invoke("hi");
    await model.invoke("hi");
    expect([server.refusals.length, server.requests.length]).toEqual([1, 3]);
  });

  it("is where a server tool goes, also at a base URL that otherwise gets Chat Completions", async () => {
    const { server, env } = await connect("openai", [{ thinks: true, calls: [{ name: "logs", args: '{"pod":"a"}' }] }]);
    for (const [variable, value] of Object.entries(env)) vi.stubEnv(variable, value);
    const agent = createAgent({ model: "openai:gpt-6", tools: [openAiTools.webSearch(), logs] });
    expect((await agent.invoke({ messages: "hi" })).messages.at(-1).text).toBe("done");
    expect(server.requests[1].body.tools).toMatchObject([{ type: "web_search" }, { type: "function" }]);
    expect(server.refusals).toEqual([]);
  });

  it("is named as the fix when Chat Completions refuses the model's tools", async () => {
    const message = "To use function tools, use /v1/responses or set reasoning_effort to 'none'.";
    const { model } = await connectChat("openai", [failure(400, { message })]);
    await expect(model.invoke("hi")).rejects.toThrow("Set providers.openai.api to responses.");
  });
});

describe.each(["anthropic", "bedrock"])("Claude on %s", (name) => {
  it("marks the system prompt and the end of the history for the cache", async () => {
    const { server, model } = await connect(name, []);
    await model.bindTools([logs]).invoke(brief);
    const mark = { cache_control: { type: "ephemeral" } };
    const content = [{ text: "hi" }, { cachePoint: { type: "default" } }];
    expect(server.requests[0].body).toMatchObject(
      name === "anthropic" ? { system: [mark], ...mark } : { system: [{}, content[1]], messages: [{ content }] },
    );
  });

  it("leaves room for its thinking under a cap, and does without a forced call while it thinks", async () => {
    const settings = { body: { max_tokens: 9_000, thinking: { type: "enabled", budget_tokens: 4_000 } } };
    const { server, model, sent } = await connect(name, [], { settings, model: "claude-haiku-4-5" });
    await withOutputLimit(model, 100).bindTools([logs], { tool_choice: "any" }).invoke("hi");
    expect(server.refusals).toEqual([expect.stringContaining("tool_choice")]);
    expect(sent()).toMatch(/"max_?tokens":4100/i);
    expect(sent()).toContain('"budget_tokens":4000');
  });
});

describe("Bedrock without a key", () => {
  function withAws(variables) {
    for (const name of Object.keys(process.env)) if (/^(BEDROCK_)?AWS_/.test(name)) vi.stubEnv(name, undefined);
    const nowhere = { AWS_CONFIG_FILE: "/nonexistent", AWS_SHARED_CREDENTIALS_FILE: "/nonexistent" };
    const all = { AWS_EC2_METADATA_DISABLED: "true", ...nowhere, ...variables };
    for (const [name, value] of Object.entries(all)) vi.stubEnv(name, value);
    return connect("bedrock", [], { env: { AWS_BEARER_TOKEN_BEDROCK: "" } });
  }

  it("signs with the AWS SDK's credentials, and sends each header that it signed", async () => {
    const { server, model } = await withAws({
      AWS_ACCESS_KEY_ID: "AKIDTEST",
      AWS_SECRET_ACCESS_KEY: "s",
      AWS_SESSION_TOKEN: "t",
    });
    await model.invoke("hi");
    const [{ headers, path }] = server.requests;
    expect(path).toBe("/model/eu.anthropic.claude-opus-5-v1%3A0/converse");
    expect(headers.authorization).toMatch(/^AWS4-HMAC-SHA256 Credential=AKIDTEST\/\d{8}\/eu-west-1\/bedrock\//);
    const signed = /SignedHeaders=([^,]+)/.exec(headers.authorization)[1].split(";");
    expect(Object.keys(headers)).toEqual(expect.arrayContaining([...signed, "x-amz-security-token"]));
  });

  it("says how to give it credentials when it finds none", async () => {
    const { server, model } = await withAws({});
    await expect(model.invoke("hi")).rejects.toThrow(/has no credentials.*AWS_BEARER_TOKEN_BEDROCK.*AWS_PROFILE/);
    expect(server.requests).toEqual([]);
  });
});

it("leaves the keywords that Gemini refuses out of a tool's schema, but no argument of such a name", async () => {
  const { server, model } = await connect("gemini", []);
  const schema = z.object({ kind: z.literal("pod"), examples: z.string().meta({ examples: ["a"] }) });
  const bound = model.bindTools([{ name: "find", schema }]);
  await bound.invoke("hi");
  await bound.invoke("hi");
  expect(server.refusals).toHaveLength(2);
  const { properties } = server.requests[3].body.tools[0].function.parameters;
  expect(properties).toEqual({ kind: { type: "string" }, examples: { type: "string" } });
});

it.each([
  ["gemini", 400, "API key not valid. Please pass a valid API key.", "refused the key"],
  ["anthropic", 400, "Your credit balance is too low to access the Anthropic API.", "has no balance"],
  ["bedrock", 403, "You don't have access to the model.", "may invoke this model in eu-west-1"],
])("understands %s's %i %j", async (name, status, message, expected) => {
  const { model } = await connect(name, [{ status, message }]);
  await expect(model.invoke("hi")).rejects.toThrow(expected);
});

it.each([
  ["anthropic", "ANTHROPIC_API_KEY"],
  ["gemini", "GEMINI_API_KEY"],
  ["azure", "AZURE_OPENAI_API_KEY"],
  ["bedrock", "AWS_BEARER_TOKEN_BEDROCK"],
  ["vllm", "VLLM_API_KEY"],
])("takes a config's own endpoint named %s for no preset, and sends it no %s", (name, variable) => {
  const options = { providers: { [name]: { baseUrl: "http://127.0.0.1:1/v1" } }, env: { [variable]: "sk-elsewhere" } };
  const { api, local, target } = resolveProvider(`${name}:m`, options);
  expect([api, local, target().headers]).toEqual(["chat", false, {}]);
});
