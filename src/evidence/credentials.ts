export const MASK = "***";

/** How much a name says about its value. The less it says, the more the value itself must look like a credential. */
export type Secrecy = "password" | "token" | "doubtful";

const PASSWORD = "pass(?:word|wd|phrase|code)?|pwd|(?:bind|root|[_.-])pw|密码|口令";
const TOKEN = `secret(?:_?string)?|token|authorization|cookie|(?:api|app|access|secret|private|account|client|signing|encryption|license|master|auth|routing|subscription|shared|hmac|jwt|session|admin|integration|service|unseal|ssh|aes)[_. -]?key|secret_key_base|key[_-]data|tls[_.]key|dockerconfigjson|jsessionid|phpsessid|密钥`;

/** One of these words is in every name that `secrecyOf` knows. */
export const SECRET_WORD = `${PASSWORD}|${TOKEN}|auth|credentials?|key`;

const ENDS_IN_PASSWORD = new RegExp(`(?:${PASSWORD})$`);
const ENDS_IN_TOKEN = new RegExp(`(?:${TOKEN})$`);
// A page token is how a model asks for more, and the others name a secret, count a model's tokens or are ordinary words.
const HARMLESS_NAME =
  /(?:page|next|continuation|pagination|cancellation|eos|bos|pad|per|first|last|output|input|total|fencing)_?token$|has_password$|(?:existing|pull|tls)_?secret$|(?:by|com|sur|proxy_|fastcgi_|uwsgi_|grpc_|first_|second_|render_)pass$|^(?:routing|service)_?key$/;
/** Words that tell one credential from another, as in DB_PASSWORD_PROD. */
const QUALIFIERS =
  /(?:_?\d{1,3}|_(?:prod|production|stag(?:e|ing)|dev|test|qa|uat|live|old|new|current|previous|primary|secondary|ro|rw|admin|root|value|plain|plaintext|raw|b64|base64|hex|enc|encrypted|hash|confirm|confirmation|v\d)){1,3}$/;
/** Words that make a name describe a credential and not hold it, as in PASSWORD_FILE. */
const DESCRIBES =
  /_(?:file|path|dir|name|names|ref|id|ids|uid|arn|url|uri|endpoint|host|addr|address|port|type|kind|mode|method|format|policy|length|len|size|count|total|min|max|ttl|age|at|time|timeout|expiry|expires|expiration|seconds|ms|days|enabled|required|provider|service|server|header|field|env|var|key|user|username|version|error|status|algorithm|hasher|scheme|strategy|encoder|encryption|authentication|reset|prefix|source|store|namespace|issuer|audience)(?:_|$)/;

export function secrecyOf(spelled: string): Secrecy | undefined {
  const whole = spelled
    .slice(-80)
    .replace(/([a-z\d])(?=[A-Z])/g, "$1_")
    .replace(/[ .[\]-]+/g, "_")
    .replace(/_$/, "")
    .toLowerCase();
  const name = whole.replace(QUALIFIERS, "");
  if (HARMLESS_NAME.test(name)) return undefined;
  if (ENDS_IN_PASSWORD.test(name)) return /^(?:pass|(?:old)?pwd)$/.test(whole) ? "token" : "password";
  if (ENDS_IN_TOKEN.test(name)) return "token";
  if (/(?:auth|credentials?|passwords|(?:api|access|auth)_?(?:key|token)s)$/.test(name) && name === whole)
    return "doubtful";

  // Any word may follow, as in API_KEY_STRIPE, but outside the environment such a name is more often a file's or a job's.
  if (!/^[A-Z\d_]+$/.test(spelled)) return undefined;
  const [, word, rest = ""] = /(?:^|_)(password|passwd|secret|token|(?:api|access)_?key)(_.*)/.exec(name) ?? [];
  if (!word)
    return /(?<!public|partition|sort|cache|primary|foreign|object|idempotency)_key$/.test(name)
      ? "doubtful"
      : undefined;
  return DESCRIBES.test(rest) ? undefined : word.startsWith("pass") ? "token" : "doubtful";
}

const anyOf = (patterns: readonly RegExp[]) => new RegExp(`^(?:${patterns.map(({ source }) => source).join("|")})$`);

