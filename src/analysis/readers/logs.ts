import { unwrap } from "../../evidence/logs/header.js";
import { isLog } from "../../evidence/logs/is-log.js";
import { readMessage } from "../../evidence/logs/message.js";
import { LogMiner } from "../../evidence/logs/miner.js";
import type { LogPattern } from "../../evidence/logs/pattern.js";
import { isFrame } from "../../evidence/logs/traces.js";
import { namesCause, troubleIn } from "../../evidence/severity.js";
import { truncate } from "../../evidence/text.js";
import { groupBy, sumBy } from "../../util/collections.js";
import { parseJson } from "../../util/json.js";
import type { Citation, Document } from "../document.js";
import type { Reading, Window } from "./index.js";

export interface LogEvent {
  line: number;
  time: number;
}

export interface Pattern extends LogPattern {
  /** The events whose time is known, earliest first. */
  events: LogEvent[];
}

/** What one entity wrote into one source. */
export interface Log {
  /** The entity. A reader leaves it empty unless the lines name it, and the system model fills it in. */
  component: string;
  document: Document;
  patterns: Pattern[];
  /** A search picked these lines, so they say nothing of how much the entity wrote. */
  isPicked?: boolean;
  firstTime?: number;
  lastTime?: number;
}

export const STARTING = /\b(?:start(?:ing|ed)|listening|ready|booting|initiali[sz]ing|connected)\b/i;

