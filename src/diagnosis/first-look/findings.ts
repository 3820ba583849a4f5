import { type Analysis, analyse, type Citation, type Finding } from "../../analysis/analyse.js";
import { isJson } from "../../evidence/json/tokens.js";
import { isLiveTool, isLookupTool } from "../../sources/index.js";
import { sumBy, unique } from "../../util/collections.js";
import { offload } from "../../util/offload.js";
import type { BlindSpot } from "../report/report.js";
import { newestReads, type SourceText, toolOf } from "../source-texts.js";
import type { Incident } from "../state.js";
import { joinRotated, placeIn } from "./rotated.js";
import { findSilences } from "./silence.js";

/** What stands out in the evidence, with no model's help. */
export interface Findings extends Omit<Analysis, "unread"> {
  /** The evidence that it rests on. */
  evidenceIds: string[];
  /** The sources that told something. */
  read: string[];
  /** The sources that told nothing. `needsModel`: only a model can read it. `isQuiet`: it was understood, and is silent. */
  unread: (BlindSpot & { needsModel?: boolean | undefined; isQuiet?: boolean })[];
}

export const NO_FINDINGS: Findings = {
  suspects: [],
  alsoWrong: [],
  ruledOut: [],
  changes: [],
  nextSteps: [],
  evidenceIds: [],
  read: [],
  unread: [],
};

const SUBJECT_LABELS = /^(?:service|app|application|job|deployment|statefulset|daemonset|container|node)(?:_name)?$/;

/** Analyses the source texts. If `known` rests on exactly these, it is returned instead. */
export async function findingsOf(
  sourceTexts: readonly SourceText[],
  incident: Incident,
  known?: Findings,
): Promise<Findings> {
  const sources = textsToAnalyse(sourceTexts);
  const evidenceIds = sources.map(({ evidenceId }) => evidenceId);
  if (known?.evidenceIds.join() === evidenceIds.join()) return known;

  const { question, alerts, window, services, ignore } = incident;
  const subjects = alerts.flatMap(({ labels }) =>
    Object.entries(labels).flatMap(([name, value]) => (SUBJECT_LABELS.test(name) ? value : [])),
  );
  const chars = sumBy(sources, ({ text }) => text.length);
  const silences = findSilences(sources, window, ({ name }) => isLiveTool(toolOf(name)));
  const judged = sources.map((source) => ({ ...source, isOffClock: silences.get(source)?.zone !== undefined }));
  const texts = joinRotated(judged, window?.until);
  const plain = texts.map(({ parts, ...text }) => text);
  const inquiry = { question: [question, ...subjects].join(" "), services, ignore, ...window };
  const analysis = await offload(chars, analyse, plain, inquiry);
  const problems = new Map(analysis.unread.map((problem) => [problem.source, problem]));
  const unread = sources.flatMap((source): Findings["unread"][number] | [] => {
    const problem = problems.get(source.name);
    const silence = silences.get(source);
    if (problem && silence?.zone) return { source: source.name, reason: `${problem.reason} ${silence.zone}` };
    if (problem) return { ...problem, needsModel: problem.needsModel || isJson(source.text) };
    return silence ? { source: source.name, reason: silence.reason, isQuiet: silence.isQuiet } : [];
  });

  const place = (citation: Citation) => placeIn(texts, citation);
  const placeAll = (finding: Finding) => ({ ...finding, evidence: finding.evidence.map(place) });
  return {
    ...analysis,
    suspects: analysis.suspects.map(placeAll),
    alsoWrong: analysis.alsoWrong.map(placeAll),
    ruledOut: analysis.ruledOut.map(placeAll),
    changes: analysis.changes.map((change) => ({ ...change, evidence: change.evidence.map(place) })),
    evidenceIds,
    read: unique(sources.map(({ name }) => name)).filter(
      (name) => !isLookupTool(toolOf(name)) && !unread.some(({ source }) => source === name),
    ),
    unread,
  };
}

/** The texts that the analysis reads. They are sorted by name, so that the order in which reads ended plays no part. */
export const textsToAnalyse = (sourceTexts: readonly SourceText[]): SourceText[] =>
  newestReads(sourceTexts).sort((a, b) => (a.name < b.name ? -1 : Number(a.name > b.name)));
