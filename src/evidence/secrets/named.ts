import { fits, followsItsName, looksGenerated, SECRET_WORD, secrecyOf } from "../credentials.js";
import { matchAt, type Report, type Span } from "./span.js";
import { type Key, QUOTE, readCredential } from "./values.js";

/** A secret name, where it stands. */
interface Place extends Key {
  text: string;
  /** Where the name starts, and where it ends with its quote. */
  start: number;
  end: number;
  lineEnd: number;
}

/** Reports the credential that belongs to a name, if they stand in this form, and returns where it ends. */
type Form = (place: Place, report: Report) => number | undefined;

const NAME_END = new RegExp(String.raw`(?:${SECRET_WORD})[\w.-]{0,60}`, "gi");
const NAME_START = /(?<=([\w.-]{0,80}))/y;
/** The letters of an escape, such as `\n` or `%22`, that stands right before a name. */
const ESCAPE_LETTERS = /(?<=\\)(?:x2[27]|u00\w\w|[nrt])|(?<=%)[2-5][\dA-F]/y;
const NAME_CLOSE = new RegExp(String.raw`(""(?=:)|${QUOTE}|)(?:\]|%5D|>>)?`, "y");
const LEAD_CHARS = 160;

/** Finds the values of the secret names between `from` and `lineEnd`. A value may stand on another line. */
export function findNamed(text: string, from: number, lineEnd: number, report: Report): void {
  const line = text.slice(0, lineEnd);
  for (let at = from, match = matchAt(NAME_END, line, at); match; match = matchAt(NAME_END, line, at)) {
    at = match.index + match[0].length;
    let start = match.index - (matchAt(NAME_START, line, match.index)?.[1]?.length ?? 0);
    start += matchAt(ESCAPE_LETTERS, line, start)?.[0].length ?? 0;
    const name = line.slice(start, at);
    const secrecy = name.endsWith(".") ? undefined : secrecyOf(name);
    if (!secrecy) continue;

    const before = line.slice(Math.max(0, start - LEAD_CHARS), start);
    const lead = before.slice(before.lastIndexOf("\n") + 1);
    const [close = "", quote = ""] = matchAt(NAME_CLOSE, line, at) ?? [];
    const place = { text, start, end: at + close.length, lineEnd, name, secrecy, lead, quote, separator: "" };
    for (const form of FORMS) {
      const end = form(place, report);
      if (end === undefined) continue;
      at = Math.max(at, Math.min(end, lineEnd));
      break;
    }
  }
}

