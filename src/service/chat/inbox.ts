import { z } from "zod";
import type { AgentLogger } from "../../runtime/events.js";
import { messageOf } from "../../util/errors.js";
import type { ChatEvent, ChatHandler, Click } from "./chat.js";

export interface Receipt {
  /** False when the platform must be left to send the event again. */
  acknowledge: boolean;
  answer?: string | undefined;
}

/** Hands an event over, if there is one. It never throws. */
export async function deliver(
  event: ChatEvent | undefined,
  handle: ChatHandler,
  logger: AgentLogger,
): Promise<Receipt> {
  if (!event) return { acknowledge: true };
  const { type, key, user, place } = event;
  if (type !== "reply") logger.info({ user, channel: place.channel }, `A ${type} came from chat.`);
  try {
    return { acknowledge: true, answer: await handle(event) };
  } catch (error) {
    logger.error({ key }, `A ${type} from chat was not stored: ${messageOf(error)}`);
    if (type !== "click") return { acknowledge: false };
    return { acknowledge: true, answer: "Your decision may not have been recorded. Press the button again." };
  }
}

export const refusal = (status: 400 | 401 | 503, error: string): Response => Response.json({ error }, { status });

export const notStored = (): Response => refusal(503, "The event was not stored. Send it again.");

export const clickSchema: z.ZodType<Click> = z.union([
  z.object({ threadId: z.string(), approvalId: z.string(), decision: z.enum(["approve", "reject"]) }),
  z.object({ threadId: z.string(), writeId: z.string(), happened: z.boolean() }),
  z.object({ threadId: z.string(), verdict: z.enum(["right", "wrong"]), judged: z.string() }),
]);
