import { SEVERITIES } from "../severity.js";
import { condense } from "../shorten.js";
import { stripControls } from "../text.js";
import { findTime } from "../time.js";
import { generalise, kindOf } from "./generalise.js";
import { unwrap } from "./header.js";
import { readMessage, timeOfLine } from "./message.js";
import { addVariant, type LogLine, type LogPattern, type NumberRange, widenRange, widenTimes } from "./pattern.js";
import { quantityAt, Skeleton, templateOf } from "./skeleton.js";
import { continueEvent, type LogEvent } from "./traces.js";

export interface LogAnalysis {
  /** In order of first line. At most 4,000. */
  patterns: LogPattern[];
  totalLines: number;
  /** The earliest and latest time in the log, in epoch milliseconds. */
  firstTime?: number;
  lastTime?: number;
  /** How far ahead of UTC the log's first time was written, in milliseconds. */
  offset: number;
  /** Events in no pattern, because the log has too many. Severe and frequent patterns are the last to go. */
  ungrouped: number;
  /** The last line that starts an event. */
  last?: LogLine;
}

/** Epoch milliseconds. Either end may be open. */
export interface TimeWindow {
  since?: number;
  until?: number;
}

interface MinerOptions {
  /** Memory then grows by two numbers for each event. */
  keepsTimes?: boolean;
  /** The zone of times that name none. */
  timeZone?: string | undefined;
}

const MAX_PATTERNS = 4000;
const MAX_SAMPLE_CHARS = 3_000_000;
const MAX_SKELETONS = 50_000;
const MAX_OPEN_EVENTS = 200;
const MAX_TEMPLATE_CHARS = 1200;
const MAX_RANGES = 8;
const MAX_VERSIONS = 6;
/** In a flood of lines that are all different, one calm line in this many still gets a pattern. */
const FLOOD_SAMPLE = 61;
const VERSION = /(?:\bversion\W{1,4}v?|\bv)(\d{1,9}(?:\.\d{1,9}){1,3})/i;

/** Where the lines of one skeleton are counted. */
interface Route {
  pattern: LogPattern;
  /** The ranges that the line's values feed, by the place of the value. */
  feeds: { index: number; range: NumberRange }[];
  /** The versions that its lines name, if any. A new version shows a deploy, so it is kept as a variant. */
  versions: Set<string> | undefined;
}

/** Groups the lines of a log into patterns as they come, in bounded memory. With a window, patterns count their events around it. */
export class LogMiner {
  readonly #analysis: LogAnalysis = { patterns: [], totalLines: 0, offset: 0, ungrouped: 0 };
  readonly #skeleton = new Skeleton();
  readonly #routes = new Map<number, Route>();
  /** Each container's last event, which a stack trace may still follow. The key is the prefix, as containers' lines interleave. */
  readonly #open = new Map<string | undefined, LogEvent & { time?: number }>();
  readonly #window: TimeWindow | undefined;
  readonly #reference: number | undefined;
  readonly #keepsTimes: boolean;
  readonly #timeZone: string | undefined;
  #patterns = new Map<string, LogPattern>();
  #sampleChars = 0;
  /** A moving average of how many events had a skeleton that was not seen before. */
  #unknownShare = 0;
  #time: number | undefined;
  #last: LogEvent | undefined;

  /** `reference` gives its year to times that have none. */
  constructor(
    window?: TimeWindow,
    reference = window?.until ?? window?.since,
    { keepsTimes = false, timeZone }: MinerOptions = {},
  ) {
    this.#window = window;
    this.#reference = reference;
    this.#keepsTimes = keepsTimes;
    this.#timeZone = timeZone;
  }

