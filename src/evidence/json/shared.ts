import type { JsonNode } from "./tree.js";

const MAX_KEYS = 200;

/** Takes out of the objects of each list what all of them have, and puts it in front as `{"_same": …}`. */
export function hoistShared(node: JsonNode): void {
  const members = node.children ?? [];
  if (node.token === "[" && members.length >= 3 && members.every(({ token }) => token === "{")) {
    const shared = takeShared(members, node.size);
    const same = { key: '"_same"', token: "{", children: shared, index: 0, size: shared.length };
    if (shared.length > 0) members.unshift({ key: "", token: "{", children: [same], index: -1, size: 1 });
  }
  for (const member of members) hoistShared(member);
}

function takeShared(objects: readonly JsonNode[], total: number): JsonNode[] {
  const shared: JsonNode[] = [];
  for (const first of objects[0]?.children?.slice(0, MAX_KEYS) ?? []) {
    const peers = objects.flatMap(({ children }) => children?.find(({ key }) => key === first.key) ?? []);
    if (peers.length < objects.length || peers.some(({ token }) => token !== first.token)) continue;
    // If `readTree` dropped some members, only the column's counts cover them all.
    const isSame =
      objects.length < total
        ? first.column?.values.size === 1 && first.column.total >= total
        : peers.every((peer) => areEqual(peer, first));
    const children = isSame || first.token !== "{" ? [] : takeShared(peers, total);
    if (!isSame && children.length === 0) continue;

    shared.push(isSame ? first : { ...first, children, size: children.length });
    for (const [at, object] of objects.entries()) {
      if (!isSame && peers[at]?.size !== 0) continue;
      object.children = object.children?.filter((child) => child !== peers[at]);
      object.size--;
    }
  }
  return shared;
}

function areEqual(a: JsonNode, b: JsonNode | undefined): boolean {
  if (a.key !== b?.key || a.token !== b.token || a.size !== b.size) return false;
  const { children = [] } = a;
  return children.length === a.size && children.every((child, at) => areEqual(child, b.children?.[at]));
}
