import type * as Bolt from "@slack/bolt";
import { z } from "zod";
import { readSecret, type Secret } from "../../../models/secrets.js";
import type { SlackSettings } from "../../../settings/chat.js";
import { within } from "../../../util/deadline.js";
import { messageOf, TransientError } from "../../../util/errors.js";
import { parseJson } from "../../../util/json.js";
import { proxiedFetch } from "../../../util/proxy.js";
import { proxiedDispatcher } from "../../../util/tunnel.js";
import { atEachUse, fingerprint } from "../../signatures.js";
import type { Chat, ChatContext, ChatEvent, ChatHandler, ChatMessage, Place } from "../chat.js";
import { type Connect, stayConnected } from "../connection.js";
import { deliver, notStored, refusal } from "../inbox.js";
import { sendFitted } from "../layout/index.js";
import { type Content, renderBlocks } from "./blocks.js";
import { readEvent } from "./events.js";
import { slackFailure } from "./failures.js";

const TIMEOUT_MS = 15_000;
const UNPARSED = { parse: "none", link_names: false, mrkdwn: false, unfurl_links: false, unfurl_media: false } as const;

const expirySchema = z.object({ type: z.literal("disconnect"), reason: z.enum(["warning", "refresh_requested"]) });
const challengeSchema = z.object({ type: z.literal("url_verification"), challenge: z.string() });