const SEPARATOR =
  /[ \t]{0,40}(?:=>|->(?= )|: [a-zA-Z]{3,6} =(?= ["'])|[:?+]=|=(?!=)|:(?!:)|：|%3[DA]|\\u003d)[ \t]{0,80}/iy;

/** `password=…`, `"token": "…"`, `user[password]=…`, `Authorization:[Basic …]`. */
const assigned: Form = (place, report) => {
  const separator = matchAt(SEPARATOR, place.text, place.end)?.[0];
  return separator ? readAt(place.end + separator.length, { ...place, separator }, report) : undefined;
};

const NAME_LABEL = new RegExp(
  String.raw`(?<=(?:name|key)${QUOTE}{0,2}\s{0,20}(?:=>|[:=>])\s{0,20}${QUOTE}{0,2})`,
  "iy",
);
const VALUE_LABEL = String.raw`(?:parameter|string)?value(""(?=:)|${QUOTE}|)([ \t]{0,20}(?:=>|[:=>])[ \t]{0,20})(?![ \t]|\{\W{0,3}stringValue)`;
/** Finds the `value` that follows a `name`. The search stops at the end of the record and at the next name. */
const VALUE_AFTER = new RegExp(
  String.raw`(?:(?!name\W{0,3}[:=]|/>|valueFrom)(?:[^}]|\}(?=\n\{"log"))){0,400}?` +
    String.raw`(?:(?<![\w/-])|(?<=\\[nt]|\\x22|%22))${VALUE_LABEL}`,
  "iy",
);
const VALUE_BEFORE = new RegExp(
  String.raw`(?<=(?:[{(]\s{0,40}|- |<\w{1,20} )${QUOTE}?${VALUE_LABEL}((?:(?!- |name\W{0,3}[:=])[^{}<>]){1,400})(?:name|key)[^\w\n]{1,12})`,
  "iy",
);
const ONLY_FIELD = new RegExp(String.raw`\s?[:=]\s?\{\s{0,80}${QUOTE}?${VALUE_LABEL}`, "iy");

/** `name: DB_PASSWORD` beside `value: …`, in YAML, XML, JSON or a printed struct, on one line or on several. */
const paired: Form = (place, report) => {
  const { text, start, end } = place;
  const isNamed = matchAt(NAME_LABEL, text, start) !== null;
  const after = matchAt(isNamed ? VALUE_AFTER : ONLY_FIELD, text, end);
  const before = isNamed && !after ? matchAt(VALUE_BEFORE, text, start) : null;
  const [label = "", quote = "", separator = "", between = ""] = after ?? before ?? [];
  if (!separator || label.split("\n").length > 4) return undefined;

  const at = after ? end + label.length : text.lastIndexOf(between, start - between.length);
  const lineEnd = endOfLine(place, at);
  if (separator.trim() === ">") return readElement(at, { ...place, lineEnd }, report);
  const lineStart = text.slice(Math.max(0, at - LEAD_CHARS), at).replace(/^[\s\S]*\n/, "");
  const lead = lineStart.replace(/value\W*$/i, "");
  // In a flow mapping a comma ends the value, and elsewhere the line does.
  const isOwnLine = /\n|\\n/.test(label) || between.includes("\n");
  const key = {
    lead: isOwnLine && !lead.endsWith("  ") ? "" : lead,
    separator: isOwnLine || quote ? separator : "=",
    quote,
  };
  return readAt(at, { ...place, ...key, lineEnd }, report);
};

/** `<password>…</password>` and `<entry key="password">…</entry>`. */
const element: Form = (place, report) => {
  const isOpening = /<(?:\w{1,40}:)?$/.test(place.lead) || (place.quote && /(?:name|key)=\\*["']$/.test(place.lead));
  const tagEnd = isOpening && matchAt(/(?: [^<>\n]{0,200})?>/y, place.text, place.end);
  return tagEnd ? readElement(place.end + tagEnd[0].length, place, report) : undefined;
};

function readElement(at: number, { text, secrecy }: Place, report: Report): number | undefined {
  const content = /(<!\[CDATA\[(?=.{1,400}?\]\]>)|\s{0,200})((?<=\[).+?(?=\]\]>)|[^<\s][^<\n]*(?=\s{0,200}<\/))/y;
  const [, opening = "", value = ""] = matchAt(content, text, at) ?? [];
  if (!fits(secrecy, value)) return undefined;
  return reportAt(at + opening.length, { from: 0, to: value.length }, report);
}

const COMMA = new RegExp(String.raw`,[ \t]{0,8}(?=(?:b|u|<<)?${QUOTE})`, "y");

/** `['--password', '…']` and `(b'authorization', b'…')`. */
const listed: Form = (place, report) => {
  const { text, end, name, lead, quote } = place;
  const comma = matchAt(quote ? COMMA : /, ?/y, text, end)?.[0];
  if (!comma || (!quote && !name.startsWith("--") && !lead.endsWith("{"))) return undefined;
  const rest = text.slice(end + comma.length, place.lineEnd);
  const value = readCredential(rest, { ...place, separator: "=" });
  // In `"type":"password","id":…` the next string is a key.
  if (!value || matchAt(/\\*["']\s?(?::|=>)/y, rest, value.to)) return undefined;
  const isCall = /\w\(\\*["']$/.test(lead) && matchAt(/\\*["']\s?\)/y, rest, value.to) !== null;
  const isSure = isCall || (/authorization$/i.test(name) && value.from > 3);
  if (!isSure && !followsItsName(name, rest.slice(value.from, value.to))) return undefined;
  return reportAt(end + comma.length, value, report);
};

const DIRECTIVE =
  /(?:\b(?:ENV|ARG|[Ss]et[Ee]nv|setx|\w+_param|(?:add|set)[_-]header|header_up|[Hh]eader (?:always )?(?:set|add)|(?:config|configure) set|set -[gxU]+)|\blogin \S+)[ \t]+["']?$|_set_header[ \t]+$/;

/** `--password …`, `ENV DB_PASSWORD …`, `proxy_set_header Authorization …`, and a row of a table. */
const spaced: Form = (place, report) => {
  const { text, end, name, secrecy, lead, quote } = place;
  const gap = matchAt(
    /[ \t]{1,80}(?:(?:is|was|to|[|│]|(?:for \S{1,80}|\(\w{1,20}\)) ?[:=])[ \t]{1,80})?/iy,
    text,
    end,
  )?.[0];
  if (!gap) return undefined;
  const rest = text.slice(end + gap.length, place.lineEnd);
  const value = readCredential(rest, { ...place, quote: "", separator: " " });
  if (!value) return undefined;

  const word = rest.slice(value.from, value.to);
  const isSetting = !gap.trim() && (/^--?[a-z]/i.test(name) ? !quote : DIRECTIVE.test(lead));
  const isAlone = !lead.trim() && matchAt(/["']?;?\s*$/y, rest, value.to) !== null && /\w_|^(?:bind|root)pw/.test(name);
  const hasScheme = /authorization$/i.test(name) && /^["']?(?:Basic|Bearer) /.test(rest) && /.[A-Z\d]/.test(word);
  // In a sentence, only the value can tell.
  const isEvident = (secrecy === "password" ? /^[^\s(]*\d/ : /^(?=\D*\d)(?=.*[A-Za-z])[\w+/=]{20,}$/).test(
    word.slice(0, 200),
  );
  const isCredential =
    isSetting || (secrecy !== "doubtful" && (isAlone || hasScheme || (isEvident && looksGenerated(word))));
  return isCredential ? reportAt(end + gap.length, value, report) : undefined;
};

/** The end of a line, also of one that Docker's log file wraps in JSON. */
const LINE_BREAK = /[ \t]{0,8}(?:\\n"[^\n]{0,200})?\r?\n/y;

/** A flag, a header or the start of a list on one line, and its value on the next. */
const continued: Form = (place, report) => {
  const { text, end, name, lead, quote } = place;
  const opening = matchAt(quote ? /,|\s?: ?\[?/y : /: \[| ?\\(?=\r?\n)|/y, text, end)?.[0];
  const lineBreak = opening !== undefined && matchAt(LINE_BREAK, text, end + opening.length)?.[0];
  if (!lineBreak) return undefined;

  const next = end + opening.length + lineBreak.length;
  const line = text.slice(next, endOfLine(place, next));
  const prefix = opening.endsWith("\\") ? 0 : prefixLength(lead.replace(/\\*["']$/, ""), line);
  if (prefix === undefined) return undefined;
  const at = prefix + (matchAt(/[ \t]*/y, line, prefix)?.[0].length ?? 0);
  const rest = line.slice(at);
  const value = readCredential(rest, { ...place, lead: "", separator: "=" });
  if (!value || !matchAt(/\\*["']?,?[ \\]*(?:n"|\r?$)/y, rest, value.to)) return undefined;
  const isValue = opening.includes(":") || followsItsName(name, rest.slice(value.from, value.to));
  return isValue ? reportAt(next + at, value, report) : undefined;
};

const DEFAULT = /\s{0,20}\{[^}]{0,400}?\n\s{0,20}default {0,40}= {0,8}/y;

/** The default of a Terraform variable. */
const declared: Form = (place, report) => {
  const label = place.lead.endsWith('variable "') && matchAt(DEFAULT, place.text, place.end)?.[0];
  if (!label) return undefined;
  const at = place.end + label.length;
  return readAt(at, { ...place, quote: "", separator: "=", lineEnd: endOfLine(place, at) }, report);
};

const FORMS = [assigned, element, paired, declared, listed, spaced, continued];

function readAt(at: number, place: Place, report: Report): number | undefined {
  const rest = place.text.slice(at, place.lineEnd);
  if (/^[|>][+-]?\d?(?:\s*$|\\n")/.test(rest)) return readBlock(place, report);
  const value = readCredential(rest, place);
  return value && reportAt(at, value, report);
}

const MAX_BLOCK_CHARS = 64_000;

/** The lines of a block scalar in YAML: those that are indented further than its key. */
function readBlock(place: Place, report: Report): number {
  const { text, lead, lineEnd } = place;
  const prefix = lead.replace(/\\*["']$/, "").replace(/- $/, "  ");
  const indent = prefix.length - prefix.trimEnd().length;
  for (let at = lineEnd + 1; at < Math.min(text.length, lineEnd + MAX_BLOCK_CHARS); ) {
    const line = text.slice(at, endOfLine(place, at));
    const start = prefixLength(prefix, line);
    if (start === undefined) break;
    const [, space = "", content = ""] =
      matchAt(lead.includes('"') ? /( *)([^\\"]*)/y : /( *)([^\r]*)/y, line, start) ?? [];
    if (content && space.length <= indent) break;
    if (content && !content.startsWith("-----")) {
      report({ from: at + start + space.length, to: at + start + space.length + content.length });
    }
    at += line.length + 1;
  }
  return lineEnd;
}

/** How much of `line` repeats `lead`, apart from numbers and indentation, as the prefix of a log does. */
function prefixLength(lead: string, line: string): number | undefined {
  let at = 0;
  for (const [part] of lead.trimEnd().matchAll(/\d[\d.]*|\s+|./g)) {
    const found = matchAt(/\d[\d.]*|\s+|./y, line, at)?.[0] ?? "";
    if (kindOf(found) !== kindOf(part)) return undefined;
    at += found.length;
  }
  return at;
}

const kindOf = (part: string) => (/^\d/.test(part) ? "0" : /^\s/.test(part) ? " " : part);

/** The end of the line that holds `at`. Another line than the name's is read only so far. */
function endOfLine({ text, start, lineEnd }: Place, at: number): number {
  if (at >= start && at <= lineEnd) return lineEnd;
  const line = text.slice(at, at + MAX_BLOCK_CHARS);
  const end = line.indexOf("\n");
  return at + (end < 0 ? line.length : end);
}

function reportAt(offset: number, { from, to, quote }: Span, report: Report): number {
  report({ from: offset + from, to: offset + to, quote });
  return offset + to;
}
