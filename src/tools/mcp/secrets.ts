import { redact } from "../../evidence/redact.js";
import { toPlainText } from "../../evidence/text.js";
import { type AnyServer, reread } from "./config.js";

export type Mask = (text: string) => string;

const SECRET_NAME = /key|token|secret|pass|pwd|credential|auth|cookie/i;

/**
 * `redact`, which also hides a server's `env`, header and query values and its client secret. Each is replaced by its name, so the text can
 * still be followed.
 */
export function maskFor(...versions: AnyServer[]): Mask {
  const named = versions.flatMap(({ env, headers, url, oauth }) => [
    ...Object.entries({ ...env, ...headers, clientSecret: oauth?.clientSecret ?? "" }),
    ...(url ? new URL(url).searchParams : []),
  ]);
  const labels = new Map<string, string>();
  for (const [name, value] of named) {
    // Hiding a short, plain value, such as DEBUG=1, would garble every message.
    if (value.length < (SECRET_NAME.test(name) ? 3 : 8)) continue;
    for (const spelling of spellingsOf(value.trim())) labels.set(spelling, `[${name}]`);
  }
  const longestFirst = [...labels].sort(([a], [b]) => b.length - a.length);
  return (text) =>
    redact(longestFirst.reduce((masked, [secret, label]) => masked.replaceAll(secret, () => label), toPlainText(text)));
}

/** A server may quote a secret that has been replaced since. */
const REMEMBERED_VERSIONS = 8;

/** `current` gives the server with its secrets as they are now, and `mask` hides those that it has given. */
export function followSecrets<Server extends AnyServer>(server: Server): { current(): Server; mask: Mask } {
  let versions = [server];
  let mask = maskFor(server);
  const secretsOf = ({ env, headers, oauth }: AnyServer = {}) => JSON.stringify([env, headers, oauth?.clientSecret]);
  return {
    current() {
      const now = reread(server);
      if (secretsOf(now) === secretsOf(versions[0])) return now;
      versions = [now, ...versions].slice(0, REMEMBERED_VERSIONS);
      mask = maskFor(...versions);
      return now;
    },
    mask: (text) => mask(text),
  };
}

/** A server may quote only the token of `Bearer …`, the password of a URL, or one line of a key, and may escape it. */
function spellingsOf(value: string): string[] {
  const token = /^(?:bearer|basic|token|apikey) +(\S+)$/i.exec(value)?.[1];
  const password = URL.canParse(value) ? new URL(value).password : undefined;
  const lines = value.split(/\r?\n/).filter((line) => line.length >= 16);
  return [value, token, password, ...lines].flatMap((part) =>
    part ? [part, JSON.stringify(part).slice(1, -1), encodeURIComponent(part.toWellFormed())] : [],
  );
}
