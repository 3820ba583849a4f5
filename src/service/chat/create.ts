import type { ChatSettings } from "../../settings/chat.js";
import { missingPeer } from "../../util/errors.js";
import type { Chat, ChatContext } from "./chat.js";
import { createFeishu } from "./feishu/feishu.js";
import { createSlack } from "./slack/slack.js";
import { createWebhook } from "./webhook.js";

/** The chats that `settings` names. It reads their secrets and loads their SDKs, and connects to nothing. */
export async function createChats({ slack, feishu, webhook }: ChatSettings, context: ChatContext): Promise<Chat[]> {
  const chats: Chat[] = [];
  if (slack) {
    const bolt = await import("@slack/bolt").catch(missingPeer("chat.slack", "@slack/bolt"));
    chats.push(createSlack(bolt, slack, context));
  }
  if (feishu) {
    const lark = await import("@larksuiteoapi/node-sdk").catch(missingPeer("chat.feishu", "@larksuiteoapi/node-sdk"));
    chats.push(createFeishu(lark, feishu, context));
  }
  if (webhook) chats.push(createWebhook(webhook, context));
  return chats;
}
