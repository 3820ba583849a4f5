import { clockOf } from "../../evidence/clock.js";
import { round } from "../../evidence/numbers.js";
import { countOf } from "../../evidence/text.js";
import { groupBy, sumBy, unique } from "../../util/collections.js";
import { type Anomaly, type Cause, Weight } from "../anomaly.js";
import { type Change, findChanges } from "../changes.js";
import type { Complaint } from "../logs/complaints.js";
import type { Timing } from "../logs/timing.js";
import { findVisitors } from "../logs/visitors.js";
import type { SystemModel } from "../model.js";
import { brief, mentionsIn } from "../words.js";

const WEIGHTS = {
  /** A store that turns its clients away outweighs the clients that crash of it. */
  refusing: Weight.certain + 0.04,
  /** A store tells of a lock or a slow statement in itself. */
  blocked: Weight.likely + 0.04,
  exhausted: Weight.likely - 0.02,
  /** An exception or a wrong setting is the writer's own, where other errors may be passed on. */
  own: Weight.possible + 0.1,
  unreachable: Weight.possible + 0.06,
  new: Weight.possible,
  /** An error status in an access log says less than any error message beside it. */
  answered: Weight.possible - 0.06,
  undated: Weight.possible - 0.12,
};

const WHY_NOT: Partial<Record<Timing, string>> = {
  outside: "outside the time window",
  constant: "no more often than before the time window",
  routine: "all along and at one rate, with no sign of harm",
  visitors: "as any server does whose visitors make mistakes",
  startUp: "only at the start of its log",
};

/** For each kind of failure, the settings with which a caller can bring it upon itself. */
const OWN_SETTINGS: Record<string, RegExp> = {
  timeout: /time.?out|deadline/i,
  "cannot connect": /host|port|addr|url|upstream|endpoint|_pass\b|server /i,
  "connections exhausted": /pool|conn|version|replicas|workers/i,
};
const JUST_BEFORE = { from: -5_000, to: 120_000 };
/** Fewer errors than this show no steady rate. */
const MIN_BACKGROUND = 10;
const EXCEPTION = /\b[A-Z]\w*(?:Error|Exception)\b/;

/** Errors in logs. Each counts against its writer, and a failed call also against the one that was called. */
export function detectLogs(model: SystemModel): Anomaly[] {
  const isQuiet = model.alerts.length === 0 && model.complaints.every((c) => !c.isLive || (c.isHandled && c.isRoutine));
  const [isBackground, isOfVisitors] = [findBackground(model), findVisitors(model)];
  const judged = model.complaints.map((c): Complaint => {
    if (c.isLive && isOfVisitors(c)) return { ...c, isLive: false, timing: "visitors" };
    return c.isLive && (isQuiet || isBackground(c)) ? { ...c, isLive: false, timing: "routine" } : c;
  });
  const live = judged.filter(({ isLive }) => isLive);
  const changes = findChanges(model);
  const selfMade = new Map(live.map((c) => [c, findOwnSetting(c, live, changes)]));
  // Wordings of one failure are one anomaly, so that the quotes show each failure before any twice.
  const alike = groupBy(judged, (c) => [c.component, c.isLive, c.target, c.cause?.kind ?? wordsOf(c)].join("\n"));
  return [...alike.values()].flatMap((complaints) => {
    // In a queue for a lock, the first to wait is the nearest to the holder.
    const isQueue = complaints[0]?.cause?.shows === "lock";
    // The kernel's report of a kill also has a line on whoever asked for memory.
    const isOnItself = ({ gist, component }: Complaint) => Number(gist.includes(`(${component}`));
    const [commonest] = complaints.sort(
      (a, b) => (isQueue && (a.onset ?? 0) - (b.onset ?? 0)) || b.count - a.count || isOnItself(b) - isOnItself(a),
    );
    if (!commonest) return [];
    const wordings = [...groupBy(complaints, wordsOf).values()];
    const complaint = { ...commonest, count: sumBy(wordings[0] ?? [], (each) => each.count) };
    const quotes = wordings.slice(0, 3).flatMap(([first]) => first?.quote ?? []);
    const own = { ...blameWriter(complaint, model, live), evidence: [...quotes, ...complaint.details] };
    const change = selfMade.get(commonest);
    if (change) return blameSetting(own, complaint, change);
    const misconfigured = live.filter(
      (c) => complaint.isOfStore && c.target === complaint.component && selfMade.get(c),
    );
    if (misconfigured.length === 0) return [own, ...blameTarget(complaint, model)];
    return { ...own, weight: Weight.likely, blames: misconfigured.map(({ component }) => component) };
  });
}

/**
 * An error that a log has held from its start, beside ordinary work, may be harmless or a fault that is older than the log.
 * It is taken for harmless only on other evidence: the endpoints answer, no alert fires, and nobody asks about its writer.
 */
