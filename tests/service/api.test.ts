import { request } from "node:http";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { describe, expect, it } from "vitest";
import { createAgent, delegateTool } from "../../src/index.js";
import { entrySchema, threadViewSchema } from "../../src/service/api/schemas.js";
import { FAILURE, INCIDENT } from "../diagnosis/support.js";
import { modelOf } from "../support/scripted-model.js";
import { restarter } from "../support/tools.js";
import { delivery, pacedModel, RESTART, rowsIn, serve, serveRestart, TOKENS, until } from "./support.js";

/** The events of a thread up to the first that `isLast` accepts. */
async function follow(url, threadId, isLast, headers = {}) {
  const response = await fetch(`${url}/api/threads/${threadId}/events`, {
    headers: { authorization: `Bearer ${TOKENS.vic}`, ...headers },
  });
  const events = [];
  for await (const event of response.body
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream())) {
    events.push({ ...event, data: JSON.parse(event.data) });
    if (isLast(events.at(-1))) break;
  }
  return events;
}

describe("reading", () => {
  it("gives a diagnosis as its report, its entries and its evidence, in the documented shapes", async () => {
    const { ask, ended, get, call, entries } = await serve({ model: pacedModel().model });
    const id = await ask("Why does orders fail?");
    const view = await ended(id);
    expect(threadViewSchema.parse(view)).toEqual(view);
    expect(view).toMatchObject({
      thread: { title: "Why does orders fail?", source: "api", suspect: "orders", status: "findings" },
      report: { basis: "model" },
      limits: { maxTokens: 300_000 },
    });
    const [quote] = view.report.suspects[0].evidence;
    const evidence = await call("GET", `/api/threads/${id}/evidence/${quote.evidenceId}`);
    expect(evidence.headers.get("content-type")).toMatch(/^text\/plain/);
    expect(evidence.body.split("\n")[quote.line - 1]).toContain(FAILURE);
    expect(evidence.body).not.toContain("hunter2secret");

    const all = await entries(id);
    expect(all.map((entry) => entrySchema.parse(entry).seq)).toEqual(all.map((_, index) => index + 1));
    expect(all[0]).toMatchObject({ from: "ada", messages: [{ type: "human", text: "Why does orders fail?" }] });
    expect(await get(`/api/threads/${id}/entries?after=2&limit=3`)).toEqual({ entries: all.slice(2, 5), next: 5 });
  });

  it("pages and searches threads", async () => {
    const { ask, ended, get } = await serve();
    for (const question of ["First?", "Second 100%?", "Third?"]) await ended(await ask(question));
    const titles = ({ threads }) => threads.map(({ title }) => title);
    const page = await get("/api/threads?limit=2");
    expect(titles(page)).toEqual(["Third?", "Second 100%?"]);
    expect(await get(`/api/threads?limit=2&cursor=${page.next}`)).toMatchObject({
      threads: [{ title: "First?" }],
      next: null,
    });
    expect(titles(await get("/api/threads?search=%25"))).toEqual(["Second 100%?"]);
    expect(titles(await get("/api/threads?search=ORDERS&source=api"))).toHaveLength(3);
    expect(titles(await get("/api/threads?source=alert"))).toEqual([]);
  });

  it("resumes an event stream in another process, with no gap and no duplicate", async () => {
    const paced = pacedModel();
    paced.hold();
    const first = await serve({ model: paced.model });
    const second = await serve({ model: paced.model, folder: first.folder });
    const id = await first.ask();
    const before = await follow(first.url, id, (event) => event.id === "3");
    const rest = follow(second.url, id, ({ data }) => data.state === "ended", { "last-event-id": "3" });
    paced.release();
    const seen = [...before, ...(await rest)].filter(({ event }) => event === "entry");
    expect(seen.map(({ data }) => data)).toEqual(await first.entries(id));
    expect(seen.every(({ id, data }) => id === String(data.seq))).toBe(true);
  });

  it("says which sources are down, and documents every route", async () => {
    const { get } = await serve({ config: { sources: ["oncall.yaml"], prometheus: { url: "http://127.0.0.1:1" } } });
    expect((await get("/api/sources")).sources).toMatchObject([
      { name: "files", status: "ok" },
      { name: "prometheus", status: "down" },
      { kind: "model", status: "warn" },
    ]);
    const { paths, components } = await get("/api/openapi.json");
    expect(Object.keys(paths)).toEqual(expect.arrayContaining(["/api/threads/{id}/events", "/webhooks/pagerduty"]));
    expect(components.schemas.Report.required).toContain("blindSpots");
    expect(components.schemas.Report.properties).toHaveProperty("answer");
  });
});

