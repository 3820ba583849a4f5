import { maskData } from "../../diagnosis/mask.js";
import { readSecret, resolveValues, type Secret } from "../../models/secrets.js";
import type { OutgoingWebhookSettings } from "../../settings/chat.js";
import { within } from "../../util/deadline.js";
import { messageOf, TransientError, UserFixableError } from "../../util/errors.js";
import { proxiedFetch } from "../../util/proxy.js";
import { fingerprint, hmacOf } from "../signatures.js";
import {
  type Chat,
  type ChatContext,
  type ChatMessage,
  ContentRefusedError,
  type Posted,
  RateLimitedError,
  RefusedError,
} from "./chat.js";

const TIMEOUT_MS = 15_000;
const KEY = "chat.webhook";

/** Sends each message, and each change of one, as JSON. Nothing comes back this way. */
export function createWebhook(settings: OutgoingWebhookSettings, { env }: ChatContext): Chat {
  // Each message reads them anew. Reading them now makes a missing one stop the start.
  readTarget(settings, env);

  const send = async (event: "posted" | "updated", { id, thread }: Posted, message: ChatMessage) => {
    const { url, secret, headers } = readTarget(settings, env);
    const body = JSON.stringify({ version: 1, event, id, thread, message: maskData(message) });
    const timestamp = String(Math.floor(Date.now() / 1000));
    headers.set("Content-Type", "application/json");
    headers.set("Idempotency-Key", event === "posted" ? id : fingerprint(body));
    if (secret) {
      headers.set("X-Oncall-Timestamp", timestamp);
      headers.set("X-Oncall-Signature", `v1=${hmacOf(secret, `${timestamp}:`, body)}`);
    }
    const response = await within({ timeoutMs: TIMEOUT_MS, timeoutError: () => new Error("timed out") }, (signal) =>
      proxiedFetch(url, { method: "POST", headers, body, redirect: "manual", signal }),
    ).catch((error) => {
      throw new TransientError(`The webhook did not answer: ${messageOf(error)}`);
    });
    await response.body?.cancel();
    if (!response.ok) throw failureOf(response);
  };

  return {
    name: "webhook",
    home: { channel: "webhook" },
    approvers: [],
    async post({ channel, thread }, message, key) {
      const id = fingerprint(key);
      const posted = { channel, thread: thread ?? id, id };
      await send("posted", posted, message);
      return posted;
    },
    update: (posted, message) => send("updated", posted, message),
    start() {},
    async stop() {},
  };
}

function readTarget(settings: OutgoingWebhookSettings, env: NodeJS.ProcessEnv) {
  const read = (secret: Secret) => readSecret(secret, env, KEY);
  const url = URL.parse(typeof settings.url === "string" ? settings.url : read(settings.url));
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new UserFixableError(`${KEY}.url must start with http:// or https://. Put any credentials in headers.`);
  }
  const secret = settings.signingSecret && read(settings.signingSecret);
  return { url, secret, headers: toHeaders(resolveValues(settings.headers ?? {}, read)) };
}

/** What `Headers` throws quotes the value, which may be a secret. */
function toHeaders(values: Record<string, string>): Headers {
  try {
    return new Headers(values);
  } catch {
    throw new UserFixableError(
      `${KEY}.headers has a name or a value that HTTP does not allow, such as one of two lines.`,
    );
  }
}

function failureOf({ status, headers }: Response): Error {
  const said = `The webhook answered HTTP ${status}.`;
  if ([400, 413, 422].includes(status)) return new ContentRefusedError(`${said} It does not take this body.`);
  if (status < 500 && status !== 408 && status !== 429) {
    const advice = `${said} Check ${KEY}.url and its credentials. Redirects are not followed.`;
    // A firewall may answer 403, or a status of its own, to a body that it dislikes.
    return status > 401 ? new RefusedError(advice) : new UserFixableError(advice);
  }
  const after = headers.get("retry-after") ?? "";
  const waitMs = /^\d+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now();
  return waitMs > 0 ? new RateLimitedError(said, waitMs) : new TransientError(said);
}
