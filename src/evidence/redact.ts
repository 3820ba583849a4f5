import { HINT, isCredential, isSecretName, MASK, maskLine } from "./credentials.js";
import { isJson, scanJson } from "./json/tokens.js";
import { MAX_HELD_CHARS } from "./room.js";

/** Masks credentials as `***`. Keeps the number of lines, and keeps valid JSON valid. */
export function redact(text: string): string {
  if (nextHint(text, 0) < 0) return text;
  if (isJson(text)) return redactJson(text);

  const rest = maskYaml(maskPrivateKeys(text));
  let redacted = "";
  let done = 0;
  for (let hint = nextHint(rest, 0); hint >= 0; hint = nextHint(rest, done)) {
    const start = rest.lastIndexOf("\n", hint) + 1;
    const end = rest.indexOf("\n", hint);
    const line = rest.slice(start, end < 0 ? undefined : end);
    redacted += rest.slice(done, start) + (isJson(line) ? redactJson(line) : maskLine(line));
    done = start + line.length;
  }
  return redacted + rest.slice(done);
}

function nextHint(text: string, from: number): number {
  HINT.lastIndex = from;
  return HINT.exec(text)?.index ?? -1;
}

/** Masks token by token, so no rule can eat a quote. A string is redacted as the text it stands for. */
function redactJson(json: string): string {
  let redacted = "";
  let done = 0;
  let key = "";
  let previous = "";
  // The name that each open list is stored under, as in "Authorization": ["…"]; undefined for an object.
  const listNames: (string | undefined)[] = [];
  scanJson(json, (token, at, isKey) => {
    if (token === "[" || token === "{") listNames.push(token === "[" ? (listNames.at(-1) ?? key) : undefined);
    else if (token === "]" || token === "}") listNames.pop();
    else {
      const value = token[0] !== '"' ? token : token.includes("\\") ? String(JSON.parse(token)) : token.slice(1, -1);
      const isNamedBefore = /^value$/i.test(key) || (previous.startsWith("--") && !value.startsWith("-"));
      const name = isNamedBefore && isSecretName(previous) ? previous : (listNames.at(-1) ?? key);
      const masked = !isKey && isCredential(name, value) ? MASK : redact(value);
      if (masked !== value) {
        redacted += json.slice(done, at) + JSON.stringify(masked);
        done = at + token.length;
      }
      if (isKey) key = value;
      else previous = value;
      return;
    }
    key = previous = "";
  });
  return redacted + json.slice(done);
}

const PRIVATE_KEY =
  /(-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----)((?:(?!-----)[\s\S]){0,16000})(?=(-----END)?)/g;

function maskPrivateKeys(text: string): string {
  return text.replace(PRIVATE_KEY, (_, begin: string, body: string, end?: string) => {
    // Each line may carry a log prefix, and a key that was cut off is followed by other text.
    const masked = body.replace(/\\u\w{4}|\\.|[A-Za-z0-9+/=]+/g, (run, at: number) => {
      const endsLine = /^(?:[\r\n]|\\+[rn]| ?$)/.test(body.slice(at + run.length, at + run.length + 4));
      return run[0] !== "\\" && (run.length >= 40 || (end && endsLine)) ? MASK : run;
    });
    return begin + masked;
  });
}

const NAMED_VALUE = /(\bname"?: "?([\w.-]{1,100})"?,?\r?\n[ \t]*"?value"?: ["']?)([^\r\n]*?)(?=["']?,?\r?$)/gm;
const BLOCK_SCALAR = /^( *)([\w.-]{1,100}): [|>][+-]?\r?\n(?:\1 [^\n]*(?:\n|$)){1,1000}/gm;

/** Values that stand on a later line than their name. */
function maskYaml(text: string): string {
  if (!/\n[ \t]*"?value"?: |[|>][+-]?\r?\n /.test(text)) return text;
  return text
    .replace(NAMED_VALUE, (all, lead: string, name: string, value: string) =>
      isCredential(name, value) ? lead + MASK : all,
    )
    .replace(BLOCK_SCALAR, (block, _, name: string) =>
      isSecretName(name) ? block.replace(/(\n +)(?!-----)\S[^\r\n]*/g, `$1${MASK}`) : block,
    );
}

/** A line longer than this is redacted in parts, split at a space or comma. */
const MAX_BLOCK_CHARS = 1_000_000;
const KEY_CHARS = 16_000;

/** `redact` for a stream. Each block ends where no credential can be split. */
export async function* redactStream(chunks: AsyncIterable<string>): AsyncGenerator<string> {
  let pending = "";
  // What is small enough to be digested as JSON is redacted in one piece, so that it stays JSON.
  let least = MAX_HELD_CHARS;
  for await (const chunk of chunks) {
    pending += chunk;
    if (pending.length < Math.max(least, chunk.includes("\n") ? 4 * KEY_CHARS : MAX_BLOCK_CHARS)) continue;
    least = 0;
    const end = safeEnd(pending);
    yield redact(pending.slice(0, end));
    pending = pending.slice(end);
  }
  yield redact(pending);
}

function safeEnd(text: string): number {
  // A name and its value, or the lines of a private key, must stay in one block.
  const from = text.length - KEY_CHARS;
  const tail = text.slice(from);
  const key = tail.lastIndexOf("-----BEGIN ");
  const lines = tail.slice(0, key < 0 ? undefined : key);
  const breaks = [...lines.matchAll(/\n(?=\S)|\n(?= *(?:- |"name"))/g)];
  const found = [
    breaks.at(-1)?.index ?? -1,
    lines.lastIndexOf("\n"),
    lines.lastIndexOf(","),
    lines.lastIndexOf(" "),
  ].find((at) => at >= 0);
  return from + (found === undefined ? lines.length : found + 1);
}