describe("acting", () => {
  it("starts one thread for a request that is sent twice, and reads a message once", async () => {
    const { ask, post, ended, entries } = await serve();
    const [id, again] = await Promise.all([ask("Why?", { id: "r1" }), ask("Why?", { id: "r1" })]);
    expect(again).toBe(id);
    for (const _ of [1, 2]) await post(`/api/threads/${id}/follow-up`, { text: "And now?", id: "m1" });
    await ended(id);
    const asked = (await entries(id)).filter(({ type }) => type === "run_started");
    expect(asked.map(({ messages }) => messages[0].text)).toEqual(["Why?", "And now?"]);
  });

  it("runs an approved call once, however often and wherever it is approved", async () => {
    const first = await serveRestart();
    const second = await serve({ ...first.parts, folder: first.folder });
    const id = await first.ask();
    await first.waiting(id);
    const [approval] = (await second.get("/api/approvals")).approvals;
    expect(approval).toMatchObject({ threadId: id, tool: "restart", args: { container: "orders" } });

    const path = `/api/approvals/${approval.id}`;
    const replies = await Promise.all([first, second, first].map(({ post }) => post(path, { decision: "approve" })));
    expect(replies.map(({ status }) => status)).toEqual([200, 200, 200]);
    expect(await first.post(path, { decision: "reject" })).toMatchObject({
      status: 409,
      body: { error: expect.stringContaining("already approved by ada") },
    });
    expect((await second.ended(id)).report.actions).toMatchObject([{ tool: "restart", status: "done" }]);
    expect(first.restarted).toEqual(["orders"]);
  });

  it("takes a decision on the write of a delegate, whose tool the diagnoser lacks", async () => {
    const { restart, restarted } = restarter();
    const fixer = delegateTool({ name: "fixer", description: "Fixes.", tools: [restart], model: modelOf([RESTART]) });
    const { ask, waiting, post, ended } = await serve({
      model: pacedModel([[["fixer", { task: "Fix." }]]]).model,
      tools: [fixer],
    });
    const id = await ask();
    const [approval] = (await waiting(id)).approvals;
    expect(approval).toMatchObject({ tool: "restart", args: { container: "orders" } });
    await post(`/api/approvals/${approval.id}`, { decision: "approve" });
    expect((await ended(id)).report.actions).toContainEqual(
      expect.objectContaining({ tool: "restart", status: "done" }),
    );
    expect(restarted).toEqual(["orders"]);
  });

  it("tells the model why a call was rejected, and stores no credential of that", async () => {
    const { ask, waiting, ended, post, paced, restarted, entries } = await serveRestart();
    const id = await ask();
    const [approval] = (await waiting(id)).approvals;
    const message = "not during the sale; see postgres://app:typed-here@db/x";
    await post(`/api/approvals/${approval.id}`, { decision: "reject", message });
    await ended(id);
    expect(JSON.stringify(await entries(id))).not.toContain("typed-here");
    expect(paced.calls.at(-1)).toContain("not during the sale");
    expect(restarted).toEqual([]);
  });

  it("forks at an entry, continues there, and still gives the first branch's report", async () => {
    const paced = pacedModel();
    const { ask, post, get, ended, entries } = await serve({ model: paced.model });
    const id = await ask();
    const { report } = await ended(id);
    const first = await entries(id);
    const at = first.find(({ type }) => type === "update").id;
    expect(await post(`/api/threads/${id}/resume`)).toMatchObject({ status: 409 });
    expect(await post(`/api/threads/${id}/fork`, { at: "nowhere" })).toMatchObject({ status: 400 });
    expect(await post(`/api/threads/${id}/fork`, { at, model: "nobody:x" })).toMatchObject({ status: 400 });
    const fork = await post(`/api/threads/${id}/fork`, { at, summary: "It was not the network." });
    expect((await entries(id)).at(-1)).toMatchObject({ id: fork.body.entryId, type: "forked", parentId: at });

    await post(`/api/threads/${id}/resume`);
    await ended(id);
    expect(paced.calls).toEqual([expect.any(String), expect.stringContaining("It was not the network.")]);
    expect((await get(`/api/threads/${id}?at=${first.at(-1).id}`)).report).toEqual(report);
  });

  it("leaves the thread of another agent to that agent", async () => {
    const { journal, post, get } = await serve();
    await createAgent({ model: modelOf(["Hello."]), journal }).invoke(
      { messages: "Hi" },
      { configurable: { thread_id: "a/b c" } },
    );
    expect((await get("/api/threads/a%2Fb%20c")).thread.title).toBe("Hi");
    expect(await post("/api/threads/a%2Fb%20c/follow-up", { text: "More" })).toMatchObject({ status: 409 });
  });

  it("stores no credential of the calls in a history", async () => {
    const { post } = await serve();
    const call = { id: "1", name: "query", args: { dsn: "postgres://app:in-the-call@db/x" } };
    const history = [
      { role: "assistant", content: "", tool_calls: [call] },
      { role: "tool", content: "ok", tool_call_id: "1" },
    ];
    const { body } = await post("/api/messages", { messages: [...history, "Why?"] });
    expect(body.messages[0].tool_calls[0].args).toEqual({ dsn: "postgres://app:***@db/x" });
  });

  it("takes messages in each of LangChain's forms, and returns the report as the last", async () => {
    const { post, paced, restarted } = await serveRestart({
      replies: [undefined, [["restart", { container: "orders" }]]],
    });
    const { status, body } = await post("/api/messages", {
      messages: [
        ["system", "The password=hunter2secret is ours."],
        { type: "human", data: { content: "Hello", name: null, id: null } },
        { type: "ai", content: ["Hi"], tool_calls: [], id: null },
        { role: "user", content: "Why does orders fail?" },
      ],
    });
    expect(status).toBe(200);
    expect(Object.keys(body)).toEqual(["messages"]);
    expect(body.messages.map(({ type }) => type)).toEqual([
      "system",
      "human",
      "ai",
      "human",
      "human",
      "ai",
      "tool",
      "ai",
    ]);
    expect(body.messages.at(-1)).toMatchObject({
      content: expect.stringContaining("orders is at fault."),
      response_metadata: { report: { actions: [{ status: "proposed" }] } },
    });
    expect(paced.calls[0]).toContain("Hello");
    expect(paced.calls[0]).not.toContain("hunter2secret");
    expect(restarted).toEqual([]);
  });
});

