import { problem } from "./access.js";

const MAX_BYTES = 32_000_000;
/** What a request and a piece of its body take in memory, beside the body's own bytes. */
const REQUEST_BYTES = 32_000;
const CHUNK_BYTES = 256;

interface Upload {
  bytes: number;
  startedAt: number;
  controller: AbortController;
}

/** One body's share of the budget. */
export interface Share {
  /** Aborts when the body has to give way to others. */
  signal: AbortSignal;
  add(bytes: number): void;
  release(): void;
}

/**
 * The memory for all bodies whose sender is not known yet. A signature can be checked only once the whole body is there, so
 * anyone can make the service hold one. Refusing newcomers when the memory is used up would let slow senders lock out real
 * ones. So the body that has held the most for the longest gives way.
 */
export class UploadBudget {
  readonly #uploads = new Set<Upload>();
  #bytes = 0;

  admit(): Share {
    const upload = { bytes: 0, startedAt: performance.now(), controller: new AbortController() };
    this.#uploads.add(upload);
    this.#charge(upload, REQUEST_BYTES);
    return {
      signal: upload.controller.signal,
      add: (bytes) => this.#charge(upload, bytes + CHUNK_BYTES),
      release: () => this.#release(upload),
    };
  }

  #charge(upload: Upload, bytes: number): void {
    if (!this.#uploads.has(upload)) return;
    upload.bytes += bytes;
    this.#bytes += bytes;
    while (this.#bytes > MAX_BYTES) {
      const now = performance.now();
      const burdenOf = ({ bytes, startedAt }: Upload) => bytes * (now - startedAt);
      const worst = [...this.#uploads].reduce((one, other) => (burdenOf(other) > burdenOf(one) ? other : one));
      this.#release(worst);
      worst.controller.abort(
        problem(503, "Too many bodies are arriving at once, and this one was slow. Send it again."),
      );
    }
  }

  #release(upload: Upload): void {
    if (this.#uploads.delete(upload)) this.#bytes -= upload.bytes;
  }
}
