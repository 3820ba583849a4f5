import { sql } from "kysely";
import { expect, it } from "vitest";
import { Thread } from "../../../src/journal/thread.js";
import { ANSWERED, append, asked } from "../support.js";
import { note, run, withJournals } from "./shared.js";

const RIGHT = { verdict: "right", cause: "The rate table lacked CHF", fix: "Rolled back", by: "ana", at: 1 };
const WRONG = { verdict: "wrong", suspect: "ledger", by: "bo", at: 2 };
const RECOVERED = { at: 3, outcome: "recovered", recoveredAt: 2, trigger: "write", summary: "Over.", evidence: [] };
const looked = (key) => ({ type: "update", by: "first_look", values: { firstLook: { fingerprint: { key } } } });

export function describeMemory(newLocation) {
  let journal, other;
  withJournals(newLocation, (opened) => {
    ({ journal, other } = opened);
  });
  const found = async (search, query = {}) => (await other.threads({ search, ...query })).threads.map(({ id }) => id);

  it("keeps each verdict and recovery check as an entry, and the latest in the summary and in an export", async () => {
    await append(journal, "t", asked("Why?"), looked("rates"), ANSWERED);
    await journal.recordVerdict("t", RIGHT, { id: "click" });
    await journal.recordVerdict("t", WRONG);
    expect(await other.recordVerdict("t", RIGHT, { id: "click" })).toEqual({ id: "click", stored: false });
    await journal.recordRecovery("t", RECOVERED);
    await journal.import(await journal.export("t"), { threadId: "copy" });
    for (const id of ["t", "copy"]) {
      expect((await other.read(id)).slice(3)).toMatchObject([
        { verdict: RIGHT },
        { verdict: WRONG },
        { check: RECOVERED },
      ]);
      const { state, verdict, recovery } = await other.thread(id);
      expect([state, verdict, recovery]).toEqual(["ended", WRONG, RECOVERED]);
    }
    expect(await other.pastIncidents("rates")).toMatchObject([{ verdict: WRONG }, { verdict: WRONG }]);
  });

  it("counts a verdict at once while a run holds the thread", async () => {
    await append(journal, "t", asked("Why?"), looked("rates"));
    const log = await journal.hold("t");
    await other.recordVerdict("t", RIGHT);
    expect((await other.thread("t")).verdict).toEqual(RIGHT);
    expect(await found("chf")).toEqual(["t"]);
    await new Thread(log).receive().finally(log.release);
    expect((await other.read("t")).at(-1)).toMatchObject({ type: "verdict", verdict: RIGHT });
  });

  it("does not let a verdict speak for the evidence of a later run", async () => {
    await append(journal, "t", asked("Why?"), looked("old"), looked("rates"), ANSWERED);
    await journal.recordVerdict("t", RIGHT);
    await append(journal, "t", asked("And now?"), looked("ledger"), ANSWERED);
    const counts = () =>
      Promise.all(["old", "rates", "ledger"].map(async (key) => (await other.pastIncidents(key)).length));
    expect(await counts()).toEqual([0, 1, 0]);
    await journal.recordVerdict("t", WRONG, { fingerprint: { key: "ledger" } });
    expect(await counts()).toEqual([0, 0, 1]);
  });

  it("refuses a verdict that is malformed or has no thread, and stores nothing", async () => {
    await expect(journal.recordVerdict("none", RIGHT)).rejects.toThrow('There is no thread "none"');
    await expect(journal.recordVerdict("none", { ...RIGHT, verdict: "maybe" })).rejects.toThrow('"right" or "wrong"');
    await expect(journal.recordRecovery("none", { ...RECOVERED, outcome: "fine" })).rejects.toThrow("outcome");
    expect(await found("")).toEqual([]);
  });

  it("finds a thread by words from its alerts, report, notes and verdict, in any order", async () => {
    const alerts = [{ name: "HighErrorRate", labels: { region: "eu-west" } }];
    const report = {
      summary: "支付服务的连接池已耗尽",
      suspects: [{ name: "paygate", evidence: [{ text: "HTTP 5030 from Überweisung" }] }],
      ruledOut: [{ name: "nginx" }],
      seenBefore: [{ cause: "recalled" }],
    };
    await append(journal, "t", { ...asked("Why?"), values: { incident: { alerts } } }, { ...ANSWERED, report });
    await append(journal, "u", asked("连接 nothing"), note("Paged the DBA"));
    await journal.recordVerdict("t", RIGHT);
    const hits = [
      "error rate",
      "higherror",
      "eu-west CHF",
      "连接池",
      "耗尽 paygate",
      "尽",
      "ÜBERW",
      "5030",
      '"roll" (chf*',
    ];
    for (const search of hits) expect(await found(search), search).toEqual(["t"]);
    for (const search of ["nginx", "recalled", "503", "池连", "chf dba", "' | !"]) {
      expect(await found(search), search).toEqual([]);
    }
    expect(await found("othin")).toEqual(["u"]);
    expect(await found("dba paged")).toEqual(["u"]);
    await journal.recordVerdict("t", WRONG);
    expect([await found("chf"), await found("ledger paygate")]).toEqual([[], ["t"]]);
    await expect(found("a ".repeat(33))).rejects.toThrow("up to 32 words");
  });

  it("deletes a thread with all that is kept of it, but not while it is held or has an unsettled write", async () => {
    await append(journal, "t", asked("Why?"), looked("rates"), ANSWERED);
    await journal.recordVerdict("t", RIGHT);
    await append(journal, "w", asked("Fix it."), {
      type: "tool_started",
      call: { id: "c", name: "restart", args: {} },
    });
    const log = await journal.hold("t");
    await log.write({ entries: [], evidence: new Map([["e1", "a whole output"]]), snapshot: new Thread(log) });
    await expect(other.delete("t")).rejects.toThrow("is running");
    await log.release();
    await expect(other.delete("w")).rejects.toThrow("Settle that");
    await other.delete("t");
    await expect(other.delete("t")).rejects.toThrow('no thread "t"');
    expect([await found(""), await found("chf"), await other.pastIncidents("rates")]).toEqual([["w"], [], []]);
    expect((await run(other, sql`select hash from oncall_chunks`)).rows).toEqual([]);
  });

  it("pages through a search that most threads match", async () => {
    const numbers = sql`with recursive n (i) as (select 1 union all select i + 1 from n where i < 4200)`;
    await run(
      journal,
      sql`${numbers} insert into oncall_threads (id, created_at, updated_at) select 't' || i, i, i from n`,
    );
    await run(
      journal,
      sql`${numbers} insert into oncall_words (thread_id, words)
        select 't' || i, case when i % 2 = 0 then 'db / timeouts' else 'dba / timeouts' end from n`,
    );
    const { threads, next } = await other.threads({ search: "timeout db", limit: 2 });
    expect(threads.map(({ id }) => id)).toEqual(["t4200", "t4198"]);
    expect(await found("timeout db", { limit: 1, cursor: next })).toEqual(["t4196"]);
  });
}
