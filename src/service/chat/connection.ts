import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../errors.js";
import type { AgentLogger } from "../../runtime/events.js";

const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 30_000;
const STABLE_AFTER_MS = 10_000;

/** Holds one connection until it ends or `signal` aborts, and calls `onOpen` once events can arrive. */
export type Connect = (signal: AbortSignal, onOpen: () => void) => Promise<void>;

/**
 * Connects again whenever the connection ends, until the returned function is called. The SDKs' own reconnection is
 * not used: after a long outage Slack's throws where nothing can catch it, and Feishu's gives up.
 */
export function stayConnected(platform: string, connect: Connect, logger: AgentLogger): () => Promise<void> {
  const controller = new AbortController();
  const { signal } = controller;
  const running = (async () => {
    for (let wait = FIRST_WAIT_MS; !signal.aborted; wait = Math.min(wait * 2, LONGEST_WAIT_MS)) {
      let openedAt = Number.POSITIVE_INFINITY;
      try {
        await connect(signal, () => {
          openedAt = Date.now();
          logger.info(`Connected to ${platform}.`);
        });
      } catch (error) {
        if (!signal.aborted) logger.warn(`No connection to ${platform}, trying again. ${messageOf(error)}`);
      }
      if (Date.now() - openedAt > STABLE_AFTER_MS) wait = FIRST_WAIT_MS;
      await sleep(wait * (1 - Math.random() / 2), undefined, { signal }).catch(() => {});
    }
  })();
  return () => {
    controller.abort();
    return running;
  };
}