describe("refusing", () => {
  it("answers a wrong request with a 4xx that names the cause, and stores nothing", async () => {
    const webhooks = {
      grafana: { hmac: { secret: { env: "HOOK" } } },
      pagerduty: { signingSecrets: [{ env: "HOOK" }] },
    };
    const { url, ask, waiting, call, db, restarted, get } = await serveRestart({
      config: { webhooks },
      env: { HOOK: "s3cret" },
    });
    const id = await ask();
    const [approval] = (await waiting(id)).approvals;
    // The worker's last act on a thread that waits.
    await until(async () =>
      expect(await db.selectFrom("oncall_served").select("attempts").execute()).toEqual([{ attempts: 0 }]),
    );
    const before = await rowsIn(db);
    const question = { question: "Why?" };
    const viewer = { token: TOKENS.vic };
    const approve = [`/api/approvals/${approval.id}`, { decision: "approve" }];
    const signed = (name) => ({ headers: { [name]: "v1=00" } });
    const cases = [
      [401, "header is missing. Send a bearer token in it.", "/api/threads", question, { token: "" }],
      [401, "token is wrong", "/api/threads", question, { token: "guess" }],
      [401, "token is wrong", ...approve, { token: `${TOKENS.ada}x` }],
      [403, "vic is a viewer", ...approve, viewer],
      [403, "vic is a viewer", "/api/threads", question, viewer],
      [403, "vic is a viewer", `/api/threads/${id}/cancel`, undefined, viewer],
      [403, "Origin", ...approve, { headers: { origin: "https://elsewhere.example" } }],
      [403, "Origin", ...approve, { headers: { origin: "null" } }],
      [401, "token is wrong", "/webhooks/alertmanager", delivery(), { token: "guess" }],
      [401, "vic is a viewer", "/webhooks/alertmanager", delivery(), viewer],
      [401, "Signature header is wrong", "/webhooks/grafana", delivery(), signed("x-grafana-alerting-signature")],
      [401, "Signature header is wrong", "/webhooks/pagerduty", {}, signed("x-pagerduty-signature")],
      [400, "not JSON", "/webhooks/alertmanager", '{"alerts": ['],
      [400, "alerts", "/webhooks/alertmanager", { alerts: "none" }],
      [413, "over 4 MB", "/webhooks/alertmanager", " ".repeat(4_000_001)],
      [413, "over 1 MB", "/api/threads", { question: "x".repeat(1_000_000) }],
      [400, "JSON", "/api/threads", '{"question": '],
      [400, "question", "/api/threads", `{"question":${"[".repeat(100_000)}${"]".repeat(100_000)}}`],
      [400, "question", "/api/threads", { question: " " }],
      [400, "question", "/api/threads", { question: "x".repeat(10_001) }],
      [400, '"mode"', "/api/threads", { ...question, mode: "bypass" }],
      [400, "as the time for since", "/api/threads", { ...question, since: "a while" }],
      [400, 'no runbook "nothing"', "/api/threads", { ...question, runbook: "nothing" }],
      [415, "Content-Type", "/api/threads", question, { headers: { "content-type": "text/plain" } }],
      [400, "decision", approve[0], { decision: "yes" }],
      [404, "no such request", "/api/approvals/none", approve[1]],
      [404, "no such thread", "/api/threads/none/steer", { text: "Hello" }],
      [404, "no such thread", "/api/threads/%00/steer", { text: "Hello" }],
      [404, "no such schedule", "/api/schedules/constructor/run"],
      [400, "user's question", "/api/messages", { messages: [["ai", "Hello"]] }],
      [400, "once its credentials are masked", "/api/threads", { question: "redis://a:b@c ".repeat(700) }],
      [400, "messages.0", "/api/messages", { messages: [{ role: "pirate", content: "Hello" }] }],
    ];
    for (const [status, cause, ...given] of cases) {
      expect(await call("POST", ...given), given[0]).toMatchObject({
        status,
        body: { error: expect.stringContaining(cause) },
      });
    }
    const inChunks = (text) =>
      fetch(`${url}/api/threads`, {
        method: "POST",
        headers: { authorization: `Bearer ${TOKENS.ada}`, "content-type": "application/json" },
        body: new Blob([text]).stream(),
        duplex: "half",
      }).then((response) => response.json());
    expect((await inChunks(" ".repeat(1_000_001))).error).toContain("over 1 MB");
    expect((await inChunks('{"question":"Why?","since":"a while"}')).error).toContain("since");
    for (const path of ["/api/threads?limit=0", "/api/threads?cursor=x", `/api/threads/${id}/events?after=-1`]) {
      expect((await call("GET", path)).status, path).toBe(400);
    }
    expect(await rowsIn(db)).toEqual(before);
    expect((await get("/api/approvals")).approvals).toEqual([approval]);
    expect(restarted).toEqual([]);
  });

  it("wants a token for all but health checks, and a Host of its own", async () => {
    const service = { publicUrl: "https://oncall.example.com", allowedHosts: ["Oncall"] };
    const { url, call, get } = await serve({ config: { service }, files: { "web.log": INCIDENT["web.log"] } });
    const { paths } = await get("/api/openapi.json");
    for (const [path, methods] of Object.entries({
      ...paths,
      "/metrics": { get: {} },
      "/api/openapi.json": { get: {} },
    })) {
      for (const method of Object.keys(methods)) {
        expect((await call(method.toUpperCase(), path, undefined, { token: "" })).status, path).toBe(401);
      }
    }
    const statusWith = (path, headers) =>
      new Promise((resolve) => {
        const options = { headers: { authorization: `Bearer ${TOKENS.vic}`, ...headers } };
        request(url + path, options, (response) => resolve(response.resume().statusCode)).end();
      });
    expect(await statusWith("/api/me", { host: "elsewhere.example" })).toBe(403);
    expect(await statusWith("/api/me", { host: "oncall:8484", origin: "https://oncall.example.com" })).toBe(200);
    expect(await statusWith("/api/me", { host: "oncall.example.com" })).toBe(200);
    for (const path of ["/healthz", "/readyz"]) {
      await until(async () =>
        expect(await statusWith(path, { host: "elsewhere.example", authorization: "" })).toBe(200),
      );
    }
  });

  it.each([
    [
      { service: { tokens: { a: { env: "UNSET", role: "viewer" } } } },
      "service.tokens.a needs the environment variable UNSET",
    ],
    [
      { service: { tokens: { a: { env: "ADA", role: "viewer" }, b: { env: "ADA", role: "approver" } } } },
      "another token",
    ],
    [{ service: { maxCostUsdPerDay: 5 } }, "needs prices"],
    [
      { model: "ollama:small", prices: { large: { input: 1, output: 1 } }, service: { maxCostUsdPerDay: 5 } },
      "Add those of small",
    ],
    [
      { schedules: { nightly: { cron: "0 3 * * *", runbook: "nothing" } } },
      'schedules.nightly: There is no runbook "nothing"',
    ],
    [{ schedules: { nightly: { cron: "0 3 * * * *", question: "Well?" } } }, "five fields"],
    [{ schedules: { nightly: { cron: "0 3 30 2 *", question: "Well?" } } }, "no time that exists"],
    [{ schedules: { nightly: { cron: "0 3 * * *", question: "Well?", timezone: "Mars/Base" } } }, "time zone"],
    [{ schedules: { nightly: { cron: "0 3 * * *" } } }, "a question or a runbook"],
  ])("does not start with %j", (config, cause) => expect(serve({ config })).rejects.toThrow(cause));
});
