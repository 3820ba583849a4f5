import { describe, expect, it } from "vitest";
import { z } from "zod";
import { openBackend } from "../../src/sources/shared/backend.js";
import { proxiedFetch, proxyFor } from "../../src/util/proxy.js";
import { connect as connectModel, streamed } from "../models/connect.js";
import { eventually, notice, openChat, setUp } from "../service/chat/support.js";
import { CLIENT, startProtectedServer } from "../support/mcp/oauth.js";
import { connect } from "../support/mcp/servers.js";
import { setProxyVariables, startProxy } from "../support/proxy.js";
import { standIn } from "../support/stand-ins.js";

describe("the choice of a proxy", () => {
  const PROXY = "http://proxy.test:3128/";

  it.each([
    ["http://a.test", { HTTP_PROXY: PROXY }, PROXY],
    ["https://a.test", { HTTP_PROXY: PROXY }, undefined],
    ["wss://a.test", { https_proxy: " proxy.test:3128 ", HTTPS_PROXY: "http://other.test" }, PROXY],
    ["https://a.test", { https_proxy: "", HTTPS_PROXY: PROXY }, PROXY],
    ["http://localhost:11434", { HTTP_PROXY: PROXY }, undefined],
    ["http://127.0.0.53", { HTTP_PROXY: PROXY }, undefined],
    ["http://[::1]:9090", { HTTP_PROXY: PROXY }, undefined],
    ["http://localhost", { HTTP_PROXY: PROXY, NO_PROXY: "" }, PROXY],
    ["http://a.test", { HTTP_PROXY: PROXY, no_proxy: "a.test", NO_PROXY: "b.test" }, undefined],
  ])("for %s with %o", (url, env, expected) => {
    expect(proxyFor(new URL(url), env)?.href).toBe(expected);
  });

  it.each([
    ["b.test, *", ["a.test", "10.0.0.1"], []],
    ["Corp.test", ["corp.test", "a.corp.test", "corp.test."], ["notcorp.test", "corp.test.other.test"]],
    [".corp.test *.svc", ["corp.test", "loki.monitoring.svc"], ["svc.test"]],
    ["a.test:443,b.test:8443,", ["a.test", "b.test:8443"], ["a.test:8443", "b.test"]],
    ["10.0.0.0/8,192.0.2.7,0.1,192.0.2.0/99", ["10.9.9.9", "192.0.2.7"], ["11.0.0.1", "192.0.2.70"]],
    ["fd00::/8,[2001:db8::1]:443", ["[fd00::5]", "[2001:db8:0::1]"], ["[2001:db8::1]:80", "10.0.0.1"]],
  ])("with NO_PROXY=%s", (NO_PROXY, direct, proxied) => {
    const isProxied = (host) => proxyFor(new URL(`https://${host}`), { HTTPS_PROXY: PROXY, NO_PROXY });
    expect([...direct, ...proxied].filter(isProxied)).toEqual(proxied);
  });

  it("refuses another kind of proxy, and does not show its password", () => {
    const choose = () => proxyFor(new URL("https://a.test"), { HTTPS_PROXY: "socks5://me:hunter2@proxy.test" });
    expect(choose).toThrow(/^HTTPS_PROXY must be an http:\/\/ or https:\/\/ address(?!.*hunter2)/);
  });
});

describe("behind a proxy that wants a login", () => {
  async function behindProxy(password = "p%40ss") {
    const proxy = await startProxy({ login: "me:p@ss" });
    setProxyVariables({ http_proxy: `http://me:${password}@${proxy.host}`, NO_PROXY: "" });
    return proxy;
  }
  const ask = (url) => openBackend("Loki", { url }).get("ready", {}, z.object({}), new AbortController().signal);

  it("a model streams, while the program's own fetch goes direct", async () => {
    const proxy = await behindProxy();
    const own = await standIn(() => ({}));
    const { server, model } = await connectModel("deepseek", ["hello"]);
    expect((await streamed(model, "hi")).text).toBe("hello");
    await fetch(own.url);
    expect(proxy.seen).toEqual([`POST ${server.url}/chat/completions`]);
  });

  it("a backend is read, and never sees the login", async () => {
    const proxy = await behindProxy();
    const loki = await standIn(() => ({}));
    await ask(loki.url);
    expect(proxy.seen).toEqual([`GET ${loki.url}/ready`]);

    setProxyVariables({ http_proxy: `http://me:p%40ss@${proxy.host}`, no_proxy: `127.0.0.1:${loki.port}` });
    await ask(loki.url);
    expect(proxy.seen).toHaveLength(1);
    expect(loki.requests.map(({ headers }) => headers["proxy-authorization"])).toEqual([undefined, undefined]);
  });

  it("an MCP server and its authorization server are reached", async () => {
    const server = await startProtectedServer();
    const proxy = await behindProxy();
    const { call } = await connect({ s: { url: server.url, oauth: { ...CLIENT, issuer: server.issuer.origin } } });
    expect(await call("s__where", { region: "eu" })).toBe("in eu");
    expect(proxy.seen).toEqual(expect.arrayContaining([`POST ${server.url}`, `POST ${server.issuer.origin}/token`]));
  });

  it("the outgoing webhook is posted", async () => {
    const proxy = await behindProxy();
    const { url } = await standIn(() => ({}));
    const { chat } = await openChat({ webhook: { url } }, {});
    await chat.post(chat.home, notice("hello"), "k");
    expect(proxy.seen).toEqual([`POST ${url}/`]);
  });

  it.each(["slack", "feishu"])("%s posts, and its socket ends with the proxy", async (name) => {
    const proxy = await behindProxy();
    const { platform, chat, listen } = await setUp(name);
    await chat.post(chat.home, notice("hello"), "k");
    expect(platform.messages).toMatchObject([{ text: "hello" }]);
    expect(proxy.seen).not.toEqual([]);
    await listen();
    expect(platform.connections()).toBe(1);
    await proxy.close();
    await eventually(platform.connections).toBe(0);
  });

  it("errors name the proxy when it refuses or is down", async () => {
    const proxy = await behindProxy("wrong");
    const { url, port } = await standIn(() => ({}));
    await expect(ask(url)).rejects.toThrow(new RegExp(`through the proxy ${proxy.host}: .*407`));
    const { chat } = await setUp("feishu");
    await expect(chat.post(chat.home, notice("hello"), "k")).rejects.toThrow(`${proxy.host}: it answered HTTP 407`);

    setProxyVariables({ HTTPS_PROXY: proxy.host, NO_PROXY: "" });
    await expect(ask(`https://127.0.0.1:${port}`)).rejects.toThrow(`${proxy.host}: it answered HTTP 407`);
    await proxy.close();
    await expect(proxiedFetch(`https://127.0.0.1:${port}`)).rejects.toMatchObject({
      cause: { message: expect.stringContaining(`through the proxy ${proxy.host}`) },
    });
  });
});
