import { createHmac, randomUUID } from "node:crypto";
import { bareLinks, buttonOf, objectsIn, type PlatformOptions, type Shown, servePlatform } from "./chat-platform.js";

const BOT = "UBOT00001";
const CHANNEL = "C0INCIDENT";
const USERS = { approver: "U0APPROVER", bystander: "U0BYSTANDER" };
const ENV = {
  SLACK_BOT_TOKEN: "xoxb-loopback",
  SLACK_APP_TOKEN: "xapp-loopback",
  SLACK_SIGNING_SECRET: "loopback-signing",
};

/** A Slack workspace on loopback, with one channel. `startFeishu` returns the same members. */
export async function startSlack(options: PlatformOptions = {}) {
  const messages: (Shown & { blocks })[] = [];
  const whispers: { user: string; text: string; thread?: string }[] = [];
  const limits = { blocksChars: 13_000, canReadHistory: true };
  let count = 0;
  const nextTs = () => `1700000000.${String(++count).padStart(6, "0")}`;
  const refuse = (error, more?) => ({ json: { ok: false, error, ...more } });
  const accept = (more?, changed?) => ({ json: { ok: true, ...more }, changed });
  const history = (found) =>
    limits.canReadHistory
      ? accept({ messages: found.map(({ id, blocks }) => ({ ts: id, bot_id: "B0001", blocks })) })
      : refuse("missing_scope", { needed: "channels:history" });

  const methods = {
    "chat.postMessage"(form) {
      if (!platform.admits(form.channel, 1, 10))
        return { ...refuse("ratelimited"), status: 429, headers: { "retry-after": "1" } };
      const message = { id: nextTs(), channel: form.channel, thread: form.thread_ts, edits: 0, ...show(form) };
      messages.push(message);
      return accept({ channel: form.channel, ts: message.id }, true);
    },
    "chat.update"(form) {
      const message = messages.find(({ id }) => id === form.ts);
      if (!message) return refuse("message_not_found");
      if (form.text.length > 4_000) return refuse("msg_too_long");
      Object.assign(message, show(form), { edits: message.edits + 1 });
      return accept({ channel: form.channel, ts: form.ts });
    },
    "chat.postEphemeral"(form) {
      whispers.push({ user: form.user, text: show(form).text, thread: form.thread_ts });
      return accept({ message_ts: nextTs() });
    },
    "conversations.history": (form) =>
      history(
        messages
          .filter(({ thread }) => !thread)
          .reverse()
          .slice(0, Number(form.limit)),
      ),
    "conversations.replies": (form) => history(messages.filter(({ id, thread }) => (thread ?? id) === form.ts)),
  };

  function answer(request, body, refusal) {
    if (refusal) return refuse(refusal);
    const method = request.url.replace("/api/", "");
    const token = request.headers.authorization?.replace("Bearer ", "");
    if (method === "apps.connections.open") {
      return token === ENV.SLACK_APP_TOKEN
        ? accept({ url: platform.origin.replace("http", "ws") })
        : refuse("invalid_auth");
    }
    if (!methods[method]) return refuse("unknown_method");
    if (token !== ENV.SLACK_BOT_TOKEN) return refuse("invalid_auth");
    const form = Object.fromEntries(new URLSearchParams(body));
    if (form.channel !== CHANNEL) return refuse("channel_not_found");
    if (form.blocks && !areValid(JSON.parse(form.blocks))) return refuse("invalid_blocks");
    if (form.blocks?.length > limits.blocksChars) return refuse("msg_blocks_too_long");
    return methods[method](form);
  }

  const platform = await servePlatform(
    answer,
    (socket) => {
      socket.on("message", (data) => platform.acknowledge(JSON.parse(data).envelope_id, {}));
      socket.send(JSON.stringify({ type: "hello" }));
    },
    options,
  );

  async function push(payload, attempt = 0) {
    const id = randomUUID();
    const isEvent = payload.type === "event_callback";
    const frame = { envelope_id: id, type: isEvent ? "events_api" : "interactive", payload, retry_attempt: attempt };
    const body = isEvent ? JSON.stringify(payload) : String(new URLSearchParams({ payload: JSON.stringify(payload) }));
    const headers = {
      "content-type": isEvent ? "application/json" : "application/x-www-form-urlencoded",
      ...signSlack(body),
    };
    return Boolean(await platform.push(id, JSON.stringify(frame), { body, headers }));
  }

  const callback = (event) => ({
    type: "event_callback",
    event_id: randomUUID(),
    authorizations: [{ user_id: BOT, is_bot: true }],
    event,
  });

  return {
    ...platform.controls,
    messages,
    /** The answers that only one user saw. */
    whispers,
    limits,
    users: USERS,
    env: ENV,
    /** The value of `chat.slack` in a config. */
    settings: (delivery: "socket" | "http" = "socket") => ({
      botToken: { env: "SLACK_BOT_TOKEN" },
      ...(delivery === "socket"
        ? { appToken: { env: "SLACK_APP_TOKEN" } }
        : { signingSecret: { env: "SLACK_SIGNING_SECRET" } }),
      channel: CHANNEL,
      approvers: [USERS.approver],
      apiUrl: `${platform.origin}/api/`,
    }),

    /** A person writes. A mention is sent twice, as Slack does. */
    async say(typed: string, { user = USERS.approver, thread = undefined, mention = false, isBot = false } = {}) {
      const escaped = typed.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
      const text = mention ? `<@${BOT}> ${escaped}` : escaped;
      const event = {
        user,
        text,
        channel: CHANNEL,
        ts: nextTs(),
        thread_ts: thread,
        bot_id: isBot ? "B0002" : undefined,
      };
      const payloads = (mention ? ["app_mention", "message"] : ["message"]).map((type) => callback({ type, ...event }));
      const attempt = async (count) =>
        (await Promise.all(payloads.map((payload) => push(payload, count)))).every(Boolean);
      return { id: event.ts, ...(await platform.deliver(attempt)) };
    },

    /** Whether the click was acknowledged. */
    click(message: Shown, label: string, user = USERS.approver, typed = {}) {
      const { value, id: action_id } = buttonOf(message, label);
      const action = { type: "button", action_id, action_ts: nextTs(), value };
      // Slack sends the fields with each button, and an empty one as null.
      const fields = Object.entries({ ...message.fields, ...typed }).map(([name, text], block) => [
        block,
        { [name]: { type: "plain_text_input", value: text || null } },
      ]);
      const state = { values: Object.fromEntries(fields) };
      const where = { channel: { id: message.channel }, message: { ts: message.id, thread_ts: message.thread } };
      return push({ type: "block_actions", user: { id: user }, ...where, state, actions: [action] });
    },

    /** Asks for a new connection, as Slack does every few hours. Events go on arriving on the old one. */
    refresh(reason = "refresh_requested") {
      for (const socket of platform.sockets) socket.send(JSON.stringify({ type: "disconnect", reason }));
    },
  };
}

