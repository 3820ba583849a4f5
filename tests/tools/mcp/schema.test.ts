import { validate } from "@cfworker/json-schema";
import fc from "fast-check";
import { expect, it } from "vitest";
import { normaliseSchema } from "../../../src/tools/mcp/schema.js";

const string = { type: "string" };
const object = (properties, rest = {}) => ({ type: "object", properties, ...rest });

it("leaves a plain schema as it is", () => {
  const plain = object(
    { pod: { ...string, description: "Name", pattern: "^a" }, lines: { type: "integer", minimum: 1, default: 50 } },
    { required: ["pod"], additionalProperties: false },
  );
  expect(normaliseSchema({ $schema: "http://json-schema.org/draft-07/schema#", ...plain })).toEqual(plain);
});

it.each([{}, { type: "object" }, { type: ["object", "null"], properties: null }])("gives %j properties", (schema) => {
  expect(normaliseSchema(schema)).toEqual(object({}));
});

it("merges alternatives at the root, and tells the model of them", () => {
  const branch = (name) =>
    object({ ns: string, [name]: string }, { required: ["ns", name], additionalProperties: false });
  expect(normaliseSchema({ oneOf: [branch("pod"), branch("label")] })).toEqual(
    object(
      { ns: string, pod: string, label: string },
      { required: ["ns"], description: "Give (ns, pod) or (ns, label)." },
    ),
  );
});

it.each([
  [
    { type: "array", items: { type: "array" } },
    { type: "array", items: { type: "array", items: {} } },
  ],
  [
    { type: "array", items: [string, string], additionalItems: false },
    { type: "array", items: string },
  ],
  [{ type: "string", nullable: true }, { type: ["string", "null"] }],
  [{ type: "str", required: true, description: null }, {}],
  [{ type: "string", pattern: "(?P<name>a)" }, string],
  [
    { type: "number", minimum: 0, exclusiveMinimum: true },
    { type: "number", minimum: 0 },
  ],
  [
    { $ref: "#/$defs/a~1b", description: "Mine" },
    { ...string, description: "Mine" },
  ],
  [{ $ref: "#/$defs/tree" }, object({ child: {} })],
])("rewrites the argument %j", (argument, expected) => {
  const $defs = { "a/b": string, tree: object({ child: { $ref: "#/$defs/tree" } }) };
  expect(normaliseSchema(object({ argument }, { $defs }))).toEqual(object({ argument: expected }));
});

it("refuses a schema that cannot be used, and says why", () => {
  const deep = Array.from({ length: 100 }).reduce((inner) => object({ inner }), string);
  expect(() => normaliseSchema({ type: "array" })).toThrow("does not describe an object");
  expect(() => normaliseSchema(object({ a: { $ref: "#/$defs/gone" } }))).toThrow('refers to "#/$defs/gone"');
  expect(() => normaliseSchema(deep)).toThrow("nested more than 64 deep");
});

it("stays small when references double at every level", () => {
  const level = (n) => object({ left: { $ref: `#/$defs/${n + 1}` }, right: { $ref: `#/$defs/${n + 1}` } });
  const $defs = { ...Array.from({ length: 25 }, (_, n) => level(n)), 25: string };
  expect(JSON.stringify(normaliseSchema({ $ref: "#/$defs/0", $defs })).length).toBeLessThan(50_000);
});

it("admits every value that the original admits", () => {
  const key = fc.constantFrom("a", "b", "c");
  const few = (item) => fc.array(item, { minLength: 1, maxLength: 2 });
  const keywords = (child) => ({
    properties: fc.dictionary(key, child),
    patternProperties: fc.dictionary(key, child, { maxKeys: 1 }),
    additionalProperties: child,
    required: few(key),
    items: fc.oneof(child, few(child)),
    prefixItems: few(child),
    anyOf: few(child),
    oneOf: few(child),
    allOf: few(child),
    not: child,
    type: fc.constantFrom("object", "array"),
    $ref: fc.constant("#/$defs/shared"),
  });
  const nodeOf = (child) =>
    few(fc.oneof(...Object.entries(keywords(child)).map(([name, value]) => fc.record({ [name]: value })))).map(
      (parts) => Object.assign({}, ...parts),
    );
  const leaf = fc.constantFrom(true, false, string, { type: "integer" }, { enum: [1, "x"] });
  const root = fc.tuple(
    nodeOf(fc.oneof(leaf, nodeOf(leaf))),
    nodeOf(fc.oneof(leaf, nodeOf(fc.oneof(leaf, nodeOf(leaf))))),
  );
  const scalar = fc.constantFrom(1, "x", null);
  const value = fc.dictionary(key, fc.oneof(scalar, few(scalar), fc.dictionary(key, scalar)));
  const $defs = { shared: object({ a: string }, { additionalProperties: false }) };

  let admitted = 0;
  const property = fc.property(root, fc.array(value, { minLength: 10 }), ([one, other], values) => {
    const original = JSON.parse(JSON.stringify({ ...one, ...other, type: "object", $defs }));
    const copy = normaliseSchema(original);
    for (const value of values.filter((value) => validate(value, original, "2020-12").valid)) {
      admitted++;
      expect(validate(value, copy).errors).toEqual([]);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
  expect(admitted).toBeGreaterThan(300);
});
