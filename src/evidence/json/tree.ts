import { troubleIn } from "../severity.js";
import { scanJson } from "./tokens.js";

export interface JsonNode {
  /** Its key as spelled, quotes included. Empty in a list. */
  key: string;
  /** A scalar as spelled, or the opening bracket. */
  token: string;
  children?: JsonNode[];
  /** Its place in its parent. */
  index: number;
  /** How many children it has in the document. */
  size: number;
  /** Counts over all scalars at the same path, which show how unusual this one is. */
  column?: Column;
}

interface Column {
  total: number;
  /** How often each of the first values occurs. */
  values: Map<string, number>;
  /** How often each `shapeOf` a value occurs. */
  shapes: Map<string, number>;
  numbers?: { min: number; max: number; sum: number };
}

/** Deeper values are replaced by "…". */
const MAX_DEPTH = 40;
const MAX_VALUES = 24;
/** Past these limits, a member of a list is kept only if it holds a value that was not seen before. */
const MAX_MEMBERS = 2000;
const MAX_NODES = 100_000;

interface Open {
  node: JsonNode;
  path: string;
  isNovel: boolean;
  lastDropped?: JsonNode;
}

/** Reads valid JSON into a tree of bounded size, and counts the values at each path. */
export function readTree(json: string): JsonNode {
  const top: Open = { node: { key: "", token: "[", children: [], index: 0, size: 0 }, path: "", isNovel: true };
  const open = [top];
  const columns = new Map<string, Column>();
  const troubles = new Set<string>();
  let key = "";
  let nodes = 0;
  let hidden = 0;

  function attach(node: JsonNode, isNovel: boolean): void {
    const parent = open.at(-1) ?? top;
    const siblings = parent.node.children ?? [];
    const isCrowded =
      siblings.length >= (nodes > MAX_NODES ? 30 : MAX_MEMBERS) ||
      (nodes > MAX_NODES && !node.key && siblings.length > 0);
    parent.isNovel ||= isNovel;
    parent.lastDropped = isCrowded && !isNovel ? node : undefined;
    if (!parent.lastDropped) siblings.push(node);
    nodes++;
  }

  /** Counts a scalar, and tells whether it is a new value, a new peak or a new kind of trouble. */
  function count(node: JsonNode, path: string): boolean {
    const column: Column = columns.get(path) ?? { total: 0, values: new Map(), shapes: new Map() };
    if (columns.size < MAX_NODES) columns.set(path, column);
    node.column = column;
    column.total++;
    const isNewValue = tally(column.values, node.token);
    const isNewShape = tally(column.shapes, shapeOf(node.token));
    const number = Number(node.token);
    let isPeak = false;
    if (Number.isFinite(number)) {
      const { min = number, max = number, sum = 0 } = column.numbers ?? {};
      isPeak = max > 0 && number > 2 * max;
      column.numbers = { min: Math.min(min, number), max: Math.max(max, number), sum: sum + number };
    }
    if (isPeak || (column.total > 1 && (isNewValue || isNewShape))) return true;
    if (!isNewValue && column.values.has(node.token)) return false;
    if (troubles.size >= MAX_MEMBERS || !troubleIn(node.token)) return false;
    return troubles.size < troubles.add(shapeOf(node.token)).size;
  }

  scanJson(json, (token, _, isKey) => {
    const opens = token === "{" || token === "[";
    const closes = token === "}" || token === "]";
    const parent = open.at(-1) ?? top;
    if (hidden > 0) hidden += opens ? 1 : closes ? -1 : 0;
    else if (isKey) key = token;
    else if (closes) {
      open.pop();
      if (parent.lastDropped) parent.node.children?.push(parent.lastDropped);
      attach(parent.node, parent.isNovel);
    } else {
      const node: JsonNode = { key, token, index: parent.node.size++, size: 0 };
      // The keys of a large object are ids, and its values are alike, as in a list.
      const path = `${parent.path}/${node.index < 200 ? key.slice(0, 60) : ""}`;
      key = "";
      if (!opens) attach(node, count(node, path));
      else if (open.length <= MAX_DEPTH) open.push({ node: { ...node, children: [] }, path, isNovel: false });
      else {
        hidden = 1;
        attach({ ...node, token: '"…"' }, false);
      }
    }
  });
  return top.node.children?.[0] ?? top.node;
}

/** Counts `value`, and tells whether it is a new one for which there was room. */
function tally(counts: Map<string, number>, value: string): boolean {
  const seen = counts.get(value) ?? 0;
  if (seen === 0 && counts.size >= MAX_VALUES) return false;
  counts.set(value, seen + 1);
  return seen === 0;
}

/** A scalar without its numbers and ids. */
export function shapeOf(token: string): string {
  return token[0] === '"' ? token.slice(0, 200).replace(/\b[A-Za-z_]*\d\w*/g, "") : "";
}
