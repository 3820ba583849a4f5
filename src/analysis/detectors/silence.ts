import { clockOf } from "../../evidence/clock.js";
import { isCalm } from "../../evidence/logs/rank.js";
import { quantile } from "../../evidence/numbers.js";
import { groupBy } from "../../util/collections.js";
import { type Anomaly, Weight } from "../anomaly.js";
import { eventsOf, inWindow } from "../logs/rates.js";
import type { SystemModel } from "../model.js";
import { gistAt, type Log, type LogEvent, type Pattern, quoteLine } from "../readers/logs.js";
import { brief } from "../words.js";

/** A log needs lines in `least` different seconds to have a rhythm. Only the last `most` are measured. */
const RHYTHM = { least: 20, most: 300 };
/** Without a window, captures that were taken one after another may end this far apart. */
const MIN_SILENCE_MILLIS = { inWindow: 15_000, otherwise: 60_000 };
/** This many later lines, of other logs or of the previous step, show that work goes on. */
const GOING_ON = 5;

/** A log that falls silent while its peers go on, and a step of its work that no longer follows the one before. */
export function detectSilence(model: SystemModel): Anomaly[] {
  const { window } = model;
  // Beside a log that is hours ahead, any other seems to have stopped.
  if (window.until === undefined && model.logs.some(({ document }) => document.isOffClock)) return [];
  const writers = [...groupBy(model.logs, ({ component }) => component)].map(([name, logs]) => ({
    name,
    logs,
    events: eventsOf(logs, window),
  }));
  const complainers = new Set(model.complaints.flatMap((c) => (c.isLive && c.timing === "new" ? c.component : [])));
  // The last line of the log that ends last may be a stray one, so the end is where several lines still follow.
  const end = Math.max(...writers.map(({ events }) => events.at(-GOING_ON)?.time ?? -Infinity));

  function hasStopped(events: readonly LogEvent[], now: number): boolean {
    const moments = [...new Set(events.map(({ time }) => Math.floor(time / 1_000) * 1_000))].slice(-RHYTHM.most);
    const last = events.at(-1)?.time ?? now;
    const { since } = window;
    // A log that ended long before the window had stopped for another reason, or is written in another time zone.
    if (moments.length < RHYTHM.least || (since !== undefined && since - last > Math.max(now - since, 600_000)))
      return false;
    const gaps = moments.slice(1).map((time, at) => time - (moments[at] ?? time));
    const least = since === undefined ? MIN_SILENCE_MILLIS.otherwise : MIN_SILENCE_MILLIS.inWindow;
    // Ranks are rounded down, so that one or two long pauses do not set the limit.
    return now - last >= Math.max(least, 10 * quantile(gaps, 0.5, Math.floor), 3 * quantile(gaps, 0.97, Math.floor));
  }

  function findUnfinished(log: Log, isSilent: boolean): Anomaly[] {
    const steps = log.patterns
      .filter((pattern) => pattern.count >= RHYTHM.least && isCalm(pattern))
      .slice(0, 200)
      .map((pattern) => ({ ...pattern, events: inWindow(pattern.events, { until: window.until }) }));
    const lastLine = Math.max(...steps.map(({ events }) => events.at(-1)?.line ?? 0));
    return steps.flatMap((ending): Anomaly | [] => {
      const last = ending.events.at(-1);
      if (!last || !hasStopped(ending.events, end)) return [];
      const openAfter = ({ events }: Pattern) => events.filter(({ line }) => line > last.line);
      const opening = steps.find((step) => {
        const open = openAfter(step);
        const isLeft = isSilent ? open.at(-1)?.line === lastLine : open.length >= GOING_ON;
        return isLeft && isFollowedBy(step.events, ending.events);
      });
      const [stuck, ...more] = opening ? openAfter(opening) : [];
      if (!stuck) return [];
      const name = log.component;
      const [begun, done] = [stuck, last].map(({ line }) => brief(gistAt(log, line)));
      const after = isSilent ? "has been silent since" : `has begun ${more.length} more since`;
      return {
        name,
        weight: isSilent ? Weight.likely : Weight.possible + 0.05,
        kind: "unfinished work",
        why: `${name} no longer finishes its work: it logged "${begun}" at ${clockOf(stuck.time)} and ${after}, with no line like "${done}".`,
        cause: { kind: "stalled", detail: `it stopped after "${begun}"` },
        onset: stuck.time,
        evidence: [quoteLine(log, stuck.line), quoteLine(log, last.line)],
        size: ending.events.length,
        blames: model.calleesOf(name),
        nextStep: `Take a stack dump of ${name} to see what it waits for, then restart it.`,
      };
    });
  }

  return writers.flatMap(({ name, logs, events }): Anomaly[] => {
    // A writer with new errors is left to the log detector, which can say why its work ends.
    if (complainers.has(name)) return [];
    if (logs.every(({ isPicked }) => isPicked)) return [];
    // An excerpt may end before its log does.
    if (logs.some(({ document }) => document.isExcerpt && !document.holds)) return [];
    // The logs of a cluster are captured one after another, so without a window their ends say nothing.
    if (window.since === undefined && model.isWell(name) !== undefined) return [];
    const last = events.at(-1);
    const isSilent = hasStopped(events, end);
    const unfinished = logs.flatMap((log) => findUnfinished(log, isSilent)).slice(0, 1);
    const log = logs.find(({ patterns }) => patterns.some((pattern) => last && pattern.events.includes(last)));
    if (unfinished.length > 0 || !isSilent || !last || !log || model.isWell(name)) return unfinished;
    return [
      {
        name,
        weight: Weight.possible - 0.1,
        kind: "silent",
        why: `${name} has been silent since ${clockOf(last.time)}, after ${events.length} lines at a steady pace, while other logs go on.`,
        onset: last.time,
        evidence: [quoteLine(log, last.line)],
        blames: model.couldStarve(name),
        nextStep: `Check that ${name} still runs, and that work still reaches it.`,
      },
    ];
  });
}

/** Whether nearly each of `openings` had one of `endings` after it, and none was left open, until the endings stopped. */
function isFollowedBy(openings: readonly LogEvent[], endings: readonly LogEvent[]): boolean {
  const lastLine = endings.at(-1)?.line ?? 0;
  const paired = openings.filter(({ line }) => line < lastLine);
  if (Math.abs(paired.length - endings.length) > 0.05 * endings.length) return false;
  const inOrder = endings.filter(({ line }, at) => (paired[at]?.line ?? Infinity) < line);
  return inOrder.length >= 0.9 * endings.length;
}
