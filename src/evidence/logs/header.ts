import { type Severity, severityOfLevel } from "../severity.js";

/** What a container runtime or log viewer put around a line. */
export interface Unwrapped {
  /** The pod, container or service that wrote the line. */
  prefix?: string;
  /** The runtime's own timestamp. */
  stamp?: string;
  /** The line as the program wrote it. */
  body: string;
}

const ENVELOPE =
  /^(?:\[((?:pod\/)[\w./-]{1,300})\] |([a-z][\w.-]{0,80})(?:(?<=[-_]\d+) | {2,})\|(?: |$))?(?:(\d{4}-\d\d-\d\dT[\d:]{8}\.\d{7,9}(?:Z|[+-]\d\d:\d\d))(?: std(?:out|err) [FP])?(?: |$))?/;
const DOCKER_JSON = /^\{"log":"(.*?)(?:\\r)?(?:\\n)?","stream":"std(?:out|err)",.{0,300}?"time":"([^"]+)"\}$/;

export function unwrap(line: string): Unwrapped {
  if (line.startsWith('{"log":"')) {
    const [, body, stamp] = DOCKER_JSON.exec(line) ?? [];
    if (body !== undefined) return { stamp, body: body.replace(/^(?:\\t|\\u0009)+/, "\t") };
  }
  const [envelope = "", pod, service, stamp] = ENVELOPE.exec(line) ?? [];
  return { prefix: pod ?? service, stamp, body: line.slice(envelope.length) };
}

export interface Header {
  /** Where the message starts. 0 when the line has no header. */
  end: number;
  level?: Severity;
  /** The logger or program that the header names. */
  component?: string;
}

// A bracketed group, which may nest once; a part of Python's "LEVEL:logger:"; or a run up to a space or bar.
const FIELD =
  /[\s|]*(\[(?:[^[\]]|\[[^[\]]{0,80}\]){0,200}\]:?|^[A-Z]{4,8}:|(?<=^[A-Z]{4,8}:)[\w.]{1,99}:|[^\s|]{1,200})/y;
