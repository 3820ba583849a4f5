import { readHeader, unwrap } from "../../evidence/logs/header.js";
import { isVague } from "../../evidence/logs/traces.js";
import { isError, namesCause } from "../../evidence/severity.js";
import { sliceWhole } from "../../evidence/text.js";
import { groupBy } from "../../util/collections.js";
import type { Citation } from "../document.js";
import type { Window } from "../readers/index.js";
import { type Log, type Pattern, quoteLine, STARTING, sizeOf } from "../readers/logs.js";
import { findCause, type KnownFailure } from "./causes.js";
import { type Failure, failureAt, type Message, pickTelling } from "./exceptions.js";
import { findUpstream, namesOf } from "./proxies.js";
import { findPause, indexEvents, inWindow, MIN_USUAL_LINES, type Stretch, streamOf, stretchOf } from "./rates.js";
import { contextAt, DETAIL } from "./statements.js";
import { findThirdParty, indexTargets, type Neighbours } from "./targets.js";
import { accompaniesWork, type Timing, timePattern } from "./timing.js";

/** One kind of error in one component's log. */
export interface Complaint {
  component: string;
  /** The message, and its root exception. */
  text: string;
  /** The part of it that tells most. */
  gist: string;
  quote: Citation;
  details: Citation[];
  /** What a database adds to it: the statement, and who holds the lock. */
  context: string | undefined;
  /** How often it occurs in the window, or in the whole log if it is not in the window. */
  count: number;
  /** Only some lines of its log were read. */
  mayBeMore: boolean;
  timing: Timing;
  onset: number | undefined;
  /** Some of the counted lines came before the onset, at a lower rate. */
  cameBefore: boolean;
  pause: Stretch | undefined;
  /** How many came in a minute before it surged. */
  usualRate: number | undefined;
  /** It may bear on the incident: it is neither old nor constant, and did not pass by itself. */
  isLive: boolean;
  cause?: KnownFailure;
  /** The component that it speaks of. */
  target?: string;
  /** The target is an address that no entity owns. */
  isThirdParty: boolean;
  /** Its writer is a proxy, and names the target as the server behind it that failed. */
  isOfProxy: boolean;
  /** Its log has only a few lines, so somebody probably picked them as relevant. */
  isSingledOut: boolean;
  /** It only records that its writer answered a request with an error. */
  isAccess: boolean;
  /** Its writer is the data store that the failure is about. */
  isOfStore: boolean;
  hasTrace: boolean;
  /** A ready workload's own remark on a request, such as "no such coupon": no exception, 5xx or known failure. */
  isHandled: boolean;
  /** It has occurred between successes for as long as there was ordinary work. */
  isRoutine: boolean;
}

