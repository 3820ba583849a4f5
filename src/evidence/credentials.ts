export const MASK = "***";

const SECRET_WORD = String.raw`pass(?:word|wd|phrase|code)?|pwd|secret|token|credentials?|auth|authorization|cookie|(?:api|app|access|secret|private|account|client|signing|encryption|license|master|auth|routing|subscription)[_. -]?key|secret_key_base|key-data|tls\.key|dockerconfigjson|密码|密钥|口令`;
const ENDS_IN_SECRET_WORD = new RegExp(`(?:${SECRET_WORD})$`, "i");
// A page token is how a model asks for more, and the others name a secret or are ordinary words.
const HARMLESS_NAME =
  /(?:page|next|continuation|pagination|cancellation|eos|bos|pad|per)[_.-]?token$|(?:existing|pull)[_.-]?secret$|(?:by|com|sur|proxy_|fastcgi_|uwsgi_)pass$|^routing.?key$/i;
const PLACEHOLDER = /^(?:|nil|undefined|<[^>]*>?|\$\{.*|\$\(.*|\{\{.*|\$[A-Z_]+|\*+)$/;

/** Whether `value`, stored under `name`, is a credential. */
export function isCredential(name: string, value: string): boolean {
  if (!isSecretName(name) || PLACEHOLDER.test(value) || /^(?:true|false|null|none|yes|no)$/i.test(value)) return false;
  if (/^(?:old)?pwd$/i.test(name)) return !/^(?:\/|[A-Z]:\\)/.test(value);
  if (/^pass$/i.test(name)) return !/^(?:\d{1,3}$|Test)/.test(value);
  if (/(?:auth|credentials?)$/i.test(name)) return value.length >= 8 && !/^(?:\/|[A-Za-z][a-z_-]*$)/.test(value);
  return true;
}

export function isSecretName(name: string): boolean {
  const end = name.slice(-40);
  return ENDS_IN_SECRET_WORD.test(end) && !HARMLESS_NAME.test(end);
}

const KEY_SHAPES = [
  String.raw`eyJ[\w-]{8,}\.[\w-]{2,}\.[\w-]*`, // JSON web token
  "(?:AKIA|ASIA)[A-Z0-9]{16}",
  "LTAI[A-Za-z0-9]{12,}",
  String.raw`AIza[\w-]{35}`,
  String.raw`ya29\.[\w-]{20,}`,
  "(?:gh[pousr]|npm|hf|gsk|whsec|dop_v1|[sr]k_live|[sr]k_test)_[A-Za-z0-9]{20,}",
  String.raw`(?:github_pat_|glpat-|glsa_|dckr_pat_|pypi-AgE|hv[sb]\.)[\w-]{20,}`,
  String.raw`(?:xox[abeprs]|xapp)-[\w-]{10,}`,
  String.raw`sk-(?=[\w-]{0,200}[A-Za-z0-9]{16})[\w-]{20,}`,
  String.raw`SG\.[\w-]{16,}\.[\w-]{16,}`,
].join("|");

// In these two lists a pattern's first group stays, and the rest of its match is the credential.
const BEFORE_HOST: readonly RegExp[] = [
  // The password may hold "@", so it runs to the last one before the host. Digits and a slash are a port and a path.
  /(:\/\/[^\s:/"'<>]{0,200}:)(?!\d+[/?,])[^\s/"<>]{1,500}(?=@)/g,
  /(:\/\/[^\s:/@"'<>[]{0,200}:)(?!\d+[/?,]|\$?\{)[^\s@"<>]{1,200}(?=@[\w.-]+(?::\d|\/|\s|$))/g,
  /(:\/\/)[\w-]{20,200}(?=@)/g,
  /((?<![\w.-])[\w.-]{1,64}:)(?!\/\/)[^\s:"'=][^\s:"']{0,200}(?=@(?:tcp[46]?|unix|cloudsql)?\(|@\/\w)/g,
  /((?:^|[\s="'])[\w.-]{1,64}:)(?!\/\/)[^\s:"'/]{1,200}(?=@(?!sha\d)[\w.-]+:\d{2,5}\b)/g,
  /((?:jdbc:oracle:\w+:|sqlplus )\w+\/)[^\s@"]{1,200}(?=@)/g,
];
const ELSEWHERE: readonly RegExp[] = [
  /(\bbearer +)(?=[\w.~+/-]{0,40}\d|[\w.~+/-]{20})[\w.~+/-]{6,}=*/gi,
  /([?&;](?:key|sig|signature|x-amz-signature|x-goog-signature)=)[\w%+/=.-]{16,}/gi,
  /(hooks\.slack\.com\/services\/|\/bot\/v2\/hook\/|discord\.com\/api\/webhooks\/|api\.telegram\.org\/bot)[\w/:-]+/g,
  /(\b(?:mysql\w*|mariadb\S{0,10}) (?:[^|;&\n]{0,200}? )?-p['"]?)[^\s"'\\]+/g,
  /(\b(?:(?:sshpass|docker login|mongo\w*) (?:[^|;&\n]{0,200}? )??-p|redis-cli (?:[^|;&\n]{0,200}? )?-a) +['"]?)[^\s"'\\]+/g,
  /(\bcurl (?:[^|;\n]{0,500}? )?(?:-u *|--user[ =])['"]?[^\s:"']{0,100}:)[^\s"'\\]+/g,
  /(\b(?:identified (?:with \w+ )?by|(?:with|encrypted|login) password|(?:user|role) \S{1,64} password) +')[^'\n]+/gi,
  /(\b(?:requirepass|masterauth) +"?)(?!is\b)[^\s"\\]+/g,
  /(<[\w:-]{0,40}(?:password|secret|token|apikey)>)[^<\n]+(?=<\/)/gi,
  new RegExp(String.raw`((?<![\w-])|\\n)(?:${KEY_SHAPES})`, "g"),
];

const ANY_ELSEWHERE = new RegExp(ELSEWHERE.map(({ source }) => source).join("|"), "i");

/** Matches every line in which `maskLine` could find something. Grouped by first letter, it is a third faster. */
export const HINT =
  /@|密[码钥]|口令|_pat_|a(?:uth|[ks]ia|iza)|bearer|c(?:redential|ookie|url )|do(?:ckerconfigjson|p_v1)|eyj|g(?:h[pousr]_|sk_|lpat-|lsa_)|h(?:ook|f_|v[sb]\.)|identified |k(?:ey|_live|_test)|l(?:ogin |tai)|m(?:ysql|ariadb|ongo)|npm_|p(?:ass|wd|ypi-)|redis-cli|s(?:ecret|ig(?:nature)?=|k-|g\.)|t(?:oken|elegram)|whsec_|x(?:ox|app)|ya29/gi;

// The name's last word, its closing quote if any, and what parts it from the value.
const ASSIGNMENT = new RegExp(
  String.raw`(${SECRET_WORD})(\\{0,7}["']\]?|)([ \t]{0,40}(?:=>|:=|=(?!=)|:(?!:)|：|%3D)[ \t]{0,80}|[ \t]{1,8})`,
  "gi",
);
const OPENING_QUOTE = /(?:\[ ?|b)?(\\{0,7}["'`])/y;
const SCHEME = /(?:Bearer|Basic|Digest|Token|Negotiate|NTLM|ApiKey|Bot|AWS4-HMAC-SHA256) +/iy;

/** Masks the credentials in one line of plain text. */
export function maskLine(line: string): string {
  const mask = (text: string, pattern: RegExp) => text.replace(pattern, `$1${MASK}`);
  const masked = line.includes("@") ? BEFORE_HOST.reduce(mask, line) : line;
  return maskAssignments(ANY_ELSEWHERE.test(masked) ? ELSEWHERE.reduce(mask, masked) : masked);
}

function maskAssignments(line: string): string {
  let masked = "";
  let done = 0;
  ASSIGNMENT.lastIndex = 0;
  for (let match = ASSIGNMENT.exec(line); match; match = ASSIGNMENT.exec(line)) {
    const [, word = "", quote = "", separator = ""] = match;
    const before = line.slice(Math.max(0, match.index - 80), match.index);
    const lead = before.replace(/(?<![\w.-])[\w.-]+$/, "");
    const name = before.slice(lead.length) + word;
    const isFlag = name.startsWith("--") && !quote;
    if (!isSecretName(name) || (!separator.trim() && !isFlag)) continue;

    const value = findValue(line, ASSIGNMENT.lastIndex, { name, lead, quote, separator });
    if (!value || !isCredential(name, line.slice(value.from, value.to))) continue;
    masked += line.slice(done, value.from) + value.mask;
    done = ASSIGNMENT.lastIndex = value.to;
  }
  return masked + line.slice(done);
}

interface Key {
  name: string;
  /** What stands before the name. */
  lead: string;
  quote: string;
  separator: string;
}

function findValue(line: string, start: number, key: Key): { from: number; to: number; mask: string } | undefined {
  const opening = matchAt(OPENING_QUOTE, line, start);
  const from = start + (opening?.[0].length ?? 0);
  const scheme = /authorization$/i.test(key.name) ? (matchAt(SCHEME, line, from)?.[0].length ?? 0) : 0;
  if (opening?.[1]) {
    // In `"msg":"enter password:","n":1` the quote closes a string.
    if (!key.quote && matchAt(/,\s?\\*["']|[}\]]*\s*$|[}\]],/y, line, from)) return undefined;
    return { from: from + scheme, to: closingQuote(line, from, opening[1]), mask: MASK };
  }
  if (key.quote && key.separator.includes(":")) {
    const number = matchAt(/-?\d[\d.eE+-]*/y, line, from)?.[0];
    return number ? { from, to: from + number.length, mask: key.quote + MASK + key.quote } : undefined;
  }
  const length = bareValue(line, from + scheme, key, scheme > 0)?.length;
  return length ? { from: from + scheme, to: from + scheme + length, mask: MASK } : undefined;
}

function bareValue(line: string, from: number, { name, lead, separator }: Key, hasScheme: boolean): string | undefined {
  const read = (pattern: RegExp) => matchAt(pattern, line, from)?.[0].trimEnd();
  if (matchAt(/[<{[(]|\$[{(]|[|>][+-]?\s*$|--/y, line, from))
    return lead.endsWith(";") ? read(/\{[^}]{1,200}\}/y) : undefined;
  if (/cookie$/i.test(name) && matchAt(/[\w.-]{1,100}=/y, line, from)) return read(/[^"'\\\r]+/y);

  const word = read(
    /[?&]$/.test(lead) ? /[^\s"'\\&#]+/y : /(?:[^\s"'\\,;&]|[,;&](?![\s"'\\]|$|[\w .-]{1,40}[=:])){1,8192}/y,
  )?.replace(/(?<![)\]}])[)\]}]+$/, "");
  if (!word || hasScheme) return word;
  if (separator.includes("=")) return /^=\s/.test(separator) && word.includes("=") ? undefined : word;
  // A colon also joins the clauses of an error message, and a flag is also named in help texts.
  const isPassword = /pass|pwd|密|口令/i.test(name);
  const isProse = /^[A-Za-z][a-z]*[.:]?$/.test(word) || word === "EOF" || word.endsWith(":");
  const wordsFollow = matchAt(/[ \t]+[A-Za-z"]+(?![\w.-]{0,40}[=:]\S)/y, line, from + word.length) !== null;
  if (!separator.trim()) return /^(?:-|(?:is|or|and|to|flag|option|must|was|string)$)/.test(word) ? undefined : word;
  if (/^[\s>-]*$/.test(lead)) {
    if (isProse && wordsFollow && !isPassword) return undefined;
    return /^(?:true|false|null)\b/.test(word) ? undefined : read(/(?:[^\r #]| (?![ #])|#){1,8192}/y);
  }
  if (!isProse) return word;
  const isVerdict = /^(?:invalid|incorrect|expired|required|missing|empty|failed|denied|wrong|ok)\b|:$/i.test(word);
  return isVerdict || wordsFollow || !(isPassword || /[_-]/.test(name)) ? undefined : word;
}

/** Where the string that starts at `from` ends. A quote that is escaped more deeply than the opening one is inside it. */
function closingQuote(line: string, from: number, quote: string): number {
  for (let at = line.indexOf(quote, from); at >= 0; at = line.indexOf(quote, at + 1)) {
    let backslashes = 0;
    while (at - backslashes > from && line[at - backslashes - 1] === "\\") backslashes++;
    if (backslashes % (2 * quote.length) === 0) return at;
  }
  return line.endsWith("\r") ? line.length - 1 : line.length;
}

function matchAt(sticky: RegExp, text: string, at: number): RegExpExecArray | null {
  sticky.lastIndex = at;
  return sticky.exec(text);
}
