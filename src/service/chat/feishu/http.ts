import { createHash } from "node:crypto";
import type * as Lark from "@larksuiteoapi/node-sdk";
import { z } from "zod";
import { parseJson } from "../../../util/json.js";
import { isSameSecret } from "../../signatures.js";
import { notStored, refusal } from "../inbox.js";

const sealedSchema = z.object({ encrypt: z.string() });
const challengeSchema = z.object({ type: z.literal("url_verification"), challenge: z.string() });

/** Takes events over HTTP. The SDK's own check is not used: it signs a copy of the body, not the bytes that came. */
export function createReceiver(lark: typeof Lark, readKey: () => string, dispatcher: Lark.EventDispatcher) {
  function unseal(body: string, key: string): unknown {
    try {
      return parseJson(new lark.AESCipher(key).decrypt(sealedSchema.parse(parseJson(body)).encrypt));
    } catch {
      return undefined;
    }
  }

  return async (request: Request): Promise<Response> => {
    const body = await request.text();
    const encryptKey = readKey();
    const payload = unseal(body, encryptKey);
    // Feishu encrypts its check of the address, but does not sign it.
    const { data: handshake } = challengeSchema.safeParse(payload);
    if (handshake) return Response.json({ challenge: handshake.challenge });

    const header = (name: string) => request.headers.get(`x-lark-${name}`) ?? "";
    const signed = header("request-timestamp") + header("request-nonce") + encryptKey + body;
    if (!isSameSecret(header("signature"), createHash("sha256").update(signed).digest("hex"))) {
      return refusal(401, "The signature is wrong. Set chat.feishu.encryptKey to the app's Encrypt Key.");
    }
    if (typeof payload !== "object" || payload === null) return refusal(400, "The body is not an encrypted event.");
    return dispatcher
      .invoke(payload, { needCheck: false })
      .then((reply) => Response.json(typeof reply === "object" ? reply : {}), notStored);
  };
}
