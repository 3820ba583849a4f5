/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export function unique<Item>(items: Iterable<Item>): Item[] {
  return [...new Set(items)];
}

/** The first item of each key, in order. */
export const firstOfEach = <Item>(items: readonly Item[], keyOf: (item: Item) => string): Item[] =>
  [...groupBy(items, keyOf).values()].flatMap((same) => same.slice(0, 1));

export const sumBy = <Item>(items: readonly Item[], amountOf: (item: Item) => number): number =>
  items.reduce((sum, item) => sum + amountOf(item), 0);

/** `starts`, and all that can be reached from them through `next`, nearest first. */
export function reach<Item>(starts: readonly Item[], next: (item: Item) => readonly Item[]): Set<Item> {
  const reached = new Set(starts);
  for (const one of reached) for (const other of next(one)) reached.add(other);
  return reached;
}

/** Adds `item` as the newest of `items`, and drops the oldest beyond `most`. */
export function keepRecent<Item>(items: Set<Item>, item: Item, most: number): void {
  items.delete(item);
  items.add(item);
  for (const old of [...items].slice(0, -most)) items.delete(old);
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** An object's fields. Any other value has none. */
export function fieldsOf(value: unknown): Record<string, unknown> {
  return isRecord(value) ? value : {};
}
