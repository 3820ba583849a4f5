import { splitLines, stripControls } from "../text.js";
import { readHeader, unwrap } from "./header.js";
import { isFrame } from "./traces.js";

const SAMPLED_LINES = 200;
const STRUCTURED = /^\{".*\}$|^(?:[\w.]{1,40}=(?:"[^"]*"|[^\s"]*) ){2}/;

/** Whether a good part of the lines have a time or level in front, or are JSON, logfmt or stack frames. */
export function isLog(text: string): boolean {
  const lines = splitLines(text).filter((line) => line.trim() !== "");
  const step = Math.max(1, lines.length / SAMPLED_LINES);
  let sampled = 0;
  let logLines = 0;
  for (let at = 0; at < lines.length; at += step) {
    const { prefix, stamp, body } = unwrap(stripControls(lines[Math.floor(at)] ?? ""));
    sampled++;
    if (prefix || stamp || STRUCTURED.test(body) || isFrame(body) || readHeader(body).end > 0) logLines++;
  }
  return logLines > 0.3 * sampled;
}
