import fc from "fast-check";
import { expect, it } from "vitest";
import { indexLines, locate, search, Wrapped } from "../../console/evidence/lines.js";
import { prefixOfLine } from "../../console/state/outputs.js";
import { splitLines } from "../../src/evidence/text.js";

it("wraps any text into rows that lose nothing, split no character and keep the report's line numbers", () => {
  const text = fc.string({
    unit: fc.constantFrom("a", " ", "\n", "\r\n", "🔥", "é", "库", "\t"),
    maxLength: 60,
    size: "max",
  });
  const property = fc.property(text, fc.integer({ min: 2, max: 9 }), (raw, columns) => {
    const lines = indexLines(raw);
    const wrapped = new Wrapped(lines, columns);
    const rebuilt = [];
    for (let index = 0; index < wrapped.rows; index++) {
      const { line, from, to } = wrapped.row(index);
      const piece = lines.text.slice(from, to);
      expect(piece.isWellFormed()).toBe(true);
      // A wide character takes two columns, and may stand out by one.
      expect(piece.replace(/🔥|库|\t/gu, "ab").length).toBeLessThanOrEqual(columns + 1);
      expect(piece === "").toBe(splitLines(raw)[line] === "");
      if (piece) expect(wrapped.rowAt(from)).toBe(index);
      rebuilt[line] = (rebuilt[line] ?? "") + piece;
    }
    expect(rebuilt).toEqual(splitLines(raw));
  });
  fc.assert(property, { seed: 8, numRuns: 200 });
});

it("searches for the text as typed, in any letter case and across colour codes", () => {
  const { text } = indexLines("a.c abc \x1b[31mA\x1b[0m.C (");
  expect([[...search(text, "a.c")], [...search(text, "(")], [...search(text, "")]]).toEqual([[0, 8], [12], []]);
});

it("finds a quote's line in a whole file, in a range and in a search, and none that is not there", () => {
  const at = (text, call, line) => locate(indexLines(text), prefixOfLine(call, "b.log", line) ?? line, "boom");
  const whole = { name: "read_file", args: { path: "b.log" } };
  const range = { name: "read_file", args: { path: "b.log", from: 40 } };
  const searched = { name: "search_files", args: {} };
  expect(at("boom\nit went boom\n", whole, 2)).toEqual({ line: 1, from: 13, length: 4 });
  expect(at("40: boom\n41: boom", range, 40)?.line).toBe(0);
  expect(at("a.log:7: boom\nb.log:70: boom\nb.log:7: boom", searched, 7)?.line).toBe(2);
  expect([at("boom\n", whole, 2), at("40: boom", range, 4)]).toEqual([undefined, undefined]);
});
