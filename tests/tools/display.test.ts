import { expect, it } from "vitest";
import { escapeInJson, oneLine } from "../../src/tools/display.js";

it("puts text on one line with no escape, and with no character that reorders it", () => {
  expect(oneLine(" a\r\n\x1b[31m b\x1b]0;title\x07\t\u202ec ")).toBe("a b c");
});

it("escapes a hidden character of two units so that the JSON keeps its value", () => {
  expect(escapeInJson('"a\u{e0041}"', /\p{C}/gu)).toBe('"a\\udb40\\udc41"');
});
