import { createParser } from "eventsource-parser";
import type { ThreadItem } from "../../src/service/api/schemas.js";
import { extend } from "../state/branches.js";
import type { Entry } from "../state/entry.js";
import { type Api, Refusal, threadPath } from "./api.js";

export interface Followed {
  /** It comes behind the entries that were stored already. */
  thread?: ThreadItem;
  entries: readonly Entry[];
  /** How often the connection has been made. */
  connections: number;
  isLost: boolean;
  /** Why it has given up. */
  refusal?: string;
}

export const NOTHING_YET: Followed = { entries: [], connections: 0, isLost: false };

/** The service writes more often than this, so a connection that is silent for so long is dead. */
const SILENCE_MS = 45_000;
const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 5_000;

/**
 * Reports a thread as it grows, until `signal` aborts. After any break it asks for what comes behind the last entry
 * that it has. EventSource cannot do this, as it can send a token only in the URL.
 */
export async function follow(
  api: Pick<Api, "send">,
  threadId: string,
  known: Followed,
  signal: AbortSignal,
  onChange: (state: Followed) => void,
): Promise<void> {
  let state = known;
  let pauseMs = FIRST_PAUSE_MS;
  function update(change: Partial<Followed>): void {
    state = { ...state, ...change };
    if (!signal.aborted) onChange(state);
  }

  async function listen(connection: AbortController): Promise<void> {
    let silence = setTimeout(() => connection.abort(), SILENCE_MS);
    connection.signal.addEventListener("abort", () => clearTimeout(silence));
    const headers = { "Last-Event-ID": String(state.entries.length) };
    const { body } = await api.send(`${threadPath(threadId)}/events`, { headers, signal: connection.signal });
    if (!body) return;
    update({ connections: state.connections + 1, isLost: false });

    const batch: Entry[] = [];
    let { thread } = state;
    const parser = createParser({
      onEvent({ event, data }) {
        if (event === "entry") batch.push(JSON.parse(data));
        if (event === "thread") thread = JSON.parse(data);
      },
    });
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      clearTimeout(silence);
      silence = setTimeout(() => connection.abort(), SILENCE_MS);
      parser.feed(chunk.value);
      const { entries, hasGap } = extend(state.entries, batch.splice(0));
      if (entries !== state.entries || thread !== state.thread) update({ entries, ...(thread && { thread }) });
      if (hasGap) return;
      pauseMs = FIRST_PAUSE_MS;
    }
  }

  while (!signal.aborted) {
    const connection = new AbortController();
    signal.addEventListener("abort", () => connection.abort(), connection);
    try {
      await listen(connection);
    } catch (error) {
      const isFinal = error instanceof Refusal && error.status < 500 && ![408, 429].includes(error.status);
      if (isFinal) return update({ refusal: error.message, isLost: false });
    } finally {
      connection.abort();
    }
    update({ isLost: true });
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
    pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS);
  }
}
