import { createCipheriv, createHash, randomBytes, randomUUID } from "node:crypto";
import protobuf from "protobufjs";
import { bareLinks, buttonOf, objectsIn, type PlatformOptions, type Shown, servePlatform } from "./chat-platform.js";

const APP_ID = "cli_0123456789abcdef";
const BOT = "ou_bot";
const CHANNEL = "oc_incidents";
const USERS = { approver: "ou_approver", bystander: "ou_bystander" };
const ENV = { FEISHU_APP_SECRET: "loopback-app-secret", FEISHU_ENCRYPT_KEY: "loopback-encrypt-key" };
const CLIENT_CONFIG = { PingInterval: 120, ReconnectCount: -1, ReconnectInterval: 120, ReconnectNonce: 30 };

/** The first two fields have 64 bits at Feishu. Small values are the same on the wire, and the SDK turns `Long` off. */
const Frame = protobuf
  .parse(`syntax = "proto2";
    message Header { required string key = 1; required string value = 2; }
    message Frame {
      required uint32 seq = 1; required uint32 log = 2; required int32 service = 3; required int32 method = 4;
      repeated Header headers = 5; optional bytes payload = 8;
    }`)
  .root.lookupType("Frame");

function frameOf(method, headers, payload) {
  const list = Object.entries(headers).map(([key, value]) => ({ key, value }));
  return Frame.encode({
    seq: 0,
    log: 0,
    service: 1,
    method,
    headers: list,
    payload: Buffer.from(JSON.stringify(payload)),
  }).finish();
}

/** A Feishu tenant on loopback, with one group. `startSlack` returns the same members. */
export async function startFeishu(options: PlatformOptions = {}) {
  const messages: (Shown & { uuid; isShared })[] = [];
  const whispers: { user: string; text: string }[] = [];
  const limits = { cardBytes: 30_000 };
  const roots = new Set();
  let token = `t-${randomUUID()}`;
  const nextId = () => `om_${randomBytes(8).toString("hex")}`;
  const refuse = (code, msg, status = 400) => ({ status, json: { code, msg } });
  const accept = (more?, changed?) => ({ json: { code: 0, msg: "success", ...more }, changed });
  const tooFast = {
    ...refuse(99991400, "request trigger frequency limit", 429),
    headers: { "x-ogw-ratelimit-reset": "1" },
  };

  function post({ content, uuid }, thread?) {
    if (uuid?.length > 50) return refuse(99992402, "field validation failed");
    if (!platform.admits(CHANNEL, 5, 5)) return tooFast;
    let message = uuid && messages.find((found) => found.uuid === uuid);
    if (!message) {
      message = { id: nextId(), channel: CHANNEL, thread, uuid, edits: 0, ...show(content) };
      messages.push(message);
    }
    return accept({ data: { message_id: message.id, chat_id: CHANNEL } }, true);
  }

  function answer({ method, url, headers }, body, refusal) {
    if (refusal) return refuse(refusal, "Refused");
    const sent = JSON.parse(body || "{}");
    if (url === "/callback/ws/endpoint") {
      if (sent.AppID !== APP_ID || sent.AppSecret !== ENV.FEISHU_APP_SECRET)
        return refuse(10014, "app secret invalid", 200);
      const URL = `${platform.origin.replace("http", "ws")}/ws?device_id=1&service_id=1`;
      return accept({ data: { URL, ClientConfig: CLIENT_CONFIG } });
    }
    if (url === "/open-apis/auth/v3/tenant_access_token/internal") {
      const isRight = sent.app_id === APP_ID && sent.app_secret === ENV.FEISHU_APP_SECRET;
      return isRight ? accept({ tenant_access_token: token, expire: 7_200 }) : refuse(10014, "app secret invalid", 200);
    }
    if (headers.authorization !== `Bearer ${token}`) return refuse(99991663, "Invalid access token for authorization");
    if (url === "/open-apis/bot/v3/info") return accept({ bot: { open_id: BOT } });

    if (Buffer.byteLength(body) > limits.cardBytes)
      return refuse(230025, "The length of the message content reaches its limit");
    if (typeof sent.content !== "string" || !isValid(JSON.parse(sent.content)))
      return refuse(230099, "Failed to create card content");
    if (url === "/open-apis/im/v1/messages?receive_id_type=chat_id") {
      return sent.receive_id === CHANNEL ? post(sent) : refuse(230002, "Bot/User can NOT be out of the chat");
    }
    const [, id, reply] = /^\/open-apis\/im\/v1\/messages\/(\w+)(\/reply)?$/.exec(url) ?? [];
    const message = messages.find((found) => found.id === id);
    if (!message && !roots.has(id)) return refuse(230011, "The message was withdrawn");
    if (reply && method === "POST") return post(sent, message?.thread ?? id);
    if (method !== "PATCH" || !message?.isShared)
      return refuse(230001, "Your request contains an invalid request parameter");
    if (!platform.admits(id, 5, 5)) return tooFast;
    Object.assign(message, show(sent.content), { edits: message.edits + 1 });
    return accept({ data: {} });
  }

  function onFrame(socket, bytes) {
    const { method, headers, payload } = Frame.decode(bytes);
    if (method === 0) return socket.send(frameOf(0, { type: "pong" }, CLIENT_CONFIG));
    const { code, data } = JSON.parse(String(payload));
    const reply = data ? JSON.parse(String(Buffer.from(data, "base64"))) : {};
    platform.acknowledge(headers.find(({ key }) => key === "message_id").value, code === 200 ? reply : undefined);
  }

  const platform = await servePlatform(
    answer,
    (socket) => socket.on("message", (bytes) => onFrame(socket, bytes)),
    options,
  );

  function push(type, event) {
    const id = randomUUID();
    const payload = { schema: "2.0", header: { event_id: id, event_type: type, app_id: APP_ID }, event };
    const frame = frameOf(1, { type: "event", message_id: id, trace_id: id, sum: "1", seq: "0" }, payload);
    return platform.push(id, frame, sealFeishu(payload));
  }

  return {
    ...platform.controls,
    messages,
    /** The answers that only one user saw. */
    whispers,
    limits,
    users: USERS,
    env: ENV,
    /** The value of `chat.feishu` in a config. */
    settings: (delivery: "socket" | "http" = "socket") => ({
      appId: APP_ID,
      appSecret: { env: "FEISHU_APP_SECRET" },
      ...(delivery === "http" && { encryptKey: { env: "FEISHU_ENCRYPT_KEY" } }),
      channel: CHANNEL,
      approvers: [USERS.approver],
      domain: platform.origin,
    }),

    /** A person writes. Each delivery has a new event id, as it may at Feishu. */
    async say(typed: string, { user = USERS.approver, thread = undefined, mention = false, isBot = false } = {}) {
      const message = {
        message_id: nextId(),
        root_id: thread,
        chat_id: CHANNEL,
        message_type: "text",
        content: JSON.stringify({ text: mention ? `@_user_1 ${typed}` : typed }),
        mentions: mention ? [{ key: "@_user_1", name: "oncall", id: { open_id: BOT } }] : undefined,
      };
      roots.add(message.message_id);
      const sender = { sender_type: isBot ? "bot" : "user", sender_id: { open_id: user } };
      const attempt = async () => Boolean(await push("im.message.receive_v1", { sender, message }));
      return { id: message.message_id, ...(await platform.deliver(attempt)) };
    },

    /** Whether the click was acknowledged. */
    async click(message: Shown, label: string, user = USERS.approver, typed = {}) {
      // Only a form's own button has a name, and only it sends the fields.
      const { value, id: name } = buttonOf(message, label);
      const action = { tag: "button", value, ...(name && { name, form_value: { ...message.fields, ...typed } }) };
      const context = { open_message_id: message.id, open_chat_id: message.channel };
      const reply = await push("card.action.trigger", { operator: { open_id: user }, token: "c-1", action, context });
      if (reply?.toast) whispers.push({ user, text: reply.toast.content });
      return Boolean(reply);
    },

    revokeToken() {
      token = `t-${randomUUID()}`;
    },
  };
}

