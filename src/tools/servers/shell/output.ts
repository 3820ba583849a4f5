import { countOf } from "../../../evidence/text.js";

/** Of the start, and of the end. */
const KEPT_CHARS = 2_000_000;

/** Holds the start and the end of a stream of any length. */
export class Output {
  #head = "";
  #tail = "";
  #chars = 0;

  readonly add = (text: string): void => {
    this.#chars += text.length;
    if (this.#head.length < KEPT_CHARS) this.#head += text;
    else this.#tail += text;
    if (this.#tail.length > 2 * KEPT_CHARS) this.#tail = this.#tail.slice(-KEPT_CHARS);
  };

  get text(): string {
    if (this.#head.length + this.#tail.length === this.#chars) return this.#head + this.#tail;
    // Cut between lines where there are any, since half a credential is no longer recognised.
    const head = this.#head.slice(0, this.#head.lastIndexOf("\n") + 1) || this.#head;
    const tail = this.#tail.slice(-KEPT_CHARS).replace(/^[^\n]*\n(?=.)/, "");
    const left = countOf(this.#chars - head.length - tail.length, "character");
    return `${head.trimEnd()}\n[${left} are left out here. Filter the output.]\n${tail}`.toWellFormed();
  }
}
