import { expect, it } from "vitest";
import { parse } from "yaml";
import { readMessage } from "../../../src/service/chat/feishu/events.js";
import { chatSchema } from "../../../src/settings/chat.js";
import { TransientError } from "../../../src/util/errors.js";
import { blocksOf } from "../../support/docs.js";
import { sealFeishu } from "../../support/feishu.js";
import { eventually, notice, setUp } from "./support.js";

const event = (more = {}) => ({
  sender: { sender_type: "user", sender_id: { open_id: "ou_1" } },
  message: {
    message_id: "om_2",
    root_id: "om_1",
    chat_id: "oc_1",
    message_type: "text",
    content: '{"text":"hi"}',
    ...more,
  },
});
const payload = { schema: "2.0", header: { event_type: "im.message.receive_v1" }, event: event() };
const request = (init) => new Request("http://127.0.0.1/", { method: "POST", ...init });

it("takes no events over HTTP without an encrypt key", async () => {
  expect((await setUp("feishu")).chat.receive).toBeUndefined();
});

it("refuses an event that is unsigned, in the clear, under another key or signed for another body", async () => {
  const { chat, events, listen } = await setUp("feishu", { delivery: "http" });
  await listen();
  const { body, headers } = sealFeishu(payload);
  const wrong = [
    { body },
    { body: JSON.stringify(payload) },
    sealFeishu(payload, "other"),
    { ...sealFeishu({}), body },
    { body: "{" },
  ];
  for (const init of wrong) expect((await chat.receive(request(init))).status).toBe(401);
  expect(events).toEqual([]);
  expect((await chat.receive(request({ body, headers }))).status).toBe(200);
  expect(events).toHaveLength(1);
});

it("answers Feishu's check of the address only when it is encrypted", async () => {
  const { chat } = await setUp("feishu", { delivery: "http" });
  const check = { type: "url_verification", challenge: "abc" };
  expect(await (await chat.receive(request({ body: sealFeishu(check).body }))).json()).toEqual({ challenge: "abc" });
  expect((await chat.receive(request({ body: JSON.stringify(check) }))).status).toBe(401);
});

it("gets a new token when its own was revoked", async () => {
  const { platform, chat } = await setUp("feishu");
  await chat.post(chat.home, notice("one"), "k1");
  platform.revokeToken();
  await expect(chat.post(chat.home, notice("two"), "k2")).rejects.toThrow(TransientError);
  await chat.post(chat.home, notice("two"), "k2");
  expect(platform.messages).toHaveLength(2);
});

it("answers a mention in its thread", async () => {
  const { platform, listen } = await setUp("feishu");
  await listen(() => "Too busy.");
  const { id } = await platform.say("hello", { mention: true });
  await eventually(() => platform.messages).toMatchObject([{ thread: id, text: "Too busy." }]);
});

it("reads rich text, and does not take a mention of someone else for its own", async () => {
  const content = [
    [
      { tag: "at", user_id: "@_user_1" },
      { tag: "text", text: " see " },
      { tag: "a", text: "graph", href: "https://g.test" },
    ],
    [
      { tag: "img", image_key: "i" },
      { tag: "code_block", text: "OOMKilled" },
    ],
  ];
  const mentions = [{ key: "@_user_1", name: "dba", id: { open_id: "ou_2" } }];
  const rich = event({ message_type: "post", content: JSON.stringify({ title: "", content }), mentions });
  expect(await readMessage(rich, async () => "ou_bot")).toMatchObject({
    type: "reply",
    text: "@dba see graph (https://g.test)\nOOMKilled",
  });
});

it("has a valid config in its docs", () => {
  const config = blocksOf("chats.md", "yaml").find((text) => text.includes("feishu:"));
  expect(chatSchema.safeParse(parse(config).chat).error).toBeUndefined();
});