function findBackground({ probes, alerts, question }: SystemModel): (complaint: Complaint) => boolean {
  const isServing =
    alerts.length === 0 &&
    probes.some(({ kind }) => kind === "HTTP") &&
    probes.every(({ outcome }) => outcome === "passed");
  const isAsked = mentionsIn(question);
  return ({ component, timing, isRoutine, count, cause, hasTrace }) => {
    const isGrave = hasTrace || cause?.side === "store" || cause?.side === "resource";
    return (
      isServing && timing === "throughout" && isRoutine && count >= MIN_BACKGROUND && !isGrave && !isAsked(component)
    );
  };
}

function blameWriter(complaint: Complaint, model: SystemModel, live: readonly Complaint[]): Anomaly {
  const { component: name, cause, count, quote, timing, isLive, onset, usualRate } = complaint;
  const since =
    onset === undefined
      ? ""
      : `${count === 1 ? " at" : complaint.cameBefore ? ", more often since" : " since"} ${clockOf(onset)}`;
  // Beside a failure of a known kind, other exceptions mostly wrap it.
  const isKnown = ({ cause }: Complaint) => cause?.kind === "cannot connect" || (cause?.shows ?? "crash") !== "crash";
  const isWrapper = !cause && live.some((other) => other.component === name && isKnown(other));
  const usual = usualRate ? `, against ${round(usualRate, 2)} a minute before` : "";
  const when = isLive ? since + usual : `, ${WHY_NOT[timing] ?? "but not for long, and it is ready"}`;
  return {
    name,
    weight: weightOf(complaint),
    kind: cause?.kind ?? "errors",
    why: `${name} logged "${brief(complaint.gist)}" ${atLeast(complaint)}${count === 1 ? "once" : countOf(count, "time")}${when}.`,
    cause: isWrapper || (complaint.target && cause?.shows !== "dns") ? undefined : causeOf(complaint),
    onset,
    pause: complaint.pause,
    evidence: [quote],
    size: sizeOf(complaint),
    blames: [...findCallees(complaint, model, live), ...model.nodesOf(name)],
    nextStep:
      cause?.advice.replace("NAME", () => name) ??
      `Read the log of ${name} around the quoted line, and see what changed before it.`,
  };
}

const atLeast = ({ mayBeMore }: Complaint) => (mayBeMore ? "at least " : "");

function causeOf({ cause, gist, text, hasTrace, context }: Complaint): Cause | undefined {
  const kind = cause ? cause.shows : (hasTrace || EXCEPTION.test(text)) && "code";
  return kind
    ? { kind, detail: context && !gist.includes(context.slice(3)) ? `${brief(gist)}, ${context}` : brief(gist) }
    : undefined;
}

/** The caller's change just before its calls began to fail, if it touched a setting that can make them fail so. */
function findOwnSetting(complaint: Complaint, live: readonly Complaint[], changes: readonly Change[]) {
  const { component, target, cause, onset, isOfStore } = complaint;
  const setting = OWN_SETTINGS[cause?.kind ?? ""];
  if (!setting || onset === undefined || isOfStore) return undefined;
  const recent = changes.filter(
    ({ time = -Infinity, isRestart }) =>
      !isRestart && onset - time >= JUST_BEFORE.from && onset - time <= JUST_BEFORE.to,
  );
  const change = recent.find(({ entity }) => entity === component);
  const isTargetLater = recent.some(({ entity, time = 0 }) => entity === target && time >= (change?.time ?? 0));
  const isTargetIll = live.some(
    (other) => other.component === target && other.cause?.kind !== cause?.kind && other.timing === "new",
  );
  return change && !isTargetLater && !isTargetIll && (!change.diff || setting.test(change.diff)) ? change : undefined;
}

function blameSetting(own: Anomaly, { cause, gist }: Complaint, { summary }: Change): Anomaly {
  const kind = cause?.shows ?? (cause?.kind === "timeout" ? "config" : "routing");
  return {
    ...own,
    weight: Weight.likely,
    cause: { kind, detail: `"${brief(gist)}" began with its own change: ${summary}` },
  };
}

/** The entities whose own trouble could be behind this error. */
function findCallees(complaint: Complaint, model: SystemModel, live: readonly Complaint[]): string[] {
  const { component, cause, target, hasTrace, isAccess } = complaint;
  const writersOf = (test: (other: Complaint) => boolean) =>
    unique(live.filter((other) => other.component !== component && test(other)).map((other) => other.component));
  const callees = model.calleesOf(component);
  if (target) return complaint.isThirdParty && !isThirdPartyAtFault(complaint) ? [] : [target];
  if (isAccess && callees.length === 0) return writersOf((other) => other.timing === "new" && !other.isAccess);
  if (!cause) return hasTrace ? [] : callees;
  if (cause.kind === "disk full") return model.disks.map((disk) => disk.name);
  if (cause.kind === "pool exhausted")
    return [...writersOf((other) => other.isOfStore), ...model.databases.map(({ name }) => name)];
  // The server logs the refusal too, but it is the client that holds the wrong password.
  if (cause.shows === "credentials" && isRefusalOfServer(complaint))
    return writersOf((other) => other.cause === cause && !isRefusalOfServer(other));
  if (cause.side !== "path" && cause.side !== "callee") return [];
  if (cause.kind !== "call failed") return callees;
  // An error may be passed up by a service that logs nothing itself.
  return callees.length === 0 ? writersOf(throws) : [...callees, ...callees.flatMap(model.calleesOf)];
}

