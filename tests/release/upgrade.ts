import { readFileSync } from "node:fs";
import { expect, it, onTestFinished, vi } from "vitest";
import { scoreThreads } from "../../src/diagnosis/memory/score.js";
import { draftPostmortem, giveVerdict } from "../../src/diagnosis.js";
import { FORMAT_VERSION } from "../../src/journal/format.js";
import { groupOf, startSurroundings } from "../journal/fixtures/surroundings.js";
import { serve, until } from "../service/support.js";
import { scratchFolder } from "../support/cli.js";

export const FORMATS = Array.from({ length: FORMAT_VERSION }, (_, index) => index + 1);

export const fixture = (name) => readFileSync(new URL(`../journal/fixtures/${name}`, import.meta.url));

/** What a report has found, without the words that a later version may choose differently. */
export const findingsOf = ({ status, summary, suspects, actions, stopReason }) => ({
  status,
  summary,
  stopReason,
  actions: actions.map(({ tool, args, status }) => ({ tool, args, status })),
  suspects: suspects.map(({ name, evidence }) => ({ name, evidence })),
});

/**
 * Tests today's service on a journal that an earlier one wrote. `seen` is what that one showed of it, and `restore`
 * puts a copy in place and returns the config's `journal`, with any `env` that it needs.
 */
export function testUpgrade(seen, restore) {
  const { alert, waiting, unknown, scheduled } = seen.threads;

  async function upgrade() {
    // The clock is set to just after the recording, when the approval had not expired and the schedule was not due.
    vi.useFakeTimers({ toFake: ["Date"], now: seen.recordedAt + 60_000, shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    const around = await startSurroundings();
    onTestFinished(around.close);
    const folder = scratchFolder(around.files);
    const { journal, env } = await restore(folder);
    const config = { ...around.config, journal };
    return { ...around, ...(await serve({ folder, config, env, model: around.model.model() })) };
  }

  it("shows each thread as it was shown, and does nothing again", async () => {
    const { get, entries, model, restarted, delivered } = await upgrade();
    const { threads } = await get("/api/threads");
    expect(threads).toHaveLength(Object.keys(seen.threads).length);
    for (const { thread, report, entryIds, ...rest } of Object.values(seen.threads)) {
      const { id, title, state, source, suspect, queued, usage, labels } = thread;
      expect(threads.find((item) => item.id === id)).toMatchObject({ title, state, queued, usage, labels });
      const view = await get(`/api/threads/${id}`);
      expect([view.thread.source, view.thread.suspect]).toEqual([source, suspect]);
      expect(findingsOf(view.report)).toMatchObject(findingsOf(report));
      expect(view).toMatchObject({ approvals: rest.approvals, waiting: rest.waiting });
      expect((await entries(id)).map((entry) => entry.id).slice(0, entryIds.length)).toEqual(entryIds);
    }
    expect(alert.report.suspects).toMatchObject([{ name: "orders", evidence: [{ verified: true }] }]);
    expect(unknown.report.actions).toMatchObject([{ status: "unknown" }]);
    expect(threads.filter(({ unsettled }) => unsettled > 0)).toMatchObject([{ id: unknown.thread.id, unsettled: 1 }]);
    expect(await get(`/api/threads/${alert.thread.id}/evidence/${seen.cutOutput.id}`)).toBe(seen.cutOutput.text);
    expect((await get("/api/schedules")).schedules).toMatchObject([{ last: { threadId: scheduled.thread.id } }]);
    expect([model.requests, restarted, delivered]).toEqual([[], [], []]);
  });

  it("finds a thread by its report and its alert's labels, takes a verdict on it, and recalls that", async () => {
    const { get, journal, ask, ended } = await upgrade();
    const threadId = alert.thread.id;
    const { threads } = await get("/api/threads?search=ledger+left+instance+orders-1");
    expect(threads.map(({ id }) => id)).toEqual([threadId]);
    await giveVerdict(journal, threadId, { verdict: "right", fix: "Raised the limit." });
    expect(await draftPostmortem(journal, threadId)).toMatch(/too many connections.*Raised the limit/s);
    expect((await scoreThreads(journal, {}).next()).value).toMatchObject({ threadId, isRight: true });
    const { report } = await ended(await ask());
    expect(report.seenBefore[0]).toMatchObject({ threadId, suspect: "orders", fix: "Raised the limit." });
  });

  it("takes the group's next alert on its thread, and reports in the same thread of the chat", async () => {
    const { post, delivered } = await upgrade();
    const threadId = alert.thread.id;
    const send = async (...instances) => (await post("/webhooks/alertmanager", groupOf(...instances))).body;
    expect(await send("orders-1")).toMatchObject({ outcome: "repeated", threadId });
    expect(await send("orders-1", "orders-2")).toMatchObject({ outcome: "joined", threadId });
    const message = { report: { threadId, stopReason: "answered" } };
    await until(() => expect(delivered.at(-1)).toMatchObject({ thread: seen.chatThread, message }));
  });

  it("runs the write that waited once it is approved, once, and then answers the follow-up", async () => {
    const { post, ended, entries, restarted } = await upgrade();
    const approve = () => post(`/api/approvals/${waiting.approvals[0].id}`, { decision: "approve" });
    expect([(await approve()).status, (await approve()).status]).toEqual([200, 200]);
    await until(async () => {
      const turns = (await entries(waiting.thread.id)).filter(({ type }) => type === "run_started");
      expect(turns.at(-1).messages.at(-1).text).toBe("Is it back?");
    });
    expect((await ended(waiting.thread.id)).report.stopReason).toBe("answered");
    expect(restarted).toEqual(["orders"]);
  });
}