const CLOCK = /\d:\d\d?:\d|-\d\d-\d\d\.\d\d\.\d\d|^\[ *\d+\.\d{3,}\]$/;
const DATE = /^\[?(?:\d{2,4}[-/.]\d\d[-/.]\d{2,4}|[12]\d{9}(?:\.\d+|\d{3})?|\d{6})[\],]?$/;
const CALENDAR_WORD = /^(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun),?$/;
const LEVEL = /^[[<(]?(?:\w+:(?=\w+\]))? ?([A-Za-z]{1,13}|警告|错误) *[\]>)]?[:,]?$|^([IWEF])\d{4}$/;
const SEPARATOR = /^(?:-+|:+|[*#>]|=>)$/;
const QUALIFIED_NAME = /^[\w$.]*[a-z][.:_-]+[A-Za-z][\w$.:/-]*$|^[A-Z][a-z]+[A-Z]\w+$/;
const ORDINARY_WORD = /^(?:log|note|system|normal|failure|fine)$/i;
// Headers that always end in a tag: syslog, anything with a process id, klog, logcat, nginx, Python.
const TAGGED_HEADER =
  /[A-Z][a-z]{2} [ \d]?\d [\d:]{8} \S+ [a-z/]\S*:$|\[\d+\]:$|\w:\d+\]$|\d [VDIWEF] \S+:$| \d+#\d+:$|^[A-Z]+:[\w.]+:$/;
// Tags that may hold spaces: syslog's "host Program Name[41] (job[7]):" and logcat's "W/Tag( 41):".
const SPACED_TAG =
  / (?:[\w./@-]+ ((?:[\w.-]+ ){0,3}[\w.-]+)\[\d+\](?: \(\S+\))?|([VDIWEF])\/([\w.$ -]+)\( *\d+\)): +(?=\S)/y;
const MAX_FIELDS = 16;

interface Field {
  text: string;
  end: number;
}

/** Finds where time, level, thread, host and logger end and the message starts, without knowing the format. */
export function readHeader(body: string): Header {
  const fields: Field[] = [];
  FIELD.lastIndex = 0;
  while (fields.length < MAX_FIELDS) {
    const text = FIELD.exec(body)?.[1];
    if (text === undefined) break;
    fields.push({ text, end: FIELD.lastIndex });
  }
  const { count, level } = readTimeAndLevel(fields);
  if (count === 0) return { end: 0 };
  SPACED_TAG.lastIndex = fields[count - 1]?.end ?? 0;
  const [tag, program, letter = "", logger] = (!level && SPACED_TAG.exec(body)) || [];
  if (tag) return { end: SPACED_TAG.lastIndex, level: severityOfLevel(letter), component: program ?? logger };
  const origin = readOrigin(fields.slice(count), body, level !== undefined);
  const end = origin.end ?? fields[count - 1]?.end ?? 0;
  const gap = /^[\s|]*/.exec(body.slice(end))?.[0].length ?? 0;
  // A line that is all header is its own message.
  return { end: end + gap < body.length ? end + gap : 0, level, component: origin.component };
}

/** How many fields reach up to the last time or level, before the words start to read as a sentence. */
function readTimeAndLevel(fields: readonly Field[]): { count: number; level?: Severity } {
  let count = 0;
  let level: Severity | undefined;
  let hasClock = false;
  let words = 0;
  for (const [index, { text }] of fields.entries()) {
    if ((level && hasClock) || words > 2 || /^[{"]|^[\w.]+=/.test(text)) break;
    const stated = level ? undefined : levelIn(text, { hasClock, isFirst: index === count, followsWords: words > 0 });
    const isClock = CLOCK.test(text);
    if (stated) {
      level = stated;
      count = index + 1;
    } else if (isClock || DATE.test(text)) {
      if (words > 0 && (hasClock || level || (isClock && words > 1))) break;
      hasClock ||= isClock;
      count = index + 1;
      words = 0;
    } else if (/^[A-Za-z][a-z]*[:,.]?$/.test(text) && !CALENDAR_WORD.test(text)) words++;
  }
  return { count, level };
}

/** Capitals or brackets mark a level anywhere in a header. Without them it must stand right after the time. */
function levelIn(
  field: string,
  place: { hasClock: boolean; isFirst: boolean; followsWords: boolean },
): Severity | undefined {
  const [, word, klogLetter] = LEVEL.exec(field) ?? [];
  if (!word) return klogLetter ? severityOfLevel(klogLetter) : undefined;
  const isMarked = word === word.toUpperCase() || /^[[<]/.test(field);
  const isLevel =
    word.length === 1
      ? isMarked && place.hasClock && !place.followsWords
      : isMarked || (place.isFirst && !ORDINARY_WORD.test(word));
  return isLevel ? severityOfLevel(word) : undefined;
}

/** Thread, host and logger count as header only once a bracket, separator or tag shows that it goes on. */
function readOrigin(fields: readonly Field[], body: string, hasLevel: boolean): { end?: number; component?: string } {
  let end: number | undefined;
  let component: string | undefined;
  let name: string | undefined;
  for (const [index, field] of fields.entries()) {
    const { text } = field;
    const isGroup = /^\[.*\]:?$|^<[\d.]+>$/.test(text) && !/^\[\w+: /.test(text);
    const isColumn = (hasLevel && index === 0 ? /^(?: ?\|| {3})/ : /^ ?\|/).test(body.slice(field.end, field.end + 3));
    if (isGroup || isColumn || SEPARATOR.test(text)) {
      end = field.end;
      if (QUALIFIED_NAME.test(text)) name = text;
      component = name;
      if (name && SEPARATOR.test(text)) break;
    } else if (/[:\]]$/.test(text)) {
      const isLogger =
        (!name && QUALIFIED_NAME.test(text.slice(0, -1))) || TAGGED_HEADER.test(body.slice(0, field.end));
      if (!isLogger || /(?:Error|Exception):$/.test(text)) break;
      return { end: field.end, component: text.replace(/[[:\]].*/, "") };
    } else if (!name && QUALIFIED_NAME.test(text) && (hasLevel || index > 0)) name = text;
    else if (!/^\d+$/.test(text) && (hasLevel || index > 0)) break;
  }
  return { end, component };
}
