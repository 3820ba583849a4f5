import { clockOf } from "../../evidence/clock.js";
import { unwrap } from "../../evidence/logs/header.js";
import { statesLevel } from "../../evidence/logs/message.js";
import { namesCause } from "../../evidence/severity.js";
import { countOf } from "../../evidence/text.js";
import { groupBy, sumBy } from "../../util/collections.js";
import { type Anomaly, byWeight, Weight } from "../anomaly.js";
import {
  describeRise,
  eventsOf,
  findRateRise,
  inWindow,
  MIN_USUAL_LINES,
  type RateRise,
  type Stretch,
  stretchOf,
} from "../logs/rates.js";
import type { SystemModel } from "../model.js";
import { gistAt, type Log, type LogEvent, type Pattern, quoteLine, sizeOf } from "../readers/logs.js";
import { brief } from "../words.js";

/** The least score of a rise. Ordinary lines come in bursts more often than warnings do. */
const SURE = { start: 4, warning: 10, ordinary: 25 };
const BANNER = /^\W*(?:starting|started|booting|listening)\b|\b(?:is starting|listening (?:on|at))\b/i;
const REQUEST = /\b(?:GET|POST|PUT|PATCH|DELETE|HEAD)\b/;
/** Warnings that are harmless: deprecations, and requests for things that do not exist. */
const HARMLESS = /deprecat|not found/i;
/** With no ordinary lines to compare with, a warning counts if it is this share of all that was logged. */
const PREVAILING_SHARE = 0.4;
const CLIENTS = [
  /^(?:\S+ +\| )?([\d.:a-f]{3,45}) \S+ \S+ \[|\b(?:client|remote)_?(?:ip|addr\w*)?"?[=:] ?"?([\w.:-]{1,80})/i,
  /" "([^"]{2,200})"(?: [^"]*| "[^"]*")?$|"(?:ua|(?:http_)?user.?agent|caller)": ?"([^"]{2,200})"/i,
];

/** Lines that are no errors, and that are new or come far faster than before: of one client, or of one pattern. */
export function detectSurges(model: SystemModel): Anomaly[] {
  const complained = new Set(model.complaints.map(({ component, text }) => `${component} ${text.slice(0, 80)}`));
  const hurts = model.alerts.length > 0 || model.complaints.some(({ isLive }) => isLive);
  return [...groupBy(model.logs, ({ component }) => component)].flatMap(([name, logs]) => {
    const floods = logs.flatMap((log) => (log.isPicked ? [] : findFlood(log, model, hurts)));
    const surges = logs.flatMap((log) => {
      const patterns = log.patterns.filter(({ sample }) => !complained.has(`${name} ${sample.gist.slice(0, 80)}`));
      const all = eventsOf([{ ...log, patterns }], model.window);
      const stretch = { ...stretchOf([log], model.window), from: all[0]?.time ?? Infinity };
      const recurring = patterns.filter(({ count }) => count >= 3);
      const risen = recurring.flatMap((pattern) => findSurge(pattern, { log, all, stretch, hurts }, model));
      return risen.length > 0 || hurts ? risen : recurring.flatMap((pattern) => findPrevailing(pattern, log, model));
    });
    return [...floods, ...surges.sort(byWeight).slice(0, 2)];
  });
}

/** A rise that goes on in the window, and did not begin long before it. */
function findCurrentRise(events: readonly LogEvent[], stretch: Stretch, { window }: SystemModel): RateRise | undefined {
  const rise = findRateRise(events, stretch);
  const { since } = window;
  if (!rise || since === undefined) return rise;
  const millis = stretch.to - since;
  const rate = (60_000 * inWindow(events, window).length) / millis;
  return rate >= 2 * rise.before && rate > 0 && since - rise.first.time <= 2 * millis ? rise : undefined;
}

interface Writer {
  log: Log;
  /** All of its events that are no errors, and the time that they cover. */
  all: readonly LogEvent[];
  stretch: Stretch;
  /** Something, anywhere, shows that there is an incident. */
  hurts: boolean;
}

function findSurge(pattern: Pattern, { log, all, stretch, hurts }: Writer, model: SystemModel): Anomaly | [] {
  const name = log.component;
  const rise = findCurrentRise(pattern.events, stretch, model);
  if (!rise || model.isWell(name) !== undefined) return [];
  const { time, line } = rise.first;
  const since = inWindow(pattern.events, { since: Math.max(time, model.window.since ?? time), until: stretch.to });
  const gist = brief(gistAt(log, line));
  const common = { name, onset: time, evidence: [quoteLine(log, since[0]?.line ?? line)], size: rise.score };
  const lasts = (since.at(-1)?.time ?? time) - time;

  const isBanner = BANNER.test(pattern.sample.gist) && (pattern.firstTime ?? time) < time && rise.before < 1;
  if (isBanner && since.length >= 3 && lasts >= 3_000 && rise.score >= SURE.start) {
    const detail = `it has started ${countOf(since.length, "time")} since ${clockOf(time)}`;
    const why = `${name} keeps restarting: ${detail}.`;
    const blames = model.blamedBy(name);
    return {
      ...common,
      weight: Weight.possible + 0.08,
      kind: "restarts",
      why,
      cause: { kind: "crash", detail },
      blames,
    };
  }

  const usual = all.findIndex((event) => event.time >= time);
  if (usual < MIN_USUAL_LINES || lasts < 10_000) return [];
  const isRequest = REQUEST.test(pattern.sample.gist);
  const isWarning = warns(pattern);
  if (rise.score < (isWarning && !isRequest ? SURE.warning : SURE.ordinary)) return [];
  // Any program takes up new work now and then. That counts only beside other trouble, or if it displaces the old.
  const others = all.length - usual - inWindow(pattern.events, { since: time, until: stretch.to }).length;
  const displaces = others / (stretch.to - time) < usual / (time - stretch.from) / 4;
  if (!isWarning && (isRequest || !(hurts || displaces))) return [];
  return {
    ...common,
    weight: isWarning || displaces ? Weight.weak + 0.1 : Weight.weak,
    kind: rise.before === 0 ? "new log line" : "log surge",
    why: `${name} has logged "${gist}" since ${clockOf(time)}: ${describeRise(rise)}.`,
    blames: isRequest ? model.entities.filter((other) => other !== name) : model.calleesOf(name),
  };
}

/** A line without a level that says what went wrong is taken for a warning too. */
function warns({ severity, sample: { gist, text } }: Pattern): boolean {
  const isUnmarked = severity === "error" && namesCause(gist) && !statesLevel(unwrap(text).body);
  return (severity === "warning" || isUnmarked) && !HARMLESS.test(gist);
}

/** A warning that makes up much of all the logs is a weak suspect, so that such evidence is not reported as clear. */
function findPrevailing(pattern: Pattern, log: Log, { logs, isWell }: SystemModel): Anomaly | [] {
  const { count, sample } = pattern;
  const name = log.component;
  const isAlsoOutside = pattern.window !== undefined && pattern.window.before + pattern.window.after > 0;
  if (!warns(pattern) || REQUEST.test(sample.gist) || isAlsoOutside || isWell(name)) return [];
  if (count < PREVAILING_SHARE * sumBy(logs, (one) => sizeOf(one))) return [];
  return {
    name,
    weight: Weight.weak,
    kind: "warnings",
    why: `${name} logged "${brief(sample.gist)}" ${countOf(count, "time")}, and little else.`,
    evidence: [quoteLine(log, sample.line)],
  };
}

/** Requests that at least tripled, with the client that sends most of what was added. */
function findFlood(log: Log, model: SystemModel, hurts: boolean): Anomaly | [] {
  const server = log.component;
  const patterns = log.patterns.filter(
    ({ sample }) => REQUEST.test(sample.gist) && CLIENTS.some((client) => client.test(sample.text)),
  );
  const requests = eventsOf([{ ...log, patterns }], model.window);
  const stretch = { from: requests[0]?.time ?? 0, to: stretchOf([log], model.window).to };
  const rise = findCurrentRise(requests, stretch, model);
  if (!rise || rise.score < 4 * SURE.ordinary || requests.indexOf(rise.first) < MIN_USUAL_LINES) return [];
  const { time } = rise.first;
  if (stretch.to - time < 10_000 || (!hurts && rise.after < 5 * rise.before)) return [];

  const [sender] = CLIENTS.flatMap((client) => {
    const clientOf = ({ line }: LogEvent) =>
      client
        .exec(log.document.lines[line - 1] ?? "")
        ?.slice(1)
        .find(Boolean);
    return [...groupBy(requests, clientOf)].flatMap(([id, events]) => {
      const own =
        id && events.length >= 50 && findRateRise(events, { ...stretch, from: Math.min(stretch.from, time - 1) });
      const isMost = own && own.after - own.before >= 0.7 * (rise.after - rise.before);
      // A client that has always sent nearly everything is a proxy, and tells nothing.
      return isMost && own.before < 0.8 * rise.before ? { id, rise: own } : [];
    });
  })
    .map((one) => ({ ...one, entity: entityOf(one.id, server, model) }))
    .sort((a, b) => Number(b.entity !== undefined) - Number(a.entity !== undefined));

  const name = sender?.entity ?? server;
  const rates = `since ${clockOf(time)}: ${describeRise(sender?.rise ?? rise)}`;
  const from = sender ? ` from ${sender.id}` : "";
  const detail = `requests${from} to ${server} have surged ${rates}`;
  const isKnown = model.isWell(server) !== undefined;
  return {
    name,
    weight: isKnown || !hurts ? Weight.weak + 0.1 : sender ? Weight.likely + 0.05 : Weight.possible + 0.1,
    kind: "request surge",
    why:
      name === server
        ? `${name} gets a surge of requests${from} ${rates}.`
        : `${name} floods ${server} with requests${name === sender?.id ? "" : ` as ${sender?.id}`} ${rates}.`,
    cause: { kind: "overload", detail },
    onset: time,
    evidence: [quoteLine(log, (sender?.rise ?? rise).first.line, sender?.id)],
    size: rise.after,
    blames: name === server ? model.callersOf(server) : [],
    nextStep: `Limit the rate of requests${from} to ${server}, and find out why they grew.`,
  };
}

/** The entity that a client's name starts with, or else the client's address, unless that is the loopback. */
function entityOf(id: string, server: string, { entities }: SystemModel): string | undefined {
  if (/^[\d.:a-f]+$/.test(id)) return /^127\.0\.0\.1$|^::1$/.test(id) ? undefined : id;
  const words = `-${id.toLowerCase().replace(/[^a-z\d]+/g, "-")}-`;
  const named = entities.filter((name) => name !== server && words.startsWith(`-${name.toLowerCase()}-`));
  return named.sort((a, b) => b.length - a.length)[0];
}
