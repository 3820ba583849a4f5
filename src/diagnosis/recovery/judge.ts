import { type Inquiry, observe } from "../../analysis/analyse.js";
import { type Anomaly, Weight } from "../../analysis/anomaly.js";
import { type Citation, openDocument, type Source } from "../../analysis/document.js";
import { onsetOf } from "../../analysis/explain.js";
import { clockOf } from "../../evidence/clock.js";
import { unique } from "../../util/collections.js";
import type { BlindSpot } from "../report/report.js";
import { toolOf } from "../source-texts.js";
import type { Sign, Times } from "./course.js";
import { type Observation, signInHistory } from "./signs.js";

interface Look {
  sources: readonly Source[];
  inquiry: Inquiry;
}

interface Question extends Times {
  /** The entity that must be shown to be well again. */
  suspect: string;
  /** The entities that suffered from the suspect. */
  affected: readonly string[];
  /** The incident's alerts. `subject` is missing when their labels name none. */
  alerts: readonly { name: string; subject?: string | undefined }[];
  /** The reads of the new look that failed. */
  failed: readonly BlindSpot[];
}

interface Judgement {
  outcome: "recovered" | "still_failing" | "cannot_tell";
  recoveredAt?: number;
  summary: string;
  /** Quotes from the sources of the new look. */
  evidence: Citation[];
}

const MAX_REASONS = 3;
/** An anomaly that the first look did not have counts from this size on: one stray error is no relapse. */
const MIN_NEW_SIZE = 3;

/** Whether the anomalies of an incident are over. It takes a sign of health to say so: the absence of trouble is none. */
export function judgeRecovery(first: Look, again: Look, question: Question): Judgement {
  const [earlier, later] = [observe(first.sources, first.inquiry), observe(again.sources, again.inquiry)];
  const { suspect, affected, fixedAt } = question;
  const names = [suspect, ...affected];
  const found = anomaliesOf(earlier, names);
  const incidentOnset = onsetOf(found);
  const inHistory = (seen: Observation, anomaly: Anomaly) => {
    const onset = [anomaly.onset, incidentOnset, 0].find(Number.isFinite) ?? 0;
    return signInHistory(seen, { ...question, anomaly, onset, later: later.model });
  };
  // A capture that nobody has renewed shows the past. A live source may well give the same answer twice.
  const isStale = (name: string) =>
    !isCall(name) && textOf(first, name) !== undefined && textOf(first, name) === textOf(again, name);

  const old = found.map((anomaly) => ({
    name: anomaly.name,
    ...(findUnread(anomaly, later, again, question) ??
      inHistory(earlier, anomaly) ??
      signInState(anomaly, later, again, { isStale, quietMs: question.quietMs })),
  }));
  const present = [...anomaliesOf(later, names), ...alertsOf(later, question)].flatMap((anomaly): Sign | [] => {
    const [quote] = anomaly.evidence;
    const sign = inHistory(later, anomaly);
    if (!sign) return quote && !isStale(quote.source) ? { state: "failing", why: anomaly.why, quote } : [];
    const isNew = (anomaly.onset ?? 0) > fixedAt && countIn(later, anomaly) >= MIN_NEW_SIZE;
    return isNew && sign.state === "failing" ? sign : [];
  });

  const failing = [...old, ...present].filter((sign) => sign.state === "failing");
  if (failing.length > 0) return conclude("still_failing", "Still failing", failing);
  const blind = old.filter(({ state }) => state === "blind");
  if (blind.length > 0) return conclude("cannot_tell", "Cannot tell whether it has recovered", blind);
  const well = old.filter((sign) => sign.state === "well");
  if (!well.some(({ name }) => name === suspect)) {
    const unknown = old.filter(({ name }) => name === suspect);
    const none: Sign = { state: "unknown", why: "the checks had found nothing that they could look at again" };
    return conclude("cannot_tell", "Cannot tell whether it has recovered", unknown.length > 0 ? unknown : [none]);
  }
  const ends = well.flatMap(({ since }) => since ?? []);
  const recoveredAt = ends.length > 0 ? Math.max(...ends) : question.now;
  const when = `${ends.length > 0 ? "at" : "by"} ${clockOf(recoveredAt).slice(0, 5)} UTC`;
  return { ...conclude("recovered", `Recovered ${when}`, well), recoveredAt };
}

function conclude(outcome: Judgement["outcome"], opening: string, signs: readonly Sign[]): Judgement {
  const distinct = [...new Map(signs.map((sign) => [sign.why, sign])).values()].slice(0, MAX_REASONS);
  const quotes = distinct.flatMap((sign) => ("quote" in sign && sign.quote) || []);
  return {
    outcome,
    summary: `${opening}: ${distinct.map(({ why }) => why.replace(/\.$/, "")).join("; ")}.`,
    evidence: [...new Map(quotes.map((quote) => [quote.source + quote.text, quote])).values()],
  };
}

