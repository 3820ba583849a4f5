import { escapeInJson } from "../../tools/display.js";

/** Endings that are more often a host's than a file's or a class's. Every two-letter ending may be a country's. */
const ENDINGS = "[a-z]{2}|com|net|org|edu|gov|biz|info|app|dev|xyz|top|site|link|cloud|online|shop|club|tech|vip";

const LIVE = new RegExp(
  [
    ":(?=//)",
    String.raw`(?<=\b(?:mailto|tel|sms)):(?=\S)`,
    String.raw`(?<=\bwww)\.`,
    String.raw`(?<=[\p{L}\p{N}])\.(?=(?:${ENDINGS})(?![a-z0-9])|[a-z]{2,24}/)`,
    String.raw`(?<=\d\.\d{1,3}\.\d{1,3})\.(?=\d{1,3}(?::\d{1,5})?/)`,
    String.raw`<(?=(?:at|a|link|person)\b|[!@#])`,
  ].join("|"),
  "giu",
);

/** Breaks what a chat client would turn into a link or a mention by itself, visibly, as in `https[:]//example[.]com`. */
export const defang = (text: string): string => text.replace(LIVE, "[$&]");

/** The same for JSON, with escapes, so that it still spells exactly the same value. */
export const defangJson = (json: string): string => escapeInJson(json, LIVE);
