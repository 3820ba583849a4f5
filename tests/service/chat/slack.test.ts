import { expect, it } from "vitest";
import { parse } from "yaml";
import { readEvent } from "../../../src/service/chat/slack/events.js";
import { chatSchema } from "../../../src/settings/chat.js";
import { blocksOf } from "../../support/docs.js";
import { signSlack } from "../../support/slack.js";
import { approval, eventually, notice, setUp } from "./support.js";

const payload = (more = {}) => ({
  type: "event_callback",
  authorizations: [{ user_id: "UBOT" }],
  event: { type: "message", user: "U1", text: "<@UBOT> hello", channel: "C1", ts: "1.2", ...more },
});
const request = (body, headers = signSlack(body)) =>
  new Request("http://127.0.0.1/", { method: "POST", body, headers });

it("refuses an event whose signature is missing, wrong, old or for another body", async () => {
  const { chat, events, listen } = await setUp("slack", { delivery: "http" });
  await listen();
  const body = JSON.stringify(payload());
  for (const headers of [
    {},
    signSlack(body, { secret: "other" }),
    signSlack(body, { at: Date.now() - 360_000 }),
    signSlack("{}"),
  ]) {
    expect((await chat.receive(request(body, headers))).status).toBe(401);
  }
  expect((await chat.receive(request("{"))).status).toBe(400);
  expect(events).toEqual([]);
  expect((await chat.receive(request(body))).status).toBe(200);
});

it("answers Slack's check of the address, and takes no event once stopped", async () => {
  const { chat, listen } = await setUp("slack", { delivery: "http" });
  const check = await chat.receive(request(JSON.stringify({ type: "url_verification", challenge: "abc" })));
  expect(await check.json()).toEqual({ challenge: "abc" });
  await listen();
  await chat.stop();
  expect((await chat.receive(request(JSON.stringify(payload())))).status).toBe(503);
});

it("opens a new socket when Slack asks for one, and takes clicks on the old one until then", async () => {
  const { platform, chat, listen, events } = await setUp("slack");
  await listen();
  await chat.post(chat.home, approval(), "k1");
  const click = () => platform.click(platform.messages[0], "Approve");
  platform.refuseWhen(({ url }) => url.endsWith("apps.connections.open") && "internal_error");
  platform.refresh("warning");
  platform.refresh();
  await eventually(() => platform.refusals.length).toBeGreaterThan(0);
  expect(await click()).toBe(true);
  platform.refuseWhen(() => false);
  await eventually(platform.connections).toBe(2);
  await eventually(platform.connections).toBe(1);
  expect([await click(), events.length]).toEqual([true, 2]);
});

it("answers a mention where its user can see it, which is not in a thread that does not exist yet", async () => {
  const { platform, listen } = await setUp("slack");
  await listen(() => "Too busy.");
  await platform.say("hello", { mention: true });
  await eventually(() => platform.whispers[0]).toEqual({
    user: platform.users.approver,
    text: "Too busy.",
    thread: undefined,
  });
});

it("posts all the same when it may not look for an earlier attempt, and names the scope", async () => {
  const { platform, chat, logs } = await setUp("slack");
  platform.limits.canReadHistory = false;
  await chat.post(chat.home, notice("hello"), "k1", { repeated: true });
  expect(platform.messages).toHaveLength(1);
  expect(logs.join()).toContain("Add the scope channels:history");
});

it("reads a message as it was typed", () => {
  const text =
    "<@UBOT> is <http://db.internal|db.internal> down? <!here> <#C2|ops> <https://g.test/d?a=1&amp;b=2|graph> &amp;lt;";
  expect(readEvent(payload({ text })).event.text).toBe(
    "is db.internal down? @here #ops graph (https://g.test/d?a=1&b=2) &lt;",
  );
});

it.each(["message_changed", "channel_join", "bot_message"])("ignores %s", (subtype) => {
  expect(readEvent(payload({ subtype }))).toBeUndefined();
});

it("has a valid config, and a manifest with the events and scopes in use, in its docs", () => {
  const [manifest, config] = blocksOf("chats.md", "yaml").map((text) => parse(text));
  expect(config.chat).toHaveProperty("slack");
  expect(chatSchema.safeParse(config.chat).error).toBeUndefined();
  expect(manifest.oauth_config.scopes.bot).toEqual(expect.arrayContaining(["chat:write", "channels:history"]));
  expect(manifest.settings.event_subscriptions.bot_events).toEqual(
    expect.arrayContaining(["app_mention", "message.channels"]),
  );
});