  /** `line` and `file` say where it is from, if it is not the next line of one log. */
  add(raw: string, line = this.#analysis.totalLines + 1, file?: string): void {
    this.#analysis.totalLines++;
    const text = stripControls(condense(raw));
    const { prefix = file, stamp, body } = unwrap(text);
    if (body.trim() === "") return;
    const open = this.#open.get(prefix);
    if (open && continueEvent(open, line, text, body)) return;
    if (open) this.#count(open);
    else if (this.#open.size >= MAX_OPEN_EVENTS) this.#closeEvents();

    const found = stamp ? findTime(stamp) : timeOfLine(body, this.#reference, this.#timeZone);
    if (found) {
      if (this.#time === undefined) this.#analysis.offset = found.offset;
      this.#time = found.time;
      widenTimes(this.#analysis, found.time);
    }
    const event = { line, text, prefix, body, lastLine: line, time: this.#time, trace: undefined };
    this.#last = event;
    this.#open.set(prefix, event);
  }

  finish(): LogAnalysis {
    this.#closeEvents();
    const patterns = [...generalise(this.#patterns).values()].sort((a, b) => a.firstLine - b.firstLine);
    for (const pattern of patterns) pattern.ranges = pattern.ranges.filter(({ min, max }) => min < max);
    const last = this.#last && {
      line: this.#last.line,
      text: this.#last.text,
      gist: readMessage(this.#last.body).gist,
    };
    return { ...this.#analysis, patterns, last };
  }

  #closeEvents(): void {
    for (const event of this.#open.values()) this.#count(event);
    this.#open.clear();
  }

  #count(event: LogEvent & { time?: number }): void {
    const { prefix, body, line, time, trace } = event;
    const skeleton = this.#skeleton;
    let hash = prefix ? hashOf(prefix) : 0;
    if (trace) hash += trace.root ? skeleton.read(trace.root.body) / 3 : 1;
    hash += skeleton.read(body);
    const known = this.#routes.get(hash);
    this.#unknownShare += ((known ? 0 : 1) - this.#unknownShare) / 1000;
    if (!known && this.#isFloodNoise(event)) {
      this.#analysis.ungrouped++;
      return;
    }
    const { pattern, feeds, versions } = known ?? this.#route(hash, event);
    const version = versions && versions.size < MAX_VERSIONS && VERSION.exec(body)?.[1];
    if (version && !versions.has(version)) {
      versions.add(detach(version));
      if (pattern.count > 0) addVariant(pattern, { line, gist: detach(readMessage(body).gist) });
    }

    pattern.count++;
    pattern.lastLine = line;
    for (const { index, range } of feeds) widenRange(range, skeleton.number(body, index), line);
    pattern.times?.push(time ?? Number.NaN);
    pattern.lines?.push(line);
    if (time === undefined) return;
    widenTimes(pattern, time);
    if (pattern.window) {
      const { since = -Infinity, until = Infinity } = this.#window ?? {};
      pattern.window[time < since ? "before" : time > until ? "after" : "inside"]++;
    }
  }

  /** Whether this is a calm line in a flood of unique ones. A pattern for it would soon be dropped again, so none is made. */
  #isFloodNoise({ body, line, trace }: LogEvent): boolean {
    const { ungrouped } = this.#analysis;
    if (this.#unknownShare < 0.5 || ungrouped < MAX_PATTERNS || trace || line % FLOOD_SAMPLE === 0) return false;
    return SEVERITIES.indexOf(readMessage(body).severity) <= SEVERITIES.indexOf("info");
  }

  #route(hash: number, event: LogEvent): Route {
    if (this.#patterns.size >= MAX_PATTERNS || this.#sampleChars >= MAX_SAMPLE_CHARS) this.#makeRoom();
    if (this.#routes.size >= MAX_SKELETONS) this.#routes.clear();
    const { pattern, start } = this.#patternOf(event);
    const route: Route = { pattern, feeds: [], versions: VERSION.test(event.body) ? new Set() : undefined };
    const { values, starts, ends } = this.#skeleton;
    for (let index = 0; index < values && route.feeds.length < MAX_RANGES; index++) {
      const from = starts[index] ?? 0;
      const quantity = from >= start ? quantityAt(event.body, from, ends[index] ?? 0) : undefined;
      if (!quantity) continue;
      let range = pattern.ranges.find(({ name, unit }) => name === quantity.name && unit === quantity.unit);
      if (!range && pattern.ranges.length < MAX_RANGES) {
        range = {
          name: detach(quantity.name),
          unit: quantity.unit,
          min: Infinity,
          max: -Infinity,
          maxLine: event.line,
        };
        pattern.ranges.push(range);
      }
      if (range && !route.feeds.some((feed) => feed.range === range)) route.feeds.push({ index, range });
    }
    this.#routes.set(hash, route);
    return route;
  }

  #patternOf({ line, text, prefix, body, trace }: LogEvent): { pattern: LogPattern; start: number } {
    const { gist, start, severity: own, component, status } = readMessage(body);
    const severity = trace && start === 0 && own === "info" ? "error" : own;
    const root = trace?.root && { line: trace.root.line, text: trace.root.text, gist: trace.root.body.trim() };
    const template = templateOf(condense(gist, MAX_TEMPLATE_CHARS)) + (status ? ` (${status})` : "");
    const key = kindOf({ prefix, component, severity, root }) + template;
    let pattern = this.#patterns.get(key);
    if (!pattern) {
      pattern = {
        template: detach(template),
        severity,
        count: 0,
        firstTime: undefined,
        lastTime: undefined,
        firstLine: line,
        lastLine: line,
        sample: detachLine({ line, text, gist }),
        root: root && detachLine(root),
        outer: trace?.outer && { line: trace.outer.line, gist: detach(trace.outer.body.trim()) },
        variants: [],
        ranges: [],
        prefix: prefix && detach(prefix),
        component: component && detach(component),
        window: this.#window && { before: 0, inside: 0, after: 0 },
        times: this.#keepsTimes ? [] : undefined,
        lines: this.#keepsTimes ? [] : undefined,
      };
      this.#patterns.set(detach(key), pattern);
      this.#sampleChars += charsOf(pattern);
    }
    return { pattern, start };
  }

  #makeRoom(): void {
    this.#routes.clear();
    this.#patterns = generalise(this.#patterns);
    const worth = ({ severity, count }: LogPattern) => SEVERITIES.indexOf(severity) * 2 + Math.min(count - 1, 1);
    const ranked = [...this.#patterns].sort(([, a], [, b]) => worth(b) - worth(a));
    this.#sampleChars = 0;
    for (const [place, [key, pattern]] of ranked.entries()) {
      if (place < MAX_PATTERNS / 2 && this.#sampleChars < MAX_SAMPLE_CHARS / 2) this.#sampleChars += charsOf(pattern);
      else {
        this.#patterns.delete(key);
        this.#analysis.ungrouped += pattern.count;
      }
    }
  }
}

function charsOf({ sample, root, outer }: LogPattern): number {
  return sample.text.length + (root?.text.length ?? 0) + (outer?.gist.length ?? 0);
}

function hashOf(text: string): number {
  let hash = 0;
  for (let at = 0; at < text.length; at++) hash = (Math.imul(hash, 131) + text.charCodeAt(at)) | 0;
  return hash;
}

/** A copy. In V8 a slice keeps alive the whole chunk that it was cut from. */
function detach(text: string): string {
  return ` ${text}`.slice(1);
}

function detachLine({ line, text, gist }: LogLine): LogLine {
  return { line, text: detach(text), gist: detach(gist) };
}