/** A failure's words are near the start of its line, and a bound keeps the search cheap. */
const MAX_TEXT = 1_500;
const MIN_SLOW_QUERIES = 3;
const ACCESS_LINE = /^(?:<\*> - )?"[A-Z]{3,7} \S+ HTTP\/|"res":\{"statusCode"/;
const RECOVERED = /\b(?:re)?connected\b|connection (?:established|restored)|\brecovered\b|is (?:now )?(?:ready|up)\b/i;
/** A line without a level may get its severity from a mild word such as "invalid". That is too little to accuse anyone. */
const SAYS_FAILURE =
  /(?<![\w-])(?:err(?:or)?s?|fatal|crit\w*|severe|emerg\w*|panic\w*|fail\w*|cannot|can't|unable|could not|[EF]\d{4})(?![\w-])|(?:error|exception)\b(?!-)|\b5\d\d\b|"level":[56]0|错误|失败|异常/i;
/** How a shell reports a death: a signal's name alone, or "who: what went wrong". */
const OF_SHELL = /(?:^\w+(?: \w+)?|: [a-z ]{1,30})(?: \(core dumped\))?$/i;
const SAYS_UNHANDLED = /[a-z](?:Error|Exception)\b|\b5\d\d\b|\b(?:fatal|FATAL|panic)/;
/** On a workload that Kubernetes calls well, errors must recur and go on to count. */
const LASTING = { count: 5, millis: 3_000, burst: 20 };

export function findComplaints(logs: readonly Log[], neighbours: Neighbours, window: Window): Complaint[] {
  const findTarget = indexTargets(logs, neighbours);
  const byWriter = groupBy(logs, ({ component }) => component);
  return logs.flatMap((log) => {
    const { component } = log;
    const isWell = neighbours.isWell(component);
    const hasPassed = judgePassing(log, isWell);
    const stillWorks = log.patterns.some(
      (one) =>
        !isError(one.severity) && one.count >= MIN_USUAL_LINES && one.lastLine >= 0.9 * log.document.lines.length,
    );
    const isSingledOut = sizeOf(log) < MIN_USUAL_LINES;
    const stream = streamOf(log, byWriter.get(component) ?? []);
    const [stretch, eventsLike] = [stretchOf(stream, window), indexEvents(stream)];
    const continuations = new Set<number>();
    return log.patterns.flatMap((pattern): Complaint | [] => {
      if (continuations.has(pattern.sample.line)) return [];
      const upstream = pattern.severity === "debug" ? undefined : findUpstream(unwrap(pattern.sample.text).body);
      const usual = failureAt(log, pattern.sample.line);
      const text = upstream?.failure ?? usual.messages.map(({ gist }) => gist.slice(0, MAX_TEXT)).join(" ");
      const isAccess = !upstream && ACCESS_LINE.test(pattern.template);
      // An access line tells how its writer answered, so its words are not about a call.
      const cause = isAccess ? undefined : (findCause(text) ?? (upstream && findCause("upstream")));
      if (!upstream && !isFailure(pattern, cause, log)) return [];
      for (const line of usual.messages.flatMap(({ more }) => more)) continuations.add(line);
      const timed = timePattern(pattern, log, { ...stretch, events: eventsLike(pattern) }, window);
      const { rise, isSteady } = timed;
      const timing = upstream?.upAgain ? timeOutage(upstream.upAgain, pattern, log, window) : timed.timing;
      const called = upstream ? [...namesOf(upstream), upstream.address ?? ""].reverse().join(" ") : text;
      const target = isAccess ? undefined : findTarget(component, called, upstream ? undefined : cause);
      const thirdParty =
        target || isAccess ? undefined : (upstream?.name ?? findThirdParty(text, cause, component, neighbours));
      const inside = inWindow(pattern.events, window);
      // Any database is slow now and then.
      if (cause?.kind === "slow query" && inside.length < MIN_SLOW_QUERIES && !isSingledOut) return [];
      const first = inside.find(({ time }) => time >= (rise?.first.time ?? 0)) ?? inside[0];
      const failure = first ? failureAt(log, first.line) : usual;
      const told = pickTelling(failure, cause) ?? { ...pattern.sample, more: [], isException: false };
      const context = contextAt(log, first?.line ?? pattern.sample.line, cause);
      const others = failure.messages.filter((other) => other !== told && !isVague(other.gist));
      const complaint = {
        component,
        text,
        count: inside.length || pattern.count,
        mayBeMore: log.document.isExcerpt === true && !(log.document.holds === "window" && inside.length > 0),
        timing,
        onset: timing === "new" ? (rise?.first ?? first)?.time : undefined,
        cameBefore: first !== inside[0],
        pause: findPause(inside),
        usualRate: rise?.before,
        cause,
        target: target === component ? undefined : (target ?? thirdParty),
        isThirdParty: thirdParty !== undefined,
        isOfStore: target === component,
        isAccess,
        isSingledOut,
        isOfProxy: upstream !== undefined,
        hasTrace: usual.hasTrace,
        isHandled: isWell === true && !cause && !pattern.root && !target && !SAYS_UNHANDLED.test(text),
        isRoutine: accompaniesWork(pattern, log),
        gist: upstream?.failure ?? pickMessage(told.gist, cause) + rootBehind(told, failure),
        quote: quoteLine(log, told.line, cause?.words.exec(told.gist)?.[0]),
        details: [
          ...context.quotes,
          ...[...told.more, ...others.slice(-2).map(({ line }) => line)].map((line) => quoteLine(log, line)),
        ],
        context: context.summary,
      };
      if (upstream?.upAgain) return { ...complaint, isLive: timing === "new" };
      if (
        isSteady &&
        timing === "throughout" &&
        (!cause || stillWorks) &&
        pattern.severity !== "fatal" &&
        !pattern.root
      )
        return { ...complaint, timing: "routine", isLive: false };
      return { ...complaint, isLive: timing !== "outside" && timing !== "constant" && !hasPassed(pattern, complaint) };
    });
  });
}

/** A root exception that says nothing, such as a null reference, is still worth its name. */
function rootBehind(told: Message, { messages }: Failure): string {
  const root = messages.at(-1);
  const name = root !== told && root && isVague(root.gist) && /\w+(?:Exception|Error)\b|^panic/.exec(root.gist)?.[0];
  return name ? ` (${name})` : "";
}

/** A server that a proxy took out is out until the proxy says otherwise, however long ago that was. */
function timeOutage(upAgain: RegExp, { lastLine, firstTime = -Infinity }: Pattern, log: Log, window: Window): Timing {
  const { since = -Infinity, until = Infinity } = window;
  const back = log.patterns.find((other) => other.lastLine > lastLine && upAgain.test(other.sample.gist));
  if (firstTime > until || (back?.lastTime ?? Infinity) < since) return "outside";
  return back && window.since === undefined ? "stopped" : "new";
}

function isFailure(pattern: Pattern, cause: KnownFailure | undefined, { document }: Log): boolean {
  // Node prints the source line that threw, with a caret below it.
  if (/^\s*\^+$/.test(unwrap(document.lines[pattern.sample.line] ?? "").body)) return false;
  // Stores report their limits at any level, and callers often report a failed call as a warning.
  if (cause)
    return isError(pattern.severity) || pattern.severity === "warning" || Boolean(cause.stores ?? cause.atAnyLevel);
  if (DETAIL.test(pattern.sample.text)) return false;
  return (
    isError(pattern.severity) &&
    (pattern.root !== undefined ||
      SAYS_FAILURE.test(pattern.sample.text) ||
      pattern.template.endsWith("(5xx)") ||
      isDeathNotice(pattern, document.lines))
  );
}

/** Whether the log's last line is a shell's report that the program was killed or could not run. It has no time or level. */
function isDeathNotice({ count, lastLine, sample }: Pattern, lines: readonly string[]): boolean {
  const { body, stamp } = unwrap(sample.text);
  const isBare = !stamp && readHeader(body).end === 0 && OF_SHELL.test(body);
  return count === 1 && isBare && namesCause(body) && lines.findLastIndex((line) => line.trim()) === lastLine - 1;
}

/** Returns a test of whether an error of this log is over, and did no harm. */
function judgePassing(log: Log, isWell: boolean | undefined) {
  const calm = log.patterns.filter((pattern) => !isError(pattern.severity));
  const lastLineOf = (words: RegExp) =>
    calm.reduce((line, { sample, lastLine }) => (words.test(sample.gist) ? Math.max(line, lastLine) : line), 0);
  const [recoveredAt, startedAt] = [lastLineOf(RECOVERED), lastLineOf(STARTING)];
  // Early errors are start-up noise only if the log shows a start. At the top of an excerpt they are the incident.
  const showsStart = calm.some((pattern) => pattern.firstLine <= 30 && STARTING.test(pattern.sample.gist));

  return (pattern: Pattern, { timing, cause, target, text }: Omit<Complaint, "isLive">): boolean => {
    const { count, firstTime = 0, lastTime = Infinity, lastLine } = pattern;
    const isLasting = count >= LASTING.count && lastTime - firstTime >= LASTING.millis;
    const isGrave =
      timing === "new" && (count >= LASTING.burst || cause?.side === "resource" || cause?.side === "store");
    if (isWell) return timing === "startUp" || !(isLasting || isGrave) || /previous/.test(log.document.name);
    const isAtOnce = lastTime - (log.firstTime ?? 0) < 2_000 && !cause && !pattern.root && pattern.severity !== "fatal";
    if (isAtOnce && startedAt > lastLine) return true;
    if (timing !== "startUp" || (isLasting && !showsStart)) return false;
    return !cause || target !== undefined || recoveredAt > lastLine || /retry/i.test(text);
  };
}

const PROXY_FIELDS = /^\*\d+ |, (?:client|server|host|referrer): [^,]*/g;
const MESSAGE_FIELD = /\b(?:error|err|exception|message|msg)"?[=:] ?"((?:[^"\\]|\\.){8,1000})"/gi;

/** Picks the field of a structured line that tells what failed, and cuts a long chain of wrapped errors to its two ends. */
function pickMessage(gist: string, cause: KnownFailure | undefined): string {
  const fields = Array.from(gist.matchAll(MESSAGE_FIELD), ([, value = ""]) => value.replaceAll('\\"', "'"));
  const message = fields.find((field) => !cause || cause.words.test(field)) ?? gist.replace(PROXY_FIELDS, "");
  const at = cause ? message.search(cause.words) : -1;
  if (at < 160) return message;
  const [head, rest] = [sliceWhole(message, 0, 60), sliceWhole(message, at - 50, message.length)];
  return `${head.replace(/ \S*$/, "")} … ${rest.replace(/^\S* /, "")}`;
}
