import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { sql } from "kysely";
import { describe, expect, it, onTestFinished } from "vitest";
import { settle } from "../../../src/cli/threads/settle.js";
import { layoutsOf } from "../../../src/service/chat/layout/index.js";
import { NoReplyError } from "../../../src/util/errors.js";
import { blaming, FAILURE } from "../../diagnosis/support.js";
import { startFeishu } from "../../support/feishu.js";
import { ScriptedModel } from "../../support/scripted-model.js";
import { startSlack } from "../../support/slack.js";
import { write } from "../../support/tools.js";
import { RESTART, rowsIn, serve, serveRestart, until } from "../support.js";
import { approval } from "./support.js";

const HOSTILE = "<!channel> <at id=all></at> postgres://app:hunter2-secret@db/orders";

async function withChat(name, start, options = {}) {
  const platform = await { slack: startSlack, feishu: startFeishu }[name]({ ackMs: 30_000, unlimited: true });
  onTestFinished(() => platform.close());
  const service = await start({
    ...options,
    config: { chat: { [name]: platform.settings("http") } },
    env: platform.env,
  });
  platform.deliverTo(`${service.url}/chat/${name}`);
  const withText = (text) => platform.messages.filter((message) => message.text.includes(text));
  const shown = (text, count = 1) =>
    until(() => {
      expect(withText(text), JSON.stringify(platform.messages)).toHaveLength(count);
      return structuredClone(withText(text).at(-1));
    });
  return { ...service, platform, shown, withText };
}

/** Its first run makes a write that gets no reply. Later runs only answer. */
function unknownWrite() {
  const replies = [[["restart", { container: HOSTILE }]]];
  return {
    model: new ScriptedModel(() => replies.shift() ?? blaming("orders", FAILURE)),
    tools: [write("restart", () => Promise.reject(new NoReplyError("Gone.")))],
    permissions: { preapproved: ["restart"] },
  };
}

async function withUnknownWrite(name) {
  const service = await withChat(name, serve, unknownWrite());
  const { threadId } = (await service.alert("Down", { a: "firing" })).body;
  await service.ended(threadId);
  await until(async () => expect((await rowsIn(service.db)).oncall_requests).toBe(0));
  return { ...service, threadId, card: await service.shown("Outcome unknown: restart") };
}

describe.each(["slack", "feishu"])("%s", (name) => {
  it("asks about an unknown write, takes only an approver's word, and keeps the first", async () => {
    const { platform, card, shown, get, threadId } = await withUnknownWrite(name);
    expect(card).toMatchObject({ thread: platform.messages[0].id, mentions: [], links: [] });
    expect(JSON.stringify(platform.messages)).not.toContain("hunter2");
    await platform.click(card, "It happened", platform.users.bystander);
    await until(() => expect(platform.whispers.at(-1)?.text).toContain("approvers"));
    await platform.click(card, "It did not happen");
    await platform.click(card, "It happened");
    await until(() => expect(platform.whispers.at(-1)?.text).toContain("The first word holds"));

    const settled = await shown("It did not take effect, says");
    expect(settled).toMatchObject({ id: card.id, buttons: [], mentions: [platform.users.approver] });
    expect([(await get(`/api/threads/${threadId}`)).unsettled, platform.refusals]).toEqual([[], []]);
  });

  it("leaves an approval open after a plain reply, and withdraws it on a mention, saying so each time", async () => {
    const { alert, platform, shown, get, ended, restarted, db } = await withChat(name, serveRestart, {
      replies: [RESTART],
    });
    const { threadId } = (await alert()).body;
    const { id, thread } = await shown("Approval needed");
    await until(async () => expect((await rowsIn(db)).oncall_places).toBe(1));
    await platform.say("thanks", { thread });
    await until(() => expect(JSON.stringify([platform.whispers, platform.messages])).toContain("still stands"));
    expect((await get("/api/approvals")).approvals).toHaveLength(1);

    await platform.say("leave it", { thread, mention: true });
    const card = await shown("Withdrawn: restart");
    expect(card).toMatchObject({ id, buttons: [], text: expect.stringContaining("(a new message arrived first)") });
    await ended(threadId);
    await shown("Findings: thanks");
    expect(restarted).toEqual([]);
  });
});

