import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "kysely";
import { beforeEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { createAgent, TransientError } from "../../src/index.js";
import { Journal } from "../../src/journal/journal.js";
import { migrate } from "../../src/journal/sql/migrate.js";
import { Thread } from "../../src/journal/thread.js";
import { openJournal } from "../../src/journal.js";
import { modelOf, ScriptedModel } from "../support/scripted-model.js";
import { read, resultsOf } from "../support/tools.js";
import { ANSWERED, append, asked, holdElsewhere, on, open, restartingAgent } from "./support.js";

const AWKWARD = "nul \0, lone \ud83d, 日志 🔥, '); drop table oncall_entries; --";
const APPROVE = { type: "approve" };
const note = (text) => ({ type: "note", text });
const idsOf = ({ threads }) => threads.map(({ id }) => id);

function setClock(time) {
  vi.setSystemTime(time);
  onTestFinished(() => void vi.useRealTimers());
}

/** What every database must do. `newLocation` gives one that is empty. */
export function describeStore(newLocation) {
  let location, journal, other;
  beforeEach(async () => {
    location = await newLocation();
    // At once, so that each test also has two processes race to create the tables.
    [journal, other] = await Promise.all([openJournal(location), openJournal(location)]);
    return () => Promise.all([journal.close(), other.close()]);
  });
  const run = (query) => query.execute(Journal.databaseOf(journal).db);

  async function suspended(threadId = "t", params = {}) {
    const setting = restartingAgent(journal, params);
    await setting.agent.invoke({ messages: "Restart it." }, on(threadId));
    const [approval] = await other.approvals({ threadId, includeExpired: true });
    return { ...setting, approval };
  }

  describe("entries", () => {
    it("gives back what was written, with sequence numbers to continue from", async () => {
      const written = await append(journal, "t", asked(AWKWARD), note("a"), note(AWKWARD));
      expect((await other.peek("t")).entries.slice(1)).toStrictEqual(written.slice(1));
      expect((await other.read("t"))[0].messages[0].text).toBe(AWKWARD);
      expect((await other.read("t", { after: 1 })).map(({ seq, text }) => [seq, text])).toEqual([
        [2, "a"],
        [3, AWKWARD],
      ]);
      expect(await other.read("t", { after: 2 ** 40 })).toEqual([]);
      expect(await other.read("unknown")).toEqual([]);
    });

    it("keeps state values as they were, and transient ones not at all", async () => {
      const values = { at: new Date(5), seen: new Map([["a", new Set([1n])]]), gone: undefined, [AWKWARD]: AWKWARD };
      await append(journal, "t", { type: "update", by: "m", values, transient: { token: "s3cret", call() {} } });
      expect(new Thread(await other.peek("t")).values).toStrictEqual(values);
    });

    it("stores nothing of a batch with a state value that could not come back", async () => {
      const update = { type: "update", by: "m", values: { client: new URL("http://a") } };
      await expect(append(journal, "t", note("a"), update)).rejects.toThrow(
        'field "client": it holds an instance of URL',
      );
      expect(await other.thread("t")).toBeUndefined();
    });

    it("stores a batch with more rows than one statement takes", async () => {
      await append(journal, "t", ...Array.from({ length: 1_001 }, (_, index) => note(`${index}`)));
      expect((await other.read("t")).map(({ text }) => Number(text))).toEqual([...Array(1_001).keys()]);
    });

    it("keeps a whole output that the model saw in part, and one that it saw whole", async () => {
      const log = Array.from({ length: 2_000 }, (_, line) => `line ${line} \0`).join("\n");
      const tools = [read("logs", async () => log), read("short", async () => "fine")];
      const agent = createAgent({ model: modelOf([[["logs"]], [["short"]]]), tools, journal });
      await agent.invoke({ messages: "Look." }, on("t"));
      await journal.fork("t", { at: (await journal.read("t"))[0].id });
      const found = await Promise.all(["e1", "e2", "e3"].map((id) => other.readEvidence("t", id)));
      expect(found).toEqual([log, "fine", undefined]);
    });

    it("refuses an append that does not follow the last entry", async () => {
      const [first] = await append(journal, "t", note("a"), note("b"));
      const stale = new Thread(await journal.hold("t"), first.id);
      stale.append(note("c"));
      await expect(stale.flush()).rejects.toThrow(TransientError);
      expect(await other.read("t")).toHaveLength(2);
    });

    it("ends a holder whose thread was written behind its back", async () => {
      await append(journal, "source", note("imported"));
      const thread = new Thread(await journal.hold("t"));
      await other.import(await other.export("source"), { threadId: "t" });
      thread.append(note("late"));
      await expect(thread.flush()).rejects.toThrow("has changed since this run read it");
    });

    it("refuses to write without the lock", async () => {
      const released = await journal.hold("t");
      await released.release();
      for (const thread of [new Thread(released), new Thread(await journal.peek("t"))]) {
        thread.append(note("a"));
        await expect(thread.flush()).rejects.toThrow("without its lock");
      }
    });

    it.each(["", "a\0b", "\ud83d", "x".repeat(257)])(
      "refuses the thread id %#, which it could not keep",
      async (id) => {
        await expect(journal.hold(id)).rejects.toThrow("A thread's id must be");
        expect(await journal.thread(id)).toBeUndefined();
      },
    );

    it("names an entry type that it does not know, and frees the thread again", async () => {
      await append(journal, "t", note("a"), { type: "teleported" });
      for (const each of [journal, other]) await expect(each.hold("t")).rejects.toThrow('entry of type "teleported"');
    });

    it.each([
      [
        "changed",
        sql`update oncall_entries set data = replace(data, 'staging', 'prod')`,
        "entry 2 of thread t does not",
      ],
      ["lost", sql`delete from oncall_entries where seq = 2`, "thread t has lost entries"],
    ])("reports an entry that was %s as damage", async (_, query, detail) => {
      await append(journal, "t", note("a"), note("staging"));
      await run(query);
      await expect(other.hold("t")).rejects.toThrow(new RegExp(`is damaged.*${detail}`));
    });
  });

  describe("locks", () => {
    it("gives a thread to one holder at a time, who reads all that the others wrote", async () => {
      const count = async (each) => {
        const log = await each.hold("t");
        const thread = new Thread(log);
        await sleep(2);
        thread.append(note(`${log.entries.length}`));
        await thread.flush();
        await log.release();
        return log.waited;
      };
      const waited = await Promise.all([journal, other, journal, other, journal, other].map(count));
      expect((await journal.read("t")).map(({ text }) => text).join("")).toBe("012345");
      expect(waited.slice(2)).toEqual([true, true, true, true]);
      expect(await count(other)).toBe(false);
    });

    it("lets a waiter give up, and other threads go on meanwhile", async () => {
      const log = await journal.hold("t");
      const controller = new AbortController();
      const waiters = Promise.allSettled([journal, other].map((each) => each.hold("t", controller.signal)));
      await append(other, "u", note("a"));
      controller.abort("enough");
      expect((await waiters).map(({ reason }) => reason)).toEqual(["enough", "enough"]);
      await log.release();
      expect(await append(other, "t", note("a"))).toHaveLength(1);
    });

    it("frees the thread of a process that is killed, and lists it as cut off", async () => {
      await append(journal, "t", asked("Why?"));
      const holder = await holdElsewhere(location, "t");
      expect((await journal.thread("t")).state).toBe("running");
      const next = journal.hold("t");
      expect(await Promise.race([next, sleep(150, "waiting")])).toBe("waiting");
      await holder.kill();
      await (await next).release();
      expect((await journal.thread("t")).state).toBe("cut_off");
    });

    it("releases what it holds and ends its waiters when it is closed", async () => {
      await journal.hold("t");
      const waiter = expect(journal.hold("t")).rejects.toThrow("has been closed");
      await journal.close();
      await waiter;
      await expect(journal.threads()).rejects.toThrow("has been closed");
      expect((await other.hold("t")).waited).toBe(false);
    });
  });

  describe("mail", () => {
    it("keeps mail in order until the entry with its id is written", async () => {
      const log = await journal.hold("t");
      await other.steer("t", AWKWARD, { id: "z", by: "ana" });
      await other.followUp("t", "and then?", { id: "a" });
      expect(await log.outside.inbox()).toEqual([
        { type: "steering", id: "z", text: AWKWARD, by: "ana" },
        { type: "follow_up", id: "a", text: "and then?" },
      ]);
      const thread = new Thread(log);
      thread.append({ type: "steered" }, "z");
      expect((await other.thread("t")).inbox).toBe(2);
      await thread.flush();
      expect((await log.outside.inbox()).map(({ id }) => id)).toEqual(["a"]);
    });

    it("stores a redelivered message once, also after a run has taken it", async () => {
      const send = (each) => each.followUp("t", "Why?", { id: "slack-1" });
      const receipts = await Promise.all([journal, other, journal, other].map(send));
      expect(receipts.filter(({ stored }) => stored)).toHaveLength(1);
      const { messages } = await createAgent({ model: modelOf(["Because."]), journal }).invoke(null, on("t"));
      expect(messages.map(({ text }) => text)).toEqual(["Why?", "Because."]);
      expect(await send(other)).toEqual({ id: "slack-1", stored: false });
    });

    it("makes entries of a note and a model change at once on an idle thread, and leaves its state", async () => {
      await append(journal, "t", asked("Why?"), ANSWERED);
      await other.note("t", "paged the DBA", { by: "ana" });
      await other.setModel("t", "openai:big");
      expect(await journal.read("t", { after: 2 })).toMatchObject([
        { type: "note", text: "paged the DBA", from: "ana" },
        { type: "model_changed", model: "openai:big" },
      ]);
      expect(await journal.thread("t")).toMatchObject({ state: "ended", inbox: 0 });
    });

    it("leaves a note for the holder of a thread, without waiting", async () => {
      const thread = new Thread(await journal.hold("t"));
      await other.note("t", "a");
      await thread.receive();
      expect(thread.entries).toMatchObject([note("a")]);
    });

    it("refuses an empty message", () => expect(journal.steer("t", " ")).rejects.toThrow("must be text"));
  });

  describe("approvals", () => {
    it("lists a request, and runs the call once after another process approved it", async () => {
      const { agent, restarted, approval } = await suspended();
      expect(approval).toMatchObject({ threadId: "t", call: { name: "restart", args: { container: "api" } } });
      expect(await other.thread("t")).toMatchObject({ state: "waiting", stopReason: "awaiting_approval" });
      expect(await other.decide(approval.id, APPROVE, { by: "ana" })).toMatchObject({ status: "decided", approval });
      expect(await other.approvals()).toEqual([]);
      await Promise.all([agent.invoke(null, on("t")), agent.invoke(null, on("t"))]);
      expect(restarted).toEqual(["api"]);
      expect(await other.read("t")).toContainEqual(expect.objectContaining({ type: "approval_decided", by: "ana" }));
      expect(await other.decide(approval.id, { type: "reject" })).toMatchObject({
        status: "already_decided",
        by: "ana",
      });
    });

    it("lets the first of many decisions win, and tells the others whose that was", async () => {
      const { approval } = await suspended();
      const click = (_, index) => (index % 2 ? journal : other).decide(approval.id, APPROVE, { by: `${index}` });
      const results = await Promise.all(Array.from({ length: 10 }, click));
      const winners = results.flatMap(({ status }, index) => (status === "decided" ? `${index}` : []));
      expect(winners).toHaveLength(1);
      expect(new Set(results.map(({ by }) => by))).toEqual(new Set(winners));
      const { outside } = await journal.peek("t");
      expect(await outside.decide(approval.id, { decision: { type: "reject" } })).toEqual({
        decision: APPROVE,
        by: winners[0],
      });
    });

    it("takes no decision after the expiry, before or after the thread has closed the call", async () => {
      const { agent, restarted, approval } = await suspended();
      setClock(approval.expiresAt + 1);
      expect(await other.approvals()).toEqual([]);
      expect(await other.approvals({ includeExpired: true })).toEqual([approval]);
      expect((await other.decide(approval.id, APPROVE)).status).toBe("expired");
      await agent.invoke(null, on("t"));
      expect((await other.decide(approval.id, APPROVE)).status).toBe("expired");
      expect(await other.approvals({ includeExpired: true })).toEqual([]);
      expect(restarted).toEqual([]);
    });

    it("withdraws a request when the thread moves on", async () => {
      const { agent, approval } = await suspended();
      await agent.invoke({ messages: "Never mind." }, on("t"));
      expect(await other.approvals()).toEqual([]);
      expect((await other.decide(approval.id, APPROVE)).status).toBe("withdrawn");
    });

    it("uses up nothing on an unknown id or a malformed decision", async () => {
      const { approval } = await suspended();
      expect(await other.decide("\0", APPROVE)).toEqual({ status: "unknown" });
      expect(await other.decide("nope", APPROVE)).toEqual({ status: "unknown" });
      await expect(other.decide(approval.id, { type: "edit" })).rejects.toThrow("A decision is");
      expect(await other.approvals()).toEqual([approval]);
    });

    it("refuses even an approved write while another process has stopped writes", async () => {
      const { agent, restarted, approval } = await suspended();
      await other.decide(approval.id, APPROVE);
      await other.stopWrites({ by: "ana", reason: "freeze" });
      expect(resultsOf(await agent.invoke(null, on("t")))[0]).toContain("all writes are stopped by ana: freeze");
      expect(restarted).toEqual([]);
      await other.allowWrites();
      expect(await journal.writesStopped()).toBeUndefined();
    });
  });

  describe("branches", () => {
    it("inherits no approval, not even one that was given", async () => {
      const { agent, restarted, approval } = await suspended();
      await other.decide(approval.id, APPROVE);
      await other.fork("t", { at: (await other.read("t")).at(-1).id });
      expect((await other.thread("t")).state).toBe("ready");
      expect(resultsOf(await agent.invoke(null, on("t")))[0]).toContain("forked here");
      expect(restarted).toEqual([]);
    });

    it.each(["run_started", "reply", "tool_started"])(
      "tells the model of a write made behind a fork at %s",
      async (type) => {
        const { agent, restarted } = restartingAgent(journal, { permissions: {} });
        await agent.invoke({ messages: "Restart it." }, on("t"));
        const before = await other.read("t");
        await other.fork("t", { at: before.find((entry) => entry.type === type).id, summary: "It was not the API." });

        let seen;
        const model = new ScriptedModel((messages) => {
          seen = messages;
          return "Understood.";
        });
        await restartingAgent(journal, { model }).agent.invoke(null, on("t"));
        expect(seen.at(-1).text).toMatch(/It was not the API.*restart {"container":"api"}: outcome done/s);
        expect(restarted).toEqual(["api"]);
        expect((await other.read("t")).slice(0, before.length)).toEqual(before);
      },
    );

    it("carries a write with no result into every branch as unknown", async () => {
      const call = { id: "c", name: "restart", args: {} };
      const [first] = await append(journal, "t", asked("Go."), { type: "tool_started", call });
      for (const _ of [1, 2]) await other.fork("t", { at: first.id });
      expect(new Thread(await other.peek("t")).progress.run.uncertainTools).toEqual(new Set(["restart"]));
    });

    it("still asks before a write in a branch that keeps a guest's message", async () => {
      const { agent, restarted } = restartingAgent(journal, { permissions: {} });
      const { id } = await other.followUp("t", "Restart it.", { guest: true });
      await agent.invoke(null, on("t"));
      await other.fork("t", { at: id });
      expect((await agent.invoke(null, on("t"))).run.stopReason).toBe("awaiting_approval");
      expect(restarted).toEqual([]);
    });

    it("restores the old model on going back", async () => {
      const [first] = await append(journal, "t", asked("Why?"));
      const modelAfter = async (options) => {
        await journal.fork("t", { at: first.id, ...options });
        return new Thread(await other.peek("t")).progress.model;
      };
      expect([await modelAfter({ model: "openai:big" }), await modelAfter({})]).toEqual(["openai:big", undefined]);
    });

    it("refuses an unknown entry or thread", async () => {
      await append(journal, "t", asked("Why?"));
      await expect(journal.fork("t", { at: "nope" })).rejects.toThrow('no entry "nope"');
      await expect(journal.fork("u", { at: "nope" })).rejects.toThrow('no thread "u"');
    });
  });

  describe("listing", () => {
    it("sums up a thread: its first question, its state and the spend of all its runs", async () => {
      const usage = { inputTokens: 3, outputTokens: 1, totalTokens: 4, estimated: false, costUsd: 0.25 };
      await append(journal, "t", asked(" Why is\n\0checkout slow?"), { type: "spend", usage }, ANSWERED);
      await append(journal, "t", asked("And now?"), { type: "spend", usage }, ANSWERED);
      expect(await other.thread("t")).toMatchObject({
        title: "Why is checkout slow?",
        state: "ended",
        stopReason: "answered",
        usage: { totalTokens: 8, costUsd: 0.5 },
        entries: 6,
      });
    });

    it("pages newest first, with no gap or repeat among equal times and new arrivals", async () => {
      for (const [index, id] of [..."abcde"].entries()) {
        setClock(index < 4 ? 1_000 : 2_000);
        await journal.label(id, {});
      }
      const first = await other.threads({ limit: 2 });
      await journal.label("f", {});
      const second = await other.threads({ limit: 2, cursor: first.next });
      const third = await other.threads({ limit: 1, cursor: second.next });
      expect([first, second, third].map(idsOf)).toEqual([["e", "d"], ["c", "b"], ["a"]]);
      expect(third.next).toBeUndefined();
    });

    it("finds threads by text, with no wildcards, and by label", async () => {
      await append(journal, "a", asked("Disk at 100% on ÜBER-1"));
      await append(journal, "b", asked("Disk at 1000 MB"));
      await journal.label("b", { source: "alert", suspect: "Checkout\0", stale: "x" });
      await other.label("b", { stale: undefined });
      const queries = [
        { search: "100%" },
        { search: "über" },
        { search: "checkout" },
        { labels: { source: "alert" } },
        { labels: { source: "Alert" } },
        { search: "_" },
      ];
      expect(await Promise.all(queries.map(async (query) => idsOf(await other.threads(query))))).toEqual([
        ["a"],
        ["a"],
        ["b"],
        ["b"],
        [],
        [],
      ]);
      expect((await other.thread("b")).labels).toEqual({ source: "alert", suspect: "Checkout\0" });
    });

    it("fills a page of cut-off threads from behind those that are running", async () => {
      for (const id of "abcd") await append(journal, id, asked("Why?"));
      await Promise.all(["c", "d"].map((id) => journal.hold(id)));
      const page = await other.threads({ state: "cut_off", limit: 1 });
      expect(idsOf(page)).toEqual(["b"]);
      expect(idsOf(await other.threads({ state: "cut_off", cursor: page.next }))).toEqual(["a"]);
      expect(idsOf(await other.threads({ state: "running" }))).toEqual(["d", "c"]);
    });

    it("refuses a bad cursor, limit or label", async () => {
      await expect(journal.threads({ cursor: "abc" })).rejects.toThrow("cursor is not valid");
      await expect(journal.threads({ limit: 1_001 })).rejects.toThrow("from 1 to 1000");
      await expect(journal.label("t", { big: "x".repeat(5_000) })).rejects.toThrow("at most 4096");
    });
  });

  describe("upkeep", () => {
    it("prunes old threads whole, and keeps those that are held or have changed", async () => {
      setClock(1_000);
      const { approval } = await suspended("old");
      await journal.followUp("old", "Well?");
      for (const id of ["held", "touched"]) await append(journal, id, asked("Why?"));
      await journal.hold("held");
      setClock(9_000);
      await journal.followUp("touched", "Well?");

      expect(await other.prune({ olderThan: 5_000, dryRun: true })).toEqual(["old"]);
      expect(await other.prune({ olderThan: new Date(4_000) })).toEqual(["old"]);
      expect(idsOf(await other.threads())).toEqual(["touched", "held"]);
      expect(await other.decide(approval.id, APPROVE)).toEqual({ status: "unknown" });
      expect(await (await other.peek("old")).outside.inbox()).toEqual([]);
      expect(await append(other, "old", note("anew"))).toHaveLength(1);
      await expect(other.prune({ olderThan: -1 })).rejects.toThrow("a past Date");
    });

    it("imports what it exported, through JSON, and never over another thread", async () => {
      const tools = [read("logs", async () => AWKWARD.repeat(1_000))];
      await createAgent({ model: modelOf([[["logs"]]]), tools, journal }).invoke({ messages: "Look." }, on("t"));
      await journal.label("t", { source: "alert" });
      const document = JSON.parse(JSON.stringify(await journal.export("t")));
      expect(Object.keys(document.evidence)).toEqual(["e1"]);
      await other.import(document, { threadId: "copy" });
      expect(await other.export("copy")).toEqual({ ...document, threadId: "copy" });
      const { title, state, usage } = await other.thread("t");
      expect(await other.thread("copy")).toMatchObject({ title, state, usage });
      await expect(other.import(document)).rejects.toThrow('Thread "t" exists');
    });

    it("lets only the original make the call that an exported thread waits on", async () => {
      const { agent, restarted, approval } = await suspended();
      await other.import(await journal.export("t"), { threadId: "copy" });
      expect(await other.approvals()).toEqual([approval]);
      await other.decide(approval.id, APPROVE);
      for (const id of ["copy", "t"]) await agent.invoke(null, on(id));
      expect(restarted).toEqual(["api"]);
    });

    it("refuses a database of a newer format by its number", async () => {
      await run(sql`update oncall_versions set version = 7`);
      await expect(open(location)).rejects.toThrow("has journal format 7, and this version reads up to 1. Upgrade");
    });

    it("runs another component's migrations once each, and none of a set that fails", async () => {
      const steps = [
        sql`create table own (n integer)`,
        sql`insert into own values (1)`,
        sql`insert into own values (2)`,
        sql`nonsense`,
      ].map((query) => (db) => query.execute(db));
      const upTo = (count, each = journal) => migrate(Journal.databaseOf(each), "own", steps.slice(0, count));
      await Promise.all([upTo(2), upTo(2, other)]);
      await expect(upTo(4)).rejects.toThrow("syntax error");
      expect((await run(sql`select n from own`)).rows).toEqual([{ n: 1 }]);
      await upTo(3);
      expect((await run(sql`select n from own order by n`)).rows).toEqual([{ n: 1 }, { n: 2 }]);
    });
  });
}
