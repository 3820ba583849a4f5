import type { Room } from "./room.js";
import { truncate } from "./text.js";

/** Counts the characters and lines that a digest has left after its notice. */
export class Page {
  chars: number;
  lines: number;
  readonly #room: Room;
  readonly #notice: string;

  /** Takes the first of `notices` that leaves most of the room for content, or else the last. */
  constructor(room: Room, notices: readonly string[]) {
    const full = notices.map((notice) => `[${notice} ${room.howToRead}]`);
    this.#notice = full.find((notice) => notice.length <= room.maxChars / 5) ?? full.at(-1) ?? "";
    this.#room = room;
    this.chars = room.maxChars - this.#notice.length;
    this.lines = Math.min(room.maxLines - 1, room.maxChars);
  }

  /** Reserves room for `text`, or for the difference if it replaces `old`. False if it does not fit. */
  take(text: string, old?: string): boolean {
    const chars = text.length - (old?.length ?? -1);
    const lines = text.split("\n").length - (old?.split("\n").length ?? 0);
    if (chars > this.chars || lines > this.lines) return false;
    this.chars -= chars;
    this.lines -= lines;
    return true;
  }

  /** `shown` takes the place of "{shown}" in the notice, and has at most as many characters. */
  print(rows: readonly string[], shown = 0): string {
    return truncate([this.#notice.replace("{shown}", String(shown)), ...rows].join("\n"), this.#room.maxChars);
  }
}

/** How wide a line may be, so that a few of them fit into even a small digest. */
export function lineWidth({ maxChars }: Room): number {
  return Math.round(Math.min(Math.max(maxChars / 4, Math.min(maxChars / 2, 120)), 500));
}
