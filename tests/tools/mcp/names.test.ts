import fc from "fast-check";
import { expect, it } from "vitest";
import { assignNames } from "../../../src/tools/mcp/names.js";

function namesFor(wanted, given = new Map()) {
  assignNames(
    wanted.map((name) => ({ key: name, wanted: name })),
    given,
  );
  return Object.fromEntries(given);
}

it("adds a suffix only where names collide or are too long, whatever their order", () => {
  const long = "x".repeat(70);
  const wanted = ["k8s.pods.list", "k8s_pods_list", "k8s.nodes", long];
  expect(namesFor(wanted)).toEqual({
    "k8s.pods.list": expect.stringMatching(/^k8s_pods_list_[0-9a-f]{6}$/),
    k8s_pods_list: "k8s_pods_list",
    "k8s.nodes": "k8s_nodes",
    [long]: expect.stringMatching(/^x{57}_[0-9a-f]{6}$/),
  });
  expect(namesFor(wanted.toReversed())).toEqual(namesFor(wanted));
});

it("never hands a name on to a tool that comes later", () => {
  const given = new Map();
  namesFor(["pods.get"], given);
  expect(namesFor(["pods_get"], given)).toEqual({
    "pods.get": "pods_get",
    pods_get: expect.stringMatching(/^pods_get_/),
  });
});

it("gives any tools distinct names that providers accept", () => {
  const name = fc.string({
    unit: fc.constantFrom("a", "_", ".", "查", "😀", "b".repeat(40)),
    minLength: 1,
    maxLength: 4,
  });
  const property = fc.property(fc.uniqueArray(name, { maxLength: 30 }), (wanted) => {
    const names = Object.values(namesFor(wanted));
    expect(new Set(names).size).toBe(wanted.length);
    for (const name of names) expect(name).toMatch(/^[\w-]{1,64}$/);
  });
  fc.assert(property, { seed: 1 });
});
