import { newProgress } from "../../journal/progress.js";
import type { ThreadLog } from "../../journal/store.js";

const MAX_KEPT_CHARS = 64_000_000;

/** The whole text of outputs that were cut, for `read_evidence`. A server may run for weeks, so the oldest make room. */
export class OutputCache {
  readonly #texts = new Map<string, string>();
  #chars = 0;
  #lastId = 0;

  /** Wraps the log of one call, so that its output gets an id that no other call has, and is kept here. */
  around(log: ThreadLog): ThreadLog {
    return {
      ...log,
      base: { messages: [], values: {}, progress: { ...newProgress(), lastEvidence: this.#lastId++ } },
      write: (batch) => {
        this.#lastId = Math.max(this.#lastId, batch.snapshot.progress.lastEvidence);
        for (const [id, text] of batch.evidence) this.#keep(id, text);
        return log.write(batch);
      },
      readEvidence: async (id) => this.#texts.get(id),
    };
  }

  #keep(id: string, text: string): void {
    this.#chars += text.length;
    for (const [oldId, old] of this.#texts) {
      if (this.#chars <= MAX_KEPT_CHARS) break;
      this.#texts.delete(oldId);
      this.#chars -= old.length;
    }
    this.#texts.set(id, text);
  }
}