/** The body and headers of an event sent over HTTP. */
export function sealFeishu(payload: object, key = ENV.FEISHU_ENCRYPT_KEY) {
  const iv = randomBytes(16);
  const cipher = createCipheriv("aes-256-cbc", createHash("sha256").update(key).digest(), iv);
  const encrypt = Buffer.concat([iv, cipher.update(JSON.stringify(payload)), cipher.final()]).toString("base64");
  const body = JSON.stringify({ encrypt });
  const [timestamp, nonce] = [String(Math.floor(Date.now() / 1000)), randomUUID()];
  const signature = createHash("sha256")
    .update(timestamp + nonce + key + body)
    .digest("hex");
  return {
    body,
    headers: { "x-lark-request-timestamp": timestamp, "x-lark-request-nonce": nonce, "x-lark-signature": signature },
  };
}

function isValid(card) {
  const parts = objectsIn(card).filter(({ tag }) => tag);
  const isWrong = ({ tag, text, content }) =>
    tag === "action" || (tag === "button" && text.content.length > 100) || content?.isWellFormed() === false;
  return card.schema === "2.0" && parts.length <= 200 && !parts.some(isWrong);
}

/** Takes the worst case: that a client finds links and mentions in plain text too. */
function show(content) {
  const card = JSON.parse(content);
  const parts = objectsIn(card);
  const buttons = parts.filter(({ tag, behaviors }) => tag === "button" && behaviors[0].type === "callback");
  const labels = parts.filter(({ tag }) => tag === "button").map(({ text }) => text);
  const texts = parts.filter((part) => part.content && !labels.includes(part));
  const all = texts.map((part) => part.content).join("\n");
  const markdown = texts.filter(({ tag }) => tag === "markdown" || tag === "lark_md").map((part) => part.content);
  return {
    isShared: card.config?.update_multi === true,
    text: texts.flatMap((part) => (part.tag ? part.content : [])).join("\n"),
    buttons: buttons.map(({ text, behaviors, name }) => ({ label: text.content, value: behaviors[0].value, id: name })),
    fields: Object.fromEntries(
      parts.flatMap((part) => (part.tag === "input" ? [[part.name, part.default_value]] : [])),
    ),
    links: [
      ...parts.flatMap(({ default_url }) => default_url ?? []),
      ...bareLinks(all),
      ...(markdown.join().match(/\]\(/g) ?? []),
    ],
    mentions: [...all.matchAll(/<at (?:user_)?id="?(\w+)/gi)].map(([, id]) => id),
  };
}
