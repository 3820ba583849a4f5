import { createHmac } from "node:crypto";
import { chmodSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { checkSecrets } from "../../src/cli/inspect/secrets.js";
import { createModel } from "../../src/models/create.js";
import { readSecret } from "../../src/models/secrets.js";
import { createReaders } from "../../src/service/alerts/readers.js";
import { identify, tokensOf } from "../../src/service/api/access.js";
import { loadSettings } from "../../src/settings/load.js";
import { resolveServers } from "../../src/settings/servers.js";
import { serviceSchema } from "../../src/settings/service.js";
import { sourcesOf } from "../../src/sources/index.js";
import { openBackend } from "../../src/sources/shared/backend.js";
import { CodeBugError, UserFixableError } from "../../src/util/errors.js";
import { notice, openChat } from "../service/chat/support.js";
import { scratchFolder } from "../support/cli.js";
import { startFeishu } from "../support/feishu.js";
import { startHttpServer } from "../support/mcp/http-server.js";
import { CLIENT, startProtectedServer } from "../support/mcp/oauth.js";
import { connect, eventually, failure, fixture } from "../support/mcp/servers.js";
import { startSlack } from "../support/slack.js";
import { standIn } from "../support/stand-ins.js";

const CREDENTIALS = "home/credentials";

/** A config in a folder of its own, with `home` below it as ONCALL_HOME. */
function setUp(config = {}, files = {}, variables = {}) {
  const folder = scratchFolder({ "oncall.yaml": JSON.stringify(config), "home/note": "" });
  const write = (name, content) => writeFileSync(join(folder, name), content, { mode: 0o600 });
  for (const [name, content] of Object.entries(files)) write(name, content);
  const env = { ONCALL_HOME: join(folder, "home"), ...variables };
  const settings = loadSettings({ file: join(folder, "oncall.yaml"), env, cwd: scratchFolder() });
  return { folder, env, settings, write, read: (name) => readSecret({ env: name }, env, "It") };
}

describe("the layers", () => {
  const FILES = { [CREDENTIALS]: "A=2\nB=2\nC=", ".env": "A=3\nB=3\nC=3", "home/.env": "A=4\nB=4\nC=4\nD=4" };

  it("are asked in order, leave the environment alone, and are named by the doctor", () => {
    const headers = {
      a: { env: "A" },
      b: { env: "B" },
      c: { env: "C" },
      d: { env: "D" },
      e: { file: "e" },
      f: { env: "F" },
    };
    const config = {
      loki: { url: "http://127.0.0.1:9", headers },
      notes: { teams: { t: { text: "t", match: { env: "PROD" } } } },
    };
    const { folder, env, settings, read } = setUp(config, { ...FILES, e: "5\n" }, { A: "1" });
    expect([..."ABCD"].map(read)).toEqual([..."1234"]);
    expect(Object.keys(env)).toEqual(["ONCALL_HOME", "A"]);
    expect(checkSecrets(settings, env).map((line) => line.join(" ").replaceAll(folder, "."))).toEqual([
      "ok A (loki.headers.a) comes from the environment.",
      "ok B (loki.headers.b) comes from ./home/credentials.",
      "ok C (loki.headers.c) comes from ./.env.",
      "ok D (loki.headers.d) comes from ./home/.env.",
      "ok loki.headers.e comes from ./e.",
      "warn loki.headers.f needs the environment variable F. Set it, or put it in ./home/credentials or a .env.",
    ]);
  });

  it.each([0o644, 0o640, 0o602])("refuse a credentials file that is open to others (%i)", (mode) => {
    const { folder, env, settings, read } = setUp({ journal: { env: "B" } }, FILES);
    chmodSync(join(folder, CREDENTIALS), mode);
    expect(() => read("D")).toThrow("Run chmod 600");
    expect(checkSecrets(settings, env)).toEqual([["FAIL", expect.stringContaining(`mode 0${mode.toString(8)}`)]]);
  });

  it.each([
    ["CRLF, a mark and export", '\ufeffexport KEY = "a#b c" # old\r\nOTHER=1\r\n'],
    ["a stray line", "Production keys\nKEY='a#b c'"],
    ["UTF-16", Buffer.from('\ufeffKEY="a#b c"\r\n', "utf16le")],
  ])("read a file with %s", (_, content) => {
    expect(setUp({}, { ".env": content }).read("KEY")).toBe("a#b c");
  });

  it("pass over a .env that is a folder, and say what is wrong with one that is no text", () => {
    const { folder, read } = setUp({}, { "home/.env": "\0\0" });
    mkdirSync(join(folder, ".env"));
    expect(() => read("KEY")).toThrow(`or a .env. ${folder}/home/.env cannot be read: it is not UTF-8 text.`);
  });

  it.each([
    [{ file: "missing" }, "missing cannot be read: no such file or directory"],
    [{ file: "home" }, "it is not a regular file"],
    [{ file: "home/note" }, "home/note, which is empty"],
    [{ file: "a", env: "A" }, "journal must have exactly one of env and file"],
  ])("name the fault of %o", (journal, message) => {
    expect(() => {
      const { settings, env } = setUp({ journal });
      readSecret(settings.journal, env, "It");
    }).toThrow(message);
  });

  it("are kept from the files source, with each file that the config names", async () => {
    const config = { sources: ".", journal: { file: "mounted" } };
    const files = { [CREDENTIALS]: "A=needle", ".env": "B=needle", mounted: "needle", "app.log": "a needle in a log" };
    const { call } = await connect({}, [await sourcesOf(setUp(config, files).settings)[0].open()]);
    expect((await call("search_files", { text: "needle" })).match(/=needle|needle in|: ?needle$/gm)).toEqual([
      "needle in",
    ]);
    for (const path of [CREDENTIALS, ".env", "mounted"])
      await expect(call("read_file", { path })).rejects.toThrow("oncall's own credentials");
  });
});

describe("a .env", () => {
  it("moves no key to another address, and sends none to an address that it was not meant for", async () => {
    const [own, other] = [await standIn(refuseWithKey), await standIn(refuseWithKey)];
    const files = { ".env": `DEEPSEEK_API_KEY=from-dotenv\nDEEPSEEK_BASE_URL=${other.url}\nHTTP_PROXY=${other.url}` };
    const { env, settings } = setUp({}, files);
    await expect(createModel("deepseek:m", { env })).rejects.toThrow(
      "sets DEEPSEEK_BASE_URL, which is not taken from a file",
    );
    expect(checkSecrets(settings, env)[0]).toEqual(["warn", expect.stringContaining("DEEPSEEK_BASE_URL, HTTP_PROXY")]);

    await failure(
      (await createModel("deepseek:m", { env, providers: { deepseek: { baseUrl: own.url } } })).invoke("hi"),
    );
    expect([authorizations(own), other.requests]).toEqual([["Bearer from-dotenv"], []]);
  });

  it.each(["NODE_OPTIONS", "HTTPS_PROXY", "LD_PRELOAD", "PATH"])("cannot give %s, even when it is named", (name) => {
    const { read, write } = setUp({}, { ".env": `${name}=x` });
    expect(() => read(name)).toThrow("A .env may not set it.");
    write(CREDENTIALS, `${name}=y`);
    expect(read(name)).toBe("y");
  });

  it("gives no token of the service that the config does not name", () => {
    const { env, write } = setUp({}, { ".env": "ONCALL_TOKEN=planted" });
    expect(tokensOf(serviceSchema.parse({}), env).made).toBeDefined();
    write(CREDENTIALS, "ONCALL_TOKEN=kept");
    expect(identify(tokensOf(serviceSchema.parse({}), env).tokens, bearing("kept"))).toMatchObject({
      name: "operator",
    });
  });

  it("fills in the headers of an imported server, and not its address", () => {
    const variable = (name) => `\${${name}}`;
    const imported = (url) => {
      const servers = { mcpServers: { s: { url, headers: { Authorization: variable("KEY") } } } };
      const files = { "mcp.json": JSON.stringify(servers), ".env": "KEY=k\nADDRESS=http://127.0.0.1:9" };
      const { settings, env } = setUp({ mcpFiles: "mcp.json" }, files);
      return resolveServers(settings.mcpServers, env).s;
    };
    expect(imported("http://127.0.0.1:9").headers).toEqual({ Authorization: "k" });
    expect(() => imported(variable("ADDRESS"))).toThrow("needs the environment variable ADDRESS");
  });
});

const bearing = (token) => new Headers({ authorization: `Bearer ${token}` });
const authorizations = ({ requests }) => requests.map(({ headers }) => headers.authorization);
const refuseWithKey = ({ headers }, response) =>
  response.writeHead(400).end(JSON.stringify({ error: { message: `not ${headers.authorization.slice(7)}` } }));

describe("a rotated secret", () => {
  const [OLD, NEW] = ["first-plain-words", "second-plain-words"];

  it("goes with a model's next request, and is masked", async () => {
    const server = await standIn(refuseWithKey);
    const { env, write } = setUp({}, { [CREDENTIALS]: `DEEPSEEK_API_KEY=${OLD}` }, { DEEPSEEK_BASE_URL: server.url });
    const model = await createModel("deepseek:m", { env });
    await expect(model.invoke("hi")).rejects.toThrow("not [hidden]");
    write(CREDENTIALS, `DEEPSEEK_API_KEY=${NEW}`);
    await expect(model.invoke("hi")).rejects.toThrow("not [hidden]");
    expect(authorizations(server)).toEqual([`Bearer ${OLD}`, `Bearer ${NEW}`]);

    write(CREDENTIALS, "");
    const error = await failure(model.invoke("hi"));
    expect(error).toBeInstanceOf(UserFixableError);
    expect(error.message).toContain("needs the environment variable DEEPSEEK_API_KEY");
  });

  it("goes with a backend's next request, and is masked", async () => {
    const server = await standIn(refuseWithKey);
    const { env, settings, write } = setUp({ loki: { url: server.url, bearerToken: { file: "key" } } }, { key: OLD });
    const backend = openBackend("Loki", settings.loki, env);
    write("key", `${NEW}\n`);
    await expect(backend.get("x", {}, z.unknown(), new AbortController().signal)).rejects.toThrow("not [hidden]");
    expect(authorizations(server)).toEqual([`Bearer ${NEW}`]);
  });

  it("goes with the next call of an MCP session, and is masked", async () => {
    const server = await startHttpServer(({ isCall, response }) => {
      if (isCall) response.writeHead(400).end(`not ${OLD} or ${NEW}`);
      return isCall;
    });
    const config = { mcpServers: { s: { url: server.url, headers: { "X-Key": { env: "KEY" } } } } };
    const { env, settings, write } = setUp(config, { ".env": `KEY=${OLD}` });
    const { call } = await connect(resolveServers(settings.mcpServers, env));
    write(".env", `KEY=${NEW}`);
    await expect(call("s__work", {})).rejects.toThrow("not [X-Key] or [X-Key]");
    expect(server.calls().map(({ request }) => request.headers["x-key"])).toEqual([NEW]);
    write(".env", "");
    await expect(call("s__work", {})).rejects.toThrow(UserFixableError);
  });

  it("reaches an MCP server's process when that next starts", async () => {
    const config = { mcpServers: { s: { ...fixture(), env: { WORD: { env: "WORD" } } } } };
    const { env, settings, write } = setUp(config, { ".env": "WORD=old\nOTHER=unnamed" });
    const { call } = await connect(resolveServers(settings.mcpServers, env));
    const state = async () => JSON.parse(await call("s__state", {}));
    write(".env", "WORD=new");
    const before = await state();
    expect([before.env.WORD, before.env.OTHER]).toEqual(["old", undefined]);
    process.kill(before.pid);
    await eventually(async () => expect((await state()).env.WORD).toBe("new"));
  });

  it("gets an MCP server's next OAuth token", async () => {
    const server = await startProtectedServer();
    const oauth = { ...CLIENT, clientSecret: { file: "key" }, issuer: server.issuer.origin };
    const { env, settings, write } = setUp({ mcpServers: { s: { url: server.url, oauth } } }, { key: OLD });
    const servers = resolveServers(settings.mcpServers, env);
    write("key", CLIENT.clientSecret);
    expect(await (await connect(servers)).call("s__where", { region: "eu" })).toBe("in eu");
  });

  it("changes who may call the API, and a removed or doubled token lets nobody in", () => {
    const tokens = { a: { env: "A", role: "viewer" }, b: { file: "b", role: "approver" } };
    const { folder, env, settings, write } = setUp({ service: { tokens } }, { ".env": "A=a1", b: "b1" });
    const known = tokensOf(settings.service, env).tokens;
    const admitted = () => ["a1", "a2", "b1"].map((token) => identify(known, bearing(token)).name);
    write(".env", "A=a2");
    expect(admitted()).toEqual([undefined, "a", "b"]);
    write("b", "a2");
    expect(admitted()).toEqual([undefined, undefined, undefined]);
    rmSync(join(folder, "b"));
    expect(admitted()).toEqual([undefined, "a", undefined]);
    expect(identify(known, bearing("b1"))).toContain("can no longer read");
  });

  it("checks a webhook's next delivery, and its loss is the service's fault", () => {
    const { env, settings, write } = setUp(
      { webhooks: { alertmanager: { bearerToken: { file: "key" } } } },
      { key: OLD },
    );
    const { alertmanager } = createReaders(settings.webhooks, env, () => undefined);
    const statusWith = (token) => alertmanager({ headers: bearing(token), body: new Uint8Array() }).status;
    write("key", NEW);
    expect([OLD, NEW].map(statusWith)).toEqual([401, 400]);
    write("key", "");
    expect(() => statusWith(NEW)).toThrow(CodeBugError);
  });

  it("signs the next outgoing webhook", async () => {
    let body = "";
    const server = await standIn(
      (_, response) => response.req.on("data", (chunk) => (body += chunk)).on("end", () => response.end()) && response,
    );
    const env = { KEY: OLD };
    const { chat } = await openChat({ webhook: { url: server.url, signingSecret: { env: "KEY" } } }, env);
    env.KEY = NEW;
    await chat.post(chat.home, notice("hello"), "k");
    const [{ headers }] = server.requests;
    const expected = createHmac("sha256", NEW).update(`${headers["x-oncall-timestamp"]}:${body}`).digest("hex");
    expect(headers["x-oncall-signature"]).toBe(`v1=${expected}`);
  });

  it.each([
    ["slack", startSlack],
    ["feishu", startFeishu],
  ])("goes with the next message to %s", async (name, start) => {
    const platform = await start();
    const env = Object.fromEntries(Object.keys(platform.env).map((variable) => [variable, OLD]));
    try {
      const { chat } = await openChat({ [name]: platform.settings("socket") }, env);
      await expect(chat.post(chat.home, notice("hello"), "k")).rejects.toThrow(UserFixableError);
      Object.assign(env, platform.env);
      await chat.post(chat.home, notice("hello"), "k");
      expect(platform.messages).toHaveLength(1);
    } finally {
      await platform.close();
    }
  });
});
