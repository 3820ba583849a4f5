import { recencyOf } from "./events.js";
import { templateOf } from "./logs/skeleton.js";
import { byNovelty } from "./novelty.js";
import { lineWidth, Page } from "./page.js";
import type { Room } from "./room.js";
import { namesCause, troubleIn } from "./severity.js";
import { condense, shorten } from "./shorten.js";
import { countOf, stripControls, truncate } from "./text.js";

interface Block {
  name: string;
  /** The line that names it, with its number. */
  title: string;
  line: number;
}

/** One distinct line, and the blocks that contain it. */
interface Fact {
  line: number;
  text: string;
  /** The key of the line that it is indented under. */
  parent: string;
  field: string;
  shape: string;
  blocks: Block[];
}

const KEY = /^[\s-]*([A-Za-z][\w ./()-]{0,60}):(?:\s|$)/;
const AGES =
  /\b(?:\d+[dhms]){1,2}\b(?: \(x\d+ over \w+\))?(?= {2})|\w{3}, \d\d \w{3} \d{4} [\d:]{8} [+-]\d{4}|\d{4}-\d\d-\d\dT[\d:.]+Z/g;
const EVENT = /^(?:Warning|Normal) /;
const NAME_LINE = /^ {0,4}name: +(\S+)/i;
const BY_TROUBLE = [1, 1.5, 8, 12];

/** For records that repeat, as in `kubectl describe` or YAML documents: what all share, then what sets each apart. */
export function digestBlocks(lines: readonly string[], room: Room): string | undefined {
  const starts = findStarts(lines);
  if (starts.length < 2) return undefined;
  const facts = collectFacts(
    lines.map((line) => stripControls(condense(line))),
    starts,
  );
  const size = `${countOf(starts.length, "block")} in ${countOf(lines.length, "line")}`;
  const page = new Page(room, [
    `${size}. Shown, each after its line number: what is the same in all, then what stands out in {shown} of them. … marks a cut.`,
    `${size}; what stands out in {shown}.`,
  ]);

  const describe = (fact: Fact) => describeFact(fact, starts.length, lineWidth(room));
  const sameTitle = "Same in all, names and times aside:";
  const groups = new Map<Block | undefined, { line: number; row: string }[]>([[undefined, []]]);
  const shown = new Set<Fact>();
  const varying = new Set(facts.flatMap(({ blocks, field }) => (blocks.length < starts.length ? field : [])));
  // Every pod may have a container with "Restart Count: 0", while another container of one has 3.
  const isMisleading = ({ blocks, field, text }: Fact) =>
    blocks.length === starts.length && varying.has(field) && KEY.test(text);
  function show(fact: Fact): boolean {
    if (shown.has(fact) || isMisleading(fact)) return true;
    const block = fact.blocks.length === starts.length ? undefined : fact.blocks[0];
    const rows = groups.get(block) ?? [];
    const row = describe(fact);
    if (!page.take(rows.length > 0 ? row : `${block?.title ?? sameTitle}\n${row}`)) return false;
    groups.set(block, [...rows, { line: fact.line, row }]);
    shown.add(fact);
    return true;
  }

  // After the five most telling lines, the lines that all blocks share may take a tenth of the room.
  const shared = facts.filter(({ blocks, text }) => blocks.length === starts.length && /\S:? {1,99}[^\s<]/.test(text));
  let misses = 0;
  for (const { fact } of byNovelty(weigh(facts, starts.length))) {
    if (!show(fact) && ++misses > 30) break;
    if (shown.size !== Math.min(5, facts.length - shared.length)) continue;
    const floor = page.chars - room.maxChars / 10;
    for (const same of shared) if (page.chars - same.text.length > floor) show(same);
  }
  const rows = [...groups].flatMap(([block, own]) =>
    own.length === 0 ? [] : [block?.title ?? sameTitle, ...own.sort((a, b) => a.line - b.line).map(({ row }) => row)],
  );
  return page.print(rows, groups.size - 1);
}

