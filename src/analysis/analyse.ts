import { unique } from "../util/collections.js";
import { adviseOn } from "./advice.js";
import { type Change, findChanges } from "./changes.js";
import { detectAlerts } from "./detectors/alerts.js";
import { detectDatabases } from "./detectors/databases/index.js";
import { detectDurations } from "./detectors/durations.js";
import { detectEnvironment } from "./detectors/environment.js";
import { detectFailureRates } from "./detectors/failure-rates.js";
import { detectFlow } from "./detectors/flow.js";
import { detectHosts } from "./detectors/hosts.js";
import { detectLatency } from "./detectors/latency.js";
import { detectLogs } from "./detectors/logs.js";
import { detectNodes } from "./detectors/nodes.js";
import { detectObjects } from "./detectors/objects.js";
import { detectProbes } from "./detectors/probes.js";
import { detectQuotas } from "./detectors/quotas.js";
import { detectResources } from "./detectors/resources.js";
import { detectServices } from "./detectors/services.js";
import { detectSilence } from "./detectors/silence.js";
import { detectSpanDelays } from "./detectors/span-delays.js";
import { detectSpanErrors } from "./detectors/span-errors.js";
import { detectSpanSteps } from "./detectors/span-steps.js";
import { detectSpanSurges } from "./detectors/span-surges.js";
import { detectSurges } from "./detectors/surges.js";
import { detectTraces } from "./detectors/traces.js";
import { detectUnits } from "./detectors/units.js";
import { detectWarnings } from "./detectors/warnings.js";
import { detectWorkloads } from "./detectors/workloads.js";
import { openDocument, type Source } from "./document.js";
import { explain } from "./explain.js";
import { type IgnoreRule, Ignorer } from "./ignore.js";
import { buildModel } from "./model.js";
import { type Profile, profileOf } from "./profile.js";
import type { Window } from "./readers/index.js";
import { readSections } from "./readers/paste/index.js";
import type { Finding } from "./say.js";
import { describeBystander, describeSuspect, headlineOf } from "./say.js";
import type { Services } from "./services.js";
import { mentionsIn } from "./words.js";

export type { Citation, Source } from "./document.js";
export type { Finding } from "./say.js";

export interface Analysis {
  /** One sentence on the first suspect: what is wrong, since when, after which change, and what it hurts. */
  headline?: string | undefined;
  /** Likeliest first. Empty for a healthy system. */
  suspects: Finding[];
  /** Faults with no path to the symptom. */
  alsoWrong: Finding[];
  /** Callers that only complain of a suspect, and old noise. */
  ruledOut: Finding[];
  /** The changes near the onset, likeliest first. */
  changes: Change[];
  /** Whether any source could have shown a change of code or settings. If none could, finding none says nothing. */
  seesChanges?: boolean;
  /** The sources that could have shown a change. */
  changeSources?: string[];
  /** The entities in the sources, each with the other names that were resolved to it. */
  entities?: { name: string; aliases: string[] }[];
  /** Profiles of the likeliest suspects, then of the entities that the question names. */
  profiles?: Profile[];
  /** The ids of the evidence that holds logs, and of that which holds only alerts. */
  logs?: string[];
  alertLists?: string[];
  /** The time of the newest log line. */
  lastTime?: number | undefined;
  nextSteps: string[];
  /** A sentence for each rule of `ignore` that hid something. */
  ignored?: string[];
  /** Sources that could not be understood, with the cause and the fix. */
  unread: { source: string; reason: string; needsModel?: boolean | undefined }[];
}

export interface Inquiry extends Window {
  question?: string;
  services?: Services | undefined;
  ignore?: readonly IgnoreRule[] | undefined;
  maxChanges?: number;
}

const MAX_CHANGES = 10;
const MAX_ENTITIES = 200;
/** Only this many suspects get a next step. */
const MAX_ADVISED = 3;
const MAX_PROFILES = 3;