/** Weak anomalies may always have been so, and no fix need end them. */
function anomaliesOf({ anomalies }: Observation, names: readonly string[]): Anomaly[] {
  return unique(names).flatMap((name) =>
    anomalies
      .filter((anomaly) => anomaly.name === name && anomaly.weight > Weight.weak)
      .sort((a, b) => b.weight - a.weight),
  );
}

/** The incident's own alerts, where a source says that they fire. */
function alertsOf({ anomalies, model }: Observation, { alerts }: Question): Anomaly[] {
  return anomalies.filter(
    ({ weight, kind, name }) =>
      weight === Weight.symptom &&
      alerts.some((alert) => alert.name === kind && (!alert.subject || model.resolve(alert.subject) === name)),
  );
}

const countIn = ({ model }: Observation, { evidence }: Anomaly) =>
  model.complaints.find(({ quote }) => evidence.includes(quote))?.count ?? Infinity;

const textOf = ({ sources }: Look, name: string) => sources.find((source) => source.name === name)?.text;

const isCall = (source: string) => toolOf(source) !== "";

/** A file's name, or a call's tool. Its arguments hold times and the names of pods, which differ from look to look. */
const originOf = (source: string) => toolOf(source) || source;

/** The tools of one server, such as `container_list` and `container_inspect`, begin with the same word. */
const serverOf = (source: string) => (isCall(source) ? source.split(/[_(]/, 1)[0] : source);

function findUnread({ evidence: [quote] }: Anomaly, later: Observation, { sources }: Look, { failed }: Question) {
  const source = quote?.source ?? "";
  const problems = later.readings.flatMap(({ source, problem }) => (problem ? { source, reason: problem } : []));
  const isSame = (name: string) => originOf(name) === originOf(source);
  const isRead = sources.some(({ name }) => (isCall(source) ? serverOf(name) === serverOf(source) : name === source));
  const failure =
    failed.find((spot) => isSame(spot.source)) ??
    // A source that is understood in part still counts for that part.
    problems.find(
      (spot) => isSame(spot.source) && later.readings.every((one) => !isSame(one.source) || !hasRecords(one)),
    );
  if (!failure && isRead) return undefined;
  const why = `${originOf(source)} could not be read again${failure ? ` (${failure.reason.replace(/\.$/, "")})` : ""}`;
  return { state: "blind", why } satisfies Sign;
}

const hasRecords = ({ source, problem, needsModel, ...records }: Observation["readings"][number]) =>
  Object.values(records).some(Boolean);

/** An anomaly of present state is over if the detectors no longer find it, in a source that still shows its entity. */
function signInState(
  anomaly: Anomaly,
  later: Observation,
  again: Look,
  { isStale, quietMs }: Pick<Times, "quietMs"> & { isStale(source: string): boolean },
): Sign {
  const { name, kind, evidence } = anomaly;
  const source = evidence[0]?.source ?? "";
  if (isStale(source)) return { state: "blind", why: `${source} has not changed since the diagnosis` };
  const { model, readings, anomalies } = later;
  const same = anomalies.find((one) => one.name === name && one.kind === kind && one.weight > Weight.noise);
  if (same) return { state: "failing", why: same.why, quote: same.evidence[0] };
  for (const { status, quote } of model.containers.filter((one) => one.name === name)) {
    if (!status.startsWith("Up")) return { state: "failing", why: `container ${name} does not run`, quote };
    // A container that keeps crashing is up now and then.
    const [isYoung, seconds = 0] = /^Up (?:less than a|(\d+)) second/i.exec(status) ?? [];
    if (isYoung && Number(seconds) * 1_000 < quietMs) return { state: "blind", why: `${name} has only just started` };
  }

  const isHistory = (one: Source) =>
    readings.some(({ source, logs, series, spans }) => source === one.name && (logs ?? series ?? spans));
  const related = again.sources
    .filter((one) => serverOf(one.name) === serverOf(source))
    .filter((one) => originOf(one.name) === originOf(source) || (model.isWell(name) === true && !isHistory(one)))
    .sort((a, b) => Number(originOf(b.name) === originOf(source)) - Number(originOf(a.name) === originOf(source)));
  const passed = model.probes.find(
    (probe) => model.resolve(probe.name ?? probe.address) === name && probe.outcome === "passed",
  );
  const mentions = related.map(openDocument).flatMap((document) => {
    const at = document.lines.findIndex((line) => isOf(line, name, model));
    return at < 0 ? [] : document.cite(at + 1);
  });
  const quote = passed && originOf(passed.quote.source) === originOf(source) ? passed.quote : mentions[0];
  if (!quote) return { state: "blind", why: `${name} is no longer to be seen in ${originOf(source)}` };
  return { state: "well", why: `${name} no longer shows "${kind}"`, quote };
}

/** Whether the line has the entity's name, or that of one of its pods. A name such as a mount's is more than one word. */
function isOf(line: string, name: string, { resolve }: Observation["model"]): boolean {
  if (/[^\w-]/.test(name)) return line.includes(name);
  return line.includes(name) && line.split(/[^\w-]+/).some((word) => word.includes(name) && resolve(word) === name);
}
