import { describe, expect, it } from "vitest";
import { stripControls, truncate } from "../../src/evidence/text.js";

describe("truncate", () => {
  it.each([
    ["abc", 3, "abc"],
    ["abcd", 3, "ab…"],
    ["a🔥bc", 3, "a…"],
    ["a🔥bc", 4, "a🔥…"],
    ["abc", 1, "…"],
    ["abc", 0, ""],
  ])("cuts %j to %i units as %j", (text, maxChars, expected) => {
    expect(truncate(text, maxChars)).toBe(expected);
  });
});

describe("stripControls", () => {
  it("removes colours, links, titles, carriage returns and bidi overrides, and keeps lines and tabs", () => {
    const text =
      "\x1b[1;31mred\x1b[0m\t\x1b]8;;http://a.test\x1b\\link\x1b]8;;\x07\r\n\x1b]0;title\x07\u202eok\x00\x9b2J";
    expect(stripControls(text)).toBe("red\tlink\nok");
  });

  it("does not let an unfinished sequence hide the text after it", () => {
    expect(stripControls("\x1b]0;disk full\nnext")).toBe("0;disk full\nnext");
  });
});