/** Built on Bolt's parts and not on its `App`, which acknowledges an event before any listener could store it. */
export function createSlack(bolt: typeof Bolt, settings: SlackSettings, { env, logger }: ChatContext): Chat {
  const read = (secret: Secret) => readSecret(secret, env, "chat.slack");
  const { botToken, appToken, signingSecret } = settings;
  // Each use reads them anew. Reading them now makes a missing one stop the start.
  for (const secret of [appToken, botToken]) if (secret) read(secret);
  const clientOptions = {
    slackApiUrl: settings.apiUrl,
    fetch: proxiedFetch,
    timeout: TIMEOUT_MS,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    logger: silent(bolt.LogLevel.ERROR),
  };
  const client = () => new bolt.webApi.WebClient(read(botToken), clientOptions);
  let handle: ChatHandler | undefined;
  let disconnect: (() => Promise<void>) | undefined;

  const call = <Result>(request: Promise<Result>) =>
    request.catch((error) => {
      throw slackFailure(error, "botToken");
    });

  const send = <Result>(message: ChatMessage, request: (content: Content) => Promise<Result>) =>
    sendFitted(
      message,
      (layout) => renderBlocks(layout, settings.approvers),
      (content) => call(request({ ...content, ...UNPARSED })),
    );

  /** Slack takes no idempotency key, so each message carries its own in the id of its first block. */
  async function findPosted({ channel, thread }: Place, blockId: string): Promise<string | undefined> {
    const { conversations } = client();
    try {
      const { messages } = await call(
        thread
          ? conversations.replies({ channel, ts: thread, limit: 999 })
          : conversations.history({ channel, limit: 200 }),
      );
      return messages?.find(({ bot_id, blocks }) => bot_id && blocks?.[0]?.block_id === blockId)?.ts;
    } catch (error) {
      if (error instanceof TransientError) throw error;
      logger.warn(`A message may appear twice, since the channel could not be read. ${messageOf(error)}`);
      return undefined;
    }
  }

  function whisper({ user, place }: ChatEvent, text: string, isInThread: boolean): Promise<unknown> {
    const to = { user, channel: place.channel, thread_ts: isInThread ? place.thread : undefined };
    return send({ type: "notice", text }, (content) => client().chat.postEphemeral({ ...to, ...content }));
  }

  /** Whether the payload may be acknowledged. That does not wait for the answer to its user. */
  async function take(payload: unknown): Promise<boolean> {
    if (!handle) return false;
    const { event, isInThread = false } = readEvent(payload) ?? {};
    const { acknowledge, answer } = await deliver(event, handle, logger);
    if (event && answer) {
      whisper(event, answer, isInThread).catch((error) => logger.warn(`An answer was not shown. ${messageOf(error)}`));
    }
    return acknowledge;
  }

  const connectWith =
    (token: Secret): Connect =>
    async (signal, onOpen, onExpiring) => {
      const ended = new AbortController();
      const { client: socket } = new bolt.SocketModeReceiver({
        appToken: read(token),
        dispatcher: await proxiedDispatcher(ended.signal),
        autoReconnectEnabled: false,
        logger: clientOptions.logger,
        installerOptions: { clientOptions },
      });
      socket.on("slack_event", async ({ body, ack }: { body: unknown; ack: () => Promise<void> }) => {
        // An acknowledgement that is lost with its connection only brings the event again.
        if (await take(body)) await ack().catch(() => {});
      });
      // The SDK would close the socket as soon as Slack asks for a new one, and clicks in the gap would be lost.
      const readers = socket.listeners("ws_message");
      socket.removeAllListeners("ws_message").on("ws_message", (frame: unknown, ...rest: unknown[]) => {
        if (expirySchema.safeParse(parseJson(String(frame))).success) onExpiring();
        else for (const read of readers) read(frame, ...rest);
      });
      const closed = new Promise((resolve) => socket.once("disconnected", resolve));
      try {
        const timeoutError = () => new Error("no greeting came");
        await within({ signal, timeoutMs: 2 * TIMEOUT_MS, timeoutError }, () => socket.start());
        onOpen();
        await within({ signal }, () => closed);
      } catch (error) {
        throw slackFailure(error ?? "the socket closed", "appToken");
      } finally {
        await socket.disconnect().finally(() => ended.abort());
      }
    };

  const receiveWith = (secret: () => string) => async (request: Request) => {
    const body = await request.text();
    const headers = {
      "x-slack-signature": request.headers.get("x-slack-signature") ?? "",
      "x-slack-request-timestamp": Number(request.headers.get("x-slack-request-timestamp")),
    };
    if (!bolt.isValidSlackRequest({ signingSecret: secret(), body, headers })) {
      return refusal(
        401,
        "The signature is wrong, or over 5 minutes old. Check chat.slack.signingSecret and the clock.",
      );
    }
    const isForm = request.headers.get("content-type")?.startsWith("application/x-www-form-urlencoded");
    const payload = parseJson(isForm ? (new URLSearchParams(body).get("payload") ?? "") : body);
    if (payload === undefined) return refusal(400, "The body is neither an event nor an interaction of Slack's.");
    const { data: handshake } = challengeSchema.safeParse(payload);
    if (handshake) return Response.json({ challenge: handshake.challenge });
    return (await take(payload)) ? new Response() : notStored();
  };

  return {
    name: "slack",
    home: { channel: settings.channel },
    approvers: settings.approvers,
    receive: signingSecret ? receiveWith(atEachUse(() => read(signingSecret))) : undefined,

    async post(place, message, key, { repeated } = {}) {
      const { channel, thread } = place;
      const blockId = fingerprint(key);
      let id = repeated ? await findPosted(place, blockId) : undefined;
      id ??= await send(message, async ({ blocks, ...content }) => {
        const marked = blocks.map((block, index) => (index === 0 ? { ...block, block_id: blockId } : block));
        return (await client().chat.postMessage({ channel, thread_ts: thread, ...content, blocks: marked })).ts;
      });
      if (!id) throw new TransientError("Slack did not say which message it posted.");
      return { channel, thread: thread ?? id, id };
    },

    async update({ channel, id }, message) {
      await send(message, (content) => client().chat.update({ channel, ts: id, ...content }));
    },

    start(handler) {
      handle = handler;
      if (appToken) disconnect ??= stayConnected("Slack", connectWith(appToken), logger);
    },

    async stop() {
      handle = undefined;
      await disconnect?.();
      disconnect = undefined;
    },
  };
}

/** The SDK would print to the console what it also throws. */
function silent(level: Bolt.LogLevel): Bolt.Logger {
  const drop = () => {};
  return { debug: drop, info: drop, warn: drop, error: drop, setLevel: drop, setName: drop, getLevel: () => level };
}
