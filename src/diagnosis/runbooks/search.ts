import MiniSearch from "minisearch";
import { truncate } from "../../evidence/text.js";
import type { Runbook } from "./runbook.js";

const MAX_HITS = 5;
const STOP_WORDS = new Set("a an and are for how in is it of on or the to what why with 的 了 是".split(" "));

let segmenter: Intl.Segmenter | undefined;

function segmentsOf(text: string): string[] {
  segmenter ??= new Intl.Segmenter("zh", { granularity: "word" });
  return Array.from(segmenter.segment(text), ({ segment }) => segment);
}

/** Returns a search over `runbooks`: the best few, each with its line that fits best. The index is built on first use. */
export function createSearch(runbooks: readonly Runbook[]): (query: string) => { runbook: Runbook; line: string }[] {
  let index: MiniSearch | undefined;
  return (query) => {
    index ??= buildIndex(runbooks);
    return index
      .search(query)
      .slice(0, MAX_HITS)
      .flatMap(({ id, terms }) => {
        const runbook = runbooks[id];
        return runbook ? { runbook, line: bestLine(runbook.body, terms) } : [];
      });
  };
}

function buildIndex(runbooks: readonly Runbook[]): MiniSearch {
  const index = new MiniSearch({
    fields: ["names", "description", "body"],
    tokenize,
    searchOptions: {
      boost: { names: 3, description: 2 },
      prefix: (term) => term.length > 3 || /\p{sc=Han}/u.test(term),
      fuzzy: (term) => (term.length > 5 ? 1 : false),
    },
  });
  index.addAll(
    runbooks.map(({ name, aliases, description, body }, id) => {
      return { id, names: [...new Set([name, ...aliases])].join(" "), description, body };
    }),
  );
  return index;
}

/** `KubePodCrashLooping` is found whole and by its words. Runs are capped, as the segmenter slows on long ones. */
export function tokenize(text: string): string[] {
  const runs = text.match(/\p{sc=Han}{1,200}|(?:(?!\p{sc=Han})[\p{L}\p{M}\p{N}]){1,64}/gu) ?? [];
  return runs
    .flatMap((run) =>
      /^\p{sc=Han}/u.test(run)
        ? segmentsOf(run)
        : [...new Set([run, ...run.split(/(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/)])],
    )
    .map((word) => word.toLowerCase())
    .filter((word) => !STOP_WORDS.has(word))
    .map(dropEnding);
}

/** Drops a word's ending, so that "crashing" finds "crashes". */
const dropEnding = (word: string) => word.replace(/(?<=[a-z]{3})(ing|ed|es|e|(?<!s)s)$/, "");

function bestLine(body: string, terms: readonly string[]): string {
  let best = { line: "", hits: 0 };
  for (const line of body.split("\n")) {
    const lower = line.toLowerCase();
    const hits = terms.filter((term) => lower.includes(term)).length;
    if (hits > best.hits && !line.startsWith("# ")) best = { line, hits };
  }
  return truncate(best.line.trim(), 200);
}
