import { escapeRegExp, sliceWhole, splitLines, stripControls, truncate } from "../../evidence/text.js";
import type { Entry } from "../../journal/entries.js";
import { parseJson } from "../../util/json.js";
import { showCell } from "../query/render.js";
import { placeOf, type SourceText } from "../source-texts.js";
import { createEchoTest } from "./echo.js";
import type { Quote } from "./report.js";

const MIN_CHARS = 20;
const MAX_CHARS = 400;

/** What digests, searches and the briefing put before a line, and models copy with it. */
const LABELS = [
  /^- /,
  /^\[e\d+[^\]]*\] /,
  /^(?:\S+:|[Ll](?:ine )?)?\d+(?: ×[\d,]+)?(?: \([^)]*\))?: /,
  /^(["'`])(?<inner>.*)\1,?$/,
  /^\| (?<inner>.*) \|$/,
];

interface Material {
  sourceTexts: readonly SourceText[];
  /** What code made of those, and the model was shown. */
  derivedTexts: readonly SourceText[];
  entries: readonly Entry[];
  /** The words of the alerts that the run was given, and the ids of evidence that holds only alerts. */
  alerts: { text: string; ids: readonly string[] };
}

/** Returns a function that looks for a quote in the source texts. Where a line is in several, one named like `about` wins. */
export function createQuoteFinder({ sourceTexts, derivedTexts, entries, alerts }: Material) {
  const isAlert = ({ evidenceId }: SourceText) => alerts.ids.includes(evidenceId);
  // Texts are searched newest first, and whole texts before picked lines.
  const inOrder = (texts: readonly SourceText[]) =>
    texts
      .map((one) => ({ ...one, text: stripControls(one.text) }))
      .reverse()
      .sort((a, b) => Number(Boolean(a.isPicked)) - Number(Boolean(b.isPicked)));
  const [plain, derived] = [inOrder(sourceTexts), inOrder(derivedTexts)];
  const echoTestOf = createEchoTest(entries);

  function findIn(texts: readonly SourceText[], claimed: string, about: string): Quote | undefined {
    const rank = (one: SourceText) =>
      isAlert(one) ? -1 : Number(one.name.toLowerCase().includes(about.toLowerCase()));
    const likeliest = texts.toSorted((a, b) => rank(b) - rank(a));
    for (const spelling of spellingsOf(claimed)) {
      for (const sourceText of likeliest) {
        let isEcho: ((line: string) => boolean) | undefined;
        const found = locate(spelling, sourceText.text, (line) => {
          isEcho ??= echoTestOf(spelling, sourceText);
          return !isEcho(line);
        });
        if (!found) continue;
        const { evidenceId, name: source } = sourceText;
        const place = { evidenceId, source, line: placeOf(sourceText, found.line) };
        const marks = {
          ...(sourceText.isComputed && { derived: true }),
          ...(isAlert(sourceText) && { ofAlert: true }),
        };
        return { ...place, text: found.text, verified: true, ...marks };
      }
    }
  }

  return function findQuote(claimed: string, about: string): Quote {
    const found = findIn(plain, claimed, about);
    if (found) return found;
    const shown = findIn(derived, claimed, about);
    if (shown) return { ...shown, derived: true };
    const ofAlert = [...spellingsOf(claimed)].some((spelling) => locate(spelling, alerts.text, () => true));
    const text = truncate(squeeze(claimed), MAX_CHARS);
    return { evidenceId: "", source: "", line: 0, text, verified: false, ...(ofAlert && { ofAlert }) };
  };
}

/** The ways to try a quote: as written, then without each label in turn. Each is also tried with JSON's escapes put back. */
function spellingsOf(claimed: string): Set<string> {
  const spellings = [squeeze(claimed)];
  for (const label of LABELS) {
    const text = spellings.at(-1) ?? "";
    spellings.push(label.exec(text)?.groups?.inner ?? text.replace(label, ""));
  }
  spellings.push(asRow(spellings.at(-1) ?? ""));
  const telling = spellings.filter((text) => /[\p{L}\p{N}]/u.test(text) && text.length <= 10 * MAX_CHARS);
  return new Set(telling.flatMap((text) => [text, JSON.stringify(text).slice(1, -1)]));
}

/** Spells a row that a script returned as an object in the way that its query's output has it. */
function asRow(text: string): string {
  const row = parseJson(/^\[?(\{.*\})[,\]]?$/.exec(text)?.[1] ?? "");
  return Object.values(row ?? {})
    .map((cell) => showCell(typeof cell === "number" || cell === null ? cell : String(cell), MAX_CHARS))
    .join(" | ");
}

/** Finds a quote that is a whole line, or at least 20 characters of one. "…" stands for a cut, which the result fills in. */
function locate(
  quote: string,
  text: string,
  counts: (line: string) => boolean,
): { line: number; text: string } | undefined {
  const pieces = quote.split(/…|\.{3}/).flatMap((piece) => piece.trim() || []);
  const [longest = ""] = pieces.toSorted((a, b) => b.length - a.length);
  const isPart = longest.length >= MIN_CHARS;
  const anchor = isPart ? new RegExp(patternOf(longest), "g") : new RegExp(`^[ \\t]*${patternOf(quote)}[ \\t]*$`, "gm");
  const patterns = isPart ? pieces.map((piece) => new RegExp(patternOf(piece), "g")) : [];

  for (let match = anchor.exec(text); match; match = anchor.exec(text)) {
    const start = text.lastIndexOf("\n", match.index) + 1;
    const end = text.indexOf("\n", match.index) + 1 || text.length;
    const line = text.slice(start, end);
    const found = isPart ? spanOf(patterns, line) : line.trim();
    if (found && counts(line))
      return { line: splitLines(text.slice(0, start)).length + 1, text: sliceWhole(found, 0, MAX_CHARS) };
    anchor.lastIndex = end;
  }
}

/** The part of `line` from the first pattern to the last, if it has them all in order. */
function spanOf(patterns: readonly RegExp[], line: string): string | undefined {
  let from: number | undefined;
  let to = 0;
  for (const pattern of patterns) {
    pattern.lastIndex = to;
    const match = pattern.exec(line);
    if (!match) return undefined;
    from ??= match.index;
    to = pattern.lastIndex;
  }
  return line.slice(from, to);
}

/** Tables are padded, and models do not count spaces. Inside JSON, they like to swap the kind of quotation mark. */
const patternOf = (text: string) => escapeRegExp(text).replaceAll(" ", "[^\\S\\n]+").replace(/["']/g, "[\"']");

const squeeze = (text: string) => stripControls(text).replace(/\s+/g, " ").trim();
