import type * as Lark from "@larksuiteoapi/node-sdk";
import { z } from "zod";
import { truncate } from "../../../evidence/text.js";
import { HarnessError, messageOf, TransientError, UserFixableError } from "../../../util/errors.js";
import { proxiedAgent } from "../../../util/tunnel.js";
import { ContentRefusedError, MessageGoneError, RateLimitedError, RefusedError } from "../chat.js";

export const TIMEOUT_MS = 15_000;

export interface App {
  appId: string;
  appSecret: string;
  domain: string;
}

/** The SDK logs whole requests, and the app's secret with them. */
const drop = () => {};
export const SILENT = { error: drop, warn: drop, info: drop, debug: drop, trace: drop };

const statusSchema = z.object({ code: z.number(), msg: z.string().default("") });

const RATE_LIMITED = [99991400, 230020];
const STALE_TOKEN = [99991661, 99991663];
const GONE = [230011, 230019, 230031, 230054, 230071, 230072, 230110, 230111, 231003];
const CONTENT = [230022, 230025, 230028, 230099];
const FIXES: Record<number, string> = {
  10003: "Check chat.feishu.appId and domain.",
  10014: "Check chat.feishu.appId, appSecret and domain.",
  230002: "Add the bot to the group.",
  230006: "Give the app the Bot feature, and publish a version.",
  99991672: "Add the permission, and publish a version.",
};

/** An HTTP client for the SDK that has a timeout, and throws the errors that `Chat` promises, with no secret in them. */
export function createHttp(lark: typeof Lark, onStaleToken?: () => void): Lark.HttpInstance {
  // axios has rules of its own for the proxy variables.
  const route = { proxy: false, httpAgent: proxiedAgent("http:"), httpsAgent: proxiedAgent("https:") } as const;
  const http = lark.defaultHttpInstance.create({
    ...route,
    timeout: TIMEOUT_MS,
    maxRedirects: 0,
    validateStatus: () => true,
  });
  http.interceptors.response.use(
    ({ status, data, headers }) => {
      const { code, msg } = statusSchema.safeParse(data).data ?? {};
      if (code === 0) return data;
      const said = `Feishu answered ${code === undefined ? `HTTP ${status}` : `${code} (${truncate(msg ?? "", 300)})`}.`;
      if (status === 429 || RATE_LIMITED.includes(code ?? 0)) {
        throw new RateLimitedError(said, (Number(headers["x-ogw-ratelimit-reset"]) || 1) * 1000);
      }
      if (status >= 500 || status === 408) throw new TransientError(said);
      if (code === undefined) throw new RefusedError(`${said} Check chat.feishu.domain and any proxy.`);
      if (STALE_TOKEN.includes(code)) {
        onStaleToken?.();
        throw new TransientError(said);
      }
      if (GONE.includes(code)) throw new MessageGoneError(said);
      if (CONTENT.includes(code)) throw new ContentRefusedError(said);
      if (FIXES[code]) throw new UserFixableError(`${said} ${FIXES[code]}`);
      throw new RefusedError(`${said} Check chat.feishu, and that the app is published.`);
    },
    (error) => {
      throw new TransientError(`Feishu did not answer: ${messageOf(error)}`);
    },
  );
  // The interceptor makes it return bodies, as the SDK expects, which axios's types cannot say.
  return http as Lark.HttpInstance;
}

/** Calls the open API as the app, and returns the reply if it fits `reply`. */
export function createApi(lark: typeof Lark, readApp: () => App) {
  const cache = new lark.DefaultCache();
  const httpInstance = createHttp(lark, () => cache.values.clear());
  const clientOf = (app: App) => ({ app, client: new lark.Client({ ...app, cache, httpInstance, logger: SILENT }) });
  let current = clientOf(readApp());
  return async <Reply>(method: string, path: string, data: object, reply: z.ZodType<Reply>): Promise<Reply> => {
    const app = readApp();
    if (app.appSecret !== current.app.appSecret) current = clientOf(app);
    try {
      return reply.parse(await current.client.request({ method, url: `/open-apis/${path}`, data }));
    } catch (error) {
      throw error instanceof HarnessError ? error : new TransientError(`Feishu's reply to ${path} was incomplete.`);
    }
  };
}
