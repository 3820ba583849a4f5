import type { Room } from "../room.js";

/** Renders as many of `total` members as fit the room. Undefined when not even one does. */
export function renderMost(total: number, render: (count: number) => string, room: Room): string | undefined {
  let best: string | undefined;
  let [low, high] = [1, Math.min(total, room.maxChars)];
  while (low <= high) {
    const count = (low + high) >> 1;
    const text = render(count);
    if (text.length <= room.maxChars && text.split("\n").length <= room.maxLines) [best, low] = [text, count + 1];
    else high = count - 1;
  }
  return best;
}
