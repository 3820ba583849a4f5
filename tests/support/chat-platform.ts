import { once } from "node:events";
import { createServer } from "node:http";
import { text as readText } from "node:stream/consumers";
import { WebSocketServer } from "ws";

/** A message as people see it. */
export interface Shown {
  id: string;
  channel: string;
  /** Undefined outside a thread. */
  thread?: string;
  text: string;
  buttons: { label: string; value: unknown; id?: string }[];
  /** What stands in its form's fields, by their names. */
  fields: Record<string, string>;
  /** All that a client would make clickable, and everyone it would notify. */
  links: string[];
  mentions: string[];
  edits: number;
}

export interface PlatformOptions {
  /** The clock of the rate limits. */
  now?: () => number;
  /** Lifts the rate limits, for tests of something else. */
  unlimited?: boolean;
  /** How long an event waits for its acknowledgement. Both platforms wait 3 seconds. */
  ackMs?: number;
}

/**
 * What the stand-ins for Slack and Feishu share: a server on loopback with sockets, an outage switch, rate limits and
 * the delivery of events. `answer` serves the API, and returns `{ status, headers, json }`.
 */
export async function servePlatform(answer, onSocket, { now = Date.now, unlimited, ackMs = 3_000 }: PlatformOptions) {
  const state = { down: false, repliesToLose: 0, receiver: undefined, turn: 0, refuse: undefined };
  const refusals: object[] = [];
  const server = createServer(async (request, response) => {
    const body = await readText(request).catch(() => undefined);
    if (state.down || body === undefined) return response.destroy();
    const { status = 200, headers, json, changed } = answer(request, body, state.refuse?.({ url: request.url, body }));
    if (json.ok === false || json.code) refusals.push(json);
    if (changed && state.repliesToLose > 0) {
      state.repliesToLose--;
      return response.destroy();
    }
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(json));
  });
  const sockets = new WebSocketServer({ server, verifyClient: () => !state.down }).on("connection", onSocket);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const dropSockets = () => {
    for (const socket of sockets.clients) socket.terminate();
    sockets.clients.clear();
  };
  const buckets = new Map();
  const waiting = new Map();
  const unacknowledged = new Set<() => Promise<boolean>>();

  return {
    origin: `http://127.0.0.1:${server.address().port}`,
    sockets: sockets.clients,

    /** Whether `key` is within its rate, which allows `burst` at once. */
    admits(key, perSecond, burst) {
      const { left = burst, at = now() } = buckets.get(key) ?? {};
      const available = Math.min(burst, left + ((now() - at) / 1000) * perSecond);
      buckets.set(key, { left: available >= 1 ? available - 1 : available, at: now() });
      return unlimited || available >= 1;
    },

    acknowledge: (id, reply) => waiting.get(id)?.(reply),

    /** Sends an event on one socket, or as a request. Gives the acknowledgement, or undefined if none came in time. */
    push(id, frame, request) {
      const { receiver } = state;
      return new Promise((resolve) => {
        const timer = setTimeout(() => settle(undefined), ackMs).unref();
        const settle = (reply) => {
          clearTimeout(timer);
          waiting.delete(id);
          resolve(reply);
        };
        waiting.set(id, settle);
        if (receiver) {
          const isUrl = typeof receiver === "string";
          const sent = new Request(isUrl ? receiver : "http://127.0.0.1/", { method: "POST", ...request });
          (isUrl ? fetch(sent) : receiver(sent))
            .then(async (response) => (response.ok ? JSON.parse((await response.text()) || "{}") : undefined))
            .then(settle, () => settle(undefined));
        } else if (sockets.clients.size > 0) [...sockets.clients][state.turn++ % sockets.clients.size].send(frame);
        else settle(undefined);
      });
    },

    /** Makes the first attempt at an event that the platform sends again until it is acknowledged. */
    async deliver(attempt: (count: number) => Promise<boolean>) {
      let count = 0;
      const redeliver = async () => {
        const acknowledged = await attempt(count++);
        if (acknowledged) unacknowledged.delete(redeliver);
        else unacknowledged.add(redeliver);
        return acknowledged;
      };
      return { acknowledged: await redeliver(), redeliver };
    },

    controls: {
      /** The body of each reply with which the API refused a call. */
      refusals,
      /** Sends events over HTTP from now on, to an address or straight to a handler. */
      deliverTo(receiver: string | ((request: Request) => Promise<Response>)) {
        state.receiver = receiver;
      },
      /** While down, every connection is cut. */
      setDown(down: boolean) {
        state.down = down;
        if (down) dropSockets();
      },
      /** Refuses each request for which `codeOf` returns an error code. */
      refuseWhen(codeOf: (request: { url: string; body: string }) => string | number | false) {
        state.refuse = codeOf;
      },
      /** The next post takes effect, and its reply never arrives. */
      loseNextReply() {
        state.repliesToLose++;
      },
      /** Sends again each message that was not acknowledged, as the platform would minutes later. */
      redeliver: () => Promise.all([...unacknowledged].map((again) => again())),
      connections: () => sockets.clients.size,
      async close() {
        dropSockets();
        server.closeAllConnections();
        await new Promise((resolve) => server.close(resolve));
      },
    },
  };
}

/** What chat clients make a link of without being asked. */
export const bareLinks = (text: string): string[] =>
  text.match(/\b[a-z]+:\/\/\S+|\bmailto:\S+|\bwww\.\w\S*|\b[a-z0-9-]+\.(?:com|net|org|io|cn|ru|dev)\b/gi) ?? [];

/** Every object in a JSON value, outermost first. */
export const objectsIn = (value) =>
  typeof value === "object" && value !== null
    ? [...(Array.isArray(value) ? [] : [value]), ...Object.values(value).flatMap(objectsIn)]
    : [];

export function buttonOf(message: Shown, label: string) {
  const button = message.buttons.find((found) => found.label === label);
  if (!button) throw new Error(`The message has no ${label} button:\n${message.text}`);
  return button;
}