const throws = ({ hasTrace, cause }: Complaint) => hasTrace && !cause;

const isRefusalOfServer = ({ gist, hasTrace }: Complaint) =>
  !hasTrace && /^(?:\[\S+\] )*(?:password authentication failed|access denied) for user/i.test(gist);

/**
 * Whether to blame an address that no entity owns. A host name says who should have answered, but an IP address or a socket
 * may be the caller's mistake.
 */
function isThirdPartyAtFault({ cause, target = "", timing, isOfProxy }: Complaint): boolean {
  if (cause?.kind === "cannot connect") return !/^(?:[\d.]+|localhost|\[.*\])(?::\d+)?$|^unix:/.test(target);
  if (isOfProxy) return true;
  return timing === "new" && (cause?.side === "callee" || /^[a-z].*\./.test(target));
}

function weightOf(complaint: Complaint): number {
  const { isLive, timing, cause, target, isOfStore, isHandled, isRoutine, isAccess, count } = complaint;
  if (!isLive) return Weight.noise;
  if (timing === "startUp" || timing === "stopped" || (isHandled && isRoutine)) return WEIGHTS.undated;
  if (cause?.side === "store" && isOfStore) return WEIGHTS.refusing;
  if (cause?.side === "resource") return WEIGHTS.exhausted;
  if (timing !== "new") return WEIGHTS.undated;
  if (isAccess) return WEIGHTS.answered;
  if (count < 3 || target) return WEIGHTS.new;
  // Statements that wait for a lock are slow too.
  if (isOfStore) return cause?.shows === "lock" ? WEIGHTS.blocked : Weight.likely;
  return throws(complaint) || cause?.side === "own" || cause?.shows === "dns" ? WEIGHTS.own : WEIGHTS.new;
}

/** Breaks ties: an ongoing error beats one that stopped, and a known failure or a stack trace beats any count of others. */
function sizeOf({ timing, cause, hasTrace, count }: Complaint): number {
  return (timing === "startUp" ? 0 : timing === "stopped" ? 2 : 4) + (cause || hasTrace ? 1 : 0) + count / (count + 10);
}

function blameTarget(complaint: Complaint, model: SystemModel): Anomaly[] {
  const { component, target: name, cause, isLive, count, quote, gist, timing, onset, isThirdParty } = complaint;
  const isDown = cause?.kind === "upstream down";
  // Refused connections are the callee's own state. A timeout or an error may be passed on from further down.
  const isRefused = cause?.kind === "cannot connect";
  const isEnough = count >= 3 || cause?.side === "store" || isDown || (isRefused && complaint.isSingledOut);
  if (!name || !cause || !isLive || !isEnough) return [];
  const goesOn = timing === "new" || timing === "throughout";
  // This is only a caller's report, so it ranks just below what the component logs itself.
  const size = sizeOf(complaint) - count / (count + 10) / 100;
  const common = { name, kind: cause.kind, cause: causeOf(complaint), onset, evidence: [quote], size };
  const advice = cause.advice.replace("NAME", () => name);
  if (cause.side === "store" && goesOn) {
    const why = `${name} turns away ${component}: "${brief(gist)}".`;
    return [{ ...common, weight: WEIGHTS.refusing, why, nextStep: advice }];
  }
  const misled = model.addresses.filter(({ service, host }) => !service && complaint.text.includes(host));
  const failsAlone = model.isWell(name) && model.isWell(component) === false;
  // An address that has never answered and is in no other source may be optional, such as a collector of traces.
  const isNeeded = !isThirdParty || complaint.isOfProxy || timing === "new";
  const firsthand =
    (isRefused || isDown) && goesOn && isNeeded
      ? WEIGHTS.unreachable
      : timing === "new"
        ? WEIGHTS.new
        : WEIGHTS.undated;
  const weight = timing === "new" && cause.shows && cause.shows !== "dns" ? WEIGHTS.own : firsthand;
  // An address that nobody claims may still be that of a service whose own log shows what is wrong.
  const owners = model.complaints.filter((c) => isThirdParty && !cause.shows && c.isLive && throws(c));
  return [
    {
      ...common,
      weight: isThirdParty && !isThirdPartyAtFault(complaint) ? Weight.weak : weight,
      why: `${name} fails ${isDown ? "the health check" : atLeast(complaint) + countOf(count, "call")} of ${component}: "${brief(gist)}".`,
      blames: [
        ...(isRefused ? [] : model.calleesOf(name)),
        ...(failsAlone ? [component] : []),
        ...misled.map(({ caller }) => caller.name),
        ...owners.map((owner) => owner.component),
        ...model.nodesOf(name),
      ],
      nextStep: cause.shows || isDown ? advice : `Check that ${name} is up and answers, from where ${component} runs.`,
    },
  ];
}

/** The opening words of a message, without its ids and numbers. */
function wordsOf({ gist }: Complaint): string {
  const words = gist.slice(0, 300).split(/[\s[\]]+/);
  return words
    .filter((word) => /^\p{L}+\W?$/u.test(word))
    .slice(0, 10)
    .join(" ");
}