const DETECTORS = [
  detectUnits,
  detectNodes,
  detectQuotas,
  detectWorkloads,
  detectServices,
  detectEnvironment,
  detectWarnings,
  detectObjects,
  detectHosts,
  detectProbes,
  detectDatabases,
  detectResources,
  detectLatency,
  detectFailureRates,
  detectFlow,
  detectSpanDelays,
  detectSpanErrors,
  detectSpanSteps,
  detectSpanSurges,
  detectTraces,
  detectLogs,
  detectDurations,
  detectSilence,
  detectSurges,
  detectAlerts,
];

/** Reads the sources, models the system and detects anomalies. */
export function observe(
  sources: readonly Source[],
  { question = "", services = {}, ignore = [], ...window }: Omit<Inquiry, "maxChanges">,
) {
  const readings = sources.flatMap((source) =>
    readSections(openDocument(source), window).map((reading) => ({
      source: source.name,
      id: source.evidenceId,
      ...reading,
    })),
  );
  const ignorer = new Ignorer(ignore);
  const model = buildModel(readings, window, question, services, ignorer);
  const { resolve } = model;
  const anomalies = DETECTORS.flatMap((detect) => detect(model))
    .map((anomaly) => ({
      ...anomaly,
      name: resolve(anomaly.name),
      blames: anomaly.blames?.map(resolve),
    }))
    .filter((anomaly) => ignorer.isShown(anomaly, [anomaly.name, ...(model.aliases.get(anomaly.name) ?? [])]));
  return { readings, ignorer, model, anomalies };
}

/** Explains the anomalies in the sources, and says what it found. Times are epoch milliseconds. */
export function analyse(sources: readonly Source[], { maxChanges = MAX_CHANGES, ...inquiry }: Inquiry = {}): Analysis {
  const { readings, ignorer, model, anomalies } = observe(sources, inquiry);
  const { resolve, services } = model;
  const changes = findChanges(model).map((change) => ({ ...change, entity: change.entity && resolve(change.entity) }));
  const { suspects, alsoWrong, bystanders } = explain(anomalies, changes, model);

  const changeSources = readings.flatMap(({ source, changes, commits, changeEvents, capture }) =>
    (changes ?? commits ?? changeEvents ?? capture?.objects[0] ?? capture?.events[0]) ? source : [],
  );
  const placeOf = (change: Change) => {
    const index = suspects.findIndex(({ name }) => name === change.entity);
    return index < 0 ? 2 * suspects.length : 2 * index + Number(suspects[index]?.change !== change);
  };
  const findings = suspects.map((suspect) => describeSuspect(suspect, suspects[suspect === suspects[0] ? 1 : 0]));
  const advice = suspects
    .slice(0, MAX_ADVISED)
    .flatMap((suspect, index) =>
      adviseOn(suspect, findings[index]?.cause?.kind ?? "unknown", services[suspect.name]?.external === true),
    );
  const profiled = unique([...suspects.map(({ name }) => name), ...model.entities.filter(mentionsIn(model.question))]);
  const idsOf = (some: typeof readings) => unique(some.map(({ id }) => id));
  const mixed = idsOf(readings.filter(({ alerts }) => !alerts));
  return {
    headline: suspects[0] && headlineOf(suspects[0]),
    suspects: findings,
    alsoWrong: alsoWrong.map((fault) => describeSuspect(fault, undefined)),
    ruledOut: bystanders.map(describeBystander),
    changes: changes.sort((a, b) => placeOf(a) - placeOf(b) || (b.time ?? 0) - (a.time ?? 0)).slice(0, maxChanges),
    seesChanges: changeSources.length > 0,
    changeSources,
    entities: model.entities
      .slice(0, MAX_ENTITIES)
      .map((name) => ({ name, aliases: [...(model.aliases.get(name) ?? [])] })),
    profiles: profiled.slice(0, MAX_PROFILES).map((name) => profileOf(name, model)),
    logs: idsOf(readings.filter(({ logs }) => logs)),
    alertLists: idsOf(readings).filter((id) => !mixed.includes(id)),
    lastTime: model.logs.reduce((latest, { lastTime = 0 }) => Math.max(latest, lastTime), 0) || undefined,
    nextSteps: unique(advice),
    ignored: ignorer.describe(),
    unread: readings.flatMap(({ source, problem, needsModel }) =>
      problem ? { source, reason: problem, needsModel } : [],
    ),
  };
}
