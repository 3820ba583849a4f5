import type { Citation } from "../../analysis/analyse.js";
import { describeChange } from "../../analysis/changes.js";
import { splitLines } from "../../evidence/text.js";
import type { Entry } from "../../journal/entries.js";
import { textOf } from "../../runtime/messages.js";
import type { Findings } from "../first-look/findings.js";
import { placeOf, resultsOf, type SourceText } from "../source-texts.js";
import type { FirstLook, State } from "../state.js";

const NOTICE = /^\[[^{["].*\]$/;

/** What code made of the source texts and showed to the model: their digests, and the findings of the first look. */
export function derivedTextsOf(
  sourceTexts: readonly SourceText[],
  entries: readonly Entry[],
  firstLook: FirstLook | undefined,
): SourceText[] {
  // Each first look on the thread has shown the model digests of its own.
  const looks = entries.map((entry) => (entry.type === "update" ? (entry.values as State)?.firstLook : undefined));
  const briefed: Record<string, string> = Object.assign({}, ...looks.map((look) => look?.digests));
  const digests = resultsOf(entries).flatMap(({ evidence, messages: [shown] = [] }) => {
    const text = evidence && (briefed[evidence.id] ?? (evidence.cut && shown && textOf(shown)));
    const sources = sourceTexts.filter(({ evidenceId }) => evidenceId === evidence?.id);
    return text && sources[0] ? ofDigest(text, sources[0], sources.length === 1) : [];
  });
  return [...digests, ...(firstLook ? citationsOf(firstLook.findings).map(ofCitation) : [])];
}

/** A digest's row begins with the number of its line, if it has one. */
function ofDigest(digest: string, source: SourceText, isOnly: boolean): SourceText {
  const rows = splitLines(digest).filter((row) => !NOTICE.test(row));
  const lineOf = (row: string) => Number(/^ ?(\d+)(?=:| [×(])/.exec(row)?.[1] ?? 0);
  const lineNumbers = rows.map((row) =>
    source.isPicked ? lineOf(row) * Number(isOnly) : placeOf(source, lineOf(row)),
  );
  return { ...source, text: rows.join("\n"), lineNumbers };
}

/** A sentence of the checks stands at the place of its first quote. */
function citationsOf({ suspects, alsoWrong, ruledOut, changes, profiles = [] }: Findings): Citation[] {
  const withSaid = (evidence: readonly Citation[], ...said: string[]) => [
    ...evidence,
    ...evidence.slice(0, 1).flatMap((place) => said.map((text) => ({ ...place, text }))),
  ];
  return [
    ...[...suspects, ...alsoWrong, ...ruledOut].flatMap(({ evidence, why }) => withSaid(evidence, why)),
    ...changes.flatMap((one) => withSaid(one.evidence, describeChange(one), ...splitLines(one.diff ?? ""))),
    ...profiles.flatMap(({ facts }) => facts),
  ];
}

function ofCitation({ evidenceId, source, line, text }: Citation): SourceText {
  return { evidenceId, name: source, text, lineNumbers: [line], isFile: false, isOfWrite: false };
}
