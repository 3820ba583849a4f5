import { median } from "../../evidence/numbers.js";
import { groupBy } from "../../util/collections.js";
import type { SystemModel } from "../model.js";
import { mentionsIn } from "../words.js";

/** A word that fits more entities than this, such as "service", names none of them. */
const MAX_NAMESAKES = 3;

/** The entities that the question names, in full or else by a word of their name or its beginning. */
export function findAsked({ question, entities }: SystemModel): string[] {
  const exact = entities.filter(mentionsIn(question));
  if (exact.length > 0) return exact;
  const wordsOf = (text: string) => text.toLowerCase().match(/[\p{L}\d]{4,}/gu) ?? [];
  return wordsOf(question).flatMap((word) => {
    const named = entities.filter((name) => wordsOf(name).some((part) => part.startsWith(word)));
    return named.length <= MAX_NAMESAKES ? named : [];
  });
}

/** The entities that the question names, and all that they depend on. */
export function findBelowAsked(model: SystemModel): Set<string> {
  return new Set(findAsked(model).flatMap((name) => [name, ...model.dependenciesOf(name)]));
}

/** Returns how many requests an entity usually serves, in the unit of its series, if it has any. */
export function measureTraffic({ series }: SystemModel): (name: string) => number | undefined {
  const bySubject = groupBy(
    series.filter(({ measure }) => measure === "requests"),
    ({ subject }) => subject,
  );
  const rates = new Map<string, number>();
  return (name) => {
    const total = () => (bySubject.get(name) ?? []).reduce((sum, one) => sum + (median(one.samples().values) || 0), 0);
    if (!rates.has(name)) rates.set(name, total());
    return rates.get(name) || undefined;
  };
}
