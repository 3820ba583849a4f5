import type { Room } from "../room.js";
import { troubleIn } from "../severity.js";
import { countOf, stripControls, truncate } from "../text.js";
import { hoistShared } from "./shared.js";
import { type JsonNode, readTree, shapeOf } from "./tree.js";

/** Shrinks the text of a long string, which may be a whole log, to at most `maxChars`. */
type ShrinkText = (text: string, maxChars: number) => string;

const NAME_KEY = /^"(?:_?id|key|name|title|kind|alertname|metadata|_same|status|state|reason|message)"$/i;
const BY_TROUBLE = [1, 2, 6, 9];
const LONG_STRING = 240;

/** Shrinks JSON as a tree: the values that matter most stay, with the keys above them. The result is JSON. */
export function digestJson(json: string, room: Room, shrinkText: ShrinkText): string {
  const { maxChars, howToRead } = room;
  const root = readTree(json);
  const size = `JSON of ${countOf(json.length, "character")}`;
  const legend = `"…" marks what is left out, _same holds what all members of a list share, and _index is a member's place.`;
  const notice = maxChars >= 1500 ? `${size}, shrunk: ${legend} ${howToRead}` : `${size}, shrunk. ${howToRead}`;

  hoistShared(root);
  const leaves = rankLeaves(root);
  const ranks = new Map(leaves.map((leaf, rank) => [leaf, rank]));
  rankBranches(root, ranks);
  const longStrings = leaves.filter(({ token }) => token.length > LONG_STRING).length;
  const available = maxChars - notice.length - 60;
  const stringChars = Math.max(Math.min(LONG_STRING, available / 2), (0.8 * available) / Math.max(longStrings, 1), 8);
  const spelled = new Map<string, string>();
  const spell = (token: string) => {
    if (token.length <= stringChars) return token;
    const short = spelled.get(token) ?? shrinkToken(token, Math.floor(stringChars), shrinkText);
    spelled.set(token, short);
    return short;
  };

  const print = (count: number) =>
    withNotice(
      root,
      render(root, (node) => (ranks.get(node) ?? 0) < count, spell),
      notice,
    );
  let fitting = 0;
  for (let tooMany = Math.min(leaves.length, Math.ceil(maxChars / 2)) + 1; tooMany - fitting > 1; ) {
    const count = Math.floor((fitting + tooMany) / 2);
    if (print(count).length <= maxChars) fitting = count;
    else tooMany = count;
  }
  const candidates = [print(fitting), JSON.stringify({ _digest: howToRead }), '"…"', "0"];
  return candidates.find((text) => text.length <= maxChars) ?? "";
}

/** Scalars and empty containers, the most telling first. */
function rankLeaves(root: JsonNode): JsonNode[] {
  const interests = new Map<JsonNode, number>();
  const troubles = new Map<string, number>();
  function findInterest(node: JsonNode, outerPeers: number): number {
    const peers = node.token === "[" ? Math.max(outerPeers, node.size) : outerPeers;
    const interest = node.children?.length
      ? node.children.reduce((most, child) => Math.max(most, findInterest(child, peers)), 1)
      : oddnessOf(node, peers) * troubleOf(node, troubles);
    interests.set(node, interest);
    return interest;
  }
  findInterest(root, 1);

  const leaves: { node: JsonNode; priority: number }[] = [];
  function share(node: JsonNode, priority: number): void {
    const interestOf = (child: JsonNode) => interests.get(child) ?? 1;
    if (!node.children?.length) return void leaves.push({ node, priority: priority * interestOf(node) ** 0.5 });
    const isList = node.token === "[";
    const ends = [node.children[0], node.children.at(-1)];
    const merit = (child: JsonNode) =>
      interestOf(child) *
      (child.index < 0 ? 3 : NAME_KEY.test(child.key) ? 2 : isList && ends.includes(child) ? 1.1 : 1);
    for (const [place, child] of node.children.toSorted((a, b) => merit(b) - merit(a)).entries()) {
      // A child is scored relative to the best leaf in its branch, so that the names beside an error are shown with it.
      const standing = (merit(child) / interestOf(node)) ** 0.5 / (1 + place / (isList ? 3 : 30));
      share(
        child,
        priority *
          Math.min(standing, 1) *
          (child.children ? 0.85 : 1) *
          (child.children ? 1 : (interestOf(node) / interestOf(child)) ** 0.3),
      );
    }
  }
  share(root, 1);
  const top = new Set(root.token === "{" ? root.children?.slice(0, 12) : []);
  return leaves
    .sort((a, b) => Number(top.has(b.node)) - Number(top.has(a.node)) || b.priority - a.priority)
    .map(({ node }) => node);
}

