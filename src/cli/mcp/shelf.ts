import { LlmRecoverableError } from "../../errors.js";
import { digest } from "../../evidence/digest.js";

const MAX_KEPT_CHARS = 64_000_000;

/** The whole text of outputs that were cut. A server may run for weeks, so the oldest make room. */
export class Shelf {
  readonly #texts = new Map<string, string>();
  #chars = 0;
  #count = 0;

  /** `text` within `room`. If it had to be cut, its notice names the id that `read` takes. */
  fit(text: string, room: { maxChars: number; maxLines: number }): string {
    const evidenceId = `e${this.#count + 1}`;
    const fitted = digest(text, { ...room, evidenceId });
    if (fitted === text) return text;
    this.#count++;
    this.#chars += text.length;
    for (const [id, old] of this.#texts) {
      if (this.#chars <= MAX_KEPT_CHARS) break;
      this.#texts.delete(id);
      this.#chars -= old.length;
    }
    this.#texts.set(evidenceId, text);
    return fitted;
  }

  read(id: string): string {
    const text = this.#texts.get(id);
    if (text !== undefined) return text;
    const kept = [...this.#texts.keys()].slice(-20).join(", ") || "none";
    throw new LlmRecoverableError(`No result has the id "${id}", or it is no longer kept. The latest: ${kept}.`);
  }
}
