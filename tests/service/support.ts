import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { expect, onTestFinished, vi } from "vitest";
import { trySources } from "../../src/cli/serve/sources.js";
import { optionsOf } from "../../src/diagnosis/configured.js";
import { Journal } from "../../src/journal/journal.js";
import { openJournal } from "../../src/journal.js";
import { startService } from "../../src/service/service.js";
import { locateJournal } from "../../src/settings/journal.js";
import { loadSettings } from "../../src/settings/load.js";
import { blaming, FAILURE, INCIDENT, sourcesOf } from "../diagnosis/support.js";
import { ScriptedModel } from "../support/scripted-model.js";
import { restarter } from "../support/tools.js";

export const TOKENS = { ada: "the-token-of-ada-who-approves", vic: "the-token-of-vic-who-views" };

export const until = (check, timeout = 15_000) => vi.waitFor(check, { timeout, interval: 15 });

export function newFolder() {
  const folder = mkdtempSync(join(tmpdir(), "oncall-service-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/**
 * The service in this process, on a free port, closed with the test. `config` is the config file; what is left of the
 * options goes to the diagnoser, such as `model` and `tools`. Give the `folder` of another to use its journal.
 */
export async function serve({ config = {}, env = {}, files = INCIDENT, folder = newFolder(), ...options } = {}) {
  const tokens = { ada: { env: "ADA", role: "approver" }, vic: { env: "VIC", role: "viewer" } };
  const service = { port: 0, drainMs: 0, tokens, ...config.service };
  writeFileSync(join(folder, "oncall.yaml"), JSON.stringify({ journal: "oncall.db", ...config, service }));
  const settings = loadSettings({ cwd: folder, env: {} });
  const journal = await openJournal(locateJournal(settings.journal, env));
  const logs = [];
  const started = await startService({
    settings,
    journal,
    diagnoser: { ...optionsOf(settings), ...(!config.sources && { sources: sourcesOf(files) }), ...options },
    env: { ADA: TOKENS.ada, VIC: TOKENS.vic, ...env },
    logger: pino({}, { write: (line) => logs.push(JSON.parse(line)) }),
    trySources: () => trySources(settings),
  }).catch(async (error) => {
    await journal.close();
    throw error;
  });
  const close = () => started.close().then(() => journal.close());
  onTestFinished(close);
  const { db } = Journal.databaseOf(journal);
  const client = clientOf(started.url);
  /** Asking for the whole view again and again would take as long as the run that is waited for. */
  const stored = (threadId, state, timeout) =>
    until(async () => expect((await journal.thread(threadId))?.state).toBe(state), timeout);
  const waiting = (threadId, timeout?) =>
    stored(threadId, "waiting", timeout).then(() => client.waiting(threadId, timeout));
  /** Also waits for what follows from the run's end: the labels, and the messages for chat. */
  const ended = (threadId, timeout?) =>
    until(async () => {
      await stored(threadId, "ended", timeout);
      const served = await db.selectFrom("oncall_served").selectAll().where("thread_id", "=", threadId).execute();
      const view = await client.ended(threadId, timeout);
      expect(served[0]?.published_seq ?? Infinity).toBeGreaterThanOrEqual(view.thread.entries);
      return view;
    }, timeout);
  return { ...client, ended, waiting, journal, db, folder, logs, close };
}

/** Calls a service as ada, unless told another `token`. */
export function clientOf(url, usual = TOKENS.ada) {
  async function call(method, path, given?, { token = usual, headers = {} } = {}) {
    const isForm = given instanceof FormData;
    const body = typeof given === "object" && !isForm ? JSON.stringify(given) : given;
    const response = await fetch(url + path, {
      method,
      body,
      headers: {
        ...(!isForm && { "content-type": "application/json" }),
        ...(token && { authorization: `Bearer ${token}` }),
        ...headers,
      },
    });
    const isJson = response.headers.get("content-type")?.includes("json");
    return {
      status: response.status,
      headers: response.headers,
      body: await (isJson ? response.json() : response.text()),
    };
  }
  const get = async (path) => {
    const { status, body } = await call("GET", path);
    if (status !== 200) throw new Error(`${status} ${body.error}`);
    return body;
  };
  const post = (path, body?, options?) => call("POST", path, body, options);
  const reach = (state) => (threadId, timeout?) =>
    until(async () => {
      const view = await get(`/api/threads/${threadId}`);
      expect(view.thread).toMatchObject({ state, ...(state === "ended" && { queued: 0 }) });
      if (state === "ended") expect(view.thread.status).toBe(view.report.status);
      return view;
    }, timeout);
  return {
    url,
    call,
    get,
    post,
    ask: async (question = "What is wrong?", more = {}) =>
      (await post("/api/threads", { question, ...more })).body.threadId,
    /** `files` gives each name's content. */
    upload(files, fields = {}, options?) {
      const form = new FormData();
      for (const [name, content] of Object.entries(files)) form.append("file", new File([content], name));
      for (const [name, value] of Object.entries(fields)) form.set(name, value);
      return post("/api/uploads", form, options);
    },
    alert: (...given) => post("/webhooks/alertmanager", delivery(...given)),
    entries: async (threadId) => (await get(`/api/threads/${threadId}/entries`)).entries,
    /** These wait for the state, and return the thread's view. */
    ended: reach("ended"),
    waiting: reach("waiting"),
  };
}

/** Alertmanager's body for one group. `alerts` gives each instance's status. */
export const delivery = (name = "OrdersDown", alerts = { "orders-1": "firing" }, startsAt = undefined) => ({
  version: "4",
  groupKey: `{}:{alertname="${name}"}`,
  groupLabels: { alertname: name },
  alerts: Object.entries(alerts).map(([instance, status]) => ({
    status,
    labels: { alertname: name, instance },
    startsAt,
  })),
});

/** A model that answers from `replies` by the number of replies in the thread. While `hold` is on, its calls wait. */
export function pacedModel(replies = []) {
  const calls = [];
  let gate: Promise<void> | undefined;
  let open = () => {};
  const model = new ScriptedModel(async (messages) => {
    calls.push(messages.map(({ text }) => text).join("\n"));
    await gate;
    return replies[messages.filter(({ type }) => type === "ai").length] ?? blaming("orders", FAILURE);
  });
  return {
    model,
    /** The text of each request. */
    calls,
    called: (count) => until(() => expect(calls.length).toBeGreaterThanOrEqual(count)),
    hold() {
      gate = new Promise((resolve) => {
        open = resolve;
      });
    },
    release: () => open(),
  };
}

export const RESTART = [["restart", { container: "orders" }]];

/** A service whose model first asks to restart orders. */
export async function serveRestart({ replies = [RESTART], delayMs = 0, ...options } = {}) {
  const { restart, restarted } = restarter({ delayMs });
  const paced = pacedModel(replies);
  const parts = { model: paced.model, tools: [restart] };
  return { ...(await serve({ ...parts, ...options })), paced, restarted, parts };
}

/** How many rows the database has, to show that a request stored nothing. */
export async function rowsIn(db) {
  const all = await db.selectFrom("sqlite_master").select("name").where("type", "=", "table").execute();
  // The inner tables of SQLite's word index grow with a deletion too.
  const tables = all.filter(({ name }) => !name.startsWith("oncall_word_index_"));
  const rows = await Promise.all(tables.map(({ name }) => db.selectFrom(name).selectAll().execute()));
  return Object.fromEntries(tables.map(({ name }, index) => [name, rows[index].length]));
}
