import { z } from "zod";
import { parseJson } from "../../../util/json.js";
import type { ChatEvent } from "../chat.js";
import { clickSchema } from "../inbox.js";

const openId = z.object({ open_id: z.string() });

const richText = z.object({
  title: z.string().nullish(),
  content: z.array(
    z.array(z.object({ text: z.string().optional(), href: z.string().optional(), user_id: z.string().optional() })),
  ),
});

const contentSchema = z.union([
  z.object({ text: z.string() }).transform(({ text }) => text),
  richText.transform(({ title, content }) => {
    const lines = content.map((parts) =>
      parts
        .map(({ text = "", href, user_id }) => user_id ?? (href && !href.endsWith(text) ? `${text} (${href})` : text))
        .join(""),
    );
    return [title, ...lines].join("\n");
  }),
]);

const messageSchema = z.object({
  sender: z.object({ sender_type: z.literal("user"), sender_id: openId }),
  message: z.object({
    message_id: z.string(),
    root_id: z.string().nullish(),
    chat_id: z.string(),
    message_type: z.enum(["text", "post"]),
    content: z.string().transform(parseJson).pipe(contentSchema),
    mentions: z.array(z.object({ key: z.string(), name: z.string(), id: openId.partial() })).nullish(),
  }),
});

const actionSchema = z.object({
  event_id: z.string(),
  operator: openId,
  action: z.object({
    value: clickSchema.and(z.object({ thread: z.string().optional() })),
    form_value: z.record(z.string(), z.string().nullish()).nullish(),
  }),
  context: z.object({ open_chat_id: z.string(), open_message_id: z.string() }),
});

/** The event in `im.message.receive_v1`, if it is one that the bot acts on. `whoAmI` gives the bot's open id. */
export async function readMessage(payload: unknown, whoAmI: () => Promise<string>): Promise<ChatEvent | undefined> {
  const { data } = messageSchema.safeParse(payload);
  if (!data) return undefined;
  const { message_id: id, root_id: root, chat_id: channel, content } = data.message;
  const mentions = data.message.mentions ?? [];
  const bot = mentions.length > 0 ? await whoAmI() : undefined;
  const isMention = mentions.some((mention) => mention.id.open_id === bot);
  if (!isMention && !root) return undefined;
  const names = new Map(mentions.map(({ key, name, id }) => [key, id.open_id === bot ? "" : `@${name}`]));
  return {
    type: isMention ? "mention" : "reply",
    // Not the event's id, which differs when Feishu pushes one message twice.
    key: `feishu:${id}`,
    user: data.sender.sender_id.open_id,
    place: { channel, thread: root || id },
    text: content.replace(/@_user_\d+/g, (key) => names.get(key) ?? key).trim(),
  };
}

/** The event in `card.action.trigger`, if the button is one of ours. */
export function readClick(payload: unknown): ChatEvent | undefined {
  const { data } = actionSchema.safeParse(payload);
  if (!data) return undefined;
  const { thread = data.context.open_message_id, ...click } = data.action.value;
  const place = { channel: data.context.open_chat_id, thread };
  const form = data.action.form_value && { answers: data.action.form_value };
  return { type: "click", key: `feishu:${data.event_id}`, user: data.operator.open_id, place, ...click, ...form };
}
