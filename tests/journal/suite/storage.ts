import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "kysely";
import { describe, expect, it } from "vitest";
import { createAgent, TransientError } from "../../../src/index.js";
import { Thread } from "../../../src/journal/thread.js";
import { modelOf } from "../../support/scripted-model.js";
import { read } from "../../support/tools.js";
import { ANSWERED, append, asked, holdElsewhere, on } from "../support.js";

import { AWKWARD, note, run, withJournals } from "./shared.js";

export function describeStorage(newLocation) {
  let location, journal, other;
  withJournals(newLocation, (opened) => {
    ({ location, journal, other } = opened);
  });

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
      await run(journal, query);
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
}