/** The indexes of the lines that open a block: an early key that comes again, each time after a gap or as a list item. */
function findStarts(lines: readonly string[]): number[] {
  for (const [first, line] of lines.slice(0, 6).entries()) {
    const opener = /^(?: *- )?[A-Za-z][\w ]{0,40}:(?=\s|$)/.exec(line.replace(/^\ufeff/, ""))?.[0];
    if (!opener) continue;
    const opensAt = (at: number) =>
      lines[at]?.startsWith(opener) && (opener.includes("-") || /^(?:---.*|#.*|\s*)$/.test(lines[at - 1] ?? ""));
    const starts = [...lines.keys()].filter((at) => at === first || (at > first && opensAt(at)));
    const keyed = lines.slice(first, starts[1]).filter((own) => KEY.test(own)).length;
    // An indented list may be a small part of one object.
    const isWhole = !opener.startsWith(" ") || (starts.at(-1) ?? 0) > lines.length / 2;
    if (starts.length > 1 && keyed >= 3 && isWhole) return starts;
  }
  return [];
}

function collectFacts(lines: readonly string[], starts: readonly number[]): Fact[] {
  const facts = new Map<string, Fact>();
  const margin = lines[starts[0] ?? 0]?.search(/\S/);
  for (const [index, start] of starts.entries()) {
    const own = lines.slice(start, starts[index + 1]);
    const titleAt = Math.max(
      0,
      own.findIndex((line) => NAME_LINE.test(line.slice(margin))),
    );
    const title = own[titleAt]?.trim() ?? "";
    const line = start + titleAt + 1;
    const block = { name: title.replace(/^[^:]*:\s*/, ""), title: `${line}: ${truncate(title, 120)}`, line };
    const parents: { indent: number; key: string }[] = [];
    for (const [at, raw] of own.entries()) {
      const text = raw.trim();
      if (at === titleAt || !/[\p{L}\d]/u.test(text)) continue;
      const indent = raw.search(/\S/);
      while ((parents.at(-1)?.indent ?? -1) >= indent) parents.pop();
      const parent = parents.at(-1)?.key ?? "";
      const key = KEY.exec(text)?.[1];
      parents.push({ indent, key: key ?? parent });
      if (key && text.length === key.length + 1) continue;

      const anonymous = block.name.length > 3 ? text.replaceAll(block.name, "") : text;
      const said = anonymous.replace(AGES, "").replace(/\s+/g, " ");
      // A line right under a name, such as a container's, is compared with those under other names.
      const section =
        parents.length === 3 && /^[a-z]/.test(parent) && /^[A-Z]/.test(key ?? "") ? parents[0]?.key : parent;
      const field = `${section}\n${key ?? /^[^\s=]*/.exec(said)?.[0]}`;
      const fact = facts.get(field + said) ?? {
        line: start + at + 1,
        text,
        parent,
        field,
        shape: templateOf(EVENT.test(text) ? (text.split(/ {2,}/).at(-1) ?? "") : said),
        blocks: [],
      };
      if (fact.blocks.at(-1) !== block) fact.blocks.push(block);
      facts.set(field + said, fact);
    }
  }
  return [...facts.values()];
}

/** A line stands out when it reports trouble, or departs from a value that most blocks agree on. */
function weigh(facts: readonly Fact[], total: number): { fact: Fact; text: string; weight: number }[] {
  const fields = new Map<string, { most: number; all: number }>();
  for (const { field, blocks } of facts) {
    const { most = 0, all = 0 } = fields.get(field) ?? {};
    fields.set(field, { most: Math.max(most, blocks.length), all: all + blocks.length });
  }
  const weighed = facts.map((fact) => {
    const { most = 1, all = 1 } = fields.get(fact.field) ?? {};
    const rarity = 1 - fact.blocks.length / total;
    const agreement = all < total / 2 ? 0.5 : most / all;
    const oddness = 0.05 + rarity * agreement * (fact.blocks.length < most ? 2 : 1);
    const trouble = (BY_TROUBLE[troubleIn(fact.text)] ?? 1) * (namesCause(fact.text) ? 1.5 : 1);
    const isEvent = EVENT.test(fact.text);
    const weight = fact.text.startsWith("Warning ")
      ? 4 * Math.max(trouble, 8) * (1 + rarity / 2)
      : trouble * (oddness + (trouble > 1 ? rarity : 0));
    return {
      fact,
      text: fact.shape,
      weight: isEvent ? weight * recencyOf(fact.text.split(/ {2,}/)[2] ?? "") : weight,
      isEvent,
    };
  });

  // The events of a block whose state is bad explain it. Those of a healthy block are history.
  const states = new Map<Block, number>();
  for (const { fact, weight, isEvent } of weighed) {
    if (!isEvent) for (const block of fact.blocks) states.set(block, Math.max(states.get(block) ?? 0, weight));
  }
  const worst = [...states.values()].reduce((a, b) => Math.max(a, b), 1);
  return weighed.map(({ fact, text, weight }) => {
    const state = fact.blocks.reduce((most, block) => Math.max(most, states.get(block) ?? 0), 0);
    return { fact, text, weight: weight * (1 + state / worst) };
  });
}

function describeFact({ line, text, parent, blocks }: Fact, total: number, width: number): string {
  const others = blocks.length === total ? [] : blocks.slice(1);
  const names = others.map(({ name }) => name).join(", ");
  const also = others.length > 0 && `also in ${names.length <= width / 5 ? names : `${others.length} more`}`;
  const notes = [KEY.test(text) && parent, also].filter(Boolean).join(", ");
  return ` ${line}${notes && ` (${notes})`}: ${shorten(text, width)}`;
}
