import { z } from "zod";
import { parseJson } from "../../../util/json.js";
import type { ChatEvent } from "../chat.js";
import { clickSchema } from "../inbox.js";
import { SUBMIT } from "./blocks.js";

const messageSchema = z.object({
  authorizations: z.array(z.object({ user_id: z.string() })).optional(),
  event: z.object({
    type: z.enum(["app_mention", "message"]),
    // The others are edits, deletions, joins and the like.
    subtype: z.enum(["thread_broadcast", "file_share"]).optional(),
    bot_id: z.null().optional(),
    user: z.string(),
    text: z.string(),
    channel: z.string(),
    ts: z.string(),
    thread_ts: z.string().optional(),
  }),
});

const actionSchema = z.object({
  type: z.literal("block_actions"),
  user: z.object({ id: z.string() }),
  channel: z.object({ id: z.string() }),
  message: z.object({ ts: z.string(), thread_ts: z.string().optional() }),
  /** What stands in the message's fields, by block and then by name. */
  state: z
    .object({ values: z.record(z.string(), z.record(z.string(), z.object({ value: z.string().nullish() }))) })
    .optional(),
  actions: z.tuple([
    z.object({
      action_id: z.string().optional(),
      action_ts: z.string(),
      value: z.string().transform(parseJson).pipe(clickSchema),
    }),
  ]),
});

interface Received {
  event: ChatEvent;
  /** Slack shows a private answer in a thread only if that thread exists already. */
  isInThread: boolean;
}

/** The event in one of Slack's payloads, if it is one that the bot acts on. */
export const readEvent = (payload: unknown): Received | undefined => readMessage(payload) ?? readClick(payload);

function readMessage(payload: unknown): Received | undefined {
  const { data } = messageSchema.safeParse(payload);
  if (!data) return undefined;
  const { type, user, text, channel, ts, thread_ts: thread } = data.event;
  const bot = `@${data.authorizations?.[0]?.user_id}`;
  // A mention comes twice, as app_mention and as message. Both give the same event.
  const isMention = type === "app_mention" || text.includes(`<${bot}>`) || text.includes(`<${bot}|`);
  if (!isMention && !thread) return undefined;
  const place = { channel, thread: thread ?? ts };
  const said = { key: `slack:${channel}:${ts}`, user, place, text: asTyped(text, bot) };
  return { event: { type: isMention ? "mention" : "reply", ...said }, isInThread: Boolean(thread) };
}

function readClick(payload: unknown): Received | undefined {
  const { data } = actionSchema.safeParse(payload);
  if (!data) return undefined;
  const { user, channel, message, actions, state } = data;
  const place = { channel: channel.id, thread: message.thread_ts ?? message.ts };
  const key = `slack:${channel.id}:${user.id}:${actions[0].action_ts}`;
  // Slack sends the fields with a click on any button of the message.
  const fields = Object.values(state?.values ?? {}).flatMap((block) => Object.entries(block));
  const answers = Object.fromEntries(fields.map(([name, { value }]) => [name, value]));
  const form = actions[0].action_id === SUBMIT && { answers };
  return {
    event: { type: "click", key, user: user.id, place, ...actions[0].value, ...form },
    isInThread: place.thread !== message.ts,
  };
}

/** Undoes Slack's markup, which makes a link of every host name, and drops the mention of the bot. */
function asTyped(text: string, bot: string): string {
  return text
    .replace(/<([^<>|]*)(?:\|([^<>]*))?>/g, (_markup, target: string, label?: string) => {
      if (target === bot) return "";
      if (target.startsWith("!")) return label || `@${target.slice(1)}`;
      if (/^[@#]/.test(target)) return label ? target[0] + label : target;
      return !label || target.endsWith(label) ? label || target : `${label} (${target})`;
    })
    .replaceAll("&lt;", "<")
    .replaceAll("&gt;", ">")
    .replaceAll("&amp;", "&")
    .trim();
}