export function signSlack(body: string, { secret = ENV.SLACK_SIGNING_SECRET, at = Date.now() } = {}) {
  const timestamp = String(Math.floor(at / 1000));
  const signature = createHmac("sha256", secret).update(`v0:${timestamp}:${body}`).digest("hex");
  return { "x-slack-request-timestamp": timestamp, "x-slack-signature": `v0=${signature}` };
}

const RULES = {
  header: ({ text }) => text.type === "plain_text" && text.text.length <= 150,
  section: ({ text }) => text.text.length <= 3_000,
  actions: ({ elements }) =>
    elements.length <= 25 && new Set(elements.map((found) => found.action_id)).size === elements.length,
  input: ({ label }) => label.type === "plain_text",
  plain_text_input: ({ initial_value, max_length }) => initial_value !== "" && max_length <= 3_000,
  button: ({ text, value }) => text.text.length <= 75 && value.length <= 2_000,
};

const areValid = (blocks) =>
  blocks.length <= 50 &&
  objectsIn(blocks).every(
    (part) =>
      part.text !== "" &&
      part.elements?.length !== 0 &&
      (typeof part.text !== "string" || part.text.isWellFormed()) &&
      (part.block_id ?? "").length <= 255 &&
      (RULES[part.type]?.(part) ?? true),
  );

/** Slack parses the message's `text` and mrkdwn objects, and takes rich text and plain text as they are. */
function show(form) {
  const blocks = JSON.parse(form.blocks ?? "[]");
  const parts = objectsIn(blocks);
  const ofType = (type) => parts.filter((part) => part.type === type);
  const parsed = [form.text, ...ofType("mrkdwn").map(({ text }) => text)].join("\n");
  const byName = form.parse === "full" || form.link_names === "true" ? (parsed.match(/@\w+/g) ?? []) : [];
  const content = objectsIn(blocks.filter(({ type }) => type !== "actions"));
  return {
    blocks,
    text: content.flatMap(({ text }) => (typeof text === "string" ? text : [])).join("\n"),
    buttons: ofType("button").map(({ text, value, action_id }) => ({ label: text.text, value, id: action_id })),
    fields: Object.fromEntries(ofType("plain_text_input").map((field) => [field.action_id, field.initial_value ?? ""])),
    links: [...ofType("link").map(({ url }) => url), ...bareLinks(parsed), ...(parsed.match(/<[^@!#][^>]*>/g) ?? [])],
    mentions: [
      ...ofType("user").map(({ user_id }) => user_id),
      ...ofType("broadcast").map(({ range }) => range),
      ...(parsed.match(/<[@!#][^>]*>/g) ?? []),
      ...byName,
    ],
  };
}