/** What stands in the place of a value: nothing, a switch, a reference, or another program's mask. */
const NO_VALUE = anyOf([
  /|\*+|\*{3}["'].*|\?|%[sv]|\$\d{1,2}|\d+ bytes|\[\]|\{\}/,
  /\$\{.*|\$\(.*|\{\{.*|\$[A-Z_]+|\$[a-z]+_[a-z_]+|%[A-Z_]+%/,
  /<(?:[a-z][a-z_ -]*|[A-Z_-]+)>|<(?:set|not|no)(?: .*)?/,
]);
const NO_VALUE_WORD =
  /^[([]?(?:nil|null|none|undefined|true|false|yes|no|unset|not set|empty|redacted|filtered|hidden|masked|protected|sensitive(?: value)?)[)\]]?$/i;

/** Error names and codes, which often follow a word such as "token" in a message. They are never masked. */
const FAILURE = anyOf([
  /(?:[a-z]\w*\.)*(?:[A-Z][A-Za-z]*(?:[.$]|::))*[A-Z][A-Za-z]*(?:Exception|Error)(?:[:(].*)?/,
  /E(?:CONN[A-Z]+|TIMEDOUT|NOTFOUND|AI_[A-Z]+|ACCES|PERM|NOENT|PIPE|(?:HOST|NET)UNREACH|OF|PROTO|MFILE|NOSPC|ROFS)/,
  /ERR_[A-Z_]+|Errno -?\d+|SQLSTATE\b.*|[A-Z_]+_(?:ERROR|FAILED|EXPIRED|DENIED|INVALID|EXCEEDED|NOT_FOUND)/,
]);

/** Values that are never tokens. They may still be passwords, because people choose those. */
const NO_TOKEN = anyOf([
  /-?\d{1,5}|\d+\/\d+|-?\d+\.\d+(?:e-?\d+)?|(?:\d+(?:\.\d+)? ?(?:[nuµm]?s|[mhd%]|[kKMG]i?B))+/, // a count, a duration, a size
  /\d{4}-\d\d-\d\d(?:[T ][\d:.,]+(?:Z|[+-][\d:]+)?)?/,
  /v?\d+(?:\.\d+){1,3}(?:[-+][\w.-]{1,24}|:\d{1,5})?|[a-z][a-z\d.-]*:\d{2,5}(?:\/[\w/.-]*)?/, // a version, an address
  /[a-z][a-z\d+]*:\/\/.*|arn:aws.*/, // other rules find a credential inside these
  /[.~]{0,2}\/(?:[a-z\d/._?=-]*|(?:etc|var|run|home|usr|opt|tmp|srv|mnt|app|root|Users)\/.*)|[A-Z]:\\.*/, // a path
  /[a-z][a-z\d-]*\/[a-z][a-z\d.-]*/, // namespace/name
  /HTTP\/[\d.]+|0x[\da-fA-F]{1,8}|[A-Z]{1,6}-?\d{3,6}|(?:invalid|unauthorized|expired|access|insufficient)_[a-z_]+/, // an error code
  /(?:un)?(?:authori[sz]ed|authenticated|available|known)|(?:in)?valid|expired|missing|denied|failed|required|(?:en|dis)abled|ok|Test[A-Z]\w*/,
  /(?=.* ).*\b(?:[Ff]ailed|[Ee]rror|[Ii]nvalid|expired|denied|refused|missing|not|timed out)\b.*|\W*/, // a complaint, or a parser's "unexpected token"
]);

/** Only this many characters of a value are examined. */
export const JUDGED_CHARS = 200;

/** Whether `value`, stored under `name`, is a credential. */
export function isCredential(name: string, value: string): boolean {
  const secrecy = secrecyOf(name);
  return secrecy !== undefined && fits(secrecy, value);
}

/** Whether `whole` may be a credential under a name of this secrecy. */
export function fits(secrecy: Secrecy, whole: string): boolean {
  const value = whole.slice(0, JUDGED_CHARS);
  if (NO_VALUE.test(value) || NO_VALUE_WORD.test(value) || FAILURE.test(value)) return false;
  if (secrecy === "password") return true;
  return (
    !NO_TOKEN.test(value) && (secrecy === "token" || (value.length >= 8 && /\D/.test(value) && looksGenerated(value)))
  );
}

/** Words, however they are joined. A part of a lower-case name may be short noise, as in a pod's. */
const WORDS =
  /^(?:[A-Z]?[a-z]+(?:[A-Z][a-z]{2,})*|[A-Z]+)(?:[ _.:,/'-]{1,2}(?:[A-Z]?[a-z]+(?:[A-Z][a-z]{2,})*|[A-Z]+))*[.,:;!?]?$/;
const NAME = /^[a-z]+\d?(?:[_.-][a-z\d]{1,10})+$|^[A-Z][A-Z\d]{0,9}(?:_[A-Z\d]{1,10})+$/;
const LONGER_THAN_A_WORD = /^(?:[a-z]{20}|[A-Z]{20})/;

/** Whether `value` is neither words nor a name, nor anything else that is known to be harmless. */
export function looksGenerated(value: string): boolean {
  const start = value.slice(0, JUDGED_CHARS);
  const isWords = (WORDS.test(start) || NAME.test(start)) && !LONGER_THAN_A_WORD.test(start);
  return start.length >= 6 && !isWords && !NO_TOKEN.test(start);
}

/** Whether the second of two neighbours in a list is a credential: a flag's argument, or the value of a header's tuple. */
export function followsItsName(name: string, value: string): boolean {
  const secrecy = /^[\w.-]+$/.test(name) && secrecyOf(name);
  if (!secrecy || !fits(secrecy, value)) return false;
  if (name.startsWith("-")) return !/^-(?:-|[a-z-]+$)/.test(value);
  return secrecy !== "doubtful" && (looksGenerated(value) || /^(?:Bearer|Basic) /.test(value));
}
