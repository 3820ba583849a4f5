import type { Room } from "../room.js";
import { createLogMiner, digestLog } from "./digest.js";
import { isLog } from "./is-log.js";

/** "12: text" in a range, and "api.log:12: text" in a search. */
const NUMBERED = /^(?:(\S[^:]{0,300}):)?(\d{1,10}): /;
const IN_FILE = "Line numbers are the file's: read a range of it.";
const NOTE = /^\[.*\]$/;

export const isNumbered = (lines: readonly string[]) => lines.every((line) => NUMBERED.test(line) || NOTE.test(line));

/** Digests a search or a range of a log by pattern. Its rows carry the numbers that the lines have in their file. */
export function digestNumbered(lines: readonly string[], room: Room, howToRead = IN_FILE): string | undefined {
  if (!isNumbered(lines)) return undefined;
  const rows = lines.flatMap((line) => {
    const [label, file, number] = NUMBERED.exec(line) ?? [];
    return label ? { file, number: Number(number), text: line.slice(label.length) } : [];
  });
  if (!isLog(rows.map(({ text }) => text).join("\n"))) return undefined;
  const miner = createLogMiner();
  for (const { file, number, text } of rows) miner.add(text, number, file);
  const notes = lines.filter((line) => !NUMBERED.test(line)).map((note) => `${note} `);
  const remark = notes.join("").length < room.maxChars / 4 ? notes.join("") : "";
  return digestLog(miner.finish(), { ...room, howToRead }, remark);
}