/** Above 1 for a key, value or wording that few of its `peers` in a list have, and for a number far above the others. */
function oddnessOf({ column, token }: JsonNode, peers: number): number {
  if (column && column.total * 10 <= peers) return 1 + 4 / Math.sqrt(column.total);
  if (!column || column.total < 4) return 1;
  const { total, values, shapes, numbers } = column;
  const rarity = (counts: ReadonlyMap<string, number>, value: string) => {
    let most = 0;
    let agreeing = 0;
    for (const count of counts.values()) {
      most = Math.max(most, count);
      if (count > 2) agreeing += count;
    }
    const own = counts.get(value) ?? 1;
    return ((agreeing / total) ** 2 * (1 - own / most)) / Math.sqrt(own);
  };
  const isOutlier = numbers && numbers.min >= 0 && Number(token) > (5 * numbers.sum) / total;
  return 1 + 4 * Math.max(rarity(values, token), rarity(shapes, shapeOf(token))) + (isOutlier ? 3 : 0);
}

/** Each repeat of the same trouble counts for less, so that a different one gets its turn. */
function troubleOf({ key, token, column }: JsonNode, seen: Map<string, number>): number {
  // A single word that every member shares is a setting, such as "OnFailure", and not a failure.
  if (column && column.total >= 4 && column.values.size === 1 && !token.includes(" ")) return 1;
  const isSet = !/^(?:null|false|0|""|[[{])$/.test(token);
  const trouble = Math.max(troubleIn(token), isSet && /^"(?:err|errors?|exception)"$/i.test(key) ? 2 : 0);
  if (trouble === 0) return 1;
  const kind = shapeOf(token);
  const repeats = (seen.get(kind) ?? 0) + 1;
  seen.set(kind, repeats);
  return 1 + ((BY_TROUBLE[trouble] ?? 1) - 1) / repeats;
}

/** A branch is shown as soon as one of its leaves is. */
function rankBranches(node: JsonNode, ranks: Map<JsonNode, number>): number {
  const best = (node.children ?? []).reduce(
    (least, child) => Math.min(least, rankBranches(child, ranks)),
    ranks.get(node) ?? Infinity,
  );
  ranks.set(node, best);
  return best;
}

function render(
  node: JsonNode,
  isShown: (node: JsonNode) => boolean,
  spell: (token: string) => string,
  place = "",
): string {
  if (!node.children) return spell(node.token);
  const shown = node.children.filter(isShown);
  const missing = node.size - shown.filter(({ index }) => index >= 0).length;
  if (node.token === "{") {
    const entries = shown.map(
      (child) => `${child.key.length > LONG_STRING ? spell(child.key) : child.key}:${render(child, isShown, spell)}`,
    );
    return `{${[place, ...entries, missing > 0 && `"…":"${missing} more"`].filter(Boolean).join(",")}}`;
  }
  const members: string[] = [];
  let next = 0;
  for (const child of shown) {
    const isAfterGap = child.index > next;
    if (isAfterGap && child.token !== "{") members.push(`"… ${child.index - next} more"`);
    members.push(render(child, isShown, spell, isAfterGap ? `"_index":${child.index}` : ""));
    next = child.index + 1;
  }
  if (missing > 0) members.push(`"… ${node.size - missing} of ${node.size} shown"`);
  return `[${members.join(",")}]`;
}

function withNotice(root: JsonNode, json: string, notice: string): string {
  const entry = `"_digest":${JSON.stringify(notice)}`;
  if (!root.children) return `{${entry},"value":${json}}`;
  const rest = json.length > 2 ? `,${json.slice(1)}` : json.slice(1);
  return root.token === "{" ? `{${entry}${rest}` : `[{${entry}}${rest}`;
}

function shrinkToken(token: string, maxChars: number, shrinkText: ShrinkText): string {
  if (token[0] !== '"') return JSON.stringify(truncate(token, maxChars));
  const text = stripControls(String(JSON.parse(token)));
  // Escapes make a string longer than its text.
  const growth = JSON.stringify(text).length / Math.max(text.length, 1);
  return JSON.stringify(shrinkText(text, Math.floor(maxChars / growth)));
}
