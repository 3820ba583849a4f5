import { setTimeout as sleep } from "node:timers/promises";
import type * as Lark from "@larksuiteoapi/node-sdk";
import { z } from "zod";
import { redact } from "../../../evidence/redact.js";
import { truncate } from "../../../evidence/text.js";
import { readSecret, type Secret } from "../../../models/secrets.js";
import type { FeishuSettings } from "../../../settings/chat.js";
import { messageOf } from "../../../util/errors.js";
import { proxiedAgent } from "../../../util/tunnel.js";
import { atEachUse, fingerprint } from "../../signatures.js";
import type { Chat, ChatContext, ChatEvent, ChatHandler, ChatMessage } from "../chat.js";
import { type Connect, stayConnected } from "../connection.js";
import { defang } from "../defang.js";
import { deliver } from "../inbox.js";
import { sendFitted } from "../layout/index.js";
import { createApi, createHttp, SILENT, TIMEOUT_MS } from "./api.js";
import { renderCard } from "./card.js";
import { readClick, readMessage } from "./events.js";
import { createReceiver } from "./http.js";

const DOMAINS: Record<string, string> = { feishu: "https://open.feishu.cn", lark: "https://open.larksuite.com" };
const POLL_MS = 250;
const TOAST_CHARS = 200;

const sentSchema = z.object({ data: z.object({ message_id: z.string() }) });
const botSchema = z.object({ bot: z.object({ open_id: z.string() }) });

export function createFeishu(lark: typeof Lark, settings: FeishuSettings, { env, logger }: ChatContext): Chat {
  const read = (secret: Secret) => readSecret(secret, env, "chat.feishu");
  const { appId, appSecret, encryptKey } = settings;
  const domain = DOMAINS[settings.domain] ?? new URL(settings.domain).origin;
  const app = () => ({ appId, appSecret: read(appSecret), domain });
  const api = createApi(lark, app);
  let handle: ChatHandler | undefined;
  let disconnect: (() => Promise<void>) | undefined;
  let botId: string | undefined;

  const whoAmI = async () => {
    botId ??= (await api("GET", "bot/v3/info", {}, botSchema)).bot.open_id;
    return botId;
  };

  const send = <Result>(message: ChatMessage, thread: string | undefined, request: (card: string) => Promise<Result>) =>
    sendFitted(message, (layout) => renderCard(layout, { approvers: settings.approvers, thread }), request);

  const post: Chat["post"] = async ({ channel, thread }, message, key) => {
    const { data } = await send(message, thread, (content) => {
      const card = { msg_type: "interactive", content, uuid: fingerprint(key) };
      return thread
        ? api(
            "POST",
            `im/v1/messages/${encodeURIComponent(thread)}/reply`,
            { ...card, reply_in_thread: true },
            sentSchema,
          )
        : api("POST", "im/v1/messages?receive_id_type=chat_id", { ...card, receive_id: channel }, sentSchema);
    });
    return { channel, thread: thread ?? data.message_id, id: data.message_id };
  };

  /** The answer to the event's user. The SDK acknowledges an event when its listener returns, and not if it throws. */
  async function take(event: ChatEvent | undefined): Promise<string | undefined> {
    const receipt = handle && (await deliver(event, handle, logger));
    if (!receipt?.acknowledge) throw new Error("The event was not stored.");
    return receipt.answer;
  }

  const eventDispatcher = new lark.EventDispatcher({ logger: SILENT }).register({
    "im.message.receive_v1": async (payload: unknown) => {
      const event = await readMessage(payload, whoAmI).catch((error) => {
        logger.warn(`A message from Feishu was left to come again. ${messageOf(error)}`);
        throw error;
      });
      const text = await take(event);
      if (!event || !text) return;
      post(event.place, { type: "notice", text }, `answer:${event.key}`).catch((error) =>
        logger.warn(`An answer was not shown. ${messageOf(error)}`),
      );
    },
    "card.action.trigger": async (payload: unknown) => {
      const text = await take(readClick(payload));
      return text ? { toast: { type: "info", content: truncate(defang(redact(text)), TOAST_CHARS) } } : {};
    },
  });

  const connect: Connect = async (signal, onOpen) => {
    const problems: string[] = [];
    const socket = new lark.WSClient({
      ...app(),
      httpInstance: createHttp(lark),
      agent: proxiedAgent(new URL(domain).protocol),
      autoReconnect: false,
      handshakeTimeoutMs: TIMEOUT_MS,
      wsConfig: { pingTimeout: 30 },
      // Only its log says why it failed, and only its state says that it did.
      logger: { ...SILENT, error: (parts: unknown[]) => void problems.push(String(parts.at(-1))) },
      onReady: onOpen,
    });
    try {
      await socket.start({ eventDispatcher });
      while (["connecting", "connected"].includes(socket.getConnectionStatus().state))
        await sleep(POLL_MS, undefined, { signal });
      if (socket.getConnectionStatus().state === "failed") throw new Error(problems[0]);
    } finally {
      socket.close({ force: true });
    }
  };

  return {
    name: "feishu",
    home: { channel: settings.channel },
    approvers: settings.approvers,
    receive: encryptKey
      ? createReceiver(
          lark,
          atEachUse(() => read(encryptKey)),
          eventDispatcher,
        )
      : undefined,
    post,

    async update({ id, thread }, message) {
      await send(message, thread, (content) =>
        api("PATCH", `im/v1/messages/${encodeURIComponent(id)}`, { content }, z.unknown()),
      );
    },

    start(handler) {
      handle = handler;
      if (!encryptKey) disconnect ??= stayConnected("Feishu", connect, logger);
    },

    async stop() {
      handle = undefined;
      await disconnect?.();
      disconnect = undefined;
    },
  };
}