const SAMPLED_LINES = 200;
const MAX_GIST = 4_000;
const LOG_TOOL = /^[\w-]*(?:logs|pods_log|loki_query)\(/;
const LOG_NAME = /(?<![a-z])(?:(?:sys)?logs?|journal|std(?:out|err))(?![a-z])|\.(?:out|err)$/i;
const CODE =
  /^\s*(?:(?:import|export|def|class|function|func|package|const|let|var|return|if|elif|else|fi|for|done|echo|exit)\b|#|\/\/|\/?\*)|[;{}]\s*$/;
const RECORD_KEY =
  /^[@_]*(?:msg|message|log|body|event|m|mt?|level\w*|severity\w*|time\w*|ts|t|status_?code|request)$/i;
const NO_LOG = {
  problem:
    "It is not a log, nor any other format that the checks know. Give logs with their times or levels, or name a model to have it read.",
  needsModel: true,
};

/** One log for each entity that the lines name. Text that is no log comes back as a problem. */
export function readLog(document: Document, window: Window): Reading {
  if (!looksLikeLog(document)) return NO_LOG;
  const { patterns, ...span } = mineLog(document, window);
  const byWriter = groupBy(patterns, findWriters(patterns));
  return { logs: [...byWriter].map(([component, own]) => ({ component, document, patterns: own, ...span })) };
}

/** Groups the lines into patterns, each with its events. `indexes` picks the lines of one writer. */
export function mineLog(
  document: Document,
  window: Window,
  indexes: Iterable<number> = document.lines.keys(),
): Pick<Log, "patterns" | "firstTime" | "lastTime"> {
  const hasWindow = window.since !== undefined || window.until !== undefined;
  const miner = new LogMiner(hasWindow ? window : undefined, undefined, {
    keepsTimes: true,
    timeZone: document.timeZone,
  });
  for (const at of indexes) miner.add(document.lines[at] ?? "", at + 1);
  const { patterns, firstTime, lastTime } = miner.finish();
  const timed = patterns.map(({ times = [], lines = [], ...pattern }) => ({
    ...pattern,
    lines,
    events: times
      .map((time, at) => ({ time, line: lines[at] ?? 0 }))
      .filter(({ time }) => !Number.isNaN(time))
      .sort((a, b) => a.time - b.time),
  }));
  return { patterns: timed, firstTime, lastTime };
}

function looksLikeLog({ name, text, lines }: Document): boolean {
  if (LOG_TOOL.test(name)) return true;
  const said = lines.filter((line) => line.trim() !== "");
  const step = Math.ceil(said.length / SAMPLED_LINES);
  const sample = said.filter((_, at) => at % step === 0);
  const shareOf = (test: (line: string) => boolean) => sample.filter(test).length / sample.length;
  if (text.startsWith("#!")) return false;
  if (shareOf((line) => /^(?:\{"|\[[{"])/.test(line)) === 1) {
    // A record that was cut off is no JSON any more, so a log of several lines gets the benefit of the doubt.
    const isRecord = (line: string) => Object.keys(objectIn(line) ?? {}).some((key) => RECORD_KEY.test(key));
    return shareOf(isRecord) > 0 || (said.length > 2 && isLog(text));
  }
  if (isLog(text) || (LOG_NAME.test(name) && sample.some(isLog))) return true;
  const isCode = shareOf((line) => CODE.test(line)) > 0.3;
  if (LOG_NAME.test(name) ? isCode && !sample.some(isFrame) : isCode) return false;
  if (shareOf(isProse) >= 0.5) return false;
  if (sample.some((line) => isFrame(line) || namesCause(line))) return true;
  // Bare lines count only where the source's name says that they are a log, and they behave like one.
  const repeats = new Set(sample.map((line) => line.replace(/\d+/g, ""))).size <= sample.length / 2;
  return LOG_NAME.test(name) && (repeats || sample.some((line) => STARTING.test(line) || troubleIn(line) > 1));
}

const isProse = (line: string) => line.split(" ").length >= 8 && !/[\d=:/_[]/.test(line);

const SERVICE_FIELD = /(?:^|[\s{,])"?service(?:[._]?name)?"?(?:: ?(?:\{"name": ?)?"|="?)([\w.@-]+)/i;

/** A field names the writer only if nearly all lines have it. On a few lines, it names who was called. */
function findWriters(patterns: readonly Pattern[]): (pattern: Pattern) => string {
  const statedBy = ({ sample }: Pattern) => SERVICE_FIELD.exec(sample.text)?.[1];
  const total = (some: readonly Pattern[]) => sumBy(some, ({ count }) => count);
  const isStated = total(patterns.filter(statedBy)) >= 0.8 * total(patterns);
  return (pattern) => pattern.prefix ?? ((isStated && statedBy(pattern)) || "");
}

function objectIn(value: unknown): Record<string, unknown> | undefined {
  const parsed = typeof value === "string" && value.startsWith("{") ? parseJson(value) : value;
  return typeof parsed === "object" && parsed !== null ? { ...parsed } : undefined;
}

const textIn = (fields: Record<string, unknown> | undefined, keys: RegExp) =>
  Object.entries(fields ?? {}).flatMap(([key, value]) => (keys.test(key) && typeof value === "string" ? value : []))[0];

/** The message and the error of a JSON line, as in "request errored: TypeError: rate is undefined". */
function messageOfJson(line: string): string | undefined {
  const fields = objectIn(unwrap(line).body) ?? objectIn(line);
  const [request, response] = [objectIn(fields?.req), objectIn(fields?.res)];
  const error = objectIn(fields?.err ?? fields?.error ?? fields?.exception);
  const parts = [
    textIn(fields, /^(?:msg|message|event|body|log|@m)$/i),
    textIn(error, /^(?:type|name|kind|class)$/)?.replace(/^Object$/, ""),
    textIn(error, /^(?:msg|message)$/) ?? textIn(fields, /^(?:err|error|exception|exc_info)(?:[._]message)?$/i),
    textIn(error, /^code$/),
    [request?.method, request?.url, response?.statusCode].filter(Boolean).join(" "),
  ];
  return parts.filter(Boolean).join(": ").replace(/\s+/g, " ").trim() || undefined;
}

/** How many events it holds. */
export const sizeOf = ({ patterns }: Log): number => sumBy(patterns, ({ count }) => count);

/** What a line says, without its header. */
export function gistAt({ document }: Log, line: number): string {
  const text = document.lines[line - 1] ?? "";
  const { body } = unwrap(text.slice(0, MAX_GIST));
  return (body.startsWith("{") && messageOfJson(text)) || readMessage(body).gist;
}

/** Quotes a line of a log. A JSON line is shown as its message and error, unless those leave out `focus`. */
export function quoteLine({ document }: Log, line: number, focus = ""): Citation {
  const message = messageOfJson(document.lines[line - 1] ?? "");
  const shown = message && truncate(message, 400);
  return shown?.includes(focus) ? document.derive(line, shown) : document.cite(line, focus);
}
