import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

/** What the model is to say, in no provider's words. */
export interface Answer {
  text?: string;
  /** `args` is the raw text. */
  calls?: { name: string; args: string; id?: string }[];
  /** The reply has reasoning, which is sealed as `signature`. */
  thinks?: true;
  /** The output limit ends the reply. */
  cutOff?: true;
  /** The stream reports an overload after this many events. */
  failAfter?: number;
  /** The stream ends, or falls silent, after this many events. */
  endAfter?: number;
  stallAfter?: number;
}

export interface Failure {
  status: number;
  message: string;
}

export type Step = Answer | Failure | "silence";

/** An answer as a provider words it. */
export interface Turn {
  text: string;
  calls: { name: string; args: string; id: string }[];
  signature: string | undefined;
  cutOff: boolean;
}

/** Every reply counts these tokens. `input` holds the cached and the written, and `output` the thinking. */
export const USAGE = { input: 1_000, cached: 600, written: 300, output: 100, thinking: 70 };

export interface Protocol<Body> {
  /** Matches the path of a request that it serves. */
  route: RegExp;
  keyOf(headers: IncomingHttpHeaders): string | undefined;
  isStream(body: Body, path: string): boolean;
  /** Why the provider would answer 400. `signatures` are those that it still accepts. */
  faults(body: Body, signatures: ReadonlySet<string>, headers: IncomingHttpHeaders): Iterable<string>;
  /** Its words for a request that does not fit. */
  overflow: string;
  error(failure: Failure): unknown;
  reply(turn: Turn, body: Body): unknown;
  streamType: string;
  events(turn: Turn, body: Body): (string | Buffer)[];
  errorEvent(message: string): string | Buffer;
}

interface Options {
  /** In characters of the request. */
  window?: number;
}

let signaturesMade = 0;

/** A provider on loopback that plays `script`, and then answers "done". A refused request uses up no step. */
export async function serve<Body>(
  protocol: Protocol<Body>,
  script: readonly Step[],
  { window = Infinity }: Options = {},
) {
  const requests: { path: string; headers: IncomingHttpHeaders; key: string | undefined; body: Body }[] = [];
  const refusals: string[] = [];
  const signatures = new Set<string>();
  let steps = 0;

  async function handle(request: IncomingMessage, response: ServerResponse) {
    const send = (status: number, body: unknown) =>
      response.writeHead(status, { "content-type": "application/json", "retry-after": "0" }).end(JSON.stringify(body));
    const fail = (failure: Failure) => send(failure.status, protocol.error(failure));
    const { url: path = "", headers } = request;
    if (!protocol.route.test(path)) return fail({ status: 404, message: `No route ${path}` });
    const body = (await json(request)) as Body;
    requests.push({ path, headers, key: protocol.keyOf(headers), body });

    const text = JSON.stringify(body);
    const [refusal] = [
      ...(/(?<!\\)\\ud[89a-f]/.test(text) ? ["The request body is not valid JSON: no low surrogate in string"] : []),
      ...protocol.faults(body, signatures, headers),
      ...(text.length > window ? [protocol.overflow] : []),
    ];
    if (refusal) {
      refusals.push(refusal);
      return fail({ status: 400, message: refusal });
    }

    const step = script[steps++] ?? { text: "done" };
    if (step === "silence") return;
    if ("status" in step) return fail(step);
    const turn = {
      text: step.text ?? "",
      calls: (step.calls ?? []).map((call, index) => ({ id: `call_${steps}_${index}`, ...call })),
      signature: step.thinks && `SEALED${++signaturesMade}x`,
      cutOff: step.cutOff ?? false,
    };
    if (turn.signature) signatures.add(turn.signature);
    if (!protocol.isStream(body, path)) return send(200, protocol.reply(turn, body));

    response.writeHead(200, { "content-type": protocol.streamType });
    const events = protocol.events(turn, body).slice(0, step.failAfter ?? step.endAfter ?? step.stallAfter);
    for (const event of events) response.write(event);
    if (step.failAfter !== undefined) response.write(protocol.errorEvent(`Overloaded for ${protocol.keyOf(headers)}`));
    if (step.stallAfter === undefined) response.end();
  }

  const server = createServer(handle);
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    refusals,
    signatures,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}

export const bearerOf = ({ authorization }: IncomingHttpHeaders) => authorization?.replace(/^Bearer /, "");

export const unknownFields = (body: object, known: readonly string[]) =>
  Object.keys(body).filter((field) => !known.includes(field));

/** As a stream cuts text: into words and the spaces between them. */
export const piecesOf = (text: string): string[] => text.match(/\s+|\S{1,8}/g) ?? [];

export const sse = (event: { type: string }) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;

/** What a provider that parses arguments makes of those that the output limit cut short. */
export const completed = (args: string) => JSON.parse(args.endsWith("}") ? args : `${args}"}`);

export const TOOL_NAME = /^[\w-]{1,64}$/;
