import { readHeader, unwrap } from "../../evidence/logs/header.js";
import { eventAt, isFrame, isThrown, isVague } from "../../evidence/logs/traces.js";
import { troubleIn } from "../../evidence/severity.js";
import { findTime } from "../../evidence/time.js";
import { gistAt, type Log } from "../readers/logs.js";
import type { KnownFailure } from "./causes.js";

/** A log line's own message, or that of one exception below it. */
export interface Message {
  line: number;
  gist: string;
  /** The lines on which it goes on. */
  more: number[];
  isException: boolean;
}

/** One event of a log, read as a whole. */
export interface Failure {
  /** From the outside in: the line that was logged, then each exception down to the root. */
  messages: Message[];
  hasTrace: boolean;
}

const MAX_MESSAGES = 6;
const MAX_MORE_LINES = 2;
const MARKER = /^[\s|]*(?:Caused by: |---> |\[cause\]: )?/;
const TAGS = /^\s*(?:\[[^\]]*\] )*/;
const PYTHON_START = /^\s*Traceback \(/;
/** Lines that only give a trace its structure, and the fields of an error object. */
const STRUCTURE =
  /Traceback \(|^goroutine \d|^\[signal |^During handling|^The above exception|^\s*(?:\W*$|\+-|Suppressed: |[\w[\]]+: \S*$)/;
const CRASH = /^(?:panic|fatal error): /;
const INLINE_TRACE = /\\n\s*(?:\\t)?(?:at |File \\")/;

/** Reads the event that starts at `line`. */
export function failureAt(log: Log, line: number): Failure {
  const [first, ...rest] = eventAt(log.document.lines, line);
  const body = first?.body ?? "";
  const isException = isThrown(body) || CRASH.test(body);
  const own: Message = {
    line,
    gist: isException ? body.replace(MARKER, "") : gistAt(log, line),
    more: [],
    isException,
  };
  if (rest.length === 0) addLineBelow(log, own, body);
  const isPython = [body, ...rest.map(({ body }) => body)].some((text) => PYTHON_START.test(text));
  const thrown: Message[] = [];
  let open: Message | undefined = PYTHON_START.test(body) ? undefined : own;
  for (const { line, body } of rest) {
    const gist = body.replace(MARKER, "").trim();
    if (isThrown(body) || (isPython && !open && /^[A-Za-z_][\w.]*(?::|$)/.test(body))) {
      open = { line, gist, more: [], isException: true };
      thrown.push(open);
    } else if (isFrame(body) || STRUCTURE.test(body)) open = undefined;
    else if (open && open.more.length < MAX_MORE_LINES) {
      open.more.push(line);
      open.gist += ` ${gist}`;
    }
  }
  // Python prints the root first, and the others last.
  const inward = isPython ? thrown.reverse() : thrown;
  const logged = PYTHON_START.test(body) && inward.length > 0 ? [] : [...lineAboveCrash(log, own), own];
  const kept = inward.length > MAX_MESSAGES ? [...inward.slice(0, 2), ...inward.slice(2 - MAX_MESSAGES)] : inward;
  const hasTrace = thrown.length > 0 || rest.some(({ body }) => isFrame(body)) || INLINE_TRACE.test(body);
  return { messages: [...logged, ...kept], hasTrace };
}

/** Some loggers end a line after its header or with a colon, and put the message on the next. */
function addLineBelow(log: Log, message: Message, body: string): void {
  const { lines } = log.document;
  const [own, next] = [unwrap(lines[message.line - 1] ?? ""), unwrap(lines[message.line] ?? "")];
  const { level, end } = readHeader(body);
  const isHeaderAlone = level !== undefined && end === 0 && findTime(body) !== undefined;
  const goesOn = next.prefix === own.prefix && next.body.trim() !== "" && !findTime(next.body);
  if (!goesOn || !(isHeaderAlone || body.endsWith(":"))) return;
  const below = next.body.replace(TAGS, "");
  message.gist = isHeaderAlone ? below : `${message.gist} ${below}`;
  message.more.push(message.line + 1);
}

/** A program that dies of a missing value has often just logged why the value is missing. */
function lineAboveCrash(log: Log, { line, gist, isException }: Message): Message[] {
  const above = unwrap(log.document.lines[line - 2] ?? "").body;
  const isTelling = isException && isVague(gist) && troubleIn(above) > 1 && !isFrame(above);
  return isTelling ? [{ line: line - 1, gist: gistAt(log, line - 1), more: [], isException: false }] : [];
}

/** The message that names the cause: the innermost that shows a known failure, or else that says something. */
export function pickTelling({ messages }: Failure, cause: KnownFailure | undefined): Message | undefined {
  const telling = messages.filter(({ gist }) => !isVague(gist));
  const wordsIn = ({ gist }: Message) => gist.split(" ").length;
  return (
    telling.findLast(({ gist }) => cause?.words.test(gist)) ??
    telling.findLast((message) => message.isException && wordsIn(message) > 3) ??
    telling.findLast((message) => message.isException) ??
    telling.findLast((message) => wordsIn(message) > 3) ??
    messages.at(-1)
  );
}
