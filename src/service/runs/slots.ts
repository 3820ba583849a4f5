/** Counts the runs that may call the model, and calls back the threads that found no room. */
export class Slots {
  readonly #size: number;
  readonly #callBack: (threadId: string) => void;
  readonly #turnedAway = new Set<string>();
  #taken = 0;

  constructor(size: number, callBack: (threadId: string) => void) {
    this.#size = size;
    this.#callBack = callBack;
  }

  get taken(): number {
    return this.#taken;
  }

  take(threadId: string, { force }: { force: boolean }): { release(): void } | undefined {
    if (this.#taken >= this.#size && !force) return undefined;
    // It may have come uncalled. To call it later would leave a slot empty while others wait.
    this.#turnedAway.delete(threadId);
    this.#taken += 1;
    return { release: () => this.#release() };
  }

  remember(threadId: string): void {
    this.#turnedAway.add(threadId);
  }

  /** Whether the thread would only be turned away again. */
  keepsOut(threadId: string): boolean {
    return this.#taken >= this.#size && this.#turnedAway.has(threadId);
  }

  #release(): void {
    this.#taken -= 1;
    const [first] = this.#turnedAway;
    if (first !== undefined && this.#turnedAway.delete(first)) this.#callBack(first);
  }
}
