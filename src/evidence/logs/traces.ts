import { namesCause, troubleIn } from "../severity.js";
import { readHeader, type Unwrapped, unwrap } from "./header.js";

/** One line of a log, with the stack trace that follows it. */
export interface LogEvent extends Unwrapped {
  line: number;
  text: string;
  lastLine: number;
  trace?: Trace;
}

interface Trace {
  root?: { line: number; text: string; body: string };
  /** The outermost exception that wraps the root, has a line of its own and is not vague. */
  outer?: { line: number; body: string };
  /** Python prints the root cause first, after its frames. Most others print it last. */
  style: "python" | "go" | "other";
  /** How many more lines may still be taken as part of the exception's message. */
  messageLines: number;
  /** Python has said that another traceback follows. */
  isLinked?: boolean;
}

const FRAME =
  /^[\s|]*(?:at (?:async |new )?[\w$.<>/@:`+\\[\]-]+(?: ?\(| \[as |:\d+)|\.\.\. \d+ (?:more|common frames|lines)|File "[^"]*", line \d|from \S+:\d+:in |#\d+ +(?:0x|\/|\{main)|--- End of )|^\s+(?:\S+\.(?:go|rb):\d+|\d+: +(?:0x|\S+::)|at \S+$)/;
const EXCEPTION =
  /^[\s|]*(?:Exception in thread "[^"]*" |Unhandled exception\. |Uncaught )?(?:[\w$]+\.){0,20}[\w$]*(?:Exception|Error|Throwable)(?: \[\w+\]| \(\w+\))?(?::|$)/;
const CAUSE = /^\s*(?:Caused by:|---> |\[cause\]:)/;
const PYTHON_START = /^\s*Traceback \(most recent call last\)/;
const PYTHON_GROUP = /^\s*\+ Exception Group Traceback/;
/** .NET's console logger puts the message on the next line. */
const CATEGORY_ALONE = /\b(?:fail|crit): [\w.+]+\[\d+\]$/;
const TYPE_NAME = /^.{0,200}?\w(?:Exception|Error)\b(?: \[\w+\]| \(\w+\))?:?/;
const EMPTY_WORDS =
  /^\W*(?:(?:null|None)\W*)?$|nil pointer dereference|Object reference not set|one or more errors|see inner exception|unhandled (?:exception|errors)|(?:exception|error) (?:has been raised|occurred)/i;
const MAX_EVENT_LINES = 400;
const PYTHON_LINK = /^(?:During handling of the above exception|The above exception was the direct cause)/;
const GO_START = /^(?:goroutine \d+ \[|\[signal SIG|stack backtrace:)/;
const GO_CALL = /^(?:created by |[\w./*()[\]{}-]+\(.*\)$)/;
const MAY_CONTINUE = /^[^\d{[]|^\[(?:cause|signal)/;

/** Adds a line to `event` if it belongs to its stack trace, and tells whether it did. */
export function continueEvent(event: LogEvent, line: number, text: string, body: string): boolean {
  if (!MAY_CONTINUE.test(body)) return false;
  const trace: Trace = event.trace ?? { style: PYTHON_START.test(event.body) ? "python" : "other", messageLines: 0 };
  const isPython = trace.style === "python";
  const isIndented = indentOf(body) > indentOf(event.body);
  const isException = isPython ? /^[A-Za-z_][\w.]*(?::|$)/.test(body) : EXCEPTION.test(body);
  const mayThrow = () => isPython || (event.trace ? isIndented : announcesTrace(event));

  if (isFrame(body) || (isPython && /^\s/.test(body)) || (trace.style === "go" && GO_CALL.test(body))) {
    trace.messageLines = 0;
  } else if (CAUSE.test(body) || (isException && mayThrow()) || (!event.trace && CATEGORY_ALONE.test(event.body))) {
    if (!event.trace && !isException && !isIndented && !CAUSE.test(body)) return false;
    const thrown = { line, text, body };
    if (isPython && trace.root) trace.outer = thrown;
    else [trace.outer, trace.root] = [saysMore(trace.root, trace.outer) ? trace.root : trace.outer, thrown];
    trace.style = "other";
    trace.messageLines = 2;
  } else if (PYTHON_START.test(body)) {
    if (event.trace ? !trace.isLinked : !announcesTrace(event)) return false;
    [trace.style, trace.isLinked] = ["python", false];
  } else if (GO_START.test(body)) trace.style = "go";
  else if (event.trace && PYTHON_LINK.test(body)) trace.isLinked = true;
  else if (!isRestOfMessage(event, body, isIndented)) return false;
  else trace.messageLines--;

  event.trace = trace;
  event.lastLine = line;
  return true;
}

const indentOf = (body: string) => body.search(/\S/);

/** A further line of an exception's message, or one of the properties that Node prints below it. */
function isRestOfMessage({ body: first, trace }: LogEvent, body: string, isIndented: boolean): boolean {
  const fits = trace
    ? isIndented || body === "}" || (trace.messageLines > 0 && !troubleIn(body)) || body.startsWith("- ")
    : PYTHON_GROUP.test(body) || (body.endsWith(":") && EXCEPTION.test(first));
  return fits && readHeader(body).end === 0;
}

const saysMore = (inner: Trace["outer"], outer: Trace["outer"]) =>
  !outer || isVague(outer.body) || (inner !== undefined && namesCause(inner.body) && !namesCause(outer.body));

/** Whether an exception's message only says that something failed, as that of a wrapper or a null reference does. */
export const isVague = (message: string): boolean => EMPTY_WORDS.test(message.replace(TYPE_NAME, ""));

/** An exception after a line that reports no trouble, or after another exception, is an event of its own. */
function announcesTrace({ body }: LogEvent): boolean {
  return !EXCEPTION.test(body) && troubleIn(body) > 0;
}

export const isFrame = (body: string): boolean => FRAME.test(body);

/** Whether a line of a stack trace begins an exception. */
export const isThrown = (body: string): boolean => CAUSE.test(body) || EXCEPTION.test(body);

/** The lines of the event that starts at `line`, counted from 1, without those of other containers between them. */
export function eventAt(lines: readonly string[], line: number): { line: number; body: string }[] {
  const text = lines[line - 1] ?? "";
  const event: LogEvent = { ...unwrap(text), line, lastLine: line, text };
  const own = [{ line, body: event.body }];
  for (const [at, next] of lines.slice(line, line + MAX_EVENT_LINES).entries()) {
    const { prefix, body } = unwrap(next);
    if (prefix !== event.prefix || body.trim() === "") continue;
    if (!continueEvent(event, line + at + 1, next, body)) break;
    own.push({ line: line + at + 1, body });
  }
  return own;
}