it.each([
  ["a long thread asks no second time", "update oncall_threads set last_seq = 500", 1],
  ["a damaged thread asks no second time", "update oncall_entries set data = data || ' ' where seq = 2", 1],
  ["an old incident asks in its own chat thread", "update oncall_alert_groups set changed_at = 0", 2],
])("the sequel of %s, and one word settles every card", async (_, statement, cards) => {
  const { alert, get, ended, shown, withText, db, post, threadId } = await withUnknownWrite("slack");
  await sql.raw(statement).execute(db);
  await alert("Down", { b: "firing" });
  const next = await until(async () => {
    const [newest] = (await get("/api/threads")).threads;
    expect(newest.labels.continues).toBe(threadId);
    return newest.id;
  });
  await ended(next);
  await shown("Findings", 2);
  const asking = await until(async () => {
    expect((await get("/metrics")).split("\n")).toContain("oncall_chat_unsent_threads 0");
    return withText("Outcome unknown: restart").map(({ thread }) => thread);
  });
  expect([asking.length, new Set(asking).size]).toEqual([cards, cards]);

  const [{ id: writeId }] = (await get(`/api/threads/${next}`)).unsettled;
  await post(`/api/threads/${next}/settle`, { writeId, happened: true });
  await shown("It took effect, says", cards);
  expect(withText("Outcome unknown: restart")).toEqual([]);
});

it("changes the card when the command settles its write", async () => {
  const { journal, threadId, card, shown } = await withUnknownWrite("feishu");
  await settle(journal, threadId, { writeId: undefined, happened: true, by: "ana" }, "");
  expect(await shown("It took effect, says ana")).toMatchObject({ id: card.id, buttons: [] });
});

it("sends the outgoing webhook an unknown write, masked, and then its settlement", async () => {
  const received = [];
  const server = createServer(async (request, response) => {
    received.push(await json(request));
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const webhook = { url: `http://127.0.0.1:${server.address().port}` };
  const { alert, ended, post } = await serve({ ...unknownWrite(), config: { chat: { webhook } } });
  const { threadId } = (await alert()).body;
  const [{ id: writeId }] = (await ended(threadId)).unsettled;
  const cards = () => received.filter(({ message }) => message.type === "write");
  await until(() => expect(cards()).toMatchObject([{ event: "posted", message: { threadId, writeId } }]));
  await post(`/api/threads/${threadId}/settle`, { writeId, happened: true });
  const update = { event: "updated", id: cards()[0].id, message: { settled: { happened: true, by: "ada" } } };
  await until(() => expect(cards()[1]).toMatchObject(update));
  expect(JSON.stringify(received)).not.toContain("hunter2");
});

it.each([
  [{ outcome: "expired" }, "Expired", "not run: nobody approved it in time"],
  [{ outcome: "rejected", by: "ana", reason: "It is\nthe primary." }, "Rejected", "rejected (It is the primary.)"],
])("the card of a request that ended as %j says why", (settled, title, why) => {
  const [layout] = layoutsOf(approval({ settled }));
  expect([layout.title, layout.lines.at(-1).text]).toEqual([`${title}: container_restart`, `Outcome: ${why}`]);
});

it("counts a request that expired as such, and as no refusal", async () => {
  const { ask, ended, get } = await serveRestart({ limits: { approvalTimeoutMs: 1 } });
  await ended(await ask());
  const metrics = await get("/metrics");
  expect(metrics).toContain('oncall_approvals_total{outcome="expired"} 1');
  expect(metrics).not.toContain("oncall_refusals_total{");
});
